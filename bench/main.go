// Bench measures kubegone beside bare DELETEs, Flux, Helm and kubectl, on a
// throwaway control plane on loopback. It prints Markdown to standard output and
// progress to standard error. Run it from this folder:
//
//	go run .                                  # everything
//	go run . -ways floor,library,command      # without the slow peers
//	go run . -sections manifest -sizes 1000 -rtt 0 -ways library -cpuprofile /tmp/profiles
//
// Every timed run starts cold, with a new client and a new connection, and is
// checked afterwards. Requests are counted by the API server itself.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
)

// A section measures one thing at every round trip, and prints its table.
type section struct {
	name string
	run  func(*lab, context.Context) error
}

// The sections share a cluster, so those whose fixtures burden it come last.
var sections = []section{
	{"manifest", (*lab).manifestSection},
	{"release", (*lab).releaseSection},
	{"one", (*lab).oneSection},
	{"notice", (*lab).noticeSection},
	{"deadline", (*lab).deadlineSection},
	{"reconcile", (*lab).reconcileSection},
	{"scan", (*lab).scanSection},
	{"few", (*lab).fewSection},
	{"why", (*lab).whySection},
	{"stall", (*lab).stallSection},
	{"namespaces", (*lab).namespacesSection},
}

func main() {
	log.SetFlags(log.Ltime)
	klog.SetLogger(logr.Discard())
	runtimelog.SetLogger(logr.Discard())

	opts, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, opts.limit)
	defer cancel()

	l := &lab{options: opts}
	defer l.close()
	if err := l.open(ctx); err != nil {
		return err
	}
	l.printSetup(ctx)
	for _, s := range sections {
		if !slices.Contains(opts.sections, s.name) {
			continue
		}
		began := time.Now()
		if err := s.run(l, ctx); err != nil {
			l.fail(s.name, err)
			fmt.Printf("Section %s was not finished: %v\n\n", s.name, err)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		log.Printf("section %s took %s", s.name, time.Since(began).Round(time.Second))
	}
	return errors.Join(l.failures...)
}
