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

const (
	// reactionTime is how long a running controller may take to show that it has seen a delete.
	reactionTime = 5 * time.Second
	// idleThreshold is how long one that is at work may then do nothing before that is odd.
	idleThreshold = 30 * time.Second
)

// evidence is what was found out about one pending finalizer.
type evidence struct {
	admission []kubegone.Blocker
	said      statusMessages
	work      []task
	verdict   Verdict
	// others are the objects that the controller waits for.
	others []survivor
	// reacted says that the controller has done something since the delete.
	reacted bool
	// lastSign is the latest of the delete and anything that the controller did.
	lastSign time.Time
}

// pending is the rule for a finalizer that has no rule of its own.
func (e *Explainer) pending(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	catalog := e.view.Catalog()
	entry := catalog.Finalizer(s.Resource.GroupKind(), finalizer)
	found := e.investigate(ctx, s, finalizer)
	said, verdict := found.said.main(), found.verdict
	// What is older than the delete and not about cleanup is a suspect only while
	// nothing is known of the controller.
	suspect := !entry.ControlPlane && !verdict.Hosted && verdict.Running == "" && (verdict.Missing || len(verdict.Troubles) == 0)

	b := waitsFor(s.Object, finalizer, e.now)
	b.Controller = verdict.Controller
	others, omitted := sample(found.others)
	named, unnamed := e.missingReferents(ctx, s, finalizer, found)
	concrete := slices.Concat(found.admission, others, named)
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
	case len(named) > 0, len(others) > 0 && worst(others) != kubegone.OutlookProgressing:
		b.Message += found.said.aside() // what it complains of is likely to be them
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
	// A pause is a fact, and outranks the guess that the controller is missing.
	pause, isPaused := e.Paused(ctx, s.Object)
	if isPaused && !entry.ControlPlane {
		pause.Finalizer, pause.Controller = finalizer, verdict.Controller
		concrete = append(concrete, pause)
	} else {
		doubtful = append(doubtful, unnamed...)
	}
	causes := append(verdict.among(catalog, concrete, s.Object), doubtful...)
	if len(found.admission) > 0 {
		causes = withoutRelease(causes)
	}
	if len(causes) > 0 {
		b.Omitted = omitted
		return []kubegone.Blocker{because(b, causes...)}
	}
	return []kubegone.Blocker{e.unblamed(b, entry, found)}
}

func (e *Explainer) investigate(ctx context.Context, s subject, finalizer string) evidence {
	var (
		object  = s.Object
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
	found.verdict.Troubles = withCleanupRisk(found.verdict.Troubles)
	if foreign && e.deep(object) {
		found.others = e.waitedFor(ctx, s, finalizer, found.verdict)
	}

	said := found.said.main()
	if said.thirdParty {
		said = statusMessage{} // it is no sign of the controller
	}
	signs := []time.Time{object.DeletedAt(), hint.LastWrite(object), said.at}
	for _, t := range found.work {
		signs = append(signs, t.created)
	}
	found.lastSign = slices.MaxFunc(signs, time.Time.Compare)
	found.reacted = said.fresh || found.lastSign.After(object.DeletedAt())
	if found.verdict.Missing && found.reacted && e.now.Sub(found.lastSign) < 4*idleThreshold {
		found.verdict = Verdict{Running: "its controller was not found in the cluster, but has been at work since the delete"}
	}
	return found
}

// FinalizerBlockers returns what would keep an object's finalizers from being removed,
// whether or not it has been deleted yet. dryRuns allows dry runs.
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
			blockers = append(blockers, withCleanupRisk(e.controller(ctx, hint).Troubles)...)
		}
	}
	return blockers
}

// unblamed completes the blocker of a finalizer that nothing is known to hinder.
func (e *Explainer) unblamed(b kubegone.Blocker, entry wellknown.Finalizer, found evidence) kubegone.Blocker {
	verdict, quiet := found.verdict, e.now.Sub(found.lastSign)
	outside := entry.ControlPlane || verdict.Hosted
	allowed := reactionTime
	if outside || found.reacted {
		allowed = idleThreshold
	}
	moving := quiet < allowed && (outside || verdict.Running != "")
	advice := "Nothing shows progress. "
	if moving {
		advice = "Give it time. "
	}
	switch {
	case outside:
		b.Remedy = remedy.Describe(advice+"If it stays, read the logs of "+cmp.Or(entry.Remover, "its controller")+".", b.Object)
	case verdict.Running == "":
		b.Message += "; whether its controller is running could not be seen"
		b.Remedy = remedy.Describe("Ask somebody who may list workloads and RBAC in all namespaces to run kubegone why.", b.Object)
	case found.reacted && verdict.Controller.Name != "":
		b.Remedy = remedy.Logs(advice+"The controller has seen the delete, and its logs may say what it waits for.", verdict.Controller)
	default:
		b.Remedy = remedy.Nudge(advice+"Some controllers look again only when the object changes, and this command changes it. If it stays, read the controller's logs.", b.Object, e.now)
	}
	if verdict.Running != "" {
		b.Message += "; " + verdict.Running + ", and nothing has happened to the object for " + text.Duration(quiet) + verdict.Basis
		b.Inferred = verdict.Guess
	}
	if moving {
		b.Outlook = kubegone.OutlookProgressing
	} else {
		b.Remedy.LastResort = remedy.Release(e.view.Catalog(), b.Object, b.Finalizer)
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
