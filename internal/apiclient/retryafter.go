package apiclient

import (
	"sync"
	"time"
)

// retryAfters remembers the Retry-After answers of one call. A request that is
// under one fails without being sent, so the server gets its pause whichever
// loop asks again: a retry, a poll, a new watch or a fresh explanation.
type retryAfters struct {
	mu      sync.Mutex
	byRoute map[route]retryAfter
}

// route is what makes two requests the same. A watch is apart from its list,
// since the server can refuse one while it serves the other.
type route struct {
	method, path string
	watch        bool
}

type retryAfter struct {
	until time.Time
	cause *Failure
}

func routeOf(r request) route { return route{r.method, r.path, r.query.Has("watch")} }

// note starts a pause for requests like r, if its failure asks for one.
func (e *retryAfters) note(r request, failure *Failure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	until := time.Now().Add(failure.retryAfter)
	if failure.retryAfter > 0 && until.After(e.byRoute[routeOf(r)].until) {
		e.byRoute[routeOf(r)] = retryAfter{until, failure}
	}
}

// check returns the answer that r is still waiting out, with the pause that is
// left, or nil.
func (e *retryAfters) check(r request) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	held := e.byRoute[routeOf(r)]
	left := time.Until(held.until)
	if left <= 0 {
		return nil
	}
	return &Failure{Kind: held.cause.Kind, Culprit: held.cause.Culprit, Err: held.cause.Err, retryAfter: left}
}
