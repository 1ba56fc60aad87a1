package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/bench/internal/table"
	"github.com/kubegone/kubegone/explain"
	kubewait "github.com/kubegone/kubegone/wait"
)

// whySection explains the stuck namespace.
func (l *lab) whySection(ctx context.Context) error {
	stuck, err := l.needStalemate(ctx)
	if err != nil {
		return err
	}
	t := table.New(fmt.Sprintf("`why` on a terminating namespace of %s objects, among %s CRDs", table.Count(l.held), table.Count(l.crds)),
		slices.Concat([]string{roundTripColumn}, seriesColumns)...)
	for _, via := range l.links {
		var all []*series
		for _, w := range l.chosen(wayLibrary, wayCommand) {
			all = append(all, &series{way: w, runs: l.runs, measure: func(ctx context.Context) (sample, error) {
				return l.observe(ctx, via, 0, func(ctx context.Context) (sample, error) { return l.why(ctx, w.name, via, stuck.namespace) })
			}})
		}
		if err := l.interleave(ctx, "why at "+via.String(), all); err != nil {
			return err
		}
		for _, s := range all {
			t.Add(slices.Concat([]string{table.Time(via.roundTrip)}, s.cells())...)
		}
	}
	fmt.Println(t)
	return nil
}

func (l *lab) why(ctx context.Context, name wayName, via *link, namespace kubegone.Target) (sample, error) {
	if name == wayCommand {
		const exitStillPresent = 4
		return l.timeProcess(ctx, via, exitStillPresent, l.programs.kubegone, "why", "namespace", namespace.Name)
	}
	return l.timeLibrary(via, "why", l.held, func(client *kubegone.Client) error {
		_, err := explain.Why(ctx, client, []kubegone.Target{namespace}, explain.Options{})
		return wantStillPresent(err)
	})
}

// stallSection counts the requests of waits that get nowhere. The two run side
// by side, each with a client of its own, since no time is being measured.
func (l *lab) stallSection(ctx context.Context) error {
	stuck, err := l.needStalemate(ctx)
	if err != nil {
		return err
	}
	t := table.New(fmt.Sprintf("A stalled wait.Gone, among %s CRDs", table.Count(l.crds)), roundTripColumn, "Waiting for",
		fmt.Sprintf("Requests in the first %s", l.warmUp), fmt.Sprintf("Requests a second in the next %s", l.window))
	for _, via := range l.links {
		stalls := []*stall{
			{label: "One custom resource", target: stuck.resource},
			{label: fmt.Sprintf("A namespace of %s objects", table.Count(l.held)), target: stuck.namespace},
		}
		if err := each(ctx, stalls, func(ctx context.Context, s *stall) error { return l.count(ctx, via, s) }); err != nil {
			return err
		}
		for _, s := range stalls {
			t.Add(table.Time(via.roundTrip), s.label, table.Count(int(s.early.Load())),
				fmt.Sprintf("%.2f", float64(s.settled.Load())/l.window.Seconds()))
		}
	}
	fmt.Println(t)
	return nil
}

// A stall is one wait, and its requests before and within the window.
type stall struct {
	label          string
	target         kubegone.Target
	early, settled atomic.Int64
}

// count counts requests as they start. The server's count would miss open watches.
func (l *lab) count(ctx context.Context, via *link, s *stall) error {
	began := time.Now()
	config := via.config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			switch age := time.Since(began); {
			case age < l.warmUp:
				s.early.Add(1)
			case age < l.warmUp+l.window:
				s.settled.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
	client, err := kubegone.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	// The wait outlasts the window, so that the way it ends is not in the figure.
	_, err = kubewait.Gone(ctx, client, []kubegone.Target{s.target}, kubewait.Options{Timeout: l.warmUp + l.window + time.Second})
	if time.Since(began) < l.warmUp+l.window {
		return errors.Join(errors.New("the wait ended before the window did"), err)
	}
	return wantStillPresent(err)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
