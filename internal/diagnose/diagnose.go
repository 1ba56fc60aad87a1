// Package diagnose explains why objects are still present. It holds the knowledge
// that explanations and preflight checks share, one file for each way that a
// deletion gets stuck.
//
// Everything here reads through a [cache.View] and changes nothing. A read that
// fails makes a chain shorter; it never makes it wrong.
package diagnose

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Live is what a waiting call knows that is newer than the view.
type Live interface {
	// Latest returns the newest known state of object, or nil if it is gone.
	Latest(object *apiclient.Object) *apiclient.Object
	// Touched reports whether the object has changed since this call deleted it.
	Touched(id apiclient.ID) bool
	// Idle returns how long the call has waited since an object last went.
	Idle() time.Duration
}

type still struct{}

func (still) Latest(object *apiclient.Object) *apiclient.Object { return object }
func (still) Touched(apiclient.ID) bool                         { return false }
func (still) Idle() time.Duration                               { return 0 }

// Explainer explains the cluster as it is at one moment. It is safe for
// concurrent use.
type Explainer struct {
	view   *cache.View
	finder *controller.Finder
	live   Live
	now    time.Time
	// depth, if set, decides in place of [Explainer.deep].
	depth func(*apiclient.Object) bool

	// chains is not a Memo: owners in a cycle would wait for each other.
	chains     sync.Map // apiclient.ID to []kubegone.Blocker
	podsLeft   sync.Map // namespace to *kubegone.Blocker
	verdicts   parallel.Memo[controller.Hint, verdict]
	references parallel.Memo[childQuery, map[string][]referrer]
	children   parallel.Memo[childQuery, map[apiclient.OwnerKey][]*apiclient.Object]
}

// New returns an explainer. Live may be nil.
func New(v *cache.View, live Live) *Explainer {
	if live == nil {
		live = still{}
	}
	return &Explainer{view: v, finder: controller.NewFinder(v), live: live, now: v.Now()}
}

// Finder returns the explainer's memory of controllers.
func (e *Explainer) Finder() *controller.Finder { return e.finder }

// Explain returns an object's blockers. There is always one.
func (e *Explainer) Explain(ctx context.Context, object *apiclient.Object) []kubegone.Blocker {
	return e.explain(ctx, object, nil)
}

// trail is the objects whose chains lead to the one being explained.
type trail []apiclient.ID

// subject is an object that is being explained.
type subject struct {
	*apiclient.Object
	trail trail
}

// A finalizerRule returns what a finalizer is waiting for.
type finalizerRule func(e *Explainer, ctx context.Context, s subject, finalizer string) []kubegone.Blocker

// ruleFor returns the rule for a finalizer, or nil if it has none of its own.
func ruleFor(finalizer string) finalizerRule {
	if strings.HasPrefix(finalizer, wellknown.AttacherFinalizer) {
		return (*Explainer).volume
	}
	switch finalizer {
	case wellknown.ForegroundFinalizer:
		return (*Explainer).foreground
	case wellknown.OrphanFinalizer:
		return (*Explainer).orphan
	case wellknown.CRDCleanupFinalizer:
		return (*Explainer).instances
	case wellknown.PVCProtectionFinalizer, wellknown.PVProtectionFinalizer, wellknown.SnapshotSourceFinalizer, wellknown.VACProtectionFinalizer, wellknown.ResourceClaimFinalizer:
		return (*Explainer).inUse
	case wellknown.PVControllerFinalizer, wellknown.ProvisionerFinalizer:
		return (*Explainer).volume
	}
	return nil
}

func (e *Explainer) explain(ctx context.Context, object *apiclient.Object, from trail) []kubegone.Blocker {
	const deepest = 32
	if known, ok := e.chains.Load(object.ID); ok {
		return known.([]kubegone.Blocker)
	}
	switch {
	case ctx.Err() != nil, len(from) > deepest:
		return Bare(object, e.now)
	case slices.Contains(from, object.ID):
		return []kubegone.Blocker{cycle(object)}
	}
	s := subject{object, append(slices.Clip(from), object.ID)}
	var blockers []kubegone.Blocker
	if object.Terminating() {
		blockers = e.terminating(ctx, s)
	} else {
		blockers = e.idle(ctx, s)
	}
	e.chains.Store(object.ID, blockers)
	return blockers
}

func (e *Explainer) terminating(ctx context.Context, s subject) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	switch {
	case s.Is(apiclient.Pods):
		blockers = e.stopping(ctx, s)
	case s.IsNamespace():
		blockers = e.namespace(ctx, s)
	}
	stopping, stranded := s.Is(apiclient.Pods) && len(blockers) > 0, len(s.Finalizers) > 0 && e.stranded(ctx, s.Object)
	for _, finalizer := range s.Finalizers {
		switch {
		case stranded:
			blockers = append(blockers, because(waitsFor(s.Object, finalizer, e.now), namespaceMissing(s.Namespace)))
		case stopping && finalizer == wellknown.JobTrackingFinalizer: // it goes when the pod has stopped
		case followsAnother(s.Object, finalizer):
		case isMisplaced(s.Object, finalizer):
			blockers = append(blockers, e.misplaced(s.Object, finalizer, "metadata"))
		default:
			rule := ruleFor(finalizer)
			if rule == nil {
				rule = (*Explainer).pending
			}
			blockers = append(blockers, e.withCustom(ctx, s.Object, finalizer, rule(e, ctx, s, finalizer))...)
		}
	}
	if len(blockers) == 0 {
		return []kubegone.Blocker{unknown(s.Object, e.now)}
	}
	return blockers
}

// deep reports whether reads are to be spent on object's namespace. Past a
// number of namespaces, only what they share is looked into.
func (e *Explainer) deep(object *apiclient.Object) bool {
	const most = 20
	if e.depth != nil {
		return e.depth(object)
	}
	return e.view.Admit("namespaces", object.Namespace, most)
}

// present returns the objects that are not known to be gone, as they are now.
func (e *Explainer) present(objects []*apiclient.Object) []*apiclient.Object {
	var present []*apiclient.Object
	for _, object := range objects {
		if latest := e.live.Latest(object); latest != nil {
			present = append(present, latest)
		}
	}
	return present
}

func (e *Explainer) age(object *apiclient.Object) time.Duration { return e.now.Sub(object.DeletedAt()) }
