package kubetest_test

import (
	"errors"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`

var dryRun = metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}

func TestFinalizerHoldsACustomObject(t *testing.T) {
	env, neighbour := kubetest.New(t), kubetest.New(t)
	neighbour.CRD("Widget", kubetest.ClusterScoped)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(`
# Only a comment.
---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}
---
{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, namespace: $NS-other}}
`)
	const widget = "$NS-other/widget/main"
	env.AddFinalizer(widget, "$GROUP/hold", "holder")
	env.PatchStatus(widget, `{status: {phase: Ready}}`)
	env.Event(widget, "Warning", "Stuck", "on purpose")
	env.Delete(widget)
	if !env.Terminating(widget) || env.Exists("widget/main") {
		t.Fatal("want the widget terminating, in the other namespace only")
	}

	env.RemoveFinalizers(widget)
	env.Delete("crd/widgets.$GROUP")
	env.AwaitGone("crd/widgets.$GROUP")
	env.AwaitGone(widget)
}

func TestGarbageCollectorLearnsAKind(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Gadget", kubetest.Namespaced)
	env.AwaitGarbageCollector("gadget")

	left, err := env.Dynamic.Resource(env.Resource("gadget")).List(t.Context(), metav1.ListOptions{})
	if err != nil || len(left.Items) > 0 {
		t.Errorf("gadgets left: %v, %v", left, err)
	}
}

func TestAccountsHaveOnlyTheirRights(t *testing.T) {
	env := kubetest.New(t)
	local := env.Account("reader", kubetest.Allow("list", "configmaps"))
	global := env.ClusterAccount("reader", kubetest.Allow("list", "configmaps"), kubetest.Allow("get", "widgets.$GROUP/status"))

	core := kubernetes.NewForConfigOrDie(local).CoreV1()
	if _, err := core.ConfigMaps(env.Namespace).List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Errorf("in its namespace: %v", err)
	}
	if _, err := core.ConfigMaps("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("everywhere: got %v, want Forbidden", err)
	}
	if _, err := kubernetes.NewForConfigOrDie(global).CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Errorf("cluster account: %v", err)
	}
	if got := env.RequestsBy(local); len(got) != 2 {
		t.Errorf("audited %v, want two lists", got)
	}
}

func TestAuditTellsWritesFromDryRuns(t *testing.T) {
	env := kubetest.New(t)
	uid := env.Apply(settings)[0].GetUID()
	config, requests := env.Audited()
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(env.Namespace)

	err := errors.Join(
		configMaps.Delete(t.Context(), "settings", dryRun),
		configMaps.Delete(t.Context(), "settings", *metav1.NewPreconditionDeleteOptions(string(uid))),
	)
	if err != nil {
		t.Fatal(err)
	}

	got := requests()
	if len(got) != 2 || len(got.DryRuns()) != 1 || len(got.Writes()) != 1 {
		t.Fatalf("got %v, want a dry run and a write", got)
	}
	if sent := got.Writes()[0].DeleteOptions().Preconditions; sent == nil || *sent.UID != uid {
		t.Errorf("preconditions = %v, want UID %s", sent, uid)
	}
}

func TestAdmissionRefusesInOneNamespaceOnly(t *testing.T) {
	t.Parallel()
	for want, arrange := range map[string]func(*kubetest.Env){
		"kept by policy": func(env *kubetest.Env) { env.DenyByPolicy("configmaps", "DELETE", "kept by policy") },
		"no endpoints":   func(env *kubetest.Env) { env.DeadWebhook("configmaps", "DELETE") },
		"kept by webhook": func(env *kubetest.Env) {
			env.Webhook("configmaps", "DELETE", func(*admissionv1.AdmissionRequest) error { return errors.New("kept by webhook") })
		},
	} {
		t.Run(want, func(t *testing.T) {
			env, neighbour := kubetest.New(t), kubetest.New(t)
			env.Apply(settings)
			neighbour.Apply(settings)
			arrange(env)

			err := env.Clientset.CoreV1().ConfigMaps(env.Namespace).Delete(t.Context(), "settings", dryRun)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			neighbour.Delete("configmap/settings")
		})
	}
}

func TestDedicatedClusterSurvivesARestartAndADeadAPI(t *testing.T) {
	env := kubetest.Dedicated(t)
	env.Apply(settings)
	env.RestartAPIServer()
	env.DeadAPIService()
	env.CRD("Widget", kubetest.Namespaced)

	if !env.Exists("cm/settings") {
		t.Error("the restart lost the ConfigMap")
	}
}
