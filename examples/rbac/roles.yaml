# The least that each feature takes. docs/rbac.md says which role is for what.
# The roles add up, and widgets.example.com stands for the kinds that you act on.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: delete}
rules:
- {apiGroups: [example.com], resources: [widgets], verbs: [get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wait}
rules:
- {apiGroups: [example.com], resources: [widgets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: watch}
rules:
- {apiGroups: [example.com], resources: [widgets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: dependents}
rules:
- {apiGroups: [apps], resources: [deployments], verbs: [get, delete]}
- {apiGroups: [apps], resources: [replicasets], verbs: [list]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nudge}
rules:
- {apiGroups: [example.com], resources: [widgets], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: namespace}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get, delete]}
- {apiGroups: [example.com], resources: [widgets], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: crd}
rules:
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, delete]}
- {apiGroups: [example.com], resources: [widgets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: helm}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get, list, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cleanup-job}
rules:
- {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wait-job}
rules:
- {apiGroups: [batch], resources: [jobs], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: workload}
rules:
- {apiGroups: [batch], resources: [jobs], verbs: [create]}
- {apiGroups: [""], resources: [serviceaccounts, secrets, configmaps], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: explain}
rules:
# The objects themselves. Dry runs of delete and patch show what admission refuses.
- {apiGroups: [example.com], resources: [widgets], verbs: [get, list, watch, patch, delete]}
# A controller's own words, and what the kubelet reports.
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
# Which workload is a finalizer's controller, and whether it runs.
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods, serviceaccounts, namespaces], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
# Whether that controller still has its permissions.
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews, localsubjectaccessreviews], verbs: [create]}
# Cleanup Jobs that an operator runs.
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
# Dead nodes, and storage in use.
- {apiGroups: [""], resources: [nodes, persistentvolumes, persistentvolumeclaims], verbs: [get, list, watch]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
# A CSI driver that is gone, and a PodDisruptionBudget that stops a drain.
- {apiGroups: [storage.k8s.io], resources: [csinodes, csidrivers], verbs: [get, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# Which webhook, conversion or aggregated API is down, and the Service behind it.
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: preflight}
rules:
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies, validatingadmissionpolicybindings], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: scan}
rules:
- {apiGroups: ["*"], resources: ["*"], verbs: [get, list]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews, localsubjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: finalizer}
rules:
- {apiGroups: [example.com], resources: [widgets], verbs: [get, patch]}
