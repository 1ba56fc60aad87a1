package waiter

import (
	"context"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
)

const (
	// A wait earns one request a second to keep its view fresh, and may save up.
	requestsPerSecond = 1.0
	mostSaved         = 30.0
	// mostOwed keeps a round that had to read much from stopping the next for long.
	mostOwed = 10.0

	quickestRound = 100 * time.Millisecond
	slowestRound  = time.Second
	// longestRest bounds how old an explanation gets while requests are owed.
	longestRest = 2 * time.Second
)

// refreshLimiter spaces out the rounds of a wait: soon after a change, at least once a
// second so that times stay true, and within a budget of requests.
type refreshLimiter struct {
	view   *cache.View
	budget float64
	reads  int
	began  time.Time // of the round
	rounds int
}

func newRefreshLimiter(v *cache.View) *refreshLimiter {
	return &refreshLimiter{view: v, budget: mostSaved, began: time.Now()}
}

// next waits for the next round and begins it. It reports whether ctx is still live.
func (p *refreshLimiter) next(ctx context.Context, changed <-chan struct{}) bool {
	if reads := p.view.Reads(); p.rounds > 0 { // the first round has to read everything
		p.budget = max(p.budget-float64(reads-p.reads), -mostOwed)
	}
	p.rounds++

	// A round over thousands of objects must not take all of the processor.
	took := time.Since(p.began)
	debt := time.Duration(-p.budget / requestsPerSecond * float64(time.Second))
	rest := max(quickestRound, min(debt, longestRest), min(3*took, slowestRound))
	if !apiclient.Sleep(ctx, rest) {
		return false
	}
	idle := time.NewTimer(slowestRound/time.Duration(max(1, 3-p.rounds)) - rest)
	defer idle.Stop()
	select {
	case <-changed:
	case <-p.view.Changed():
	case <-idle.C:
	case <-ctx.Done():
		return false
	}

	p.budget = min(mostSaved, p.budget+time.Since(p.began).Seconds()*requestsPerSecond)
	p.began, p.reads = time.Now(), p.view.Reads()
	p.view.Advance(ctx, int(p.budget))
	return true
}
