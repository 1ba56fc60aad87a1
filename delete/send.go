package delete

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/waiter"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// send deletes items, several at a time, and follows what then goes. One that fails
// does not stop the others.
func (t *teardown) send(ctx context.Context, items []*inventory.Item) {
	if len(items) == 0 {
		return
	}
	type answer struct {
		item *inventory.Item
		sent bool
		err  error
	}
	answers := make([]*answer, len(items))
	for i, item := range items {
		answers[i] = &answer{item: item}
	}
	parallel.Each(cmp.Or(t.opts.Concurrency, parallel.Default), answers, func(a *answer) { a.sent, a.err = t.sendOne(ctx, a.item) })

	var failures []*answer
	for _, a := range answers {
		id := a.item.ID
		switch kind := apiclient.KindOf(a.err); {
		case a.err == nil:
			t.attempts[id] = going
			if a.sent {
				t.deleted = append(t.deleted, a.item)
			}
		case kind == apiclient.Forbidden && a.item.Role != kubegone.RoleTarget:
			// It has to go with its container or owner, which calls for another plan.
			t.Call.View.RecordUnseen(ctx, "delete", a.item.Resource, a.item.Namespace, a.err)
			t.learned.Undeletable.Insert(id)
			t.stale = true
		case kind == apiclient.Denied && t.mayYetLapse(id):
		default:
			t.attempts[id], failures = failed, append(failures, a)
		}
	}
	parallel.Each(parallel.Default, failures, func(a *answer) { t.fail(ctx, a.item, a.sent, a.err) })
	t.Call.View.Expire()
	t.waiter.Progress()
	t.followCascade()
}

// mayYetLapse notes a denial, and reports whether the DELETE is to be tried again.
func (t *teardown) mayYetLapse(id apiclient.ID) bool {
	if !t.waits || t.learned.Denials[id] == nil {
		return false
	}
	now := time.Now()
	first := cmp.Or(t.denials[id].first, now)
	t.denials[id] = denial{first, now}
	return now.Sub(first) < t.Call.StepTimeout() && time.Until(t.Call.Deadline) > 3*denialRetry
}

func (t *teardown) sendOne(ctx context.Context, item *inventory.Item) (sent bool, err error) {
	object := t.waiter.Latest(item.Object)
	how, needed := t.deletionFor(object, item.Role)
	if !needed {
		return false, nil
	}
	result, err := t.Call.Session.Delete(ctx, object, how)
	if result.Sent {
		t.Call.DeleteSent(item.ID)
	}
	switch {
	case result.Successor:
		t.waiter.End(item.ID, waiter.Replaced)
	case result.Gone:
		t.waiter.End(item.ID, waiter.Gone)
	case err == nil, apiclient.KindOf(err) == apiclient.NotServed: // the wait finds out what became of the kind
		t.pending(item, result.Object)
		return result.Sent, nil
	}
	return result.Sent, err
}

// deletionFor returns the DELETE that an object needs, if it needs one. One that
// is terminating does only to shorten its grace period, and then keeps the policy
// that is pending: any other would rewrite its finalizers.
func (t *teardown) deletionFor(object *apiclient.Object, role kubegone.Role) (how apiclient.Deletion, needed bool) {
	if how = t.Deletion(); role != kubegone.RoleTarget {
		how.Grace = nil // only what the caller named is hurried
	}
	switch {
	case object == nil:
		return how, false
	case !object.Terminating():
		return how, true
	case slices.Contains(object.Finalizers, wellknown.ForegroundFinalizer):
		how.Policy = metav1.DeletePropagationForeground
	case slices.Contains(object.Finalizers, wellknown.OrphanFinalizer):
		how.Policy = metav1.DeletePropagationOrphan
	default:
		how.Policy = metav1.DeletePropagationBackground
	}
	return how, how.Grace != nil && time.Duration(*how.Grace)*time.Second < object.Grace()
}

// pending notes a DELETE that was accepted and has yet to take effect.
func (t *teardown) pending(item *inventory.Item, answer *apiclient.Object) {
	if t.waits {
		t.waiter.Follow(item.ID, answer)
	} else if answer != nil {
		t.waiter.Latest(answer)
	}
	if t.Call.Listening() {
		t.Call.Emit(kubegone.EventRequested, item.Ref(), item.Ref().String()+" is being deleted")
	}
}

func (t *teardown) fail(ctx context.Context, item *inventory.Item, sent bool, err error) {
	outcome, b := kubegone.OutcomeUnverified, diagnose.Failure(item.Ref(), err, t.Call.Session.Server())
	switch kind := apiclient.KindOf(err); {
	case sent: // an earlier attempt may have got through
	case kind.Refusal():
		outcome, b = kubegone.OutcomeRefused, t.Explainer.Refused(ctx, item.Ref(), item.Resource, err, "its deletion")
	case kind == apiclient.Unsent:
		outcome = kubegone.OutcomeHeldBack
	}
	t.Call.Stop(item.ID, outcome, err, b)
}
