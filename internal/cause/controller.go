package cause

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/phrase"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/view"
)

// Verdict is the state of a finalizer's controller. It is zero if the
// controller could not be looked for.
type Verdict struct {
	// Workload is the controller, if it was found.
	Workload *kube.Object
	// Running is a clause that says so, if it is.
	Running string
	// Trouble is why it will not remove the finalizer, if there is a reason.
	Trouble *kubegone.Blocker
	Missing bool
}

// of returns the trouble, with a last resort for one of the objects that it holds.
func (v Verdict) of(object *kube.Object) kubegone.Blocker {
	b := *v.Trouble
	if v.Missing {
		b.Remedy.LastResort = remedy.Release(refs.Of(object), b.Finalizer)
	}
	return b
}

// controller finds the clue's controller and judges its health.
func (e *Explainer) controller(ctx context.Context, clue controllers.Clue) Verdict {
	return e.verdicts.Get(clue, func() Verdict {
		search := e.finder.Find(ctx, clue)
		if len(search.Found) == 0 {
			return e.notFound(ctx, clue, search)
		}
		var verdicts []Verdict
		for _, w := range search.Found[:min(3, len(search.Found))] {
			verdict := e.health(ctx, clue, w, search.Certain)
			if verdict.Trouble == nil {
				return verdict
			}
			verdicts = append(verdicts, verdict)
		}
		return verdicts[0]
	})
}

func (e *Explainer) notFound(ctx context.Context, clue controllers.Clue, search controllers.Search) Verdict {
	if lease := e.finder.LiveLease(ctx, clue); lease != nil {
		return Verdict{Running: "its controller seems to be running, since " + Where(refs.Of(lease.Object)) + " is being renewed"}
	}
	if !search.Complete {
		return Verdict{}
	}
	name := "the controller for " + clue.Finalizer
	if clue.Named() {
		name = clue.Manager + ", which added " + clue.Finalizer
	}
	return Verdict{Missing: true, Trouble: &kubegone.Blocker{
		Reason: kubegone.ReasonControllerMissing, Finalizer: clue.Finalizer, Outlook: kubegone.OutlookNeedsAction, Inferred: true,
		Message: "no workload looks like " + name + "; it was uninstalled, or it runs outside the cluster",
		Remedy: remedy.Look("Install or start that controller again, and let it finish its cleanup before it is removed.",
			"kubectl", "get", "deployments,statefulsets,daemonsets", "--all-namespaces"),
	}}
}

func (e *Explainer) health(ctx context.Context, clue controllers.Clue, w *controllers.Workload, certain bool) Verdict {
	role := "is the controller"
	if !certain {
		role = "looks like the controller"
	}
	trouble := func(b kubegone.Blocker) Verdict {
		b.Object, b.Finalizer, b.Inferred = refs.Of(w.Object), clue.Finalizer, b.Inferred || !certain
		b.Message = role + ", and " + b.Message
		return Verdict{Workload: w.Object, Trouble: &b}
	}
	pods, _ := w.Pods(ctx, e.view)
	if b, unready := e.unready(ctx, kubegone.ReasonControllerNotReady, w); unready {
		// The Lease is the better witness: the workload may be a leftover.
		if lease := e.finder.LiveLease(ctx, clue); lease == nil || strings.HasPrefix(lease.Holder, w.Name) {
			return trouble(b)
		}
	} else if b, lacking := e.lacksRights(ctx, clue, w); lacking {
		return trouble(b)
	}
	if lease := e.finder.LeaseOf(ctx, w); lease != nil && !lease.Live &&
		slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return strings.HasPrefix(lease.Holder, pod.Name) }) {
		return trouble(kubegone.Blocker{
			Reason: kubegone.ReasonControllerNotReady, Outlook: kubegone.OutlookNeedsAction, Inferred: true,
			Message: fmt.Sprintf("has not renewed %s for %s, so it may be hung", refs.Of(lease.Object), phrase.Duration(e.now.Sub(lease.Renewed))),
			Remedy:  remedy.Logs("Read its logs, and restart it if it is hung.", refs.Of(w.Object)),
		})
	}
	running := "its controller, " + Where(refs.Of(w.Object)) + ", is running"
	if !certain {
		running = "what looks like " + running
	}
	return Verdict{Workload: w.Object, Running: running}
}

func (e *Explainer) lacksRights(ctx context.Context, clue controllers.Clue, w *controllers.Workload) (kubegone.Blocker, bool) {
	account := w.Account()
	b := kubegone.Blocker{Reason: kubegone.ReasonControllerForbidden, Outlook: kubegone.OutlookNeedsAction}
	if _, err := e.view.Metadata(ctx, kube.ServiceAccounts, account.Namespace, account.Name); view.Absent(err) {
		b.Message = "its account " + account.Name + " no longer exists"
		b.Remedy = kubegone.Remedy{
			Text:    "Create the account again, then restart the controller so that it gets a new token.",
			Command: phrase.Command("kubectl", "create", "serviceaccount", account.Name, "-n", account.Namespace),
			Risk:    "The account gets whatever rights are still bound to its name.",
		}
		return b, true
	}
	for _, verbs := range [][]string{{"update", "patch"}, {"list", "watch", "get"}} {
		right := e.finder.Right(ctx, account, clue, verbs...)
		if right != controllers.RightLacking && right != controllers.RightProbablyLacking {
			continue
		}
		b.Inferred = right == controllers.RightProbablyLacking
		b.Message = fmt.Sprintf("its account %s may not %s %s", account.Name, verbs[0], clue.Resource)
		b.Remedy = remedy.Look("Restore the controller's role and binding, from its install manifest. This command says yes once they are back.",
			slices.Concat([]string{"kubectl", "auth", "can-i", verbs[0], clue.Resource.String(), "--as=" + account.User().Username}, remedy.In(clue.Namespace))...)
		return b, true
	}
	return b, false
}
