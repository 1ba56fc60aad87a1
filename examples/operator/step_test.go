package main

// A finalizer.Step is tested here, on the fake client and the clock of testing/synctest.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/kubegonetest"
)

// deletion is a Site that has just been deleted.
type deletion struct {
	t       *testing.T
	cluster client.Client
	site    *Site
	cleanup finalizer.Cleanup
}

func newDeletion(t *testing.T, builder *fake.ClientBuilder) deletion {
	site := &Site{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "www", Finalizers: []string{siteFinalizer}}}
	cluster := builder.WithScheme(newScheme()).WithObjects(site).Build()
	must(t, cluster.Delete(t.Context(), site))
	return deletion{t, cluster, site, finalizer.Cleanup{Client: kubegonetest.NewClient(cluster), Finalizer: siteFinalizer, Limit: time.Hour}}
}

// reconcile makes one attempt, whose task returns err.
func (d deletion) reconcile(err error) finalizer.Step {
	return d.run(func(context.Context) error { return err })
}

func (d deletion) deleteChildren() finalizer.Step {
	return d.run(func(ctx context.Context) error {
		children := []kubegone.Target{{Kind: "ConfigMap", Namespace: "shop", All: true}, {Kind: "Secret", Namespace: "shop", All: true}}
		return finalizer.UntilGone(kdelete.Request(ctx, d.cleanup.Client, children, kdelete.Options{}))
	})
}

func (d deletion) run(task func(context.Context) error) finalizer.Step {
	d.t.Helper()
	must(d.t, d.cluster.Get(d.t.Context(), client.ObjectKeyFromObject(d.site), d.site))
	step, err := d.cleanup.Reconcile(d.t.Context(), d.site, finalizer.Task{Name: "task", Run: task})
	must(d.t, err)
	must(d.t, validation.ValidateCondition(step.Condition(d.site), nil).ToAggregate())
	return step
}

func TestTheLimitPassesWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDeletion(t, fake.NewClientBuilder())
		before := d.reconcile(finalizer.ErrNotYet)
		time.Sleep(time.Hour)
		after := d.reconcile(finalizer.ErrNotYet)
		if before.Overdue || !after.Overdue || !after.Changed {
			t.Errorf("before the limit: %+v; after it: %+v", before, after)
		}
	})
}

func TestStateAndMessageAgree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDeletion(t, fake.NewClientBuilder())
		failure, waiting := errors.New("broken"), fmt.Errorf("%w drained", finalizer.ErrNotYet)
		for i, attempt := range []struct {
			after   time.Duration
			err     error
			want    string
			changed bool
		}{
			{0, failure, "Failed task: broken", true},
			{0, failure, "Failed task: broken", false},
			{0, waiting, "Waiting task: not yet drained", true},
			{0, failure, "Failed task: broken", true},
			{0, waiting, "Failed task: broken", false}, // a state that flaps must not spin the reconciler
			{0, failure, "Failed task: broken", false},
			{time.Minute, waiting, "Waiting task: not yet drained", true},
			{time.Minute, waiting, "Waiting task: not yet drained", false},
			{0, nil, "NothingPending ", false},
		} {
			time.Sleep(attempt.after)
			step := d.reconcile(attempt.err)
			condition := step.Condition(d.site)
			finalizing := condition.Status == metav1.ConditionTrue
			if condition.Reason+" "+condition.Message != attempt.want || step.Changed != attempt.changed || finalizing != (attempt.err != nil) {
				t.Errorf("attempt %d gave %+v, changed: %t; want %q, %t", i, condition, step.Changed, attempt.want, attempt.changed)
			}
		}
	})
}

func TestAStepTellsOfAwaitedHeldBackAndKeptChildren(t *testing.T) {
	stuck := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "stuck", Finalizers: []string{"example.org/drain"}}}
	kept := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "kept", Annotations: map[string]string{"helm.sh/resource-policy": "keep"}}}
	needed := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"}}
	d := newDeletion(t, fake.NewClientBuilder().WithObjects(stuck, kept, needed))

	step := d.deleteChildren()
	const want = "task: not yet gone: configmap/stuck in namespace shop; held back until then: secret/login in namespace shop; kept (marked, excepted or owned): configmap/kept in namespace shop"
	if step.Message != want || len(step.Blockers()) != 1 || step.Blockers()[0].Finalizer != "example.org/drain" {
		t.Errorf("the message is %q, and the blockers are %v", step.Message, step.Blockers())
	}

	exists(t, d.cluster, stuck)
	stuck.Finalizers = nil
	must(t, d.cluster.Update(t.Context(), stuck))
	step = d.deleteChildren()
	if exists(t, d.cluster, d.site) || len(step.Kept()) != 1 || !step.Changed || !strings.Contains(step.Message, "configmap/kept") || len(step.Blockers()) > 0 {
		t.Errorf("the last step is %+v, and it kept %v", step, step.Kept())
	}
}

func TestAFailingServerDoesNotHoldTheWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"}}
		d := newDeletion(t, fake.NewClientBuilder().WithObjects(child).WithInterceptorFuncs(interceptor.Funcs{
			Delete: func(ctx context.Context, cluster client.WithWatch, object client.Object, options ...client.DeleteOption) error {
				if object.GetName() == child.Name {
					return apierrors.NewInternalError(errors.New("etcd is full"))
				}
				return cluster.Delete(ctx, object, options...)
			},
		}))
		began := time.Now()
		step := d.deleteChildren()
		if time.Since(began) > time.Second || step.State != finalizer.StateFailed || step.RequeueAfter <= 0 || !strings.Contains(step.Message, "etcd is full") {
			t.Errorf("after %s, the step is %+v", time.Since(began), step)
		}
	})
}
