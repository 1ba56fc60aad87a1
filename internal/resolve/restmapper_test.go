package resolve

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// Wherever a type is not refused as ambiguous, it means what it does to kubectl.
func TestTypesMeanWhatTheyDoToRESTMapper(t *testing.T) {
	env := kubetest.New(t)
	// Their names are short names of built-in kinds that no other test abbreviates.
	env.CRD("Quota", kubetest.Namespaced)
	env.CRD("Netpol", kubetest.Namespaced)
	client, err := apiclient.New(env.Config())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	kinds, err := client.Open(apiclient.Hooks{}).FreshKinds(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	cached := memory.NewMemCacheClient(clientdiscovery.NewDiscoveryClientForConfigOrDie(env.Config()))
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)

	for _, resource := range kinds.Preferred() {
		if resource.Custom() && resource.Group != env.Group {
			continue // another test's, which may go at any moment
		}
		if resource.Kind == "Event" {
			continue // two groups serve the same objects
		}
		for _, word := range append(namesOf(resource), resource.ShortNames...) {
			for _, typed := range []schema.GroupResource{{Resource: word}, {Resource: word, Group: resource.Group}} {
				want, wantErr := mapper.ResourceFor(typed.WithVersion(""))
				got, err := typeArgOf(kubegone.Target{Type: typed.String()}).mapping(kinds)
				if err != nil || wantErr != nil || got.resources[0].GroupResource() != want.GroupResource() {
					t.Errorf("%s means %v (%v), and to restmapper %v (%v)", typed, got.resources, err, want, wantErr)
				}
			}
		}
	}
	for _, word := range []string{"cm", "deploy"} {
		if staticMappings([]kubegone.Target{{Type: word}}) != nil {
			t.Errorf("%s is taken for a built-in kind without asking the server", word)
		}
	}
}
