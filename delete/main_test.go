package delete_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const (
	// ample is for calls that are expected to end by themselves.
	ample = 3 * time.Minute
	// brief is for calls that are expected to run into their deadline. It leaves a busy
	// machine time to get as far as the call can.
	brief = 12 * time.Second
)

type outcomes = map[string]kubegone.Outcome

// run deletes as the administrator. Its arguments are kubectl's, with $NS and $GROUP.
func run(t *testing.T, env *kubetest.Env, opts delete.Options, args ...string) (*kubegone.Result, error) {
	t.Helper()
	return runOn(t, env, opts, targets(t, env, args...))
}

func runOn(t *testing.T, env *kubetest.Env, opts delete.Options, targets []kubegone.Target) (*kubegone.Result, error) {
	t.Helper()
	if opts.Timeout == 0 {
		opts.Timeout = ample
	}
	return delete.Objects(t.Context(), expect.Client(t, env.Config()), targets, opts)
}

func targets(t *testing.T, env *kubetest.Env, args ...string) []kubegone.Target {
	t.Helper()
	return expect.Targets(t, env.Namespace, strings.Fields(env.Expand(strings.Join(args, " ")))...)
}

func listed(t *testing.T, env *kubetest.Env, documents ...string) []kubegone.Target {
	t.Helper()
	return expect.Manifest(t, env.Namespace, env.Expand(stream(documents...)))
}

func stream(documents ...string) string { return strings.Join(documents, "\n---\n") }

// configMap returns a ConfigMap, with any more metadata fields.
func configMap(name string, metadata ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {%s}}", strings.Join(append(metadata, "name: "+name), ", "))
}

// widget returns an instance that has the simulated operator's finalizer.
func widget(name string, metadata ...string) string {
	return fmt.Sprintf("{apiVersion: $GROUP/v1, kind: Widget, metadata: {%s}}", strings.Join(append(metadata, "name: "+name, "finalizers: [$GROUP/cleanup]"), ", "))
}

// deployment returns a Deployment whose pods have the label app=name, with any
// more fields of their spec.
func deployment(name string, podSpec ...string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {%s}}}}`, name, strings.Join(append(podSpec, "containers: [{name: main, image: registry.example.com/app}]"), ", "))
}

func ownedBy(env *kubetest.Env, addresses ...string) string {
	var references []string
	for _, address := range addresses {
		owner := env.Get(address)
		references = append(references, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s, blockOwnerDeletion: true}",
			owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID()))
	}
	return "ownerReferences: [" + strings.Join(references, ", ") + "]"
}

// untouched fails the test unless the objects exist and are not terminating.
func untouched(t *testing.T, env *kubetest.Env, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		if !env.Exists(address) || env.Terminating(address) {
			t.Errorf("%s was deleted", address)
		}
	}
}

func gone(t *testing.T, env *kubetest.Env, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		if env.Exists(address) {
			t.Errorf("%s still exists", address)
		}
	}
}

// deleteOrder returns the objects of the real DELETEs as "resource/name", in order.
func deleteOrder(requests kubetest.Requests) []string {
	var order []string
	for _, request := range requests.Writes().Verb("delete") {
		order = append(order, request.ObjectRef.Resource+"/"+request.ObjectRef.Name)
	}
	return order
}
