package preflight_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/wait"
)

// The server is the judge of each kind: a name is bad input only if it rejects it.
func TestOnlyANameThatCannotExistIsBadInput(t *testing.T) {
	c := admin(t)
	c.CRD("Widget", kubetest.Namespaced)
	lists, _ := c.Clientset.Discovery().ServerPreferredResources() // another test's API may be down
	refused, served := map[string]bool{}, map[string]bool{}
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			ours := !strings.Contains(version.Group, ".") || strings.HasSuffix(version.Group, ".k8s.io") || version.Group == c.Expand("$GROUP")
			if !ours || !slices.Contains(resource.Verbs, "delete") {
				continue
			}
			served[resource.Kind] = true
			for _, name := range []string{"c,d", "Upper", "a:b", "a.b", "2001:db8::1"} {
				target := kubegone.Target{Group: version.Group, Kind: resource.Kind, DefaultNamespace: c.Namespace, Name: name}
				_, err := wait.Gone(t.Context(), c.client, []kubegone.Target{target}, wait.Options{Dependents: kubegone.DependentsNone})
				if !errors.Is(err, kubegone.ErrInvalidInput) {
					continue
				}
				refused[resource.Kind+" "+name] = true
				object := &unstructured.Unstructured{}
				object.SetGroupVersionKind(version.WithKind(resource.Kind))
				object.SetName(name)
				if resource.Namespaced {
					object.SetNamespace(c.Namespace)
				}
				_, err = c.Dynamic.Resource(version.WithResource(resource.Name)).Namespace(object.GetNamespace()).
					Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				if err == nil || !strings.Contains(err.Error(), "metadata.name: Invalid value") {
					t.Errorf("%s %q is bad input, but the server says: %v", resource.Kind, name, err)
				}
			}
		}
	}
	for name, want := range map[string]bool{
		"ConfigMap c,d": true, "Widget a:b": true, "Service a.b": true, "IPAddress a.b": served["IPAddress"],
		"ConfigMap a.b": false, "Role a:b": false, "IPAddress 2001:db8::1": false,
	} {
		if refused[name] != want {
			t.Errorf("%s: bad input is %t, want %t", name, refused[name], want)
		}
	}
	c.passes("deploy,svc", "a.b")
}
