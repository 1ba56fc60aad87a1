package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

// Verdict is the state of a finalizer's controller. It is zero if the
// controller could not be looked for.
type Verdict struct {
	// Workload is the controller, if it was found.
	Workload *apiclient.Object
	// Running is a clause that says so, if it is.
	Running string
	// Troubles are the reasons why it will not remove the finalizer, if any.
	Troubles []kubegone.Blocker
	// Missing says that the one trouble is that it was not found.
	Missing bool
}

// among puts the troubles in their place among the other causes that hold object.
// A controller that was found broken comes before what it said or started while
// it worked. One that was not found is only a guess, so it comes last, and gives
// way to any cause that was seen.
func (v Verdict) among(others []kubegone.Blocker, object *apiclient.Object) []kubegone.Blocker {
	if !v.Missing {
		return slices.Concat(v.Troubles, others)
	}
	b := v.Troubles[0]
	b.Remedy.LastResort = remedy.Release(refs.Of(object), b.Finalizer)
	if len(others) > 0 && worst(others) != kubegone.OutlookProgressing {
		b.Outlook = kubegone.OutlookUnknown
	}
	return append(slices.Clip(others), b)
}

// controller finds the clue's controller and judges its health.
func (e *Explainer) controller(ctx context.Context, hint controller.Hint) Verdict {
	return e.verdicts.Get(hint, func() Verdict {
		search := e.finder.Find(ctx, hint)
		if len(search.Found) == 0 {
			return e.notFound(ctx, hint, search)
		}
		var verdicts []Verdict
		for _, w := range search.Found[:min(3, len(search.Found))] {
			verdict := e.health(ctx, hint, w, search.Certain)
			if len(verdict.Troubles) == 0 {
				return verdict
			}
			verdicts = append(verdicts, verdict)
		}
		return verdicts[0]
	})
}

func (e *Explainer) notFound(ctx context.Context, hint controller.Hint, search controller.Search) Verdict {
	lease := e.finder.LeaseFor(ctx, hint)
	if lease != nil && lease.Live {
		return leading(lease)
	}
	if !search.Complete {
		return Verdict{}
	}
	name := "the controller for " + hint.Finalizer
	if hint.Named() {
		name = hint.Manager + ", which added " + hint.Finalizer
	}
	fate := "it was uninstalled, or it runs outside the cluster"
	if lease != nil {
		fate = "it seems to have stopped, since " + Where(refs.Of(lease.Object)) + " was last renewed " + text.Duration(e.now.Sub(lease.Renewed)) + " ago"
	}
	return Verdict{Missing: true, Troubles: []kubegone.Blocker{{
		Reason: kubegone.ReasonControllerMissing, Finalizer: hint.Finalizer, Outlook: kubegone.OutlookNeedsAction, Inferred: true,
		Message: "no workload looks like " + name + "; " + fate,
		Remedy: remedy.Look("Only that controller removes the finalizer. Install or start it again, and keep it until it has cleaned up.",
			"kubectl", "get", "deployments,statefulsets,daemonsets", "--all-namespaces"),
	}}}
}

func leading(lease *controller.Lease) Verdict {
	return Verdict{Running: "its controller seems to be running, since " + Where(refs.Of(lease.Object)) + " is being renewed"}
}

func (e *Explainer) health(ctx context.Context, hint controller.Hint, w *controller.Workload, certain bool) Verdict {
	var troubles []kubegone.Blocker
	if b, unready := e.unready(ctx, kubegone.ReasonControllerNotReady, w); unready {
		// The Lease is the better witness: the workload may be a leftover.
		if lease := e.finder.LeaseFor(ctx, hint); lease != nil && lease.Live && !strings.HasPrefix(lease.Holder, w.Name) {
			return leading(lease)
		}
		troubles = append(troubles, b)
	} else if b, hung := e.hung(ctx, w); hung {
		troubles = append(troubles, b)
	}
	// A lack of rights comes first, since it makes many a controller crash or hang.
	if b, lacking := e.lacksRights(ctx, hint, w); lacking {
		troubles = slices.Insert(troubles, 0, b)
	}

	role, running := "is the controller", "its controller, "+Where(refs.Of(w.Object))+", is running"
	if !certain {
		role, running = "looks like the controller", "what looks like "+running
	}
	if len(troubles) == 0 {
		return Verdict{Workload: w.Object, Running: running}
	}
	for i := range troubles {
		b := &troubles[i]
		b.Object, b.Finalizer, b.Inferred = refs.Of(w.Object), hint.Finalizer, b.Inferred || !certain
		b.Message = role + ", and " + b.Message
	}
	return Verdict{Workload: w.Object, Troubles: troubles}
}

// hung explains a workload whose pod is the leader and has stopped saying so.
func (e *Explainer) hung(ctx context.Context, w *controller.Workload) (kubegone.Blocker, bool) {
	pods, _ := w.Pods(ctx, e.view)
	lease := e.finder.LeaseOf(ctx, w)
	if lease == nil || lease.Live || !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return strings.HasPrefix(lease.Holder, pod.Name) }) {
		return kubegone.Blocker{}, false
	}
	return kubegone.Blocker{
		Reason: kubegone.ReasonControllerNotReady, Outlook: kubegone.OutlookNeedsAction, Inferred: true,
		Message: fmt.Sprintf("has not renewed %s for %s, so it may be hung", refs.Of(lease.Object), text.Duration(e.now.Sub(lease.Renewed))),
		Remedy:  remedy.Logs("Read its logs, and restart it if it is hung.", refs.Of(w.Object)),
	}, true
}

func (e *Explainer) lacksRights(ctx context.Context, hint controller.Hint, w *controller.Workload) (kubegone.Blocker, bool) {
	account := w.Account()
	b := kubegone.Blocker{Reason: kubegone.ReasonControllerForbidden, Outlook: kubegone.OutlookNeedsAction}
	if _, err := e.view.Metadata(ctx, apiclient.ServiceAccounts, account.Namespace, account.Name); cache.Absent(err) {
		b.Message = "its account " + account.Name + " no longer exists"
		b.Remedy = kubegone.Remedy{
			Text:    "Create the account again, then restart the controller so that it gets a new token.",
			Command: text.Command("kubectl", "create", "serviceaccount", account.Name, "-n", account.Namespace),
			Risk:    "The account gets whatever rights are still bound to its name.",
		}
		return b, true
	}
	for _, verbs := range [][]string{{"update", "patch"}, {"list", "watch", "get"}} {
		right := e.finder.Right(ctx, account, hint, verbs...)
		if right != controller.RightLacking && right != controller.RightProbablyLacking {
			continue
		}
		b.Inferred = right == controller.RightProbablyLacking
		b.Message = fmt.Sprintf("its account %s may not %s %s", account.Name, verbs[0], hint.Resource)
		b.Remedy = remedy.Look("Restore the controller's role and binding, from its install manifest. This command says yes once they are back.",
			slices.Concat([]string{"kubectl", "auth", "can-i", verbs[0], hint.Resource.String(), "--as=" + account.User().Username}, remedy.In(hint.Namespace))...)
		return b, true
	}
	return b, false
}
