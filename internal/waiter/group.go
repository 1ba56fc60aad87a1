package waiter

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/parallel"
)

// group tracks the objects of one kind in one namespace.
type group struct {
	tracker   *Tracker
	namespace string
	// poked says that the items have changed, and readDue that they should be read now.
	poked, readDue chan struct{}

	// Guarded by the tracker's mutex.
	resource *apiclient.Resource
	open     map[apiclient.ID]*entry
	followed int
	running  bool
	cost     int // of one read, in requests

	// Used by the running goroutine alone.
	began       time.Time
	unwatchable bool
	watched     bool        // a watch has been open
	watching    atomic.Bool // one is open now
	// forbidden says that the latest read was forbidden in a namespace that is going.
	forbidden bool
	failed    bool // the latest read did
	seen      bool // a read has found an item
}

func (g *group) poke() { notify(g.poked) }

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// items returns what is left to track.
func (g *group) items() []Want {
	g.tracker.mu.Lock()
	defer g.tracker.mu.Unlock()
	wants := make([]Want, 0, len(g.open))
	for e := range maps.Values(g.open) {
		wants = append(wants, e.Want)
	}
	return wants
}

// finished reports whether nothing is followed any more, and if so lets the
// next Follow start the group again.
func (g *group) finished() bool {
	g.tracker.mu.Lock()
	defer g.tracker.mu.Unlock()
	g.running = g.followed > 0
	return !g.running
}

func (g *group) run(ctx context.Context) {
	g.began = time.Now()
	for ctx.Err() == nil && !g.finished() {
		select {
		case <-g.poked:
		default:
		}
		started := time.Now()
		poked := g.cycle(ctx)
		// A watch that lasted ended as watches do. One that failed at once, or none
		// at all, leaves polling.
		if lasted := !g.unwatchable && time.Since(started) > 2*time.Second; !poked && !lasted {
			g.pause(ctx, g.interval(20*time.Millisecond, 4), nil)
		}
	}
}

// cycle reads the items and watches them for as long as the watch lasts. The
// watch starts from a version older than the read, so nothing falls between them.
func (g *group) cycle(ctx context.Context) (poked bool) {
	query, version := g.bookmark(ctx, g.items())
	if version == "" {
		g.read(ctx)
		return false
	}

	watchCtx, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	resource := g.resource
	var watchErr error
	var watch sync.WaitGroup
	g.watching.Store(true)
	watch.Go(func() {
		defer close(ended)
		defer g.watching.Store(false)
		watchErr = g.tracker.reader.Watch(watchCtx, resource, query, version, func(object *apiclient.Object, deleted bool) {
			if deleted {
				g.tracker.End(object.ID, Gone)
			} else {
				g.tracker.observe(object)
			}
		})
	})
	for again := true; again; {
		g.read(ctx)
		again, poked = g.pause(ctx, g.interval(time.Second, 2), ended)
	}
	stop()
	watch.Wait()
	g.unwatchable = apiclient.KindOf(watchErr).Refusal()
	opened := !g.unwatchable && apiclient.KindOf(watchErr) != apiclient.NoRoute
	g.watched = g.watched || opened
	return poked
}

// bookmark returns what to watch and from which version, or no version if there
// is to be no watch. It lists one name, which costs the same in any namespace.
// It does not insist, since reading may work where listing does not.
func (g *group) bookmark(ctx context.Context, items []Want) (query apiclient.Query, version string) {
	if g.unwatchable || len(items) == 0 {
		return query, ""
	}
	query = apiclient.ByName(g.namespace, items[0].Object.Name)
	asked := time.Now()
	page, err := g.tracker.reader.Within(g.tracker.readTimeout).ListMetadata(ctx, g.resource, query)
	g.unwatchable = apiclient.KindOf(err).Refusal()
	if apiclient.KindOf(err).Retriable() {
		g.fail(ctx, items, err, asked)
	}
	if len(items) > 1 {
		query = apiclient.Query{Namespace: g.namespace}
	}
	return query, page.Version
}

// read finds out about every item.
func (g *group) read(ctx context.Context) {
	items, asked := g.items(), time.Now()
	g.forbidden, g.failed = false, false
	err := g.tracker.reader.Routed(ctx, g.resource, func(resource *apiclient.Resource) (noRoute error) {
		for i, result := range g.lookUp(ctx, resource, items) {
			switch id := items[i].Object.ID; {
			case apiclient.KindOf(result.Err) == apiclient.NoRoute:
				noRoute = result.Err
			case result.Err != nil:
				g.fail(ctx, items[i:i+1], result.Err, asked)
			case result.Object == nil:
				g.tracker.End(id, Gone)
			case result.Object.ID != id:
				g.tracker.End(id, Replaced)
			default:
				g.seen = true
				g.tracker.observe(result.Object)
			}
		}
		return noRoute
	})
	switch {
	case apiclient.KindOf(err) == apiclient.NotServed:
		g.vanished(ctx, items, err)
	case err != nil:
		g.fail(ctx, items, err, asked)
	}
}

func (g *group) lookUp(ctx context.Context, resource *apiclient.Resource, items []Want) []apiclient.LookupResult {
	g.tracker.mu.Lock()
	g.resource, g.cost = resource, len(items)
	if !g.unwatchable {
		g.cost = apiclient.LookupCost(len(items))
	}
	g.tracker.mu.Unlock()

	if slices.ContainsFunc(items, func(m Want) bool { return m.DeleteOnly }) {
		return parallel.Map(items, func(m Want) apiclient.LookupResult {
			return g.tracker.reader.GetByDryRun(ctx, resource, g.namespace, m.Object.Name, m.Object.UID)
		})
	}
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Object.Name
	}
	return g.tracker.reader.Lookup(ctx, resource, g.namespace, names)
}

// fail records that items could not be read. A read that the end of the call
// merely interrupted says nothing, unless it had been waiting for long. Nor does
// one that the caller's rate limit left no time for, once there has been another.
func (g *group) fail(ctx context.Context, items []Want, err error, asked time.Time) {
	t := g.tracker
	g.failed = true
	interrupted := ctx.Err() != nil && apiclient.Unanswered(err) && time.Since(asked) < t.readTimeout
	rateLimited := apiclient.KindOf(err) == apiclient.Unsent && g.seen
	if interrupted || rateLimited {
		return
	}
	for _, item := range items {
		if g.record(item.Object, err) {
			t.End(item.Object.ID, Lost)
		}
	}
}

// accessLostAfter is how long reads have to be forbidden before that is taken for
// good. A server that has just started knows no roles for a moment.
const accessLostAfter = 2 * time.Second

// record notes why an object could not be read, and reports whether the caller will
// never see it again. A 403 proves nothing about the object, but a watch that was
// opened earlier goes on, and may yet bring the proof.
func (g *group) record(object *apiclient.Object, err error) (lost bool) {
	t := g.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	e, namespace := t.entries[object.ID], t.namespaces[object.Namespace]
	if object.IsNamespace() {
		namespace = e
	}
	e.err = err
	if apiclient.KindOf(err) != apiclient.Forbidden || namespace == nil || !namespace.followed {
		return false
	}
	e.err = &apiclient.Failure{Kind: apiclient.AccessLost, Err: err}
	if e.forbiddenAt.IsZero() {
		e.forbiddenAt = time.Now()
	}
	if g.watching.Load() && namespace.fate == Open {
		return false
	}
	g.forbidden = true
	return time.Since(e.forbiddenAt) >= accessLostAfter
}

// vanished settles items whose kind is no longer served. A CRD that goes by
// itself has deleted its instances first. One whose finalizer was stripped leaves
// them in storage, from where they return with the next CRD of its name.
func (g *group) vanished(ctx context.Context, items []Want, err error) {
	t := g.tracker
	if _, crdErr := t.reader.Metadata(ctx, apiclient.CRDs, "", g.resource.String()); apiclient.KindOf(crdErr) != apiclient.Missing {
		g.fail(ctx, items, err, time.Time{}) // it may only have stopped serving them
		return
	}
	t.mu.Lock()
	// If this call deletes the CRD too, all can be over before the first look.
	outrun := !g.watched && !g.seen && slices.ContainsFunc(slices.Collect(maps.Values(t.entries)), func(e *entry) bool {
		return e.Object.Is(apiclient.CRDs) && e.Object.Name == g.resource.String()
	})
	t.mu.Unlock()
	for _, item := range items {
		if len(item.Object.Finalizers) == 0 || outrun {
			t.End(item.Object.ID, Gone)
		} else {
			g.fail(ctx, []Want{item}, err, time.Time{})
			t.End(item.Object.ID, Lost)
		}
	}
}

// interval returns the time until the next read: a fraction of the time waited
// so far, so that a quick deletion is noticed quickly, up to what keeps all the
// groups together to about one request in two seconds.
func (g *group) interval(least, fraction time.Duration) time.Duration {
	if g.forbidden {
		return accessLostAfter / 2
	}
	g.tracker.mu.Lock()
	defer g.tracker.mu.Unlock()
	cost := 0
	for other := range maps.Values(g.tracker.groups) {
		if other.running {
			cost += max(1, other.cost)
		}
	}
	return max(least, min(time.Since(g.began)/fraction, time.Duration(cost)*2*time.Second))
}

// pause waits until the next read is due, and says whether it is. There is one
// just before the deadline, and none after that. A read that only checks the silence
// of a watch also has to wait its turn among the groups.
func (g *group) pause(ctx context.Context, d time.Duration, watchEnded <-chan struct{}) (due, poked bool) {
	for {
		var tick <-chan time.Time
		left := time.Until(g.tracker.lastRead)
		if left > 0 {
			tick = time.After(min(d, left))
		}
		select {
		case <-tick:
			onlyChecks := watchEnded != nil && d < left && !g.failed
			if !onlyChecks || g.tracker.checks.TryAccept() {
				return true, false
			}
			d = max(d, g.interval(time.Second, 2))
		case <-g.readDue:
			return true, false
		case <-g.poked:
			return false, true
		case <-watchEnded:
			return false, false
		case <-ctx.Done():
			return false, false
		}
	}
}
