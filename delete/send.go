package delete

import (
	"cmp"
	"context"
	"slices"
	"sync"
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

// send deletes members, several at a time. One that fails does not stop the others.
func (t *teardown) send(ctx context.Context, members []*inventory.Member) {
	var mu sync.Mutex
	parallel.Each(cmp.Or(t.opts.Concurrency, parallel.Default), members, func(member *inventory.Member) {
		sent, err := t.sendOne(ctx, member)
		mu.Lock()
		defer mu.Unlock()
		t.going[member.UID], t.failed[member.UID] = err == nil, err != nil && !member.OffLimits
		if sent && err == nil {
			t.deleted = append(t.deleted, member)
		}
	})
	if len(members) > 0 {
		t.Call.View.Expire()
		t.waiter.Progress()
	}
}

func (t *teardown) sendOne(ctx context.Context, member *inventory.Member) (sent bool, err error) {
	object := t.waiter.Latest(member.Object)
	how, needed := t.deletionFor(object, member.Role)
	if !needed {
		return false, nil
	}
	receipt, err := t.Delete(ctx, object, how)
	if receipt.Sent {
		t.Call.Update(member.UID, func(row *kubegone.Row) { row.DeleteSent = true })
	}
	switch kind := apiclient.KindOf(err); {
	case receipt.Successor:
		t.waiter.End(member.UID, waiter.Replaced)
	case receipt.Gone:
		t.waiter.End(member.UID, waiter.Gone)
	case err == nil, kind == apiclient.NotServed: // the wait finds out what became of the kind
		t.pending(member, receipt.Object)
		return receipt.Sent, nil
	case kind == apiclient.Forbidden && member.Role != kubegone.RoleTarget:
		member.OffLimits = true
		t.Call.View.Overlooked(ctx, "delete", member.Resource, member.Namespace, err)
		t.Call.Update(member.UID, func(row *kubegone.Row) { row.Stage = 0 })
	default:
		t.fail(ctx, member, receipt.Sent, err)
	}
	return receipt.Sent, err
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
func (t *teardown) pending(member *inventory.Member, answer *apiclient.Object) {
	if t.waits {
		t.waiter.Follow(member.UID, answer)
	} else if answer != nil {
		t.waiter.Latest(answer)
	}
	if t.Call.Listening() {
		t.Call.Emit(kubegone.EventRequested, member.Ref(), member.Ref().String()+" is being deleted")
	}
}

func (t *teardown) fail(ctx context.Context, member *inventory.Member, sent bool, err error) {
	outcome, b := kubegone.OutcomeUnverified, diagnose.Failure(member.Ref(), err, t.Call.Conn.Server())
	switch kind := apiclient.KindOf(err); {
	case sent: // an earlier attempt may have got through
	case kind.Refusal():
		outcome, b = kubegone.OutcomeRefused, t.Explainer.Refused(ctx, member.Ref(), member.Resource, err, "its deletion")
	case kind == apiclient.Unsent:
		outcome = kubegone.OutcomeHeldBack
	}
	t.Call.Update(member.UID, func(row *kubegone.Row) { row.Outcome, row.Err, row.Blockers = outcome, err, []kubegone.Blocker{b} })
}
