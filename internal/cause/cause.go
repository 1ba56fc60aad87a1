// Package cause explains why objects are still present. It holds the knowledge
// that explanations and preflight checks share, one file for each way that a
// deletion gets stuck.
//
// Everything here reads through a [view.View] and changes nothing. A read that
// fails makes a chain shorter; it never makes it wrong.
package cause

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/catalog"
	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/view"
)

// Live is what a waiting call knows that is newer than the view.
type Live interface {
	// Latest returns the newest known state of object, or nil if it is gone.
	Latest(object *kube.Object) *kube.Object
	// Touched reports whether the object has changed since this call deleted it.
	Touched(uid types.UID) bool
}

type still struct{}

func (still) Latest(object *kube.Object) *kube.Object { return object }
func (still) Touched(types.UID) bool                  { return false }

// Explainer explains the cluster as it is at one moment. It is safe for
// concurrent use.
type Explainer struct {
	view   *view.View
	finder *controllers.Finder
	live   Live
	now    time.Time

	// chains is not a Memo: owners in a cycle would wait for each other.
	chains   sync.Map // types.UID to []kubegone.Blocker
	podsLeft sync.Map // namespace to *kubegone.Blocker
	verdicts parallel.Memo[controllers.Clue, Verdict]
	children parallel.Memo[childQuery, map[types.UID][]*kube.Object]
}

// New returns an explainer. Live may be nil.
func New(v *view.View, live Live) *Explainer {
	if live == nil {
		live = still{}
	}
	return &Explainer{view: v, finder: controllers.NewFinder(v), live: live, now: v.Now()}
}

// Finder returns the explainer's memory of controllers.
func (e *Explainer) Finder() *controllers.Finder { return e.finder }

// Explain returns the blockers of each object, in order. There is always one.
func (e *Explainer) Explain(ctx context.Context, objects []*kube.Object) [][]kubegone.Blocker {
	return parallel.Map(objects, func(object *kube.Object) []kubegone.Blocker { return e.explain(ctx, object, nil) })
}

// trail is the objects whose chains lead to the one being explained.
type trail []types.UID

// subject is an object that is being explained.
type subject struct {
	*kube.Object
	trail trail
}

// A finalizerRule returns what a finalizer is waiting for.
type finalizerRule func(e *Explainer, ctx context.Context, s subject, finalizer string) []kubegone.Blocker

// ruleFor picks the rule for a finalizer. To teach the explainer a new one, add
// its rule here.
func ruleFor(finalizer string) finalizerRule {
	entry, _ := catalog.Lookup(finalizer)
	switch entry.Name {
	case catalog.Foreground:
		return (*Explainer).foreground
	case catalog.Orphan:
		return (*Explainer).orphan
	case catalog.CRDCleanup:
		return (*Explainer).instances
	case catalog.ClaimProtection:
		return (*Explainer).claimInUse
	case catalog.SnapshotSource:
		return (*Explainer).snapshotSource
	case catalog.VolumeProtection, catalog.VolumeController, catalog.Provisioner, catalog.AttacherPrefix:
		return (*Explainer).volume
	}
	return (*Explainer).pending
}

func (e *Explainer) explain(ctx context.Context, object *kube.Object, from trail) []kubegone.Blocker {
	const deepest = 32
	if known, ok := e.chains.Load(object.UID); ok {
		return known.([]kubegone.Blocker)
	}
	switch {
	case ctx.Err() != nil, len(from) > deepest:
		return Bare(object, e.now)
	case slices.Contains(from, object.UID):
		return []kubegone.Blocker{cycle(object)}
	}
	s := subject{object, append(slices.Clip(from), object.UID)}
	var blockers []kubegone.Blocker
	if object.Terminating() {
		blockers = e.terminating(ctx, s)
	} else {
		blockers = e.idle(ctx, s)
	}
	e.chains.Store(object.UID, blockers)
	return blockers
}

func (e *Explainer) terminating(ctx context.Context, s subject) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	switch {
	case s.Is(kube.Pods):
		blockers = e.stopping(ctx, s)
	case s.Is(kube.Namespaces):
		blockers = e.namespace(ctx, s)
	}
	stopping, stranded := s.Is(kube.Pods) && len(blockers) > 0, len(s.Finalizers) > 0 && e.stranded(ctx, s.Object)
	for _, finalizer := range s.Finalizers {
		switch {
		case stranded:
			blockers = append(blockers, because(waitsFor(s.Object, finalizer, e.now), namespaceMissing(s.Namespace)))
		case stopping && finalizer == catalog.JobTracking: // it goes when the pod has stopped
		default:
			blockers = append(blockers, ruleFor(finalizer)(e, ctx, s, finalizer)...)
		}
	}
	if len(blockers) == 0 {
		return []kubegone.Blocker{unknown(s.Object, e.now)}
	}
	return blockers
}

// deep reports whether reads are to be spent on object's namespace. Past a
// number of namespaces, only what they share is looked into.
func (e *Explainer) deep(object *kube.Object) bool {
	const most = 20
	return e.view.Admit("namespaces", object.Namespace, most)
}

// present returns the objects that are not known to be gone, as they are now.
func (e *Explainer) present(objects []*kube.Object) []*kube.Object {
	var present []*kube.Object
	for _, object := range objects {
		if latest := e.live.Latest(object); latest != nil {
			present = append(present, latest)
		}
	}
	return present
}

func (e *Explainer) age(object *kube.Object) time.Duration { return e.now.Sub(object.DeletedAt()) }
