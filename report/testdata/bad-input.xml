<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kubegone delete" tests="1" failures="1" errors="0" skipped="0" time="30.000">
    <testcase classname="kubegone" name="delete">
      <failure type="Invalid" message="invalid input: the server has no type &#34;deploymnet&#34;; did you mean &#34;deployment&#34;?">error: invalid input: the server has no type &#34;deploymnet&#34;; did you mean &#34;deployment&#34;?&#xA;</failure>
    </testcase>
  </testsuite>
</testsuites>
