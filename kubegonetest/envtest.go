package kubegonetest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// startControllers does the controller manager's part in a deletion of targets, unless the
// cluster has one. It returns once it has read what the targets take along. Stop ends it, and
// returns the failures of its last pass.
func startControllers(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts delete.Options) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	started, ended := make(chan struct{}), make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	var failures error
	go func() {
		defer close(ended)
		defer start()
		// The deletion itself reports bad input, and a server that cannot be read.
		_, _ = operation.RunChanging(ctx, client, operation.Options{}, func(ctx context.Context, call *operation.Call, writer *apiclient.Writer) error {
			if !lacksControllerManager(ctx, call.Reader) {
				return nil
			}
			set, err := affected.ToDelete(ctx, call, targets, affected.Intent{Propagation: opts.Propagation, IgnoreKeep: opts.IgnoreKeep, DeleteInstances: opts.DeleteInstances})
			start()
			for pause := 20 * time.Millisecond; err == nil && apiclient.Sleep(ctx, pause); pause = min(pause*5/4, time.Second) {
				set = set.Reread(ctx, func(apiclient.ID) bool { return false })
				passErr := controllers{set, writer}.pass(ctx)
				if ctx.Err() == nil {
					failures = passErr
				}
			}
			return err
		})
	}()
	<-started
	return func() error {
		cancel()
		<-ended
		return failures
	}
}

// lacksControllerManager reports whether the server says that it has neither of two objects
// which a controller manager makes as soon as it starts.
func lacksControllerManager(ctx context.Context, reader *apiclient.Reader) bool {
	_, leaseErr := reader.Metadata(ctx, apiclient.Leases, metav1.NamespaceSystem, "kube-controller-manager")
	_, rootCAErr := reader.Metadata(ctx, apiclient.ConfigMaps, metav1.NamespaceSystem, "kube-root-ca.crt")
	return apiclient.KindOf(leaseErr) == apiclient.Missing && apiclient.KindOf(rootCAErr) == apiclient.Missing
}

// controllers acts on a set as the controller manager and the kubelets would. It begins no
// deletion: it touches only what is terminating, or has to follow something that is.
type controllers struct {
	*affected.Set
	writer *apiclient.Writer
}

func (c controllers) pass(ctx context.Context) error {
	due := affected.Objects(lists.Where(c.Items(), c.isDue))
	for _, namespace := range lists.Where(c.ItemsOf(apiclient.Namespaces), (*affected.Item).Terminating) {
		// A set leaves Events out, and they would be back with the next namespace of that name.
		events, _ := c.View().ListMetadata(ctx, apiclient.Events, apiclient.Query{Namespace: namespace.Name})
		due = append(due, events...)
	}
	deleter := c.Deleter(c.writer, 0)
	deleter.Policy = deleter.Policy.For(apiclient.IDs(due)) // which gives them the grace period
	deleter.Policy.Unmarked = sets.New(lists.Without(apiclient.IDs(due), c.Graph().CanBeSaved)...)
	failures := make(chan error, len(due))
	violations := deleter.Delete(ctx, guard.Batch{Objects: due, GracePeriod: new(time.Duration)}, func(result guard.Result) { failures <- result.Err })
	if len(violations) > 0 {
		return &kubegone.RefusedError{Findings: guard.Findings(violations)}
	}
	errs := parallel.Map(lists.Where(c.Items(), (*affected.Item).Terminating), func(item *affected.Item) error { return c.finalize(ctx, item) })
	for len(failures) > 0 {
		errs = append(errs, <-failures)
	}
	return cmp.Or(errs...)
}

// isDue reports whether an item needs a DELETE: a pod that no kubelet is going to stop, the
// contents of a terminating namespace, or a dependent whose owners have let go of it.
func (c controllers) isDue(item *affected.Item) bool {
	switch {
	case item.Terminating():
		return item.Grace() > 0
	case !lists.All(c.Graph().Parents(item.ID, graph.Contains), c.Graph().IsLive):
		return true
	}
	owners := c.Graph().Parents(item.ID, graph.Owns, graph.Reclaims, graph.Collects)
	return len(owners) > 0 && c.Graph().IsLeaving(item.ID) && lists.All(owners, func(id apiclient.ID) bool {
		return c.Graph().IsGone(id) || slices.Contains(c.Graph().Object(id).Finalizers, wellknown.ForegroundFinalizer)
	})
}

// finalize removes those of Kubernetes' own finalizers that have nothing left to wait for.
func (c controllers) finalize(ctx context.Context, item *affected.Item) error {
	isUnused := func(finalizer string) bool {
		users, err := c.Explainer().Guarded(ctx, item.Object, finalizer)
		return len(users) == 0 && err == nil
	}
	if item.Is(apiclient.Namespaces) && isUnused(wellknown.NamespaceFinalizer) {
		if err := c.writer.Finalize(ctx, item.Object, wellknown.NamespaceFinalizer); err != nil {
			return err
		}
	}
	done := lists.Where(item.Finalizers, func(finalizer string) bool {
		switch finalizer {
		case wellknown.PVCProtectionFinalizer, wellknown.PVProtectionFinalizer, wellknown.VACProtectionFinalizer:
			return isUnused(finalizer)
		case wellknown.ForegroundFinalizer:
			return lists.None(c.Graph().Children(item.ID, graph.Owns), func(id apiclient.ID) bool { return c.Item(id) != nil })
		case wellknown.OrphanFinalizer:
			return c.orphan(ctx, item)
		}
		return false
	})
	if len(done) == 0 {
		return nil
	}
	_, err := c.writer.RemoveFinalizers(ctx, item.Object, done...)
	return err
}

// orphan takes an owner's references off its dependents, and reports whether none is left.
func (c controllers) orphan(ctx context.Context, owner *affected.Item) bool {
	listing := c.View().ListAll(ctx, owner.Namespace)
	return len(listing.ListErrors) == 0 && lists.All(apiclient.ByOwner(listing.Objects)[owner.AsOwner()], func(dependent *apiclient.Object) bool {
		others := lists.Without(dependent.OwnerReferences, func(reference metav1.OwnerReference) bool { return reference.UID == owner.UID })
		patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": dependent.ResourceVersion, "ownerReferences": others}})
		_, err := c.writer.Patch(ctx, apiclient.At(dependent), types.MergePatchType, patch)
		return err == nil
	})
}
