package guard

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Deleter sends DELETEs. It is not safe for concurrent use.
type Deleter struct {
	Writer    *apiclient.Writer
	Inventory *inventory.Inventory
	Policy    *Policy
	// Concurrency is how many DELETEs are under way at once; 0 means the default.
	Concurrency int
}

// Batch is some objects that may go at the same time.
type Batch struct {
	Objects     []*apiclient.Object
	Propagation kubegone.Propagation
	// GracePeriod, if set, is given to the policy's targets. Nothing else is hurried.
	GracePeriod *time.Duration
}

// Result is what became of one object of a batch. One that needed no DELETE is not Sent.
type Result struct {
	Of *apiclient.Object
	apiclient.DeleteResult
	Err error
}

// Delete checks all that a batch would destroy, as the cluster is now if the call has
// waited. If anything has to stay, it returns why and deletes nothing. Otherwise it passes
// each object's result to done, several at a time.
func (d *Deleter) Delete(ctx context.Context, batch Batch, done func(Result)) []Violation {
	g := d.Inventory.Read(ctx, inventory.Query{Roots: batch.Objects, Policy: batch.Propagation})
	violations := d.Check(ctx, g, batch)
	if len(violations) > 0 {
		return violations
	}
	deletionOf := d.deletions(batch)
	results := lists.Map(batch.Objects, func(object *apiclient.Object) *Result { return &Result{Of: g.Object(object.ID)} })
	parallel.Each(cmp.Or(d.Concurrency, parallel.Default), results, func(r *Result) {
		how, needed := deletionOf(r.Of)
		needed = needed && !g.IsGone(r.Of.ID)
		if needed {
			var isLeft bool
			isLeft, r.Err = d.Inventory.IsLeftToProvisioner(ctx, r.Of)
			needed = !isLeft && r.Err == nil
		}
		if needed {
			r.DeleteResult, r.Err = d.Writer.Delete(ctx, r.Of, how) //nolint:forbidigo // this is the one place
		}
		done(*r)
	})
	for _, r := range results {
		if r.Sent || r.Gone {
			d.Inventory.SeeDeleted(r.Of.ID, r.DeleteResult)
		}
	}
	return nil
}

// Check returns what has to stay, and would go with a batch. That includes what waits for a
// terminating object whose grace period is to be cut short.
func (d *Deleter) Check(ctx context.Context, g *graph.Graph, batch Batch) []Violation {
	ids, deletionOf := apiclient.IDs(batch.Objects), d.deletions(batch)
	violations := d.Policy.Check(g, ids, batch.Propagation)
	hurried := lists.Where(lists.Map(lists.Without(ids, g.IsGone), g.Object), func(object *apiclient.Object) bool {
		_, needed := deletionOf(object)
		return needed && object.Terminating()
	})
	if len(hurried) == 0 {
		return violations
	}
	// All of that has been deleted already, so a plan has nothing to say about it.
	unplanned := *d.Policy
	unplanned.Approved = nil
	afterwards, freed := d.Inventory.Hurried(ctx, hurried, nil)
	more := unplanned.CheckHurried(afterwards, freed, hurried)
	return append(violations, more...)
}

// deletions returns a function that gives the DELETE which an object of a batch needs, if it needs one.
func (d *Deleter) deletions(batch Batch) func(*apiclient.Object) (apiclient.Deletion, bool) {
	hurried := sets.New[apiclient.ID]()
	if batch.GracePeriod != nil {
		hurried.Insert(d.Policy.Targets...)
	}
	return func(object *apiclient.Object) (apiclient.Deletion, bool) {
		how := batch.Deletion()
		if !hurried.Has(object.ID) {
			how.Grace = nil
		}
		return deletionFor(object, how)
	}
}

// Deletion returns the options of the batch's DELETEs.
func (b Batch) Deletion() apiclient.Deletion {
	how := apiclient.Deletion{Policy: metav1.DeletionPropagation(cmp.Or(b.Propagation, kubegone.PropagationBackground))}
	if b.GracePeriod != nil {
		// Rounded up, so that a short grace period never becomes a forced deletion.
		how.Grace = ptr.To(int64(math.Ceil(b.GracePeriod.Seconds())))
	}
	return how
}

// deletionFor returns the DELETE that an object needs, if it needs one. One that is
// terminating does only to shorten its grace period, and then keeps the policy that is
// pending: any other would rewrite its finalizers. One that is set to orphan always does so.
func deletionFor(object *apiclient.Object, how apiclient.Deletion) (_ apiclient.Deletion, needed bool) {
	switch {
	case slices.Contains(object.Finalizers, wellknown.OrphanFinalizer):
		how.Policy = metav1.DeletePropagationOrphan
	case !object.Terminating():
	case slices.Contains(object.Finalizers, wellknown.ForegroundFinalizer):
		how.Policy = metav1.DeletePropagationForeground
	default:
		how.Policy = metav1.DeletePropagationBackground
	}
	hurries := how.Grace != nil && time.Duration(*how.Grace)*time.Second < object.Grace()
	return how, !object.Terminating() || hurries
}
