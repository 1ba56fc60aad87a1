package main

import (
	"context"
	"fmt"
	"runtime"
	"time"
)

// runLimit bounds one run of anything.
const runLimit = 10 * time.Minute

// observe rests after the making of so many objects, and then adds the requests
// and the bytes to what run measures.
func (l *lab) observe(ctx context.Context, via *link, made int, run func(context.Context) (sample, error)) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	requests, err := l.requestsSoFar(ctx)
	if err != nil {
		return sample{}, err
	}
	runtime.GC()
	if err := l.rest(ctx, made); err != nil {
		return sample{}, err
	}
	received := via.received()
	s, err := run(ctx)
	if err != nil {
		return sample{}, err
	}
	s.received = via.received() - received
	if err := sleep(ctx, via.roundTrip); err != nil { // for the client's leaving to arrive
		return sample{}, err
	}
	total, err := l.requestsSoFar(ctx)
	s.requests = total - requests
	return s, err
}

// trial measures one deletion, and checks that it did its job and was counted.
func (l *lab) trial(ctx context.Context, w way, via *link, b batch) (sample, error) {
	if w.prepare != nil {
		if err := w.prepare(ctx, via, b); err != nil {
			return sample{}, err
		}
	}
	s, err := l.observe(ctx, via, len(b.names), func(ctx context.Context) (sample, error) { return w.delete(ctx, via, b) })
	switch {
	case err != nil:
		return sample{}, err
	case s.requests == 0, w.name == wayFloor && s.requests != len(b.names):
		return sample{}, fmt.Errorf("the server counted %d requests for %d objects", s.requests, len(b.names))
	}
	return s, l.checkGone(ctx, b)
}

// A batchMaker makes the n objects of one run.
type batchMaker func(ctx context.Context, n int) (batch, error)

func (l *lab) batchesIn(namespace string) batchMaker {
	return func(ctx context.Context, n int) (batch, error) { return l.newBatch(ctx, namespace, n) }
}

// compare has each way delete batches of one size. A way first deletes one
// object off the record, which loads its program and fills its discovery cache.
func (l *lab) compare(ctx context.Context, ways []way, via *link, size, runs int, newBatch batchMaker) ([]*series, error) {
	var all []*series
	for _, w := range ways {
		once := func(ctx context.Context, n int) (sample, error) {
			b, err := newBatch(ctx, n)
			if err != nil {
				return sample{}, err
			}
			return l.trial(ctx, w, via, b)
		}
		s := &series{way: w, runs: plannedRuns(w.name, size, via.roundTrip, runs)}
		s.measure = func(ctx context.Context) (sample, error) {
			if len(s.samples) == 0 {
				if _, err := once(ctx, 1); err != nil {
					return sample{}, err
				}
			}
			return once(ctx, size)
		}
		all = append(all, s)
	}
	return all, l.interleave(ctx, fmt.Sprintf("%d at %s", size, via), all)
}
