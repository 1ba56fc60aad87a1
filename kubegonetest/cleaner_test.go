package kubegonetest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/kubegonetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// recorder stands for a test that is allowed to fail.
type recorder struct{ failure string }

func (*recorder) Helper()                             {}
func (*recorder) Cleanup(func())                      {}
func (r *recorder) Errorf(format string, args ...any) { r.failure += fmt.Sprintf(format, args...) }

func owned(env *kubetest.Env, kind, name, owner string) {
	object := env.Get(owner)
	env.Apply(fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {name: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}}`,
		kind, name, object.GetAPIVersion(), object.GetKind(), object.GetName(), object.GetUID()))
}

func expectGone(t *testing.T, env *kubetest.Env, addresses ...string) {
	t.Helper()
	if left := lists.Where(addresses, env.Exists); len(left) > 0 {
		t.Errorf("%v remain", left)
	}
}

// briefly returns a cleaner for a deletion that is going to be stuck.
func briefly(cleaner kubegonetest.Cleaner) kubegonetest.Cleaner {
	cleaner.Options.Timeout = 5 * time.Second
	return cleaner
}

func TestCleanupRunsAfterTheTestsContextHasEnded(t *testing.T) {
	env := kubetest.New(t)
	t.Run("a test", func(t *testing.T) {
		kubegonetest.Cleaner{Client: expect.Client(t, env.Config())}.Cleanup(t, env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`))
	})
	expectGone(t, env, "cm/settings")
}

func TestAControllerManagerIsLeftToDoItsOwnWork(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {nodeName: ` + env.Node("host", true) + `, containers: [{name: main, image: app}]}}`)
	var test recorder

	briefly(kubegonetest.Cleaner{Client: expect.Client(t, env.Config()), Envtest: true}).Delete(&test, env.Get("pod/reader"))

	if !env.Terminating("pod/reader") || !strings.Contains(test.failure, "pod/reader in namespace "+env.Namespace+" is still present") {
		t.Errorf("the pod was forced, or the failure is %q", test.failure)
	}
}

func TestEnvtest(t *testing.T) {
	env := kubetest.Dedicated(t, kubetest.WithoutControllerManager)
	env.CRD("Widget", kubetest.Namespaced)
	cleaner := kubegonetest.Cleaner{Client: expect.Client(t, env.Config()), Envtest: true}

	t.Run("collects dependents, and no others", func(t *testing.T) {
		env.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: foreground}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: orphaning}}`)
		owned(env, "ConfigMap", "child", "widget/main")
		owned(env, "Secret", "grandchild", "cm/child")
		owned(env, "Secret", "awaited", "cm/foreground")
		owned(env, "Secret", "orphan", "cm/orphaning")
		env.DeleteWith("cm/foreground", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
		env.DeleteWith("cm/orphaning", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)})

		cleaner.Delete(t, env.Get("widget/main"), env.Get("cm/foreground"), env.Get("cm/orphaning"))

		expectGone(t, env, "widget/main", "cm/child", "secret/grandchild", "cm/foreground", "secret/awaited", "cm/orphaning")
		if !env.Exists("cm/bystander") || len(env.Get("secret/orphan").GetOwnerReferences()) > 0 {
			t.Error("the bystander is gone, or the orphan has an owner")
		}
	})

	const shop = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
---
{apiVersion: v1, kind: Event, metadata: {name: started, namespace: shop}, involvedObject: {namespace: shop}}
---
{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, namespace: shop}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: writer, namespace: shop}, spec: {nodeName: nowhere, containers: [{name: main, image: app}],
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`

	t.Run("empties and finalizes a namespace", func(t *testing.T) {
		namespace := env.Apply(shop)[0]

		cleaner.Delete(t, namespace)

		expectGone(t, env, "namespace/shop", "shop/widget/main", "shop/pvc/data", "shop/pod/writer", "shop/sa/default", "shop/event/started")
	})

	t.Run("collects a token, and a marked object of a namespace that is terminating", func(t *testing.T) {
		objects := env.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: old}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: marked, namespace: old, annotations: {kubegone/keep: "true"}}}`)
		env.Delete("namespace/old")

		cleaner.Delete(t, objects[0], objects[1])

		expectGone(t, env, "secret/token", "namespace/old", "old/secret/marked")
	})

	t.Run("waits for a volume that has yet to learn of its claim's going", func(t *testing.T) {
		env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: lagging}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  persistentVolumeReclaimPolicy: Delete, csi: {driver: disk.example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: gone, uid: "1"}}}`)
		env.PatchStatus("pv/lagging", "{status: {phase: Bound}}")

		result, err := delete.Request(t.Context(), cleaner.Client, expect.Targets(t, env.Namespace, "pvc/gone"), delete.Options{Timeout: time.Minute})

		if err != nil || result.Done() {
			t.Errorf("got %v:\n%s", err, expect.Text(result))
		}
	})

	t.Run("leaves a claim in use and another's finalizer", func(t *testing.T) {
		env.Apply(shop)
		env.AddFinalizer("shop/widget/main", "example.com/bucket", "operator")
		var test recorder

		env.Delete("shop/pvc/data")

		briefly(cleaner).Delete(&test, env.Get("shop/pvc/data"), env.Get("shop/widget/main"))

		if !env.Exists("shop/pvc/data") || !env.Exists("shop/pod/writer") || !env.Exists("shop/widget/main") || !strings.Contains(test.failure, "example.com/bucket") {
			t.Errorf("something was forced, or the failure is %q", test.failure)
		}
	})

	t.Run("only when asked", func(t *testing.T) {
		namespace := env.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: depot}}`)[0]
		var test recorder

		briefly(kubegonetest.Cleaner{Client: cleaner.Client}).Delete(&test, namespace)

		if !env.Terminating("namespace/depot") || test.failure == "" {
			t.Errorf("the namespace was finalized, or the failure is %q", test.failure)
		}
		cleaner.Delete(t, namespace)
	})
}
