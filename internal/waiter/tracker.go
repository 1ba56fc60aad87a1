package waiter

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/flowcontrol"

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
}

// Fate is how the tracking of an object ended.
type Fate int

// The fates.
const (
	Open     Fate = iota
	Gone          // the UID no longer exists
	Replaced      // and another object has its name
	Spared        // a dependent was orphaned or adopted, and is going to stay
	Lost          // it can no longer be seen: its kind was taken away, or the permission to read it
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
	// seenAt is when the wait last read it, and forbiddenAt when reads of it
	// began to be forbidden.
	seenAt, forbiddenAt time.Time
	// deleted says that this call's DELETE has been answered, and touched that the
	// object's body has changed since.
	deleted, touched bool
}

// Tracker is safe for concurrent use.
type Tracker struct {
	reader *apiclient.Reader
	// ended is told of each object's fate, without the lock held.
	ended       func(object *apiclient.Object, fate Fate)
	lastRead    time.Time     // when the final check before the deadline is due
	readTimeout time.Duration // how long an unanswered read is no cause for doubt
	// staleAfter is how long an object may go unseen before a slow read is a doubt.
	staleAfter time.Duration
	workers    sync.WaitGroup
	// checks rations the reads beside watches, so that many groups cost no more than few.
	checks flowcontrol.PassiveRateLimiter

	mu      sync.Mutex
	entries map[apiclient.ID]*entry
	// ownersChanged says that an object has been seen with other owners than before.
	ownersChanged bool
	namespaces    map[string]*entry
	groups        map[apiclient.Scope]*group
	pending       int
	anyLost       bool
	changed       chan struct{}
}

// NewTracker returns a tracker for a call that has until deadline.
func NewTracker(reader *apiclient.Reader, deadline time.Time, ended func(*apiclient.Object, Fate)) *Tracker {
	left := time.Until(deadline)
	return &Tracker{
		reader: reader, ended: ended,
		lastRead:    deadline.Add(-min(500*time.Millisecond, left/8)),
		readTimeout: min(2*time.Second, max(left/4, 250*time.Millisecond)),
		staleAfter:  min(15*time.Second, left/2),
		checks:      flowcontrol.NewTokenBucketPassiveRateLimiter(0.5, 40),
		namespaces:  map[string]*entry{},
		entries:     map[apiclient.ID]*entry{}, groups: map[apiclient.Scope]*group{}, changed: make(chan struct{}),
	}
}

// Expect registers objects, which costs no request. It has to come before their
// DELETEs, so that a watch opened for one of them misses none of the others.
func (t *Tracker) Expect(wants []Want) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, want := range wants {
		if e := t.entries[want.Object.ID]; e != nil && e.fate != Spared {
			t.see(e, want.Object)
			continue
		}
		g := t.groups[want.Object.Scope()]
		if g == nil {
			g = &group{tracker: t, resource: want.Object.Resource, namespace: want.Object.Namespace, open: map[apiclient.ID]*entry{}, poked: make(chan struct{}, 1), readDue: make(chan struct{}, 1)}
			t.groups[want.Object.Scope()] = g
		}
		e := &entry{Want: want}
		if want.Object.IsNamespace() {
			t.namespaces[want.Object.Name] = e
		}
		t.entries[want.Object.ID], g.open[want.Object.ID] = e, e
		g.poke()
	}
}

// Follow starts watching for an expected object, until ctx ends. Answer is what
// its DELETE returned, or nil.
func (t *Tracker) Follow(ctx context.Context, id apiclient.ID, answer *apiclient.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[id]
	nothingNew := e.followed && answer == nil
	if e.fate != Open || nothingNew {
		return
	}
	if answer != nil {
		// A watch can show a later change before the answer arrives.
		latest := e.Object
		e.Object, e.deleted = answer, true
		if order, err := resourceversion.CompareResourceVersion(latest.ResourceVersion, answer.ResourceVersion); err == nil && order > 0 {
			t.see(e, latest)
		}
	}
	g := t.groups[e.Object.Scope()]
	if !e.followed {
		e.followed = true
		g.followed++
		t.pending++
	}
	if !g.running {
		g.running = true
		t.workers.Go(func() { g.run(ctx) })
	}
	t.signal()
}

// End records an object's fate, when it is known from elsewhere or found here.
func (t *Tracker) End(id apiclient.ID, fate Fate) {
	t.mu.Lock()
	e := t.entries[id]
	if e == nil || e.fate != Open {
		t.mu.Unlock()
		return
	}
	e.fate = fate
	object, g := e.Object, t.groups[e.Object.Scope()]
	delete(g.open, id)
	if e.followed {
		if g.followed--; g.followed == 0 {
			g.poke()
		}
	}
	if object.IsContainer() {
		for _, inside := range t.groups {
			if inside.namespace == object.Name || inside.resource.String() == object.Name {
				notify(inside.readDue)
			}
		}
	}
	t.mu.Unlock()

	t.ended(object, fate)
	t.mu.Lock()
	defer t.mu.Unlock()
	// Only now, so that whoever sees nothing pending finds the rows up to date.
	if e.followed {
		t.pending--
	}
	t.anyLost = t.anyLost || fate == Lost
	t.signal()
}

// observe records that an object is still there.
func (t *Tracker) observe(object *apiclient.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[object.ID]
	if e == nil || e.fate != Open {
		return
	}
	e.err, e.seenAt, e.forbiddenAt = nil, time.Now(), time.Time{}
	if t.see(e, object) {
		t.signal()
	}
}

// OwnersChanged reports whether any object's owners have, since it was last called.
func (t *Tracker) OwnersChanged() (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed, t.ownersChanged = t.ownersChanged, false
	return changed
}

// see keeps the newer of two states, since reads and events overtake each other.
func (t *Tracker) see(e *entry, object *apiclient.Object) bool {
	if order, err := resourceversion.CompareResourceVersion(object.ResourceVersion, e.Object.ResourceVersion); err == nil && order <= 0 {
		return false
	}
	byController := e.deleted && slices.Equal(object.Finalizers, e.Object.Finalizers) && maps.Equal(object.Annotations, e.Object.Annotations)
	// A change that leaves these alone is the controller's own, and no nudge.
	e.touched = e.touched || byController
	sameOwner := func(a, b metav1.OwnerReference) bool { return a.UID == b.UID }
	t.ownersChanged = t.ownersChanged || !slices.EqualFunc(object.OwnerReferences, e.Object.OwnerReferences, sameOwner)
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
func (t *Tracker) Fate(id apiclient.ID) Fate {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[id]; e != nil {
		return e.fate
	}
	return Open
}

// Latest returns the newest known state of any object, or nil if it is gone.
func (t *Tracker) Latest(object *apiclient.Object) *apiclient.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[object.ID]
	switch {
	case e == nil || e.fate == Spared:
		return object
	case e.fate == Gone || e.fate == Replaced:
		return nil
	}
	t.see(e, object)
	return e.Object
}

// Touched reports whether more than an object's finalizers and annotations has
// changed since its DELETE was answered.
func (t *Tracker) Touched(id apiclient.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[id]
	return e != nil && e.touched
}

// survivors returns the followed objects that are not gone, in a stable order.
func (t *Tracker) survivors() []State {
	t.mu.Lock()
	var states []State
	for _, e := range t.entries {
		mayRemain := e.fate == Open || e.fate == Lost
		if e.followed && mayRemain {
			state := State{e.Object, e.err}
			if e.err != nil && apiclient.Unanswered(e.err) && time.Since(e.seenAt) < t.staleAfter {
				state.Err = nil // one slow read does not undo what was seen a moment ago
			}
			states = append(states, state)
		}
	}
	t.mu.Unlock()
	slices.SortFunc(states, func(a, b State) int { return apiclient.Compare(a.Object, b.Object) })
	return states
}

// Pending returns how many followed objects have no fate yet.
func (t *Tracker) Pending() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pending
}

// AnyLost reports whether any object can no longer be seen.
func (t *Tracker) AnyLost() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.anyLost
}
