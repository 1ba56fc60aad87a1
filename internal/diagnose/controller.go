package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Verdict is the state of a finalizer's controller. It is zero if the
// controller could not be looked for.
type Verdict struct {
	// Controller is its workload, if one was found and no other fits as well.
	Controller kubegone.Ref
	// Guess says that the evidence for the workload is weak, or fits several.
	Guess bool
	// Hosted says that it was not found, and is known to run outside many clusters.
	Hosted bool
	// Running is a clause that says so, if it is.
	Running string
	// Basis is a parenthesis on what identified it, or "".
	Basis string
	// Troubles are the reasons why it will not remove the finalizer, if any.
	Troubles []kubegone.Blocker
	// Missing says that the one trouble is that it was not found.
	Missing bool
}

// among puts the troubles in their place among the other causes that hold object.
// A controller that was found broken comes before what it said or started while
// it worked. One that was not found is only a guess, so it comes last, and gives
// way to any cause that was seen.
func (v Verdict) among(catalog *wellknown.Catalog, others []kubegone.Blocker, object *apiclient.Object) []kubegone.Blocker {
	if !v.Missing {
		return slices.Concat(v.Troubles, others)
	}
	b := v.Troubles[0]
	b.Remedy.LastResort = remedy.Release(catalog, refs.Of(object), b.Finalizer)
	if len(others) > 0 && worst(others) != kubegone.OutlookProgressing {
		b.Outlook = kubegone.OutlookUnknown
	}
	return append(slices.Clip(others), b)
}

// controller finds the hint's controller and judges its health.
func (e *Explainer) controller(ctx context.Context, hint controller.Hint) Verdict {
	return e.verdicts.Get(hint, func() Verdict {
		search := e.finder.Find(ctx, hint)
		if len(search.Found) == 0 {
			return e.notFound(ctx, hint, search)
		}
		// In a tie any member may be the one, so each that is down is reported.
		verdict := Verdict{Guess: !search.Certain}
		for _, w := range search.Found[:min(mostCauses, len(search.Found))] {
			verdict.Troubles = append(verdict.Troubles, e.troubles(ctx, hint, w, search)...)
		}
		if len(search.Found) == 1 {
			verdict.Controller = refs.Of(search.Found[0].Object)
		}
		if len(verdict.Troubles) == 0 {
			verdict.Running, verdict.Basis = running(search), basis(search)
			return verdict
		}
		// A workload may be left over from before the controller moved out of the cluster.
		lease := e.finder.OutsideLease(ctx, hint)
		if lease != nil && lease.Live && !e.anyReady(ctx, search.Found) {
			return leading(lease)
		}
		return verdict
	})
}

func (e *Explainer) anyReady(ctx context.Context, workloads []*controller.Workload) bool {
	return slices.ContainsFunc(workloads, func(w *controller.Workload) bool {
		_, unready := e.unready(ctx, kubegone.ReasonControllerNotReady, w)
		return !unready
	})
}

func running(search controller.Search) string {
	clause := "its controller, " + Where(refs.Of(search.Found[0].Object)) + ", is running"
	switch {
	case len(search.Found) > 1:
		return "its controller is one of " + someWorkloads(search.Found) + ", which fit equally well and are running"
	case !search.Certain:
		return "what looks like " + clause
	}
	return clause
}

// basis gives the strongest of the evidence for a controller.
func basis(search controller.Search) string {
	const most = 3
	var signals []string
	for _, signal := range search.Evidence[:min(most, len(search.Evidence))] {
		signals = append(signals, string(signal))
	}
	if len(signals) == 0 {
		return ""
	}
	return " (evidence: " + strings.Join(signals, ", ") + ")"
}

func someWorkloads(workloads []*controller.Workload) string {
	var names []string
	for _, w := range workloads {
		names = append(names, Where(refs.Of(w.Object)))
	}
	return text.Some(names)
}

func (e *Explainer) notFound(ctx context.Context, hint controller.Hint, search controller.Search) Verdict {
	lease := e.finder.OutsideLease(ctx, hint)
	switch {
	case lease != nil && lease.Live:
		return leading(lease)
	case lease == nil && hint.Entry().Hosted:
		return Verdict{Hosted: true}
	case !search.Complete:
		return Verdict{}
	}
	name := "the controller for " + hint.Finalizer
	if hint.Named() {
		name = hint.Manager + ", which added " + hint.Finalizer
	}
	if hint.Driver != "" {
		name = cmp.Or(hint.Entry().Container, "the controller") + " of the driver " + hint.Driver
	}
	fate := "it was uninstalled, or it runs outside the cluster"
	if lease != nil {
		fate = "it seems to have stopped, since " + Where(refs.Of(lease.Object)) + " was last renewed " + text.Duration(e.now.Sub(lease.Renewed)) + " ago"
	}
	if len(search.Rejected) == 1 {
		fate += "; RBAC lets " + someWorkloads(search.Rejected) + " update it, but the other evidence points elsewhere"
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

// troubles returns why a workload that the search found will not remove the finalizer.
func (e *Explainer) troubles(ctx context.Context, hint controller.Hint, w *controller.Workload, search controller.Search) []kubegone.Blocker {
	var troubles []kubegone.Blocker
	if b, unready := e.unready(ctx, kubegone.ReasonControllerNotReady, w); unready {
		troubles = append(troubles, b)
	} else if b, hung := e.hung(ctx, w); hung {
		troubles = append(troubles, b)
	}
	// A lack of permissions comes first, since it makes many a controller crash or hang.
	if b, lacking := e.lacksRights(ctx, hint, w); lacking {
		troubles = slices.Insert(troubles, 0, b)
	}

	role, grounds := "is the controller", basis(search)
	switch {
	case len(search.Found) > 1:
		role, grounds = "may be the controller", " ("+someWorkloads(search.Found)+" fit equally well)"
	case !search.Certain:
		role = "looks like the controller"
	}
	for i := range troubles {
		b := &troubles[i]
		b.Object, b.Controller, b.Finalizer = refs.Of(w.Object), refs.Of(w.Object), hint.Finalizer
		b.Inferred, b.Message = b.Inferred || !search.Certain, role+", and "+b.Message+grounds
	}
	return troubles
}

// hung explains a workload whose pod is the leader and has stopped saying so.
func (e *Explainer) hung(ctx context.Context, w *controller.Workload) (kubegone.Blocker, bool) {
	pods, _ := w.Pods(ctx, e.view)
	lease := e.finder.LeaseOf(ctx, pods)
	if lease == nil || lease.Live {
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
		b.Remedy = remedy.Run("Create the account again, then restart the controller so that it gets a new token.", "The ServiceAccount gets whatever permissions are still bound to its name.",
			"kubectl", "create", "serviceaccount", account.Name, "-n", account.Namespace)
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
