# The operator's ServiceAccount, with the permissions that it needs. The finalizer takes
# get and patch on Sites and on the Secrets that it holds; delete.Request
# takes get and delete on the children.
apiVersion: v1
kind: Namespace
metadata: {name: site-gateway}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: site-operator, namespace: site-gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: site-operator}
rules:
- {apiGroups: [web.example.org], resources: [sites], verbs: [get, list, watch, patch]}
- {apiGroups: [web.example.org], resources: [sites/status], verbs: [update]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [create, get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: site-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: site-operator}
subjects:
- {kind: ServiceAccount, name: site-operator, namespace: site-gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: site-operator, namespace: site-gateway}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create, get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: site-operator, namespace: site-gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: site-operator}
subjects:
- {kind: ServiceAccount, name: site-operator, namespace: site-gateway}
