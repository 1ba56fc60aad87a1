# This policy makes kubegone/keep hold against every client: kubectl, Helm, the garbage
# collector and the namespace controller. It needs Kubernetes 1.30 or later.
#
#   kubectl apply -f policy.yaml
#
# To delete a marked object, remove its marker first. Until then, a namespace that holds one
# stays terminating. The API server deletes a CRD's instances without asking any policy, so
# mark the CRD too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubegone-keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*"]
      operations: [DELETE]
  matchConditions:
  # A kubelet confirms a pod's deletion by a second DELETE.
  - name: not-terminating
    expression: "!has(oldObject.metadata.deletionTimestamp)"
  # Kubernetes copies a workload's annotations to these, and prunes them as history.
  - name: not-a-copy
    expression: >-
      request.resource.group != 'apps' ||
      !(request.resource.resource in ['replicasets', 'controllerrevisions']) ||
      !has(oldObject.metadata.ownerReferences)
  validations:
  - expression: >-
      oldObject.metadata.?annotations[?'kubegone/keep'].orValue('false') == 'false' &&
      oldObject.metadata.?labels[?'kubegone/keep'].orValue('false') == 'false'
    message: it is marked with kubegone/keep; remove the marker to delete it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubegone-keep
spec:
  policyName: kubegone-keep
  validationActions: [Deny]
