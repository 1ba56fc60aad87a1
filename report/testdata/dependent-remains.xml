<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kubegone delete" tests="1" failures="1" errors="0" skipped="0" time="30.000">
    <testcase classname="kubegone.edge" name="deployment/relay" time="30.000">
      <failure type="StillPresent" message="pod/relay-6d4f-abcde in namespace edge, which goes with deployment/relay, is still present: node/edge-node has not reported for 3h">pod/relay-6d4f-abcde in namespace edge, which goes with deployment/relay, is still present&#xA;cause: node/edge-node has not reported for 3h&#xA;  fix: Bring the node back.&#xA;</failure>
    </testcase>
    <system-out>unseen: you may not list events and leases.coordination.k8s.io in namespace edge&#xA;unseen: could not list pods.metrics.k8s.io (APIUnavailable)&#xA;</system-out>
  </testsuite>
</testsuites>
