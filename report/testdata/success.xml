<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kubegone delete" tests="4" failures="0" errors="0" skipped="1" time="30.000">
    <testcase classname="kubegone.shop" name="deployment/cart" time="0.000"></testcase>
    <testcase classname="kubegone.shop" name="configmap/never" time="0.000"></testcase>
    <testcase classname="kubegone.shop" name="persistentvolumeclaim/data" time="0.000">
      <skipped message="persistentvolumeclaim/data was kept (marked, excepted or owned)"></skipped>
    </testcase>
    <testcase classname="kubegone.shop" name="pod/broker-0" time="0.000"></testcase>
  </testsuite>
</testsuites>
