package wait_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/wait"
)

func TestGoneWaitsForADependentThatCameDuringTheWait(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	owner := env.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}`)[0]

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress := func(_ context.Context, event kubegone.Event) {
		switch {
		case event.Type == kubegone.EventStage:
			env.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: late, finalizers: [example.com/hold],
  ownerReferences: [{apiVersion: $GROUP/v1, kind: Widget, name: main, uid: %s}]}}`, owner.GetUID()))
			env.Delete("widget/main")
		case event.Type == kubegone.EventBlocked && event.Total > 1:
			cancel()
		}
	}
	result, err := wait.Gone(ctx, expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, env.Expand("widgets.$GROUP/main")), wait.Options{Timeout: time.Minute, Progress: progress})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"widget/main": kubegone.OutcomeDeleted, "configmap/late": kubegone.OutcomeStillPresent})
}

func TestTheWaitForAReleaseFollowsANewRevision(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"))
	ctx, stop := expect.UntilBlocked(t, "late")
	upgrade := expect.Once(kubegone.EventBlocked, func() {
		env.Helm("upgrade", "cart", env.Chart("{apiVersion: v1, kind: ConfigMap, metadata: {name: late, finalizers: [example.com/hold]}}"))
		env.Helm("uninstall", "cart")
	})
	progress := func(ctx context.Context, event kubegone.Event) {
		upgrade(ctx, event)
		stop(ctx, event)
	}

	result, err := wait.Gone(ctx, expect.Client(t, env.Config()), []kubegone.Target{{HelmRelease: "cart", Namespace: env.Namespace}}, wait.Options{Timeout: ample, Progress: progress})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"configmap/late": kubegone.OutcomeStillPresent})
}
