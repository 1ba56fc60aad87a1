package delete

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file removes hooks, and the objects that cleanup Jobs brought along.

// removeHooks deletes hooks, the last one first. An aborted call does so too, and
// still returns by its deadline. As in Helm, a CRD stays.
func (t *teardown) removeHooks(ctx context.Context, hooks []placedHook) {
	removing, cancel := context.WithDeadline(context.WithoutCancel(ctx), t.Call.Deadline)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		apiclient.Sleep(removing, jobRemovalTime)
		cancel()
	})()
	for _, hook := range slices.Backward(hooks) {
		removable := t.mayRemove(removing, hook.live) || hook.created && hook.live.IsNamespace() && t.keepsNothing(removing, hook.live)
		if !removable {
			continue
		}
		err := t.removeJob(removing, hook.live)
		if err != nil {
			t.Call.Emit(kubegone.EventWarning, refs.Of(hook.live), refs.Of(hook.live).String()+" could not be removed: "+err.Error())
		}
	}
}

// mayRemove reports whether an object is a leftover that takes no kept volume along.
func (t *teardown) mayRemove(ctx context.Context, object *apiclient.Object) bool {
	return t.isLeftover(object) && !t.mayTakeKeptVolume(ctx, object)
}

// isLeftover reports whether an object that was there already is an earlier run's, or
// Helm's, and can be deleted without taking along what was never checked.
func (t *teardown) isLeftover(object *apiclient.Object) bool {
	isHook := helm.IsHook(&object.ObjectMeta) || object.Annotations[wellknown.CleanupJobRunAnnotation] != ""
	kept := t.Protection(object) != "" || inventory.KeepMarker(t.Call.View.Catalog(), object) != "" && !runs(object.Resource)
	return isHook && !kept && !object.IsContainer()
}

// keepsNothing reports whether neither a namespace nor anything in it has to stay.
func (t *teardown) keepsNothing(ctx context.Context, namespace *apiclient.Object) bool {
	t.Call.View.ExpireListings()
	listing := t.Call.View.Thorough().ListAll(ctx, namespace.Name)
	unread := slices.ContainsFunc(listing.ListErrors, func(failed cache.ListError) bool { return apiclient.KindOf(failed.Err) != apiclient.Forbidden })
	mustStay := func(object *apiclient.Object) bool { return t.MustStay(object) || t.mayTakeKeptVolume(ctx, object) }
	if unread || mustStay(namespace) || slices.ContainsFunc(listing.Objects, mustStay) {
		t.Call.Emit(kubegone.EventWarning, refs.Of(namespace), refs.Of(namespace).String()+" was left, since it holds or may hold something that has to be kept")
		return false
	}
	return true
}

func (t *teardown) mayTakeKeptVolume(ctx context.Context, object *apiclient.Object) bool {
	volume, err := t.KeptVolume(ctx, object)
	return volume != nil || err != nil
}
