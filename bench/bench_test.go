package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOptions(t *testing.T) {
	o, err := parseOptions(strings.Fields("-rtt 0,5ms -ways helm -sizes 7"), io.Discard)
	if err != nil || commas(o.roundTrips) != "0s,5ms" || commas(o.ways) != "helm" || commas(o.sizes) != "7" {
		t.Errorf("got %+v, %v", o, err)
	}
	for _, bad := range []string{"-ways kapp", "-sections=", "-sizes 0", "-rtt 30", "-rtt -1s", "-runs 0", "-window 0", "manifest"} {
		if _, err := parseOptions(strings.Fields(bad), io.Discard); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestPlannedRuns(t *testing.T) {
	const far = 30 * time.Millisecond
	for name, want := range map[wayName][]int{
		wayLibrary: {3, 3, 3, 3, 3},
		wayFlux:    {3, 3, 1, 1, 0},
		wayHelm:    {3, 3, 3, 1, 1},
		wayKubectl: {3, 1, 1, 0, 0},
	} {
		got := []int{
			plannedRuns(name, 10, far, 3),
			plannedRuns(name, 1000, 0, 3), plannedRuns(name, 1000, far, 3),
			plannedRuns(name, 10000, 0, 3), plannedRuns(name, 10000, far, 3),
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestRequestsIn(t *testing.T) {
	const others = "# HELP\nauthenticated_user_requests{username=\"other\"} 7\n"
	for metrics, want := range map[string]int{others: 0, others + requestsSeries + " 1.000002e+06\n": 1000002} {
		if got, err := requestsIn(metrics); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", metrics, got, err, want)
		}
	}
	if _, err := requestsIn("# HELP\nup 1\n"); err == nil {
		t.Error("a server without the metric counted as zero requests")
	}
}

func TestInterleaveRotatesAndKeepsEveryRow(t *testing.T) {
	var order string
	row := func(name string, runs int, missing, err error) *series {
		return &series{way: way{missing: missing}, runs: runs, measure: func(context.Context) (sample, error) {
			order += name
			return sample{elapsed: time.Second}, err
		}}
	}
	all := []*series{
		row("a", 3, nil, nil), row("b", 2, nil, nil), row("c", 3, nil, errors.New("broken")),
		row("d", 3, errors.New("absent"), nil), row("e", 0, nil, nil),
	}
	l := &lab{}
	if err := l.interleave(t.Context(), "test", all); err != nil || order != "abcbaa" || len(l.failures) != 1 {
		t.Errorf("got order %q, failures %v, error %v", order, l.failures, err)
	}
	for i, want := range []string{"1.00 s", "1.00 s", "failed: broken", "not measured: absent", "not measured: too slow"} {
		if got := all[i].cells()[2]; got != want {
			t.Errorf("row %d: got %q, want %q", i, got, want)
		}
	}
}
