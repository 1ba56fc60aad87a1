package diagnose

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// waitedFor returns the other objects that a controller waits for before it
// removes its finalizer, each with what holds it.
func (e *Explainer) waitedFor(ctx context.Context, s subject, finalizer string, verdict verdict, said statusMessage) []survivor {
	recorded, _ := e.recordedObjects(ctx, s.Object, finalizer)
	children := slices.Concat(recorded, e.awaitedReferents(ctx, s, finalizer))
	var others []survivor
	for _, user := range lists.Without(recorded, (*apiclient.Object).Terminating) {
		others = append(others, e.user(ctx, s, user, "has not been deleted, and the finalizer stays until it has gone or no longer needs the "+strings.ToLower(s.Resource.Kind), false))
	}
	// The rest takes many reads, and is not what to fix first while the controller is down.
	if len(verdict.troubles) == 0 || verdict.guess {
		children = append(children, inventory.Pruned(ctx, e.view, s.Object)...)
		others = slices.Concat(others, e.referrers(ctx, s, finalizer, said), e.drain(ctx, s))
	}
	children = lists.Where(e.present(children), func(child *apiclient.Object) bool { return child.Terminating() && !slices.Contains(s.trail, child.ID) })
	return lists.DistinctBy(slices.Concat(e.survivors(ctx, children, s.trail), others), func(s survivor) kubegone.Ref { return s.ref })
}

// recordedObjects returns what package finalizer has recorded that a finalizer waits for.
// AllGone says that there were some, and that none of them exists.
func (e *Explainer) recordedObjects(ctx context.Context, object *apiclient.Object, finalizer string) (objects []*apiclient.Object, allGone bool) {
	record, _ := wellknown.ReadCleanup(object.Annotations, finalizer)
	allGone = len(record.Awaits) > 0 && len(record.Awaits) <= mostCauses
	for _, name := range record.Awaits[:min(mostCauses, len(record.Awaits))] {
		found, err := e.view.Named(ctx, schema.GroupKind{Group: name.Group, Kind: name.Kind}, name.Namespace, name.Name)
		if err == nil {
			objects = append(objects, found)
		}
		allGone = allGone && cache.Absent(err)
	}
	return e.present(objects), allGone
}

// followsAnother reports whether a finalizer of package finalizer only stays as long as another does.
func followsAnother(object *apiclient.Object, finalizer string) bool {
	record, _ := wellknown.ReadCleanup(object.Annotations, finalizer)
	return len(record.Needs) > 0 && slices.Contains(object.Finalizers, strings.TrimSuffix(finalizer, wellknown.NeedsSuffix))
}

// awaitedReferents returns the objects that the catalog says a finalizer waits for.
func (e *Explainer) awaitedReferents(ctx context.Context, s subject, finalizer string) (objects []*apiclient.Object) {
	for _, reference := range e.view.Catalog().References(s.Resource.GroupKind()) {
		if reference.AwaitedBy != finalizer {
			continue
		}
		whole, err := cache.Whole[cache.Untyped](ctx, e.view, s.Object)
		if err != nil {
			return nil
		}
		for _, name := range reference.Objects(whole.Fields) {
			found, err := e.view.Named(ctx, name.GroupKind, name.Namespace, name.Name)
			if err == nil {
				objects = append(objects, found)
			}
		}
	}
	return objects
}
