package main

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

type options struct {
	sections   []string
	ways       []wayName
	roundTrips []time.Duration

	sizes, few, stuck   []int
	crowd, held, crds   int
	release, namespaces int
	runs, samples       int

	scanCRDs, scanObjects, scanStuck int

	settle, deadline, warmUp, window, limit time.Duration

	profiles string
}

func parseOptions(args []string, usage io.Writer) (options, error) {
	var sectionNames []string
	for _, s := range sections {
		sectionNames = append(sectionNames, s.name)
	}
	o := options{
		sections: sectionNames, ways: allWays, roundTrips: []time.Duration{0, 30 * time.Millisecond},
		sizes: []int{1000, 10000}, few: []int{3, 10}, stuck: []int{1, 5000},
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	listFlag(flags, &o.sections, "sections", "what to measure", oneOf(sectionNames))
	listFlag(flags, &o.ways, "ways", "who deletes; library and command are kubegone", oneOf(allWays))
	listFlag(flags, &o.roundTrips, "rtt", "added round trips", parseRoundTrip)
	listFlag(flags, &o.sizes, "sizes", "manifest: numbers of objects", parseCount)
	listFlag(flags, &o.few, "few", "few: numbers of objects to delete", parseCount)
	listFlag(flags, &o.stuck, "stuck", "deadline: numbers of stuck objects", parseCount)
	flags.IntVar(&o.crowd, "crowd", 50000, "few: other objects in the namespace")
	flags.IntVar(&o.held, "held", 10000, "why, stall: objects in the terminating namespace")
	flags.IntVar(&o.crds, "crds", 200, "why, stall, namespaces: CRDs in the cluster")
	flags.IntVar(&o.release, "release", 1000, "release: objects in the Helm release")
	flags.IntVar(&o.namespaces, "namespaces", 100, "namespaces: how many")
	flags.IntVar(&o.scanCRDs, "scan-crds", 300, "scan: CRDs in the cluster")
	flags.IntVar(&o.scanObjects, "scan-objects", 50000, "scan: objects in the cluster")
	flags.IntVar(&o.scanStuck, "scan-stuck", 1000, "scan: how many of them are stuck")
	flags.IntVar(&o.runs, "runs", 3, "runs of each figure")
	flags.IntVar(&o.samples, "samples", 20, "one, notice: runs of each figure")
	flags.DurationVar(&o.settle, "settle", 2*time.Second, "longest pause between making objects and measuring")
	flags.DurationVar(&o.deadline, "deadline", 2*time.Second, "deadline: the call's timeout, to which up to a second is added")
	flags.DurationVar(&o.warmUp, "warmup", 20*time.Second, "stall, namespaces: time that a wait has to settle")
	flags.DurationVar(&o.window, "window", 20*time.Second, "stall, namespaces: time over which requests are counted")
	flags.DurationVar(&o.limit, "limit", time.Hour, "time limit of the whole benchmark")
	flags.StringVar(&o.profiles, "cpuprofile", "", "`folder` for a CPU profile of each timed library call")
	if err := flags.Parse(args); err != nil {
		return options{}, err
	}
	switch {
	case flags.NArg() > 0:
		return options{}, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case min(o.crowd, o.held, o.crds, o.release, o.namespaces, o.runs, o.samples) < 1:
		return options{}, fmt.Errorf("-crowd, -held, -crds, -release, -namespaces, -runs and -samples must be at least 1")
	case min(o.scanCRDs, o.scanStuck) < 1 || o.scanObjects < o.scanStuck:
		return options{}, fmt.Errorf("-scan-crds and -scan-stuck must be at least 1, and -scan-objects at least -scan-stuck")
	case min(o.deadline, o.warmUp, o.window, o.limit) <= 0:
		return options{}, fmt.Errorf("-deadline, -warmup, -window and -limit must be positive")
	}
	return o, nil
}

// listFlag defines a flag of comma-separated values, which replace those in list.
func listFlag[T any](flags *flag.FlagSet, list *[]T, name, usage string, parse func(string) (T, error)) {
	flags.Func(name, fmt.Sprintf("%s (a `list`; default %s)", usage, commas(*list)), func(value string) error {
		*list = nil
		for field := range strings.SplitSeq(value, ",") {
			item, err := parse(field)
			if err != nil {
				return err
			}
			*list = append(*list, item)
		}
		return nil
	})
}

func commas[T any](list []T) string {
	words := make([]string, len(list))
	for i, item := range list {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ",")
}

func oneOf[T ~string](known []T) func(string) (T, error) {
	return func(word string) (T, error) {
		if !slices.Contains(known, T(word)) {
			return "", fmt.Errorf("%q is not one of %s", word, commas(known))
		}
		return T(word), nil
	}
}

func parseCount(word string) (int, error) {
	n, err := strconv.Atoi(word)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a positive number", word)
	}
	return n, nil
}

func parseRoundTrip(word string) (time.Duration, error) {
	d, err := time.ParseDuration(word)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a round trip such as 0 or 30ms", word)
	}
	return d, nil
}
