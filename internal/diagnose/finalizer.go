package diagnose

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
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
	hint      controller.Hint
	admission []kubegone.Blocker
	said      statusMessages
	// logged is the controller's newest error about the object, if logRead.
	logged  statusMessages
	logRead bool
	work    []task
	verdict verdict
	// others are the objects that the controller waits for.
	others []survivor
	// reacted says that the controller has done something since the delete.
	reacted bool
	// quiet is the time since the delete, or since the controller last did anything.
	quiet time.Duration
	// release is nil while a release would be refused, or a controller that is down would do better.
	release *kubegone.Remedy
}

// pending is the rule for a finalizer that has no rule of its own. Facts come first
// among its causes, and guesses last or not at all.
func (e *Explainer) pending(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	found := e.investigate(ctx, s, finalizer)
	b := waitsFor(s.Object, finalizer, e.now)
	b.Controller = found.verdict.controller()
	if found.release != nil && strings.HasSuffix(finalizer, wellknown.InUseSuffix) && e.deep(s.Object) {
		if _, usersAreGone := e.recordedObjects(ctx, s.Object, finalizer); usersAreGone {
			b.Message, b.Outlook = b.Message+"; the objects whose cleanup needed it have gone without letting go of it", kubegone.OutlookNeedsAction
			b.Remedy = withAdvice(*found.release, "Release the finalizer.")
			return []kubegone.Blocker{b}
		}
	}
	awaited := gather(kubegone.Blocker{Reason: kubegone.ReasonDependentsRemaining}, found.others)
	halted := e.halted(ctx, s.Object, found)
	named, unnamed := e.missingReferents(ctx, s, found)
	own := slices.Concat(named, cleanupWork(found))

	// What the controller complains of is likely to be the objects that were found.
	awaitsStuck := len(awaited.Causes) > 0 && awaited.Outlook != kubegone.OutlookProgressing
	failures := lists.Where(append(statusMessages{found.said.main()}, found.logged...), statusMessage.isCause)
	if len(failures) > 0 && len(named) == 0 && !awaitsStuck {
		own = append(own, e.cleanupFailing(s.Object, failures, found))
	} else {
		b.Message += found.said.aside() + found.logged.aside()
	}
	b.Message += e.description(s.Object, found.hint)

	isGuess := func(b kubegone.Blocker) bool { return b.Inferred }
	troubles := found.verdict.troubles
	causes := slices.Concat(lists.Without(troubles, isGuess), found.admission, halted, awaited.Causes, lists.Where(troubles, isGuess), e.feasible(ctx, own, found))
	if len(halted)+len(awaited.Causes) == 0 {
		causes = slices.Concat(causes, e.missingController(ctx, s.Object, found, causes), e.feasible(ctx, unnamed, found))
	}
	if len(causes) == 0 {
		return []kubegone.Blocker{e.unexplained(ctx, s, b, found)}
	}
	b.Omitted = awaited.Omitted
	return []kubegone.Blocker{because(b, causes...)}
}

// description returns a clause on what the catalog says of a finalizer. What it waits for is
// left out if those objects have been looked for, since they are then causes or do not exist.
func (e *Explainer) description(object *apiclient.Object, hint controller.Hint) string {
	entry := hint.Entry()
	manages := e.view.Catalog().Inventory(object.Resource.GroupKind(), []string{hint.Finalizer}) != nil
	if entry.InUse || manages || ruleFor(hint.Finalizer) != nil {
		entry.WaitsFor = ""
	}
	if entry.Description() == "" {
		return ""
	}
	return "; " + entry.Description()
}

func (e *Explainer) investigate(ctx context.Context, s subject, finalizer string) evidence {
	object := s.Object
	found := evidence{hint: e.hintOf(ctx, object, finalizer), said: recorded(object, finalizer)}
	hint, deep := found.hint, e.deep(object)
	foreign := !hint.Entry().ControlPlane
	var tasks []func()
	if deep {
		tasks = append(tasks, func() { found.said = e.readMessages(ctx, object, hint) }, func() { found.admission = e.removalRefused(ctx, object, finalizer) })
	}
	if foreign {
		tasks = append(tasks, func() { found.verdict = e.controller(ctx, hint) })
	}
	parallel.Do(tasks...)
	if foreign && deep {
		parallel.Do(
			func() { found.work = e.unfinishedWork(ctx, object) },
			func() { found.others = e.waitedFor(ctx, s, finalizer, found.verdict, found.said.main()) },
			func() { found.logged, found.logRead = e.loggedError(ctx, found.verdict.workloads, object) },
		)
	}

	signs := []time.Time{object.DeletedAt(), hint.LastWrite(object)}
	if said := found.said.main(); said.pertinent() && !said.thirdParty {
		signs, found.reacted = append(signs, said.at), said.fresh || !said.failing
	}
	for _, t := range found.work {
		signs = append(signs, t.created)
	}
	lastSign := slices.MaxFunc(signs, time.Time.Compare)
	found.quiet, found.reacted = e.now.Sub(lastSign), found.reacted || lastSign.After(object.DeletedAt())
	found.verdict = found.verdict.given(found.reacted, found.quiet)
	if len(found.admission)+len(found.verdict.troubles) == 0 {
		found.release = remedy.Release(e.view.Catalog(), refs.Of(object), finalizer)
	}
	return found
}

// hintOf leaves the namespace out of a hint if no reads are to be spent on it.
func (e *Explainer) hintOf(ctx context.Context, object *apiclient.Object, finalizer string) controller.Hint {
	hint := e.finder.HintOf(ctx, object, finalizer)
	if !e.deep(object) {
		hint.Namespace = ""
	}
	return hint
}

// FinalizerBlockers returns what would keep an object's finalizers from being removed,
// whether or not it has been deleted yet. It makes dry runs only if dryRun is set.
func (e *Explainer) FinalizerBlockers(ctx context.Context, object *apiclient.Object, dryRun bool) (blockers []kubegone.Blocker) {
	for _, finalizer := range lists.Without(object.Finalizers, func(name string) bool { return followsAnother(object, name) }) {
		if isMisplaced(object, finalizer) {
			blockers = append(blockers, e.misplaced(object, finalizer, "metadata"))
			continue
		}
		blockers = append(blockers, e.customWarnings(ctx, object, finalizer)...)
		if dryRun && e.deep(object) {
			blockers = append(blockers, e.removalRefused(ctx, object, finalizer)...)
		}
		found := evidence{hint: e.hintOf(ctx, object, finalizer)}
		if found.hint.Entry().ControlPlane {
			continue
		}
		found.verdict = e.controller(ctx, found.hint).given(false, 0)
		blockers = slices.Concat(blockers, found.verdict.troubles, e.missingDefinition(ctx, object, found))
		if len(e.Paused(ctx, object)) == 0 {
			blockers = append(blockers, e.missingController(ctx, object, found, nil)...)
		}
	}
	return blockers
}

// unexplained completes the blocker of a finalizer that nothing is known to hinder.
func (e *Explainer) unexplained(ctx context.Context, s subject, b kubegone.Blocker, found evidence) kubegone.Blocker {
	verdict, entry := found.verdict, found.hint.Entry()
	switch {
	case entry.ControlPlane && !e.deep(s.Object):
		b.Remedy = remedy.Why("Ask about this object alone, for a closer look.", b.Object)
		return b
	case b.Finalizer == wellknown.CRDCleanupFinalizer:
		verdict.running, found.reacted = "no instance was seen", true
	case entry.ControlPlane:
		return e.awaitsControllerManager(ctx, b, s.Object, s.DeletedAt())
	case verdict.running == "" && !entry.Hosted:
		b.Message += "; whether its controller is running could not be seen"
		b.Remedy = remedy.Why("Have somebody who may list workloads and RBAC in all namespaces ask.", b.Object)
		b.Remedy.LastResort = found.release
		return b
	}
	if verdict.running != "" {
		b.Message += "; " + verdict.running + ", and nothing has happened to the object for " + text.Duration(found.quiet) + verdict.basis
		b.Inferred = verdict.guess
	}
	b.Remedy = e.nextStep(s.Object, found)
	switch {
	case found.reacted && found.quiet < idleThreshold:
		b.Outlook, b.Remedy = kubegone.OutlookProgressing, remedy.Wait("Give it time: the cleanup has begun.", b.Object)
	case found.quiet < reactionTime:
		b.Outlook = kubegone.OutlookProgressing
	case b.Remedy.Action.Verb != "release":
		b.Remedy.LastResort = found.release
	}
	return b
}

// nextStep returns the remedy for a controller that runs and shows no progress. Each step
// is offered once the one before has shown nothing: its log, a nudge, and a release.
func (e *Explainer) nextStep(object *apiclient.Object, found evidence) kubegone.Remedy {
	ref, nudged := refs.Of(object), nudgedAt(object)
	ignoresNudge := nudged.After(object.DeletedAt()) && min(found.quiet, e.now.Sub(nudged)) >= idleThreshold
	switch {
	case len(found.verdict.workloads) > 0 && !e.view.QuotesLogs:
		return remedy.Nudging.With(remedy.Why("The controller's log may say what it waits for.", ref, "--logs"))
	case !ignoresNudge:
		return remedy.Nudge("Some controllers look again only when the object changes, and this command changes it. If it stays, read the log of "+
			cmp.Or(found.hint.Entry().Remover, "its controller")+".", ref, e.now)
	case found.logRead && found.release != nil:
		return withAdvice(*found.release, "The controller has ignored a change and logs no error about the object, so its version may not know this finalizer. "+found.release.Text)
	}
	return remedy.Describe("A change has not woken the controller. Read its log, and check that its version still knows this finalizer.", ref)
}

func (e *Explainer) cleanupFailing(object *apiclient.Object, failures statusMessages, found evidence) kubegone.Blocker {
	said, workload := failures[0], found.verdict.controller()
	b := kubegone.Blocker{
		Reason: kubegone.ReasonCleanupFailing, Object: refs.Of(object), Finalizer: found.hint.Finalizer, Controller: workload,
		Message: "has a failing cleanup; ", Outlook: kubegone.OutlookNeedsAction, Inferred: !said.fresh,
	}
	if !said.fresh {
		b.Message = "may have a failing cleanup; "
	}
	b.Message += strings.Join(lists.Map(failures, statusMessage.quote), "; ")
	if !said.fresh || said.mayPass {
		b.Outlook = kubegone.OutlookUnknown
	}
	const advice = "Fix what the controller complains of; a running controller then tries again by itself."
	b.Remedy = remedy.Describe(advice, b.Object)
	if workload.Name != "" {
		b.Remedy = remedy.Logs(advice, workload)
	}
	b.Remedy.LastResort = found.release
	return b
}

// feasible replaces the remedies that would create something in a namespace that is being
// deleted. No cleanup that depends on that can ever run.
func (e *Explainer) feasible(ctx context.Context, causes []kubegone.Blocker, found evidence) []kubegone.Blocker {
	return mapLeaves(causes, func(b *kubegone.Blocker) {
		toBeCreated := slices.Contains([]kubegone.Reason{kubegone.ReasonReferenceMissing, kubegone.ReasonPullSecretMissing, kubegone.ReasonPullSecretInvalid}, b.Reason)
		impossible := toBeCreated && e.isTerminating(ctx, b.Object.Namespace)
		if !impossible && !strings.Contains(b.Message, "because it is being terminated") {
			return
		}
		const advice = "Nothing can be created in a namespace that is being deleted. Unless the cleanup can be made to do without, do it by hand"
		b.Remedy = remedy.Describe(advice+".", b.Object)
		if found.release != nil {
			b.Remedy = withAdvice(*found.release, advice+" and release the finalizer.")
		}
	})
}

func withAdvice(r kubegone.Remedy, advice string) kubegone.Remedy {
	r.Text = advice
	return r
}
