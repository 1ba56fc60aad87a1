package kubetest

import (
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Allow is shorthand for a rule: Allow("get,list", "deployments.apps"). The
// resource is plural, with its group unless that is the core group, and may
// end in a subresource: "widgets.$GROUP/status".
func Allow(verbs, resource string) rbacv1.PolicyRule {
	resource, subresource, hasSubresource := strings.Cut(resource, "/")
	resource, group, _ := strings.Cut(resource, ".")
	if hasSubresource {
		resource += "/" + subresource
	}
	return rbacv1.PolicyRule{Verbs: strings.Split(verbs, ","), APIGroups: []string{group}, Resources: []string{resource}}
}

// Account returns the configuration of a new ServiceAccount whose rules hold
// in the test's namespace only. The account, its Role and its RoleBinding live
// there, under the given name.
func (e *Env) Account(name string, rules ...rbacv1.PolicyRule) *rest.Config {
	e.t.Helper()
	config := e.account("Role", e.Namespace, name, rules)
	e.awaitRBAC(accountUser(e.Namespace, name), e.Namespace, rules)
	return config
}

// ClusterAccount is like Account, with rules that hold everywhere. The account,
// its ClusterRole and its ClusterRoleBinding are named $NS-name. The account
// lives in the default namespace, so that it can delete the test's.
func (e *Env) ClusterAccount(name string, rules ...rbacv1.PolicyRule) *rest.Config {
	e.t.Helper()
	name = e.Namespace + "-" + name
	config := e.account("ClusterRole", metav1.NamespaceDefault, name, rules)
	e.awaitRBAC(accountUser(metav1.NamespaceDefault, name), metav1.NamespaceAll, rules)
	return config
}

func (e *Env) account(roleKind, namespace, name string, rules []rbacv1.PolicyRule) *rest.Config {
	e.t.Helper()
	e.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: %[3]s, namespace: %[2]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]s
metadata: {name: %[3]s}
rules: %[4]s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]sBinding
metadata: {name: %[3]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: %[3]s}
subjects: [{kind: ServiceAccount, name: %[3]s, namespace: %[2]s}]
`, roleKind, namespace, name, e.json(rules)))
	token, err := e.Clientset.CoreV1().ServiceAccounts(namespace).
		CreateToken(e.ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	e.must(err, "requesting a token for "+name)
	config := e.Config()
	config.BearerToken = token.Status.Token
	e.rememberUser(config, accountUser(namespace, name))
	return config
}

// awaitRBAC waits until the authorizer grants a sample of each rule.
func (e *Env) awaitRBAC(user, namespace string, rules []rbacv1.PolicyRule) {
	e.t.Helper()
	for _, rule := range rules {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user}}
		if len(rule.NonResourceURLs) > 0 {
			review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
		} else {
			sample := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: e.Expand(rule.APIGroups[0])}
			sample.Resource, sample.Subresource, _ = strings.Cut(rule.Resources[0], "/")
			if len(rule.ResourceNames) > 0 {
				sample.Name = e.Expand(rule.ResourceNames[0])
			}
			review.Spec.ResourceAttributes = sample
		}
		e.Await("the permissions of "+user, func() bool {
			answer, err := e.Clientset.AuthorizationV1().SubjectAccessReviews().Create(e.ctx, review, metav1.CreateOptions{})
			e.must(err, "reviewing the permissions of "+user)
			return answer.Status.Allowed
		})
	}
}

func accountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}
