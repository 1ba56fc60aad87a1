// Package cache is one call's shared picture of the cluster. Preflight, planning
// and explaining all read through it, so each thing is read once, and what could
// not be read is noted in one place.
//
// While a call waits, the picture is kept fresh in rounds; see [View.Advance].
package cache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// evidenceRetryBudget is how long a read that only adds evidence may keep failing.
const evidenceRetryBudget = 3 * time.Second

// View is safe for concurrent use. Its answers are shared and must not be changed.
type View struct {
	// reader tries until the deadline; brief is for evidence.
	reader, brief *apiclient.Reader
	thorough      bool
	// QuotesLogs says that the caller has asked for lines of logs, which may hold secrets.
	QuotesLogs bool
	*store
}

// store is what has been read.
type store struct {
	changed chan struct{}
	watches sync.WaitGroup
	waits   atomic.Int64
	search  atomic.Pointer[search]

	mu      sync.Mutex
	entries map[key]*entry
	quotas  map[string]map[string]int // class, then member, to the round that last asked
	unseen  map[kubegone.Unseen]bool
	events  map[types.UID]map[types.UID]Event // by the object concerned, then by the event
	// focus holds the namespaces that share lists, and unshared the kinds for which they do not.
	focus    sets.Set[string]
	unshared map[schema.GroupResource]bool
	round    int
	reads    int

	scan *scan // nil until [View.Scan], and not changed afterwards
}

// New returns an empty view.
func New(reader *apiclient.Reader) *View {
	return &View{reader: reader.Quiet(), brief: reader.Quiet().ForEvidence(evidenceRetryBudget), store: &store{
		changed: make(chan struct{}, 1), entries: map[key]*entry{}, quotas: map[string]map[string]int{},
		unseen: map[kubegone.Unseen]bool{}, events: map[types.UID]map[types.UID]Event{}, unshared: map[schema.GroupResource]bool{},
	}}
}

// Now returns the time on the server's clock.
func (v *View) Now() time.Time { return v.reader.Now() }

// Reader returns the reader for requests whose answers are not to be shared.
func (v *View) Reader() *apiclient.Reader { return v.reader }

// Server returns the server's host and port.
func (v *View) Server() string { return v.reader.Server() }

// Catalog returns what the call knows about other projects.
func (v *View) Catalog() *wellknown.Catalog { return v.reader.Catalog() }

// Explainer returns the caller's explainer for a finalizer, or nil.
func (v *View) Explainer(finalizer string) kubegone.Explainer {
	explain, _ := v.reader.Explainer(finalizer).(kubegone.Explainer)
	return explain
}

// key identifies a read.
type key struct {
	verb, group, version, resource string
	query                          apiclient.Query
	name                           string
	// form tells apart reads of one thing into different types, or of different
	// versions of it.
	form string
}

func keyOf(verb string, resource *apiclient.Resource, query apiclient.Query, name, form string) key {
	return key{verb: verb, group: resource.Group, version: resource.Version, resource: resource.Name, query: query, name: name, form: form}
}

// reading is a successful read, with what is needed to keep it fresh.
type reading[T any] struct {
	value   T
	version string
	size    int
}

// load returns the answer for k, and reads it only if no one else has.
func load[T any](ctx context.Context, v *View, k key, care upkeep, read func() (reading[T], error)) (T, error) {
	v.mu.Lock()
	e := v.entries[k]
	if e == nil {
		e = &entry{}
		v.entries[k] = e
	}
	e.used = v.round
	if care.pace > e.care.pace {
		e.care = care
	}
	mine := e.answer == nil
	if mine {
		e.answer, e.dirty, e.readAt = &answer{done: make(chan struct{})}, false, time.Now()
		v.reads++
	}
	a := e.answer
	v.mu.Unlock()

	if mine {
		result, err := read()
		a.value, a.err = result.value, err
		v.mu.Lock()
		e.version, e.size, e.failed = result.version, result.size, apiclient.KindOf(err)
		if !e.failed.Retriable() {
			e.lastAnswered = a
		}
		if err != nil && ctx.Err() != nil {
			e.answer, a.cutShort = nil, true // another reader may have more time
		}
		v.mu.Unlock()
		close(a.done)
	}
	select {
	case <-a.done:
	default:
		select {
		case <-a.done:
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
	}
	if a.cutShort && ctx.Err() == nil {
		return load(ctx, v, k, care, read)
	}
	// Evidence from a moment ago is better than none because one read was slow.
	if care.pace == lively && !v.thorough && a.err != nil && apiclient.Slow(a.err) {
		v.mu.Lock()
		a = cmp.Or(e.lastAnswered, a)
		v.mu.Unlock()
	}
	return a.value.(T), a.err
}

// RecordUnseen records a failed request as unseen, unless its failure is itself the
// answer, and takes that back when the same request succeeds.
func (v *View) RecordUnseen(ctx context.Context, verb string, resource *apiclient.Resource, namespace string, err error) {
	kind := apiclient.KindOf(err)
	interrupted := err != nil && ctx.Err() != nil
	if kind == apiclient.Missing || kind == apiclient.NotServed || kind == apiclient.NoRoute || interrupted {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	unseen := kubegone.Unseen{Reason: kubegone.ReasonServerUnreachable, Verb: verb, Group: resource.Group, Resource: resource.Name, Namespace: namespace}
	if err == nil {
		delete(v.unseen, unseen)
		unseen.Reason = kubegone.ReasonThrottled
		delete(v.unseen, unseen)
		return
	}
	unseen.Reason = refs.Reason(err)
	v.unseen[unseen] = true
}

// AddUnseen records what an earlier call could not read, for a call that repeats its result.
func (v *View) AddUnseen(unseen []kubegone.Unseen) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, u := range unseen {
		v.unseen[u] = true
	}
}

// Unseen returns what could not be read, in a stable order.
func (v *View) Unseen() []kubegone.Unseen {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.SortedFunc(maps.Keys(v.unseen), func(a, b kubegone.Unseen) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Reason, b.Reason))
	})
}

// Admit rations costly reads: it says yes to the first limit members of a class,
// and goes on saying yes to those for as long as they keep asking.
func (v *View) Admit(class, member string, limit int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	members := v.quotas[class]
	if members == nil {
		members = map[string]int{}
		v.quotas[class] = members
	}
	if _, admitted := members[member]; !admitted && len(members) >= limit {
		return false
	}
	members[member] = v.round
	return true
}
