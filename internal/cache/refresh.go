package cache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// pace is how soon an answer is likely to be out of date.
type pace int

const (
	fixed  pace = iota + 1 // never: the key names a resourceVersion
	bulk                   // part of a listing of many kinds, most of them empty
	slow                   // permissions, which seldom change
	lively                 // anything else
)

// upkeep says how to keep an answer fresh. With a resource, it can be watched.
type upkeep struct {
	pace     pace
	resource *apiclient.Resource
	query    apiclient.Query
}

func watched(resource *apiclient.Resource, query apiclient.Query) upkeep {
	if resource.Group == apiclient.Roles.Group {
		return upkeep{pace: slow}
	}
	return upkeep{pace: lively, resource: resource, query: query}
}

// entry is one read. Its fields are guarded by the view's mutex.
type entry struct {
	answer *answer // nil when it has to be read again
	// lastAnswered is the latest read that the server answered.
	lastAnswered *answer
	care         upkeep
	used         int // the round that last asked for it

	readAt  time.Time
	version string
	size    int
	failed  apiclient.FailureKind

	dirty       bool // a watch has seen a change since readAt
	unwatch     context.CancelFunc
	unwatchable bool
}

type answer struct {
	done  chan struct{}
	value any
	err   error
	// cutShort says that the read ended with the context of whoever began it.
	cutShort bool
}

const (
	maxWatches = 16
	// maxContentWatches is how many more there may be for the contents of containers.
	maxContentWatches = 8
	// contentReads is how many lists of contents a round reads again, whatever its budget.
	contentReads = 2
	// shelfLife is how long a lively answer that nothing watches stays good.
	shelfLife = 3 * time.Second
	// itemsPerSecond spaces out the rereading of long lists that keep changing.
	itemsPerSecond = 500
)

// staleness is the entry's age in units of its shelf life.
func (e *entry) staleness() float64 {
	life := shelfLife
	switch {
	case e.answer == nil, e.care.pace == fixed && !e.failed.Retriable():
		return 0
	case e.failed == apiclient.Forbidden, e.care.pace == bulk && e.size == 0 && e.failed == apiclient.OK:
		life *= 20
	case e.unwatch != nil:
		life *= 10
	case e.care.pace == slow:
		life *= 5
	}
	return float64(time.Since(e.readAt)) / float64(life+e.rest())
}

// rest is how long the entry is left alone after a read, however it changes.
func (e *entry) rest() time.Duration { return time.Duration(e.size) * time.Second / itemsPerSecond }

// Changed signals that something that was read has changed.
func (v *View) Changed() <-chan struct{} { return v.changed }

// Reads returns how many reads and watches the view has started.
func (v *View) Reads() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.reads
}

// Advance begins a round. It forgets what the last round did not ask for, and
// keeps the lists of contents fresh. It spends at most budget requests on the rest:
// first on answers that are known to have changed, then on watches, and then on the
// one answer that is stalest. So a stalled wait costs about a request a second,
// however much it has read.
func (v *View) Advance(ctx context.Context, budget int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.forgetUnused()
	entries := slices.SortedFunc(maps.Values(v.entries), func(a, b *entry) int { return a.readAt.Compare(b.readAt) })
	v.refreshContents(ctx, entries)
	v.round++

	watches := 0
	for _, e := range entries {
		if e.unwatch != nil && e.care.pace != bulk {
			watches++
		}
		if budget > 0 && e.dirty && e.answer != nil && time.Since(e.readAt) > e.rest() {
			e.answer = nil
			budget--
		}
	}
	for _, e := range entries {
		if budget > 0 && watches < maxWatches && e.care.pace != bulk && e.watchable() {
			v.watch(ctx, e)
			budget--
			watches++
		}
	}
	// Keep a few requests in hand for the next change.
	const reserve = 4
	if len(entries) > 0 && budget > reserve {
		if e := slices.MaxFunc(entries, func(a, b *entry) int { return cmp.Compare(a.staleness(), b.staleness()) }); e.staleness() > 1 {
			e.answer = nil
		}
	}
}

// refreshContents watches or reads again the kinds in which a listing found
// objects. Those objects are what is being explained, so they do not wait for the
// budget. The entries come oldest first.
func (v *View) refreshContents(ctx context.Context, entries []*entry) {
	var contents []*entry
	watches := 0
	for _, e := range entries {
		switch {
		case e.care.pace != bulk:
		case e.size > 0 && e.used == v.round:
			contents = append(contents, e)
			if e.unwatch != nil {
				watches++
			}
		case e.unwatch != nil:
			e.unwatch()
		}
	}
	reads := 0
	for _, e := range contents {
		outdated := e.dirty || e.unwatch == nil
		switch {
		case e.watchable() && watches < maxContentWatches:
			v.watch(ctx, e)
			watches++
		case outdated && e.answer != nil && reads < contentReads && time.Since(e.readAt) > shelfLife/2+e.rest():
			e.answer = nil
			reads++
		}
	}
}

// watchable reports whether a watch can start from the entry's answer.
func (e *entry) watchable() bool {
	succeeded := e.failed == apiclient.OK || e.failed == apiclient.Missing
	return e.answer != nil && succeeded && e.care.resource != nil && !e.unwatchable && e.unwatch == nil && !e.dirty
}

func (v *View) forgetUnused() {
	maps.DeleteFunc(v.entries, func(_ key, e *entry) bool {
		// Listing every kind is costly to repeat, and a later round may want it after all.
		unused := e.used < v.round && e.care.pace != bulk
		if unused && e.unwatch != nil {
			e.unwatch()
		}
		return unused
	})
	for _, members := range v.quotas {
		maps.DeleteFunc(members, func(_ string, round int) bool { return round < v.round })
	}
}

// watch marks e as dirty whenever what it holds changes.
func (v *View) watch(ctx context.Context, e *entry) {
	ctx, e.unwatch = context.WithCancel(ctx)
	care, from, stop := e.care, e.version, e.unwatch
	if strings.HasPrefix(care.query.Fields, "metadata.name=") {
		// One object's own version may be too old to watch from. From "0" the
		// server sends the object as it is, which is no change if we have it.
		from = "0"
	}
	v.reads++
	v.watches.Go(func() {
		defer stop()
		err := v.brief.Watch(ctx, care.resource, care.query, from, func(object *apiclient.Object, deleted bool) {
			v.mu.Lock()
			defer v.mu.Unlock()
			if deleted || from != "0" || object.ResourceVersion != e.version {
				e.dirty = true
				select {
				case v.changed <- struct{}{}:
				default:
				}
			}
		})
		v.mu.Lock()
		defer v.mu.Unlock()
		e.unwatch, e.dirty, e.unwatchable = nil, true, apiclient.KindOf(err).Refusal()
	})
}

// Expire has what a deletion may just have changed read again: everything but
// permissions and the kinds that were found to be empty.
func (v *View) Expire() {
	v.expire(func(e *entry) bool {
		hadContents := e.care.pace == bulk && e.size > 0
		return e.care.pace == lively || hadContents
	})
}

// ExpireListings has every kind listed again, to find objects that are new.
func (v *View) ExpireListings() {
	v.expire(func(e *entry) bool { return e.care.pace == lively || e.care.pace == bulk })
}

func (v *View) expire(chosen func(*entry) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.entries {
		if chosen(e) {
			e.answer = nil
		}
	}
}

// Close waits for the watches, which end with the context given to Advance.
func (v *View) Close() { v.watches.Wait() }
