package main

import (
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/manifest"
)

type wayName string

const (
	wayFloor   wayName = "floor"
	wayLibrary wayName = "library"
	wayCommand wayName = "command"
	wayFlux    wayName = "flux"
	wayHelm    wayName = "helm"
	wayKubectl wayName = "kubectl"
)

var allWays = []wayName{wayFloor, wayLibrary, wayCommand, wayFlux, wayHelm, wayKubectl}

func (n wayName) isPeer() bool { return n == wayFlux || n == wayHelm || n == wayKubectl }

// A way deletes a batch.
type way struct {
	name  wayName
	label string
	// missing says why it cannot run here.
	missing error
	// prepare, if set, runs before the clock starts.
	prepare func(context.Context, *link, batch) error
	delete  func(context.Context, *link, batch) (sample, error)
}

// chosen returns those of the named ways that the flags ask for.
func (l *lab) chosen(names ...wayName) []way {
	ways := []way{
		floorWay(floorEncodings[0]),
		{name: wayLibrary, label: "kubegone, library call", delete: l.deleteByLibrary},
		{name: wayCommand, label: "kubegone, whole command", delete: l.deleteByCommand(l.programs.kubegone)},
		{name: wayFlux, label: "Flux DeleteAll and WaitForTermination, limiter off", delete: deleteByFlux},
		{name: wayHelm, label: "helm uninstall --wait", missing: l.programs.helm.missing, prepare: l.recordRelease, delete: l.deleteByHelm},
		{name: wayKubectl, label: "kubectl delete", missing: l.programs.kubectl.missing, delete: l.deleteByCommand(l.programs.kubectl)},
	}
	return slices.DeleteFunc(ways, func(w way) bool { return !slices.Contains(names, w.name) || !slices.Contains(l.ways, w.name) })
}

func (l *lab) deleteByLibrary(ctx context.Context, via *link, b batch) (sample, error) {
	return l.timeLibrary(via, "delete", len(b.names), func(client *kubegone.Client) error {
		targets, err := readTargets(b)
		if err != nil {
			return err
		}
		_, err = kdelete.Objects(ctx, client, targets, kdelete.Options{})
		return err
	})
}

func readTargets(b batch) ([]kubegone.Target, error) {
	if b.manifest == "" {
		return b.targets(), nil
	}
	documents, err := manifest.Load([]string{b.manifest}, manifest.Options{})
	return documents.Targets(), err
}

func (l *lab) deleteByCommand(p program) func(context.Context, *link, batch) (sample, error) {
	return func(ctx context.Context, via *link, b batch) (sample, error) {
		return l.timeProcess(ctx, via, 0, p, append([]string{"delete"}, b.arguments()...)...)
	}
}

// plannedRuns spares the peers the runs that would take many minutes. kubectl
// limits its own rate, and Flux pays the round trip for every request.
func plannedRuns(name wayName, size int, roundTrip time.Duration, runs int) int {
	const small, medium = 100, 1000
	switch {
	case !name.isPeer(), size <= small:
		return runs
	case size > medium && (name == wayKubectl || name == wayFlux && roundTrip > 0):
		return 0
	case size > medium, name == wayKubectl, name == wayFlux && roundTrip > 0:
		return 1
	default:
		return runs
	}
}
