package kubetest

import (
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// An Operation is what admission intercepts: "CREATE", "UPDATE" or "DELETE".
type Operation = admissionregistrationv1.OperationType

// ownNamespace selects the test's namespace and the objects in it.
const ownNamespace = `{matchLabels: {kubernetes.io/metadata.name: $NS}}`

// DenyByPolicy has a ValidatingAdmissionPolicy refuse an operation on a kind in
// the test's namespace. It returns the name of the policy and of its binding.
func (e *Env) DenyByPolicy(kindName string, operation Operation, message string) string {
	e.t.Helper()
	name := e.Namespace + "-" + randomSuffix()
	apiVersion := e.Resource("validatingadmissionpolicy").GroupVersion()
	rule := e.admissionRule(kindName, operation)
	apply := func(rules ...string) {
		e.t.Helper()
		e.Apply(fmt.Sprintf(`
apiVersion: %[1]s
kind: ValidatingAdmissionPolicy
metadata: {name: %[2]s}
spec:
  matchConstraints: {namespaceSelector: %[3]s, resourceRules: [%[4]s]}
  validations: [{expression: "false", message: %[5]s}]
---
apiVersion: %[1]s
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[2]s}
spec: {policyName: %[2]s, validationActions: [Deny]}
`, apiVersion, name, ownNamespace, strings.Join(rules, ", "), e.json(message)))
	}
	apply(rule, fmt.Sprintf(`{%s, resourceNames: [%s]}`, probeRule, name))
	e.awaitProbeRefused(name)
	apply(rule)
	return name
}

// admissionRule matches an operation on a kind. A namespace selector does not
// confine cluster-scoped kinds, so only the test's own are allowed on a shared
// cluster.
func (e *Env) admissionRule(kindName string, operation Operation) string {
	e.t.Helper()
	k := e.kindNamed(kindName)
	if !k.Namespaced && k.Name != "namespaces" && !e.owns(k) {
		e.needDedicated("intercepting " + k.Name)
	}
	return e.json(admissionregistrationv1.RuleWithOperations{
		Operations: []Operation{operation},
		Rule: admissionregistrationv1.Rule{
			APIGroups: []string{k.Group}, APIVersions: []string{"*"}, Resources: []string{k.Name},
			Scope: ptr.To(admissionregistrationv1.AllScopes),
		},
	})
}

// Admission settings take effect a moment after they are stored, and nothing
// says when. So each is first stored with one more rule, which refuses a probe.
const probeRule = `operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]`

func (e *Env) awaitProbeRefused(name string) {
	e.t.Helper()
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"probe": name}}}
	e.Await("admission by "+name+" to take effect", func() bool {
		_, err := e.Clientset.CoreV1().ConfigMaps(e.Namespace).Create(e.ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		// Any refusal will do if an earlier setting refuses ConfigMaps as well.
		return err != nil
	})
}
