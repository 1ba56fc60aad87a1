package diagnose

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// idleThreshold is how long a running controller may do nothing before that is odd.
const idleThreshold = 30 * time.Second

// evidence is what was found out about one pending finalizer.
type evidence struct {
	admission []kubegone.Blocker
	said      statusMessages
	work      []task
	verdict   Verdict
	// lastSign is the latest of the delete and anything that the controller did.
	lastSign time.Time
}

// pending is the rule for a finalizer that has no rule of its own.
func (e *Explainer) pending(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	entry, known := wellknown.LookupFinalizer(finalizer)
	found := e.investigate(ctx, s.Object, finalizer)
	said, verdict := found.said.main(), found.verdict
	// What is older than the delete and not about cleanup is a suspect only while
	// nothing is known of the controller.
	suspect := !entry.ControlPlane && verdict.Running == "" && (verdict.Missing || len(verdict.Troubles) == 0)

	b := waitsFor(s.Object, finalizer, e.now)
	concrete := found.admission
	var doubtful []kubegone.Blocker
	for _, t := range found.work {
		switch {
		case t.isCleanup(finalizer, found.said):
			concrete = append(concrete, t.Blocker)
		case t.Outlook != kubegone.OutlookProgressing && (suspect || t.Reason != kubegone.ReasonJobFailed):
			t.Inferred = true
			concrete = append(concrete, t.Blocker)
		}
	}
	switch {
	case said.failing && said.pertinent():
		concrete = append(concrete, cleanupFailing(s.Object, finalizer, said, verdict))
	case said.failing && suspect:
		doubtful = append(doubtful, cleanupFailing(s.Object, finalizer, said, verdict))
	default:
		b.Message += found.said.aside()
	}
	if known {
		b.Message += "; " + entry.Remover + " removes it, and waits for " + entry.WaitsFor
	}
	if causes := append(verdict.among(concrete, s.Object), doubtful...); len(causes) > 0 {
		return []kubegone.Blocker{because(b, causes...)}
	}
	if mark := pauseMark(s.Object); mark != "" && !entry.ControlPlane {
		return []kubegone.Blocker{paused(b, mark)}
	}
	return []kubegone.Blocker{unblamed(b, entry, verdict, e.now.Sub(found.lastSign))}
}

func (e *Explainer) investigate(ctx context.Context, object *apiclient.Object, finalizer string) evidence {
	var (
		found   evidence
		tasks   []func()
		hint    = controller.HintOf(object, finalizer)
		foreign = !wellknown.ControlPlane(finalizer)
	)
	if e.deep(object) {
		tasks = append(tasks, func() { found.said = e.readMessages(ctx, object, hint) })
		if slices.Contains(object.Finalizers, finalizer) { // and not in a namespace's spec
			tasks = append(tasks, func() { found.admission = e.removalRefused(ctx, object, finalizer) })
		}
		if foreign {
			tasks = append(tasks, func() { found.work = e.unfinishedWork(ctx, object) })
		}
	} else {
		hint.Namespace, found.said = "", recorded(object, finalizer)
	}
	if foreign {
		tasks = append(tasks, func() { found.verdict = e.controller(ctx, hint) })
	}
	parallel.Do(tasks...)

	said := found.said.main()
	if said.thirdParty {
		said = statusMessage{} // it is no sign of the controller
	}
	signs := []time.Time{object.DeletedAt(), hint.LastWrite(object), said.at}
	for _, t := range found.work {
		signs = append(signs, t.created)
	}
	found.lastSign = slices.MaxFunc(signs, time.Time.Compare)
	if found.verdict.Missing && (said.fresh || found.lastSign.After(object.DeletedAt())) && e.now.Sub(found.lastSign) < 4*idleThreshold {
		found.verdict = Verdict{Running: "its controller was not found in the cluster, but has been at work since the delete"}
	}
	return found
}

// FinalizerBlockers returns what would keep an object's finalizers from being removed,
// whether or not it has been deleted yet. Rehearse allows dry runs.
func (e *Explainer) FinalizerBlockers(ctx context.Context, object *apiclient.Object, dryRun bool) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	deep := e.deep(object)
	for _, finalizer := range object.Finalizers {
		if deep && dryRun {
			blockers = append(blockers, e.removalRefused(ctx, object, finalizer)...)
		}
		if hint := controller.HintOf(object, finalizer); !wellknown.ControlPlane(finalizer) {
			if !deep {
				hint.Namespace = ""
			}
			blockers = append(blockers, e.controller(ctx, hint).Troubles...)
		}
	}
	return blockers
}

// unblamed completes the blocker of a finalizer that nothing is known to hinder.
func unblamed(b kubegone.Blocker, entry wellknown.Finalizer, verdict Verdict, quiet time.Duration) kubegone.Blocker {
	switch {
	case entry.ControlPlane:
		b.Remedy = remedy.Describe("Give it time. If it stays, read the logs of "+entry.Remover+".", b.Object)
	case verdict.Running != "":
		b.Message += "; " + verdict.Running + ", and nothing has happened to the object for " + text.Duration(quiet)
		b.Remedy = remedy.Nudge("Give it time. Some controllers look again only when the object changes; this command changes it, as does --nudge.", b.Object)
	default:
		b.Message += "; whether its controller is running could not be seen"
		b.Remedy = remedy.Describe("Ask somebody who may list workloads and RBAC in all namespaces to run kubegone why.", b.Object)
	}
	if quiet < idleThreshold && (entry.ControlPlane || verdict.Running != "") {
		b.Outlook = kubegone.OutlookProgressing
	} else {
		b.Remedy.LastResort = remedy.Release(b.Object, b.Finalizer)
	}
	return b
}

// pauseMark returns the annotation, such as crossplane.io/paused, that tells a
// controller to leave object alone, or "".
func pauseMark(object *apiclient.Object) string {
	for _, key := range slices.Sorted(maps.Keys(object.Annotations)) {
		if value := object.Annotations[key]; strings.HasSuffix(key, "/paused") && (value == "" || strings.EqualFold(value, "true")) {
			return key
		}
	}
	return ""
}

func paused(b kubegone.Blocker, mark string) kubegone.Blocker {
	b.Message += "; its controller may be ignoring it, since it has the annotation " + mark
	b.Outlook, b.Inferred = kubegone.OutlookNeedsAction, true
	b.Remedy = kubegone.Remedy{
		Text: "Remove that annotation.", Command: remedy.On("kubectl annotate", b.Object, mark+"-"),
		Risk: "The controller runs its cleanup, which the pause may have been meant to prevent.",
	}
	return b
}

func cleanupFailing(object *apiclient.Object, finalizer string, said statusMessage, verdict Verdict) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonCleanupFailing, Object: refs.Of(object), Finalizer: finalizer,
		Message: "has a failing cleanup; " + said.quote(), Outlook: kubegone.OutlookNeedsAction, Inferred: !said.fresh,
	}
	if !said.fresh {
		b.Message = "may have a failing cleanup; " + said.quote()
	}
	if !said.fresh || said.mayPass {
		b.Outlook = kubegone.OutlookUnknown
	}
	const text = "Fix what the controller complains of; a running controller then tries again by itself."
	b.Remedy = remedy.Describe(text, b.Object)
	if verdict.Workload != nil {
		b.Remedy = remedy.Logs(text+" Its logs may say more.", refs.Of(verdict.Workload))
	}
	b.Remedy.LastResort = remedy.Release(b.Object, finalizer)
	return b
}
