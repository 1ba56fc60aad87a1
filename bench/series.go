package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/kubegone/kubegone/bench/internal/table"
)

// A sample is what one run cost.
type sample struct {
	elapsed  time.Duration
	requests int
	peakRSS  int64 // in bytes, and only of a whole process
	received int64 // in bytes, and only over a relay
}

func (s sample) String() string {
	return fmt.Sprintf("%s, %d requests", table.Time(s.elapsed), s.requests)
}

// A series is the runs behind one row.
type series struct {
	way     way
	runs    int // planned
	measure func(context.Context) (sample, error)

	samples []sample
	err     error
}

// interleave gives the series their runs in turns. Each round starts with a
// different one, so that neither drift nor going first favours any.
func (l *lab) interleave(ctx context.Context, what string, all []*series) error {
	rounds := 0
	for _, s := range all {
		rounds = max(rounds, s.runs)
	}
	for round := range rounds {
		first := round % len(all)
		for _, s := range slices.Concat(all[first:], all[:first]) {
			if round >= s.runs || s.err != nil || s.way.missing != nil {
				continue
			}
			got, err := s.measure(ctx)
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case err != nil && s.way.name.isPeer():
				s.samples, s.err = nil, err // the table says so; it is no fault of the run
			case err != nil:
				s.samples, s.err = nil, err
				l.fail(fmt.Sprintf("%s: %s", what, s.way.name), err)
			default:
				s.samples = append(s.samples, got)
				log.Printf("%s: %s: %s", what, s.way.name, got)
			}
		}
	}
	return nil
}

func column[N table.Number](s *series, field func(sample) N) []N {
	values := make([]N, len(s.samples))
	for i, one := range s.samples {
		values[i] = field(one)
	}
	return values
}

func (s *series) times() []time.Duration {
	return column(s, func(one sample) time.Duration { return one.elapsed })
}

// seriesColumns are the headings of [series.cells].
var seriesColumns = []string{"Way", "Runs", "Time", "Requests", "Peak RSS"}

func (s *series) cells() []string {
	absent := func(why string) []string { return []string{s.way.label, "0", why, table.None, table.None} }
	switch {
	case s.way.missing != nil:
		return absent("not measured: " + s.way.missing.Error())
	case s.err != nil:
		return absent("failed: " + tail(s.err.Error()))
	case len(s.samples) == 0:
		return absent("not measured: too slow")
	}
	memory := table.None
	if s.samples[0].peakRSS > 0 {
		memory = table.Spread(column(s, func(one sample) int64 { return one.peakRSS }), table.Bytes)
	}
	return []string{
		s.way.label, table.Count(len(s.samples)), table.Spread(s.times(), table.Time),
		table.Spread(column(s, func(one sample) int { return one.requests }), table.Count), memory,
	}
}

// fastest returns the least median time among the ways that match, or zero.
func fastest(all []*series, match func(wayName) bool) time.Duration {
	var medians []time.Duration
	for _, s := range all {
		if match(s.way.name) && len(s.samples) > 0 {
			medians = append(medians, table.Median(s.times()))
		}
	}
	if len(medians) == 0 {
		return 0
	}
	return slices.Min(medians)
}
