package cause

import (
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/catalog"
	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/phrase"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
)

// drowsy is how long a running controller may do nothing before that is odd.
const drowsy = 30 * time.Second

// pending is the rule for a finalizer that has no rule of its own.
func (e *Explainer) pending(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	var (
		b               = waitsFor(s.Object, finalizer, e.now)
		entry, known    = catalog.Lookup(finalizer)
		clue            = controllers.ClueOf(s.Object, finalizer)
		admission, work []kubegone.Blocker
		said            remark
		verdict         Verdict
	)
	tasks := []func(){func() {
		if !entry.ControlPlane {
			verdict = e.controller(ctx, clue)
		}
	}}
	if e.deep(s.Object) {
		tasks = append(tasks,
			func() {
				admission = e.removalRefused(ctx, s.Object, finalizer)
			},
			func() { said = e.lastWord(ctx, s.Object, finalizer) },
			func() {
				if !entry.ControlPlane {
					work = e.cleanupWork(ctx, s.Object)
				}
			})
	} else {
		clue.Namespace = ""
		said, _ = recorded(s.Object, finalizer)
	}
	parallel.Do(tasks...)

	lastSign := s.DeletedAt()
	for _, sign := range []time.Time{controllers.LastWrite(s.Object), said.at} {
		if sign.After(lastSign) {
			lastSign = sign
		}
	}
	if verdict.Missing && (said.fresh || lastSign.After(s.DeletedAt())) && e.now.Sub(lastSign) < 4*drowsy {
		verdict = Verdict{Running: "its controller was not found in the cluster, but something is working on it"}
	}

	causes := slices.Concat(admission, work)
	// An old failure that is not about cleanup is no reason to blame a healthy controller.
	if said.failing && (said.fresh || said.aboutCleanup() || verdict.Running == "" && !entry.ControlPlane) {
		causes = append(causes, cleanupFailing(s.Object, finalizer, said, verdict))
	} else if said.text != "" {
		b.Message += "; " + said.quote()
	}
	if verdict.Trouble != nil {
		causes = append(causes, verdict.of(s.Object))
	}
	if known {
		b.Message += "; " + entry.Remover + " removes it, and waits for " + entry.WaitsFor
	}
	if len(causes) > 0 {
		return []kubegone.Blocker{because(b, causes...)}
	}
	return []kubegone.Blocker{unblamed(b, entry, verdict, e.now.Sub(lastSign))}
}

// Hindrances returns what would keep an object's finalizers from being removed,
// whether or not it has been deleted yet. Rehearse allows dry runs.
func (e *Explainer) Hindrances(ctx context.Context, object *kube.Object, rehearse bool) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	deep := e.deep(object)
	for _, finalizer := range object.Finalizers {
		if deep && rehearse {
			blockers = append(blockers, e.removalRefused(ctx, object, finalizer)...)
		}
		if clue := controllers.ClueOf(object, finalizer); !catalog.ControlPlane(finalizer) {
			if !deep {
				clue.Namespace = ""
			}
			if verdict := e.controller(ctx, clue); verdict.Trouble != nil {
				blockers = append(blockers, *verdict.Trouble)
			}
		}
	}
	return blockers
}

// unblamed completes the blocker of a finalizer that nothing is known to hinder.
func unblamed(b kubegone.Blocker, entry catalog.Entry, verdict Verdict, quiet time.Duration) kubegone.Blocker {
	switch {
	case entry.ControlPlane:
		b.Remedy = remedy.Describe("Give it time. If it stays, read the logs of "+entry.Remover+".", b.Object)
	case verdict.Running != "":
		b.Message += "; " + verdict.Running + ", and nothing has happened to the object for " + phrase.Duration(quiet)
		b.Remedy = remedy.Nudge("Give it time. A controller that does not requeue looks again when the object changes, which --nudge or this command brings about.", b.Object)
	default:
		b.Message += "; its controller could not be looked for"
		b.Remedy = remedy.Describe("Ask somebody who may list workloads and RBAC in all namespaces to run kubegone why.", b.Object)
	}
	if quiet < drowsy && (entry.ControlPlane || verdict.Running != "") {
		b.Outlook = kubegone.OutlookProgressing
	} else {
		b.Remedy.LastResort = remedy.Release(b.Object, b.Finalizer)
	}
	return b
}

func cleanupFailing(object *kube.Object, finalizer string, said remark, verdict Verdict) kubegone.Blocker {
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
	const text = "Mend what the controller complains of; it tries again by itself."
	b.Remedy = remedy.Describe(text, b.Object)
	if verdict.Workload != nil {
		b.Remedy = remedy.Logs(text+" Its logs may say more.", refs.Of(verdict.Workload))
	}
	b.Remedy.LastResort = remedy.Release(b.Object, finalizer)
	return b
}
