package diagnose

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// awaited returns the chains of the terminating objects that the catalog says a
// finalizer waits for.
func (e *Explainer) awaited(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, reference := range e.view.Catalog().References(s.Resource.GroupKind()) {
		if reference.AwaitedBy != finalizer || !e.deep(s.Object) {
			continue
		}
		whole, err := cache.Whole[unstructured.Unstructured](ctx, e.view, s.Object)
		if err != nil {
			continue
		}
		for _, name := range reference.Objects(whole.Object) {
			referent := e.named(ctx, name)
			if referent != nil && referent.Terminating() {
				blockers = append(blockers, e.explain(ctx, referent, s.trail)...)
			}
		}
	}
	return blockers
}

// named returns an object as it is now, or nil if it is gone or cannot be read.
func (e *Explainer) named(ctx context.Context, name wellknown.ObjectName) *apiclient.Object {
	resource := e.view.Find(ctx, name.GroupKind)
	if resource == nil {
		return nil
	}
	if !resource.Namespaced {
		name.Namespace = ""
	}
	object, err := e.view.Metadata(ctx, resource, name.Namespace, name.Name)
	if err != nil {
		return nil
	}
	return e.live.Latest(object)
}
