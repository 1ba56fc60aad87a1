package faults

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/wait"
)

const (
	// ample is the timeout of a call that is meant to end before it.
	ample = 30 * time.Second
	// brief is that of a call that is meant to run into it.
	brief = 4 * time.Second
)

// A trial is a namespace with a subject and a bystander, behind its own proxy.
type trial struct {
	*testing.T
	env   *kubetest.Env
	proxy *faultproxy.Proxy

	// A test may change these before it starts a call.
	config  *rest.Config
	targets []kubegone.Target
	// dependents is where a wait looks for them.
	dependents kubegone.Dependents

	// kinds are where the trial looks to see what really exists.
	kinds []schema.GroupVersionResource
	// doomed is the subject with its dependents; the bystanders must not be touched.
	doomed     map[types.UID]stored
	bystanders []stored
	// conflicted says that a kept object would go with the subject, so that nothing may.
	conflicted bool
	// mayPend says that the call is one that does not wait.
	mayPend bool
}

// stored is an object as the administrator sees it, past the proxy.
type stored struct {
	unstructured.Unstructured
	resource schema.GroupVersionResource
}

func newTrial(t *testing.T, s subject) *trial {
	t.Helper()
	return newTrialIn(t, kubetest.New(t), s)
}

func newTrialIn(t *testing.T, env *kubetest.Env, s subject) *trial {
	t.Helper()
	tr := &trial{T: t, env: env}
	tr.newProxy()
	for _, target := range s.targets {
		tr.targets = append(tr.targets, expect.Targets(t, env.Namespace, env.Expand(target))...)
	}

	if s.customKind != "" {
		env.CRD(s.customKind, kubetest.Namespaced)
	}
	for _, object := range env.Apply(s.manifest) {
		tr.lookAt(object.GetKind())
	}
	if s.pods > 0 {
		env.AwaitRunning("app=web", s.pods)
		tr.lookAt("replicaset", "pod")
	}
	tr.doomed = tr.existing()
	maps.DeleteFunc(tr.doomed, func(_ types.UID, o stored) bool { return o.GetName() == "kube-root-ca.crt" })
	tr.addBystander(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}`)
	return tr
}

func (tr *trial) newProxy() {
	tr.Helper()
	proxy, err := faultproxy.Start(tr.env.Config())
	if err != nil {
		tr.Fatal(err)
	}
	tr.Cleanup(proxy.Close)
	tr.proxy, tr.config = proxy, proxy.Config()
}

func (tr *trial) lookAt(kinds ...string) {
	for _, kind := range kinds {
		if resource := tr.env.Resource(kind); !slices.Contains(tr.kinds, resource) {
			tr.kinds = append(tr.kinds, resource)
		}
	}
}

func (tr *trial) addBystander(manifest string) {
	for _, object := range tr.env.Apply(manifest) {
		tr.lookAt(object.GetKind())
		tr.bystanders = append(tr.bystanders, stored{Unstructured: *object})
	}
}

func (tr *trial) existing() map[types.UID]stored {
	tr.Helper()
	objects := map[types.UID]stored{}
	for _, resource := range tr.kinds {
		list, err := tr.env.Dynamic.Resource(resource).Namespace(tr.env.Namespace).List(tr.Context(), metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // its CRD has been removed
		} else if err != nil {
			tr.Fatal(err)
		}
		for _, item := range list.Items {
			objects[item.GetUID()] = stored{item, resource}
		}
	}
	return objects
}

// release does a controller's job: it takes the finalizer off whatever is terminating.
func (tr *trial) release() {
	tr.Helper()
	for _, o := range tr.existing() {
		if o.GetDeletionTimestamp() == nil || !slices.Contains(o.GetFinalizers(), hold) {
			continue
		}
		_, err := tr.env.Dynamic.Resource(o.resource).Namespace(o.GetNamespace()).
			Patch(tr.Context(), o.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			tr.Fatal(err)
		}
	}
}

// as makes the calls with an account that has these verbs on ConfigMaps, and no more.
func (tr *trial) as(verbs string) {
	tr.config.BearerToken = tr.env.Account("caller", kubetest.Allow(verbs, "configmaps")).BearerToken
}

// delete starts a deletion of the targets. It leaves out the search for the
// controllers of finalizers, which reads every other trial's namespace.
func (tr *trial) delete(timeout time.Duration) *run {
	return tr.deleteWith(delete.Options{Timeout: timeout, Checks: preflight.Checks{Skip: []string{"finalizers"}}})
}

func (tr *trial) deleteWith(opts delete.Options) *run {
	return tr.start(opts.Timeout, func(ctx context.Context, client *kubegone.Client) (*kubegone.Result, error) {
		return delete.Objects(ctx, client, tr.targets, opts)
	})
}

// wait starts a wait for the targets.
func (tr *trial) wait(timeout time.Duration) *run {
	return tr.start(timeout, func(ctx context.Context, client *kubegone.Client) (*kubegone.Result, error) {
		return wait.Gone(ctx, client, tr.targets, wait.Options{Timeout: timeout, Dependents: tr.dependents})
	})
}

// saw returns the condition that the proxy has received such a request.
func (tr *trial) saw(matchers ...faultproxy.Matcher) func() bool {
	return func() bool { return len(tr.proxy.Requests(matchers...)) > 0 }
}

// watching is the condition that the server has accepted a watch.
func (tr *trial) watching() bool { return len(tr.proxy.Accepted(faultproxy.Watch())) > 0 }

func always() bool { return true }
