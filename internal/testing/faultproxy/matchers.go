package faultproxy

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Matcher chooses requests. It may be called concurrently.
//
// Matchers in a list are asked in order until one declines, so those that count
// or draw lots ([First], [Skip], [For], [Chance]) belong at the end.
type Matcher func(Request) bool

// All matches what all the matchers do, and so everything if there are none.
func All(matchers ...Matcher) Matcher {
	return func(r Request) bool {
		return !slices.ContainsFunc(matchers, func(matches Matcher) bool { return !matches(r) })
	}
}

// Not matches what matcher does not.
func Not(matcher Matcher) Matcher {
	return func(r Request) bool { return !matcher(r) }
}

// Verb matches any of the given verbs, such as "get", "list" and "delete".
func Verb(verbs ...string) Matcher {
	return func(r Request) bool { return slices.Contains(verbs, r.Verb) }
}

// Resource matches any of the given resources, such as "configmaps".
func Resource(plurals ...string) Matcher {
	return func(r Request) bool { return slices.Contains(plurals, r.Resource) }
}

// Name matches requests whose path names the object.
func Name(name string) Matcher {
	return func(r Request) bool { return r.Name == name }
}

// Discovery matches requests that ask which groups or kinds are served.
func Discovery() Matcher {
	return func(r Request) bool { return r.Discovery }
}

// Watch matches watches.
func Watch() Matcher { return Verb("watch") }

// Continuation matches requests for the later pages of a list.
func Continuation() Matcher {
	return func(r Request) bool { return r.Query.Get("continue") != "" }
}

// DryRun matches server-side dry runs.
func DryRun() Matcher {
	return func(r Request) bool { return r.DryRun }
}

// RealDelete matches each DELETE that is not a dry run.
func RealDelete() Matcher {
	return func(r Request) bool { return r.Method == http.MethodDelete && !r.DryRun }
}

// First matches the first n requests that it is asked about.
func First(n int) Matcher {
	var seen atomic.Int64
	return func(Request) bool { return seen.Add(1) <= int64(n) }
}

// Skip matches all but the first n requests that it is asked about.
func Skip(n int) Matcher { return Not(First(n)) }

// Since matches requests that arrive at or after a moment.
func Since(moment time.Time) Matcher {
	return func(r Request) bool { return !r.Time.Before(moment) }
}

// From matches the first request that trigger does, and every one after it.
func From(trigger Matcher) Matcher {
	var begun atomic.Bool
	return func(r Request) bool {
		if trigger(r) {
			begun.Store(true)
		}
		return begun.Load()
	}
}

// For matches for a while, counted from the first request that it is asked about.
func For(d time.Duration) Matcher {
	end := sync.OnceValue(func() time.Time { return time.Now().Add(d) })
	return func(r Request) bool { return r.Time.Before(end()) }
}

// Chance matches with a probability from 0 to 1. A seed always gives the same
// sequence of choices.
func Chance(probability float64, seed uint64) Matcher {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64() < probability
	}
}
