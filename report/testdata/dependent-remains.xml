<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kubegone delete" tests="1" failures="1" errors="0" skipped="0" time="30.000">
    <testcase classname="kubegone.edge" name="deployment/relay" time="30.000">
      <failure type="StillPresent" message="pod/relay-6d4f-abcde in namespace edge, owned by deployment/relay, is still present after 30s: node/edge-node has not reported for 3h">cause: node/edge-node has not reported for 3h&#xA;  fix: Bring the node back.&#xA;&#xA;pod/relay-6d4f-abcde in namespace edge, owned by deployment/relay, is still present after 30s&#xA;</failure>
    </testcase>
    <system-out>Some things could not be seen, so this may not be the whole story:&#xA;  you may not list events and leases.coordination.k8s.io in namespace edge&#xA;  could not list pods.metrics.k8s.io (APIUnavailable)&#xA;</system-out>
  </testsuite>
</testsuites>
