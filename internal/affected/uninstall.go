package affected

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// hookMemory is for how long pre-delete hooks that have succeeded need not run again. They may
// need the release's objects, and so fail once those have begun to go.
const hookMemory = time.Hour

// Uninstall is the deletion of one Helm release.
type Uninstall struct {
	*resolve.Release
	// PreDelete and PostDelete are the hooks that are still to run.
	PreDelete, PostDelete []helm.Hook
	// Matches are those of its objects and records.
	Matches []resolve.Match
}

// Uninstalls returns the Helm releases that are to be deleted.
func (s *Set) Uninstalls() []*Uninstall { return s.uninstalls }

// Members returns what has to go before a release's records do.
func (s *Set) Members(u *Uninstall) []*Item {
	// A retry's links may be all that leads to what the release's objects have left.
	links := lists.Where(s.standIns, func(match resolve.Match) bool { return refs.IsLink(match.Target) })
	roots := lists.Map(slices.Concat(lists.Without(u.Matches, resolve.Match.IsRecord), links, s.leaving), func(match resolve.Match) apiclient.ID { return refs.ID(match.Ref) })
	members := s.graph.Cascade(lists.Where(roots, s.cascade.Has), s.intent.Propagation).Objects
	return lists.Where(s.itemsWith(apiclient.IDs(members)), func(item *Item) bool {
		return s.Awaits(item) && !slices.Contains(apiclient.IDs(u.Records), item.ID)
	})
}

// HasNoNewRecord reports whether a release has only the records that it had. Any other fails the call.
func (s *Set) HasNoNewRecord(ctx context.Context, u *resolve.Release) bool {
	latest := u.Latest()
	records, err := inventory.ListRecords(ctx, s.call.View.Thorough(), latest.Resource, helm.ReleaseOf(&latest.ObjectMeta))
	// The permission to list them may have gone with the release.
	if err != nil && apiclient.KindOf(err) != apiclient.Forbidden {
		s.call.Doubt(refs.Of(latest), err)
		return false
	}
	added := lists.Without(records, func(record *apiclient.Object) bool { return slices.Contains(apiclient.IDs(u.Records), record.ID) })
	again := kubegone.Target{HelmRelease: u.Name, Namespace: u.Namespace, Filter: s.matchesOf(u)[0].Target.Filter}
	for _, record := range added {
		s.call.Add(kubegone.Row{Object: refs.Of(record), Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeStillPresent, Target: &again, Blockers: []kubegone.Blocker{{
			Reason: kubegone.ReasonRecreated, Object: u.Ref(), Outlook: kubegone.OutlookNeedsAction,
			Message: fmt.Sprintf("was installed or upgraded to revision %d while it was being uninstalled", u.RevisionOf(&record.ObjectMeta)),
			Remedy:  remedy.Look("Stop whatever deploys it, then run this again.", "helm", "history", u.Name, "-n", record.Namespace),
		}}})
	}
	return len(added) == 0
}

func (s *Set) matchesOf(release *resolve.Release) []resolve.Match {
	return lists.Where(s.selection.Matches, func(match resolve.Match) bool { return match.Release == release })
}

// chooseHooks gives each release the hooks that are still to run.
func (s *Set) chooseHooks() {
	for _, release := range s.selection.Releases {
		u := &Uninstall{Release: release, Matches: s.matchesOf(release)}
		s.uninstalls = append(s.uninstalls, u)
		if s.intent.NoHooks || release.Revision.Status == helm.Uninstalled {
			continue
		}
		u.PreDelete = s.withNamespace(u, "pre-delete", release.Revision.PreDelete, isGoing)
		done := u.preDeleteDone()
		for i, hook := range u.PreDelete {
			// Its pod would hold the claim for as long as it exists.
			u.PreDelete[i].DeleteOnSuccess = hook.DeleteOnSuccess || s.mountsAnItem(u, hook)
		}
		if !done.IsZero() || s.showsADeletion() {
			spareBackups(u.PreDelete)
		}
		u.PostDelete = s.withNamespace(u, "post-delete", release.Revision.PostDelete, func(namespace resolve.Match) bool {
			return isGoing(namespace) || s.Item(refs.ID(namespace.Ref)) != nil
		})
		spareBackups(u.PostDelete)
		if len(u.PreDelete) > 0 && s.call.Reader.Now().Sub(done) < hookMemory {
			u.PreDelete = nil
			s.call.Emit(kubegone.EventJob, u.Ref(), "the pre-delete hooks of "+u.Ref().String()+" completed in an earlier run")
		}
	}
}

// spareBackups keeps hooks from replacing a custom resource, which may be a backup of what has been deleted since.
func spareBackups(hooks []helm.Hook) {
	for i, hook := range hooks {
		hooks[i].DeleteBeforeCreation = hook.DeleteBeforeCreation && apiclient.BuiltinGroup(hook.Object.GroupVersionKind().Group)
	}
}

// showsADeletion reports whether an earlier run may have deleted something, whatever it could note of that.
func (s *Set) showsADeletion() bool {
	return slices.ContainsFunc(s.selection.Matches, wasDeleted) || slices.ContainsFunc(s.items, (*Item).Terminating)
}

// wasDeleted is false for an absent Job, which may have expired.
func wasDeleted(match resolve.Match) bool {
	mayHaveExpired := match.Object == nil && refs.Is(match.Ref, apiclient.Jobs)
	return isGoing(match) && !mayHaveExpired
}

// mountsAnItem is false for a hook that is no Job or pod, since nothing tells when that has done its work.
func (s *Set) mountsAnItem(u *Uninstall, hook helm.Hook) bool {
	kind := hook.Object.GroupVersionKind().GroupKind()
	if kind != apiclient.Jobs.GroupKind() && kind != apiclient.Pods.GroupKind() {
		return false
	}
	data, _ := hook.Object.MarshalJSON() // it came from JSON
	spec, _ := controller.PodSpecOf(data)
	_, claims := links.Volumes(&corev1.Pod{Spec: spec})
	return slices.ContainsFunc(s.ItemsOf(apiclient.PVCs), func(claim *Item) bool {
		return claim.Namespace == u.TargetOf(hook.Object).Namespace && slices.Contains(claims, claim.Name)
	})
}

// preDeleteDone returns when the pre-delete hooks completed in a run that went on to delete something, or zero.
func (u *Uninstall) preDeleteDone() time.Time {
	noted, err := time.Parse(time.RFC3339, u.Latest().Annotations[wellknown.PreDeleteDoneAnnotation])
	if err == nil {
		return noted
	}
	// Helm records when its hooks completed, and only the objects tell whether it went on.
	done := u.Revision.PreDeleteDone
	wentSince := func(match resolve.Match) bool {
		wentBefore := match.Object != nil && match.Object.Terminating() && match.Object.DeletionTimestamp.Time.Before(done.Truncate(time.Second))
		return wasDeleted(match) && !wentBefore
	}
	if lists.None(u.Matches, wentSince) {
		return time.Time{}
	}
	return done
}

func isGoing(match resolve.Match) bool {
	deleted := match.Object == nil || match.Object.Terminating()
	return match.Err == nil && deleted
}

// withNamespace returns some hooks, or none if one's namespace is a target that will have gone
// by the time that they are to run.
func (s *Set) withNamespace(u *Uninstall, event string, hooks []helm.Hook, willHaveGone func(resolve.Match) bool) []helm.Hook {
	for _, match := range s.selection.Matches {
		isInIt := func(hook helm.Hook) bool { return u.TargetOf(hook.Object).Namespace == match.Ref.Name }
		if refs.IsNamespace(s.View().Catalog(), match.Ref) && willHaveGone(match) && slices.ContainsFunc(hooks, isInIt) {
			s.call.Report(kubegone.Finding{
				Check: "release", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonCleanupSkipped, Object: u.Ref(),
				Message: "goes without its " + event + " hooks, since their namespace " + match.Ref.Name + " is deleted before they could run",
				Remedy:  remedy.Look("See what the hooks do, and do it by hand if it matters.", "helm", "get", "hooks", u.Name, "-n", u.Namespace),
			})
			return nil
		}
	}
	return hooks
}
