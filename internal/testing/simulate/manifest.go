package simulate

import (
	"encoding/json"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

const operatorManifest = `apiVersion: v1
kind: Namespace
metadata: {name: $NAMESPACE}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: $PLURAL.$GROUP}
spec:
  group: $GROUP
  scope: Namespaced
  names: {kind: $KIND, plural: $PLURAL}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: $OPERATOR, namespace: $NAMESPACE}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NAMESPACE-$OPERATOR}
rules: $RULES
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NAMESPACE-$OPERATOR}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NAMESPACE-$OPERATOR}
subjects: [{kind: ServiceAccount, name: $OPERATOR, namespace: $NAMESPACE}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: $OPERATOR, namespace: $NAMESPACE}
spec:
  selector: {matchLabels: {app: $OPERATOR}}
  template:
    metadata: {labels: {app: $OPERATOR}}
    spec:
      serviceAccountName: $OPERATOR
      containers: [{name: manager, image: "registry.example.com/$OPERATOR:1.0"}]
`

// Manifest returns the YAML that installs the operator: its Namespace, CRD,
// ServiceAccount, ClusterRole, ClusterRoleBinding and Deployment, in that order.
// The role and its binding are named Namespace-Name.
func (o Operator) Manifest() string {
	plural := o.Resource().Resource
	rules, _ := json.Marshal(append([]rbacv1.PolicyRule{ // lists of strings always marshal
		{APIGroups: []string{o.Group}, Resources: []string{plural, plural + "/status"}, Verbs: []string{"get", "list", "watch", "update", "patch"}},
		{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create"}},
	}, o.Rules...))
	return strings.NewReplacer(
		"$OPERATOR", o.Name, "$NAMESPACE", o.Namespace, "$GROUP", o.Group, "$KIND", o.Kind, "$PLURAL", plural, "$RULES", string(rules),
	).Replace(operatorManifest)
}
