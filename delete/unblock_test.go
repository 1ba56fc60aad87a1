package delete_test

import (
	"errors"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestUnblockingTakesAnOwnedWorkloadUnlessAFinalizerIsAboveIt(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { return errors.New("the pool is still in use") })})
	env.Apply(stream(widget("pool"), configMap("release"), deployment("cart"), deployment("database")))
	env.Patch("deployment/cart", "{metadata: {"+ownedBy(env, "configmap/release")+"}}")
	env.Patch("deployment/database", "{metadata: {"+ownedBy(env, "widget/pool")+"}}")

	result, err := run(t, env, delete.Options{Timeout: 2 * brief}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	gone(t, env, "deployment/cart")
	untouched(t, env, "deployment/database", "configmap/release")
}

// Timestamps are in whole seconds, so a prompt cleanup is no younger than the delete.
func TestUnblockingKeepsACleanupThatStartedInTheSecondOfTheDelete(t *testing.T) {
	env := kubetest.New(t)
	env.Await("a delete and a cleanup in the same second", func() bool {
		env.Apply(configMap("held", "finalizers: [example.com/hold]"))
		env.Delete("configmap/held")
		pod := env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: wipe}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: app}]}}`)[0]
		if env.Get("configmap/held").GetDeletionTimestamp().Time.Equal(pod.GetCreationTimestamp().Time) {
			return true
		}
		env.RemoveFinalizers("configmap/held")
		env.Delete("pod/wipe")
		env.AwaitGone("pod/wipe")
		return false
	})

	result, err := run(t, env, delete.Options{Timeout: 2 * brief}, "configmap/held pod/wipe")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "pod/wipe")
}

func TestUnblockingIsNotTried(t *testing.T) {
	for name, c := range map[string]struct {
		opts     delete.Options
		operator string
	}{
		"when it is turned off":       {delete.Options{NoUnblock: true}, `{spec: {replicas: 1}}`},
		"when the controller is down": {delete.Options{}, `{spec: {replicas: 0}}`},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { return errors.New("the pool is still in use") })})
			env.Apply(stream(widget("pool"), deployment("cart")))
			env.Patch("$NS-system/deployment/widget-operator", c.operator)
			c.opts.Timeout = 2 * brief

			result, err := run(t, env, c.opts, "namespace/$NS")

			expect.Status(t, result, err, kubegone.StatusStillPresent)
			untouched(t, env, "deployment/cart")
		})
	}
}

const storeService = `{apiVersion: v1, kind: Service, metadata: {name: store}, spec: {selector: {app: store}, ports: [{port: 6379}]}}`

func TestUnblockingKeepsWhatTheCleanupMayCall(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Namespace: env.Namespace, Cleanup: cleanup(func(string) error { return errors.New("the pool is still in use") })})
	env.Apply(stream(widget("pool"), deployment("cart"), deployment("store"), storeService))

	result, err := run(t, env, delete.Options{Timeout: 2 * brief}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	gone(t, env, "deployment/cart")
	untouched(t, env, "deployment/store")
}

func TestUnblockingKeepsWhatTheStuckObjectRefersTo(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { return errors.New("the pool is still in use") })})
	env.Apply(stream(widget("pool"), deployment("cart"), deployment("store"), deployment("worker"), storeService))
	env.Patch("widget/pool", `{spec: {serviceRef: {name: store}, workerRef: {apiVersion: apps/v1, kind: Deployment, name: worker}}}`)

	result, err := run(t, env, delete.Options{Timeout: 2 * brief}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	gone(t, env, "deployment/cart")
	untouched(t, env, "deployment/store", "deployment/worker")
}

func TestUnblockingTakesATargetThatItsOwnerWaitsFor(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(name string) error {
		if name == "owner" && env.Exists("widget/child") {
			return errors.New("a child remains")
		}
		return nil
	})})
	env.Apply(widget("owner"))
	env.Apply(widget("child", ownedBy(env, "widget/owner")))

	result, err := run(t, env, delete.Options{Timeout: 5 * brief}, "widgets.$GROUP owner child")

	expect.Status(t, result, err, kubegone.StatusDone)
}
