package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// verdict is the state of a finalizer's controller. It is zero if the controller
// could not be looked for.
type verdict struct {
	// workloads are those that fit best, and guess says that the evidence is weak or fits several.
	workloads []*controller.Workload
	guess     bool
	// running is a clause that says so, if it is, and basis a parenthesis on what identified it.
	running, basis string
	// troubles are the reasons why it will not remove the finalizer, and siblings those of
	// other workloads that may be the one to remove it.
	troubles, siblings []kubegone.Blocker
	// missing is a sentence that says that it was not found, and hosted that this is usual.
	missing string
	hosted  bool
}

// controller returns the workload, if one was found and no other fits as well.
func (v verdict) controller() kubegone.Ref {
	if len(v.workloads) != 1 {
		return kubegone.Ref{}
	}
	return refs.Of(v.workloads[0].Object)
}

// given returns the verdict for one object, on which the controller has been quiet for a time.
func (v verdict) given(reacted bool, quiet time.Duration) verdict {
	atWork := reacted && quiet < 4*idleThreshold
	switch {
	case atWork && v.missing != "":
		return verdict{running: "its controller was not found in the cluster, but has been at work since the delete"}
	case v.hosted && quiet < reactionTime:
		return verdict{}
	case !atWork && quiet >= reactionTime:
		v.troubles = slices.Concat(v.troubles, v.siblings)
	}
	return v
}

// controller finds the hint's controller and judges its health.
func (e *Explainer) controller(ctx context.Context, hint controller.Hint) verdict {
	return e.verdicts.Get(hint, func() verdict {
		search := e.finder.Find(ctx, hint)
		if len(search.Found) == 0 {
			return e.notFound(ctx, hint, search)
		}
		v := verdict{workloads: search.Found[:min(mostCauses, len(search.Found))], guess: !search.Certain, basis: basis(search)}
		role, grounds, first := "is the controller", v.basis, Where(refs.Of(search.Found[0].Object))
		running := "its controller, " + first + ", is running"
		switch {
		case len(search.Found) > 1:
			role, grounds = "may be the controller", " ("+someWorkloads(search.Found)+" fit equally well)"
			running = "its controller is one of " + someWorkloads(search.Found) + ", which fit equally well and are running"
		case !search.Certain:
			role, running = "looks like the controller", "what looks like "+running
		case len(search.Siblings) > 0:
			running = first + ", which may be its controller, is running"
		}
		v.troubles = e.troubles(ctx, hint, v.workloads, role, grounds, v.guess)
		if len(v.troubles) == 0 {
			v.running, v.siblings = running, e.troubles(ctx, hint, search.Siblings, "may be what removes the finalizer", "", true)
			return v
		}
		// A workload may be left over from before the controller moved out of the cluster.
		lease := e.finder.OutsideLease(ctx, hint)
		isDown := func(w *controller.Workload) bool {
			return len(e.unready(ctx, kubegone.ReasonControllerNotReady, w)) > 0
		}
		if lease != nil && lease.Live && lists.All(search.Found, isDown) {
			return leading(lease)
		}
		return v
	})
}

// basis gives the strongest of the evidence for a controller.
func basis(search controller.Search) string {
	const most = 3
	if len(search.Evidence) == 0 {
		return ""
	}
	return " (evidence: " + strings.Join(search.Evidence[:min(most, len(search.Evidence))], ", ") + ")"
}

func someWorkloads(workloads []*controller.Workload) string {
	return text.Some(lists.Map(workloads, func(w *controller.Workload) string { return Where(refs.Of(w.Object)) }))
}

func (e *Explainer) notFound(ctx context.Context, hint controller.Hint, search controller.Search) verdict {
	lease := e.finder.OutsideLease(ctx, hint)
	switch {
	case lease != nil && lease.Live:
		return leading(lease)
	case !search.Complete:
		return verdict{}
	}
	name := "the controller for " + hint.Finalizer
	if hint.Named() {
		name = hint.Manager + ", which added " + hint.Finalizer
	}
	if hint.Driver != "" {
		name = cmp.Or(hint.Entry().Container, "the controller") + " of the driver " + hint.Driver
	}
	fate := "it was uninstalled, or it runs outside the cluster"
	switch {
	case lease != nil:
		fate = "it seems to have stopped, since " + Where(refs.Of(lease.Object)) + " was last renewed " + text.Duration(e.now.Sub(lease.Renewed)) + " ago"
	case hint.Entry().Hosted:
		fate = "it often runs outside the cluster, but it has not answered the delete, so it may have been uninstalled"
	}
	if len(search.Rejected) == 1 {
		fate += "; RBAC lets " + someWorkloads(search.Rejected) + " update it, but the other evidence points elsewhere"
	}
	return verdict{missing: "no workload looks like " + name + "; " + fate, hosted: lease == nil && hint.Entry().Hosted}
}

func leading(lease *controller.Lease) verdict {
	return verdict{running: "its controller seems to be running, since " + Where(refs.Of(lease.Object)) + " is being renewed"}
}

// missingController returns the guess that no controller is there, if none was found. Seen
// are the finalizer's other causes.
func (e *Explainer) missingController(ctx context.Context, object *apiclient.Object, found evidence, seen []kubegone.Blocker) []kubegone.Blocker {
	if found.verdict.missing == "" {
		return nil
	}
	b := kubegone.Blocker{
		Reason: kubegone.ReasonControllerMissing, Finalizer: found.hint.Finalizer, Message: found.verdict.missing, Outlook: kubegone.OutlookNeedsAction, Inferred: true,
	}
	advice := "Install or start the controller again, and keep it until it has cleaned up."
	if e.deep(object) && e.isTerminating(ctx, object.Namespace) {
		advice = "Install or start the controller again in another namespace, since this one is being deleted, and keep it until it has cleaned up."
	}
	b.Remedy = remedy.Look(advice, "kubectl", "get", "deployments,statefulsets,daemonsets", "--all-namespaces")
	b.Remedy.LastResort = found.release
	if follower := b.Finalizer + wellknown.NeedsSuffix; found.release != nil && followsAnother(object, follower) {
		b.Remedy.LastResort = remedy.Release(e.view.Catalog(), refs.Of(object), b.Finalizer, "--finalizer="+follower)
	}
	otherIsLikelier := len(seen) > 0 && worst(seen) != kubegone.OutlookProgressing
	if otherIsLikelier || found.verdict.hosted {
		b.Outlook = kubegone.OutlookUnknown
	}
	return []kubegone.Blocker{b}
}

// troubles returns why each of some workloads will not remove the finalizer. Role and
// grounds say what it has to do with that finalizer.
func (e *Explainer) troubles(ctx context.Context, hint controller.Hint, workloads []*controller.Workload, role, grounds string, guess bool) (troubles []kubegone.Blocker) {
	for _, w := range workloads {
		down := e.unready(ctx, kubegone.ReasonControllerNotReady, w)
		if down == nil {
			down = e.hung(ctx, w)
		}
		// A lack of permissions comes first, since it makes many a controller crash or hang.
		for _, b := range slices.Concat(e.lacksRights(ctx, hint, w), down) {
			b.Object, b.Controller, b.Finalizer = refs.Of(w.Object), refs.Of(w.Object), hint.Finalizer
			b.Inferred, b.Message = b.Inferred || guess, role+", and "+b.Message+grounds
			troubles = append(troubles, b)
		}
	}
	return troubles
}

// hung explains a workload whose pod is the leader and has stopped saying so.
func (e *Explainer) hung(ctx context.Context, w *controller.Workload) []kubegone.Blocker {
	pods, _ := w.Pods(ctx, e.view)
	lease := e.finder.LeaseOf(ctx, pods)
	if lease == nil || lease.Live {
		return nil
	}
	return []kubegone.Blocker{{
		Reason: kubegone.ReasonControllerNotReady, Outlook: kubegone.OutlookNeedsAction, Inferred: true,
		Message: fmt.Sprintf("has not renewed %s for %s, so it may be hung", refs.Of(lease.Object), text.Duration(e.now.Sub(lease.Renewed))),
		Remedy:  remedy.Logs("Read its logs, and restart it if it is hung.", refs.Of(w.Object)),
	}}
}

func (e *Explainer) lacksRights(ctx context.Context, hint controller.Hint, w *controller.Workload) []kubegone.Blocker {
	account := w.Account()
	b := kubegone.Blocker{Reason: kubegone.ReasonControllerForbidden, Outlook: kubegone.OutlookNeedsAction}
	if _, err := e.view.Metadata(ctx, apiclient.ServiceAccounts, account.Namespace, account.Name); cache.Absent(err) {
		b.Message = "its account " + account.Name + " no longer exists"
		b.Remedy = createAccount("Create the account again, then restart the controller so that it gets a new token.", account.Namespace, account.Name)
		if e.isTerminating(ctx, account.Namespace) {
			b.Remedy = remedy.Describe("Install the controller in another namespace, since its own is being deleted.", refs.Of(w.Object))
		}
		return []kubegone.Blocker{b}
	}
	for _, verbs := range [][]string{{"update", "patch"}, {"list", "watch", "get"}} {
		right := e.finder.Right(ctx, account, hint, verbs...)
		if right != controller.RightLacking && right != controller.RightProbablyLacking {
			continue
		}
		advice := "Restore the controller's role and binding, from its install manifest."
		if e.isTerminating(ctx, hint.Namespace) {
			advice = "Give the controller its permissions through a ClusterRole and a ClusterRoleBinding, since nothing can be created in a namespace that is being deleted."
		}
		b.Inferred = right == controller.RightProbablyLacking
		b.Message = fmt.Sprintf("its account %s may not %s %s", account.Name, verbs[0], hint.Resource)
		b.Remedy = remedy.Look(advice+" This command says yes once it has them.",
			slices.Concat([]string{"kubectl", "auth", "can-i", verbs[0], hint.Resource.String(), "--as=" + account.User().Username}, remedy.In(hint.Namespace))...)
		return []kubegone.Blocker{b}
	}
	return nil
}

// cleanupRuns is the risk of a command that gets a controller working again.
const cleanupRuns = "The controller then finishes every pending deletion, and destroys what those objects stand for."

func createAccount(advice, namespace, name string) kubegone.Remedy {
	return remedy.Run(advice, cleanupRuns, "kubectl", "create", "serviceaccount", name, "-n", namespace)
}
