package simulate_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// adopt creates a widget and waits for the operator's finalizer.
func adopt(env *kubetest.Env, name string) {
	env.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: ` + name + `}}`)
	env.Await("the finalizer", func() bool { return len(env.Get("widget/"+name).GetFinalizers()) > 0 })
}

func TestOperatorWorksOnlyWhileItsPodRuns(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	adopt(env, "main")
	const deployment = "$NS-system/deployment/widget-operator"
	env.Patch(deployment, `{spec: {replicas: 0}}`)
	env.Await("the pod to go", func() bool { return len(env.PodsIn("$NS-system", "")) == 0 })

	env.Delete("widget/main")
	applyPod(env, "", container+", restartPolicy: Never")
	env.Await("an unrelated pod to run its course", func() bool { return state(env.Pods("")[0]) == "Succeeded" })
	if !env.Terminating("widget/main") {
		t.Fatal("the widget went without its operator")
	}

	env.Patch(deployment, `{spec: {replicas: 1}}`)
	env.AwaitGone("widget/main")
}

func TestOperatorReportsWhatItsAccountMayNotDo(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: func(ctx context.Context, account *rest.Config, widget *unstructured.Unstructured) error {
		_, err := kubernetes.NewForConfigOrDie(account).CoreV1().Secrets(widget.GetNamespace()).List(ctx, metav1.ListOptions{})
		return err
	}})
	adopt(env, "main")
	env.Delete("widget/main")

	awaitEvent(t, env, simulate.CleanupFailed)
	if conditions, _, _ := unstructured.NestedSlice(env.Get("widget/main").Object, "status", "conditions"); len(conditions) != 1 {
		t.Errorf("conditions = %v, want the failure", conditions)
	}
}

func TestSleepyOperatorWakesAtTheNextChange(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Sleepy: true})
	adopt(env, "main")
	env.Delete("widget/main")
	adopt(env, "later") // so the operator has seen the deletion
	if !env.Terminating("widget/main") {
		t.Fatal("the operator did not sleep")
	}

	env.Patch("widget/main", `{metadata: {annotations: {nudge: now}}}`)
	env.AwaitGone("widget/main")
}
