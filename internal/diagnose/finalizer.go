package diagnose

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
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
	catalog := e.view.Catalog()
	entry := catalog.Finalizer(s.Resource.GroupKind(), finalizer)
	found := e.investigate(ctx, s.Object, finalizer)
	said, verdict := found.said.main(), found.verdict
	// What is older than the delete and not about cleanup is a suspect only while
	// nothing is known of the controller.
	suspect := !entry.ControlPlane && !verdict.Hosted && verdict.Running == "" && (verdict.Missing || len(verdict.Troubles) == 0)

	b := waitsFor(s.Object, finalizer, e.now)
	b.Controller = verdict.Controller
	concrete := append(found.admission, e.awaited(ctx, s, finalizer)...)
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
		concrete = append(concrete, e.cleanupFailing(s.Object, finalizer, said, verdict))
	case said.failing && suspect:
		doubtful = append(doubtful, e.cleanupFailing(s.Object, finalizer, said, verdict))
	default:
		b.Message += found.said.aside()
	}
	if entry.Description() != "" {
		b.Message += "; " + entry.Description()
	}
	if causes := append(verdict.among(catalog, concrete, s.Object), doubtful...); len(causes) > 0 {
		return []kubegone.Blocker{because(b, causes...)}
	}
	mark := catalog.PauseMarker(s.Object)
	if mark.Key != "" && !entry.ControlPlane {
		return []kubegone.Blocker{paused(b, mark)}
	}
	return []kubegone.Blocker{e.unblamed(b, entry, verdict, e.now.Sub(found.lastSign))}
}

func (e *Explainer) investigate(ctx context.Context, object *apiclient.Object, finalizer string) evidence {
	var (
		found   evidence
		tasks   []func()
		hint    = e.finder.HintOf(ctx, object, finalizer)
		foreign = !hint.Entry().ControlPlane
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
		blockers = append(blockers, e.customWarnings(ctx, object, finalizer)...)
		if deep && dryRun {
			blockers = append(blockers, e.removalRefused(ctx, object, finalizer)...)
		}
		hint := e.finder.HintOf(ctx, object, finalizer)
		if !hint.Entry().ControlPlane {
			if !deep {
				hint.Namespace = ""
			}
			blockers = append(blockers, e.controller(ctx, hint).Troubles...)
		}
	}
	return blockers
}

// unblamed completes the blocker of a finalizer that nothing is known to hinder.
func (e *Explainer) unblamed(b kubegone.Blocker, entry wellknown.Finalizer, verdict Verdict, quiet time.Duration) kubegone.Blocker {
	outside := entry.ControlPlane || verdict.Hosted
	switch {
	case outside:
		b.Remedy = remedy.Describe("Give it time. If it stays, read the logs of "+cmp.Or(entry.Remover, "its controller")+".", b.Object)
	case verdict.Running != "":
		b.Message += "; " + verdict.Running + ", and nothing has happened to the object for " + text.Duration(quiet) + verdict.Basis
		b.Inferred = verdict.Guess
		b.Remedy = remedy.Nudge("Give it time. Some controllers look again only when the object changes; this command changes it, as does --nudge.", b.Object)
	default:
		b.Message += "; whether its controller is running could not be seen"
		b.Remedy = remedy.Describe("Ask somebody who may list workloads and RBAC in all namespaces to run kubegone why.", b.Object)
	}
	if quiet < idleThreshold && (outside || verdict.Running != "") {
		b.Outlook = kubegone.OutlookProgressing
	} else {
		b.Remedy.LastResort = remedy.Release(e.view.Catalog(), b.Object, b.Finalizer)
	}
	return b
}

func paused(b kubegone.Blocker, mark wellknown.Mark) kubegone.Blocker {
	noun, verb := "annotation", "kubectl annotate"
	if mark.IsLabel {
		noun, verb = "label", "kubectl label"
	}
	b.Message += "; its controller may be ignoring it, since it has the " + noun + " " + mark.Key
	b.Outlook, b.Inferred = kubegone.OutlookNeedsAction, true
	b.Remedy = kubegone.Remedy{
		Text: "Remove that " + noun + ".", Command: remedy.On(verb, b.Object, mark.Key+"-"),
		Risk: "The controller runs its cleanup, which the pause may have been meant to prevent.",
	}
	return b
}

func (e *Explainer) cleanupFailing(object *apiclient.Object, finalizer string, said statusMessage, verdict Verdict) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonCleanupFailing, Object: refs.Of(object), Finalizer: finalizer, Controller: verdict.Controller,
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
	if verdict.Controller.Name != "" {
		b.Remedy = remedy.Logs(text+" Its logs may say more.", verdict.Controller)
	}
	b.Remedy.LastResort = remedy.Release(e.view.Catalog(), b.Object, finalizer)
	return b
}
