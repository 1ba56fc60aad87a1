package delete

import (
	"cmp"
	"context"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	firstNudge   = time.Second
	slowestNudge = time.Minute
	// namespacePass is how long the namespace controller takes to come round when
	// it is not asleep.
	namespacePass = 8 * time.Second
)

// nudger remembers when each object is next due for a nudge.
type nudger struct {
	due map[apiclient.ID]nudgeTime
	// hadPods holds the namespaces in which a pod was seen stopping.
	hadPods map[string]bool
}

type nudgeTime struct {
	at   time.Time
	wait time.Duration
}

// ready reports whether an object's nudge is due, and if so puts off the next.
func (n *nudger) ready(id apiclient.ID, first, then time.Duration) bool {
	s, known := n.due[id]
	if !known {
		s = nudgeTime{at: time.Now().Add(first), wait: then}
	}
	ready := !time.Now().Before(s.at)
	if ready {
		s = nudgeTime{at: time.Now().Add(s.wait), wait: min(2*s.wait, slowestNudge)}
	}
	n.due[id] = s
	return ready
}

// nudge annotates the terminating objects whose controllers may be asleep.
func (t *teardown) nudge(ctx context.Context) {
	if !t.opts.Nudge && !t.HasNamespace() {
		return
	}
	survivors := t.waiter.Survivors()
	busy := map[string]bool{}
	for _, state := range survivors {
		if object := state.Object; object.Is(apiclient.Pods) || object.Terminating() {
			busy[object.Namespace] = true
			t.nudger.hadPods[object.Namespace] = t.nudger.hadPods[object.Namespace] || object.Is(apiclient.Pods)
		}
	}
	var sleepy []*apiclient.Object
	for _, state := range survivors {
		switch object := state.Object; {
		case !object.Terminating():
		case object.IsNamespace() && !busy[object.Name] && t.asleep(object),
			t.opts.Nudge && len(controller.Foreign(t.Call.View.Catalog(), object)) > 0 && t.nudger.ready(object.ID, firstNudge, 2*firstNudge):
			sleepy = append(sleepy, object)
		}
	}
	// A nudge is not worth holding up the wait for.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	parallel.Each(cmp.Or(t.opts.Concurrency, parallel.Default), sleepy, func(object *apiclient.Object) {
		_, err := t.Call.Session.Annotate(ctx, object, wellknown.FieldManager, wellknown.NudgeAnnotation, ptr.To(time.Now().UTC().Format(time.RFC3339Nano)))
		if err == nil {
			t.Call.Emit(kubegone.EventNudged, refs.Of(object), "nudged "+refs.Of(object).String())
		} else if apiclient.KindOf(err) == apiclient.Forbidden {
			t.Call.View.RecordUnseen(ctx, "patch", object.Resource, object.Namespace, err)
		}
	})
}

// asleep reports whether it is time to wake the controller of a namespace in
// which nothing is happening. Having seen a pod, it sleeps for half of that pod's
// grace period, however soon the pod goes.
func (t *teardown) asleep(namespace *apiclient.Object) bool {
	// It looks for the first time 5 s after the delete, and a timestamp is up to a
	// second early.
	const firstPass = 5 * time.Second
	age := t.Call.Session.Now().Sub(namespace.DeletedAt())
	return (age > namespacePass || age > firstPass && t.nudger.hadPods[namespace.Name]) && t.nudger.ready(namespace.ID, 0, 2*namespacePass)
}
