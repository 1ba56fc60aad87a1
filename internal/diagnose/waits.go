package diagnose

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// waitedFor returns the other objects that a controller waits for before it
// removes its finalizer, each with what holds it.
func (e *Explainer) waitedFor(ctx context.Context, s subject, finalizer string, verdict verdict, said statusMessage) []survivor {
	children := e.awaited(ctx, s, finalizer)
	if len(verdict.troubles) > 0 && !verdict.guess {
		return e.going(ctx, s, children) // the rest takes many reads, and is not what to fix first
	}
	children = append(children, inventory.Pruned(ctx, e.view, s.Object)...)
	return slices.Concat(e.going(ctx, s, children), e.referrers(ctx, s, finalizer, said), e.drain(ctx, s))
}

// awaited returns what a cleanup of package finalizer says that it has deleted, and what
// the catalog says that the finalizer waits for.
func (e *Explainer) awaited(ctx context.Context, s subject, finalizer string) []*apiclient.Object {
	record, _ := wellknown.ReadCleanup(s.Annotations, finalizer)
	var names []wellknown.ObjectName
	for _, child := range record.Awaits[:min(mostCauses, len(record.Awaits))] {
		names = append(names, wellknown.ObjectName{GroupKind: schema.GroupKind{Group: child.Group, Kind: child.Kind}, Namespace: child.Namespace, Name: child.Name})
	}
	for _, reference := range e.view.Catalog().References(s.Resource.GroupKind()) {
		if reference.AwaitedBy != finalizer {
			continue
		}
		if whole, err := cache.Whole[cache.Untyped](ctx, e.view, s.Object); err == nil {
			names = append(names, reference.Objects(whole.Fields)...)
		}
	}
	return e.named(ctx, names)
}

// named returns those of the objects that exist and can be read.
func (e *Explainer) named(ctx context.Context, names []wellknown.ObjectName) []*apiclient.Object {
	var objects []*apiclient.Object
	for _, name := range names {
		resource := e.view.Find(ctx, name.GroupKind)
		if resource == nil {
			continue
		}
		if !resource.Namespaced {
			name.Namespace = ""
		}
		object, err := e.view.Metadata(ctx, resource, name.Namespace, name.Name)
		if err == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// going explains those of the objects that are terminating, unless they lead to s.
func (e *Explainer) going(ctx context.Context, s subject, objects []*apiclient.Object) []survivor {
	objects = slices.DeleteFunc(e.present(objects), func(object *apiclient.Object) bool {
		return !object.Terminating() || slices.Contains(s.trail, object.ID)
	})
	slices.SortFunc(objects, apiclient.Compare)
	return parallel.Map(objects, func(object *apiclient.Object) survivor {
		return survivor{refs.Of(object), e.explain(ctx, object, s.trail)}
	})
}
