package faults

import (
	"errors"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

const (
	// lateness allows for a busy machine. The real figure is a benchmark's job.
	lateness = 2 * time.Second
	// lingering is shorter than any timeout that would end a leak by itself.
	lingering = 5 * time.Second
)

// keepsPromises waits for the call, and checks what holds under any fault.
func (r *run) keepsPromises() {
	r.Helper()
	r.env.Await("the call to return", r.returned.Load)
	if r.took > r.timeout+lateness {
		r.Errorf("the call took %s of %s", r.took, r.timeout)
	}
	existing := r.existing()
	r.goneMeansGone(existing)
	r.onlyWhatWasAsked(existing)
	r.errorIsSound()
	r.leavesNothingBehind()
	r.cancel()
}

// pending reports whether a call that need not wait has left its objects under way.
func (r *run) pending() bool {
	return r.mayPend && r.err == nil && r.result.Status == kubegone.StatusPending
}

func (r *run) goneMeansGone(existing map[types.UID]stored) {
	r.Helper()
	for uid, object := range r.doomed {
		if _, exists := existing[uid]; !exists {
			continue
		}
		calledGone := slices.ContainsFunc(r.result.Objects, func(row kubegone.Row) bool {
			return row.Object.Name == object.GetName() && row.Outcome.Succeeded()
		})
		if calledGone || r.err == nil && !r.pending() {
			r.Errorf("%s %s exists, but the call says:\n%s", object.GetKind(), object.GetName(), expect.Text(r.result))
		}
	}
}

func (r *run) onlyWhatWasAsked(existing map[types.UID]stored) {
	r.Helper()
	for _, before := range r.bystanders {
		now, exists := existing[before.GetUID()]
		switch {
		case !exists || now.GetDeletionTimestamp() != nil:
			r.Errorf("the bystander %s was deleted", before.GetName())
		// The garbage collector strikes an owner that has gone from the list.
		case now.GetResourceVersion() != before.GetResourceVersion() && len(before.GetOwnerReferences()) < 2:
			r.Errorf("the bystander %s was changed", before.GetName())
		}
	}
	if sent := r.proxy.Requests(faultproxy.RealDelete()); r.conflicted && len(sent) > 0 {
		r.Errorf("a kept object stands in the way, and the call sent %s", sent)
	}
	for _, request := range r.proxy.Requests(faultproxy.RealDelete()) {
		options := request.DeleteOptions()
		if options.PropagationPolicy == nil || options.Preconditions == nil || options.Preconditions.UID == nil {
			r.Errorf("%s lacks a policy or a UID: %s", request, request.Body)
		} else if _, doomed := r.doomed[*options.Preconditions.UID]; !doomed {
			r.Errorf("%s is pinned to an object that was not asked for", request)
		}
	}
	accepted := map[string]int{}
	for _, request := range r.proxy.Accepted(faultproxy.RealDelete()) {
		if accepted[request.Path]++; accepted[request.Path] > 1 {
			r.Errorf("the server accepted %s again", request)
		}
		if !slices.ContainsFunc(r.result.Objects, func(row kubegone.Row) bool { return row.Object.Name == request.Name && row.DeleteSent }) {
			r.Errorf("the server accepted %s, and no row says that it was sent", request)
		}
	}
}

func (r *run) errorIsSound() {
	r.Helper()
	if status := apierrors.APIStatus(nil); errors.As(r.err, &status) {
		r.Errorf("the error %q unwraps to an API status", r.err)
	}
	if status := kubegone.StatusOf(r.err); status == kubegone.StatusFailed || status != r.result.Status && !r.pending() {
		r.Errorf("the error %q is no typed error for the status %s", r.err, r.result.Status)
	}
	for _, row := range r.result.Objects {
		if row.Outcome == kubegone.OutcomeUnverified && row.Err == nil {
			r.Errorf("%s is unverified and has no error", row.Object)
		}
	}
}

func (r *run) leavesNothingBehind() {
	r.Helper()
	r.client.Close()
	var left []string
	// Looks are counted rather than timed, since one can take seconds on a busy machine.
	const pause = 50 * time.Millisecond
	if wait.ExponentialBackoff(wait.Backoff{Duration: pause, Steps: int(lingering / pause)}, func() (bool, error) {
		left = goroutinesLabelled(r.label)
		return len(left) == 0, nil
	}) != nil {
		r.Errorf("goroutines outlive the call:\n%s", strings.Join(left, "\n\n"))
	}
	if late := r.lateRequests.Load(); late > 0 {
		r.Errorf("%d requests started after the call had returned", late)
	}
}

func goroutinesLabelled(label string) []string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	return slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool { return !strings.Contains(stack, label) })
}
