package waiter

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// This file finds out when objects are gone. It keeps one metadata watch for
// each kind and namespace, trusts it only for what it reports, and checks its
// silence by reading again.

// Want is an object to keep track of.
type Want struct {
	Object *apiclient.Object
	// DeleteOnly says that it can be seen only by a dry-run DELETE.
	DeleteOnly bool
	// Dependent says that it is of interest only while its owners doom it.
	Dependent bool
	// Container is the namespace or CRD that it goes with, if any. Once that is
	// gone, losing the right to read the object is no reason for doubt.
	Container types.UID
}

// Fate is how the tracking of an object ended.
type Fate int

// The fates.
const (
	Open     Fate = iota
	Gone          // the UID no longer exists
	Replaced      // and another object has its name
	Spared        // a dependent was orphaned or adopted, and is going to stay
	Lost          // its kind was taken away while it still had finalizers
)

// State is what is known about a followed object that is not gone.
type State struct {
	Object *apiclient.Object
	// Err is why the latest read of it failed.
	Err error
}

type entry struct {
	Want
	fate     Fate
	followed bool
	err      error
	// deleted says that this call's DELETE has been answered, and touched that the
	// object's body has changed since.
	deleted, touched bool
	// owners are those that it had when it was first expected.
	owners []types.UID
}

// Tracker is safe for concurrent use.
type Tracker struct {
	conn *apiclient.Session
	// ended is told of each object's fate, without the lock held.
	ended    func(object *apiclient.Object, fate Fate)
	lastRead time.Time     // when the final check before the deadline is due
	patience time.Duration // how long an unanswered read is no cause for doubt
	workers  sync.WaitGroup

	mu      sync.Mutex
	entries map[types.UID]*entry
	groups  map[apiclient.Scope]*group
	changed chan struct{}
}

// New returns a tracker for a call that has until deadline.
func NewTracker(conn *apiclient.Session, deadline time.Time, ended func(*apiclient.Object, Fate)) *Tracker {
	left := time.Until(deadline)
	return &Tracker{
		conn: conn, ended: ended,
		lastRead: deadline.Add(-min(500*time.Millisecond, left/8)),
		patience: min(2*time.Second, max(left/4, 250*time.Millisecond)),
		entries:  map[types.UID]*entry{}, groups: map[apiclient.Scope]*group{}, changed: make(chan struct{}),
	}
}

// Expect registers objects, which costs no request. It has to come before their
// DELETEs, so that a watch opened for one of them misses none of the others.
func (t *Tracker) Expect(wants []Want) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, want := range wants {
		if e := t.entries[want.Object.UID]; e != nil {
			e.see(want.Object)
			continue
		}
		g := t.groups[want.Object.Scope()]
		if g == nil {
			g = &group{tracker: t, resource: want.Object.Resource, namespace: want.Object.Namespace, open: map[types.UID]*entry{}, poked: make(chan struct{}, 1)}
			t.groups[want.Object.Scope()] = g
		}
		e := &entry{Want: want}
		for _, owner := range want.Object.OwnerReferences {
			e.owners = append(e.owners, owner.UID)
		}
		t.entries[want.Object.UID], g.open[want.Object.UID] = e, e
		g.poke()
	}
}

// Follow starts watching for an expected object, until ctx ends. Answer is what
// its DELETE returned, or nil.
func (t *Tracker) Follow(ctx context.Context, uid types.UID, answer *apiclient.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[uid]
	if e.fate != Open {
		return
	}
	if answer != nil {
		// A watch can show a later change before the answer arrives.
		latest := e.Object
		e.Object, e.deleted = answer, true
		if order, err := resourceversion.CompareResourceVersion(latest.ResourceVersion, answer.ResourceVersion); err == nil && order > 0 {
			e.see(latest)
		}
	}
	g := t.groups[e.Object.Scope()]
	if !e.followed {
		e.followed = true
		g.followed++
	}
	if !g.running {
		g.running = true
		t.workers.Go(func() { g.run(ctx) })
	}
	t.signal()
}

// End records an object's fate, when it is known from elsewhere or found here.
func (t *Tracker) End(uid types.UID, fate Fate) {
	t.mu.Lock()
	e := t.entries[uid]
	if e == nil || e.fate != Open {
		t.mu.Unlock()
		return
	}
	e.fate = fate
	object, g := e.Object, t.groups[e.Object.Scope()]
	delete(g.open, uid)
	if e.followed {
		if g.followed--; g.followed == 0 {
			g.poke()
		}
	}
	if object.Is(apiclient.Namespaces, apiclient.CRDs) {
		for _, inside := range t.groups {
			if inside.namespace == object.Name || inside.resource.String() == object.Name {
				inside.poke()
			}
		}
	}
	t.mu.Unlock()

	t.ended(object, fate)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.signal()
}

// observe records that an object is still there.
func (t *Tracker) observe(object *apiclient.Object) {
	t.mu.Lock()
	e := t.entries[object.UID]
	if e == nil || e.fate != Open {
		t.mu.Unlock()
		return
	}
	e.err = nil
	if e.see(object) {
		t.signal()
	}
	spared := e.Dependent && !e.Object.Terminating() && (len(e.Object.OwnerReferences) == 0 || t.adopted(e))
	t.mu.Unlock()
	if spared {
		t.spare(object.UID)
	}
}

// spare stops tracking a dependent that is going to stay, and all that it owns.
func (t *Tracker) spare(uid types.UID) {
	t.End(uid, Spared)
	t.mu.Lock()
	var owned []types.UID
	for child, e := range t.entries {
		if e.fate == Open && e.Dependent && !e.Object.Terminating() && slices.Contains(e.owners, uid) {
			owned = append(owned, child)
		}
	}
	t.mu.Unlock()
	for _, child := range owned {
		t.spare(child)
	}
}

// see keeps the newer of two states, since reads and events overtake each other.
func (e *entry) see(object *apiclient.Object) bool {
	if order, err := resourceversion.CompareResourceVersion(object.ResourceVersion, e.Object.ResourceVersion); err == nil && order <= 0 {
		return false
	}
	// A change that leaves these alone is the controller's own, and no nudge.
	e.touched = e.touched || e.deleted && slices.Equal(object.Finalizers, e.Object.Finalizers) && maps.Equal(object.Annotations, e.Object.Annotations)
	e.Object = object
	return true
}

func (t *Tracker) signal() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// Changed returns a channel that is closed at the next change.
func (t *Tracker) Changed() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changed
}

// Fate returns what has become of an object.
func (t *Tracker) Fate(uid types.UID) Fate {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[uid]; e != nil {
		return e.fate
	}
	return Open
}

// Latest returns the newest known state of any object, or nil if it is gone.
func (t *Tracker) Latest(object *apiclient.Object) *apiclient.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[object.UID]
	switch {
	case e == nil || e.fate == Spared:
		return object
	case e.fate == Gone || e.fate == Replaced:
		return nil
	}
	e.see(object)
	return e.Object
}

// Touched reports whether more than an object's finalizers and annotations has
// changed since its DELETE was answered.
func (t *Tracker) Touched(uid types.UID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[uid]
	return e != nil && e.touched
}

// Survivors returns the followed objects that are not gone, in a stable order.
func (t *Tracker) Survivors() []State {
	t.mu.Lock()
	var states []State
	for _, e := range t.entries {
		if e.followed && (e.fate == Open || e.fate == Lost) {
			states = append(states, State{e.Object, e.err})
		}
	}
	t.mu.Unlock()
	slices.SortFunc(states, func(a, b State) int { return apiclient.Compare(a.Object, b.Object) })
	return states
}

// Wait returns once the context given to Follow has ended and all requests have.
func (t *Tracker) Wait() { t.workers.Wait() }

// adopted reports whether a dependent has an owner that it did not have at first.
func (t *Tracker) adopted(e *entry) bool {
	return slices.ContainsFunc(e.Object.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return t.entries[owner.UID] == nil && !slices.Contains(e.owners, owner.UID)
	})
}
