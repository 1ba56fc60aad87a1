package resolve

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// This file deals with releases whose records and live objects disagree.

// addUnrecorded adds what still names a release for which no record was found. Its
// records may be out of sight, or in no object at all.
func (s *Selection) addUnrecorded(ctx context.Context, c *operation.Call, whole Match, id helm.ID) error {
	left, err := NamingRelease(ctx, c.View.Thorough(), id)
	whole.Err = err
	s.Matches = append(s.Matches, whole)
	if err != nil {
		return nil
	}
	whole.Target.FromManifest = true
	isKept := func(object *apiclient.Object) bool {
		return !object.Terminating() && c.View.Catalog().KeepMarker(object).Key != ""
	}
	for _, object := range lists.Without(left, isKept) {
		err = s.add(c, Match{Target: whole.Target, Ref: refs.Of(object), Resource: object.Resource, Object: object})
		if err != nil {
			return err
		}
	}
	return nil
}

// dropped returns what only earlier revisions have, if it is terminating or has gone, since what goes
// with it may remain. It notes the rest in Dropped.
func (r *Release) dropped(ctx context.Context, c *operation.Call, earlier []*helm.Revision, known []Match) []Match {
	later := sets.New(lists.Map(r.Revision.Objects, r.TargetOf)...)
	for _, revision := range earlier {
		revision.Objects = lists.Without(revision.Objects, func(object *unstructured.Unstructured) bool { return later.Has(r.TargetOf(object)) })
		later.Insert(lists.Map(revision.Objects, r.TargetOf)...)
	}
	// A revision fails here only for a type that is malformed, or that has no GET or no UIDs. The others still count.
	matches := slices.Concat(parallel.Map(earlier, func(revision *helm.Revision) []Match {
		found, _ := r.readObjects(ctx, c, []*helm.Revision{revision}, false)
		return found
	})...)
	seen := sets.New(lists.Map(known, func(match Match) apiclient.ID { return refs.ID(match.Ref) })...)
	return lists.Where(matches, func(match Match) bool {
		isNew := !seen.Has(refs.ID(match.Ref))
		seen.Insert(refs.ID(match.Ref))
		switch {
		case !isNew, match.Unserved():
			return false
		case apiclient.KindOf(match.Err) == apiclient.Forbidden:
			c.View.RecordUnseen(ctx, "get", match.Resource, match.Ref.Namespace, match.Err)
			return false
		}
		isLive := match.Object != nil && !match.Object.Terminating()
		if isLive && match.owner() == r.ID {
			r.Dropped = append(r.Dropped, match.Object)
		}
		return !isLive
	})
}

// earlierRevisions reads the records of revisions that are over. One that is damaged or forbidden is only unseen.
func earlierRevisions(ctx context.Context, c *operation.Call, records []*apiclient.Object) ([]*helm.Revision, error) {
	revisions := make([]*helm.Revision, len(records))
	errs := parallel.Map(records, func(record *apiclient.Object) (err error) {
		revisions[slices.Index(records, record)], err = inventory.ReadRevision(ctx, c.Reader, record)
		if err != nil {
			c.View.RecordUnseen(ctx, "get", record.Resource, record.Namespace, err)
		}
		return err
	})
	return lists.Where(revisions, func(revision *helm.Revision) bool { return revision != nil }), cmp.Or(lists.Where(errs, apiclient.Inconclusive)...)
}

// stillTerminating returns what an upgrade or an earlier uninstall has deleted, and has yet to go.
// No record need list it any more.
func (r *Release) stillTerminating(ctx context.Context, c *operation.Call, known []Match) ([]Match, error) {
	objects, err := NamingRelease(ctx, c.View.Thorough(), r.ID)
	objects = lists.Where(objects, func(object *apiclient.Object) bool {
		return object.Terminating() && lists.None(known, func(match Match) bool { return refs.ID(match.Ref) == object.ID })
	})
	return lists.Map(objects, func(object *apiclient.Object) Match {
		return Match{Ref: refs.Of(object), Resource: object.Resource, Object: object}
	}), err
}

// NamingRelease returns the objects, in a release's namespace or in none, which say that they belong
// to it. A controller copies annotations to what it owns, so those are left out while they are live.
// The error says that a list was too slow, and so that there may be more.
func NamingRelease(ctx context.Context, view *cache.View, id helm.ID) ([]*apiclient.Object, error) {
	kinds, err := view.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	clusterScoped := lists.Where(cache.Deletable(kinds, false), func(r *apiclient.Resource) bool { return !r.Namespaced })
	inside, outside := view.ListAll(ctx, id.Namespace), view.ListKinds(ctx, "", clusterScoped...)
	// A caller may well be allowed to get its own namespace, and not to list any.
	home, homeErr := view.Metadata(ctx, apiclient.Namespaces, "", id.Namespace)
	if homeErr == nil && !slices.Contains(apiclient.IDs(outside.Objects), home.ID) {
		outside.Objects = append(outside.Objects, home)
	}
	for _, failed := range slices.Concat(inside.ListErrors, outside.ListErrors) {
		if failed.Gap().Cause() == graph.Slow {
			err = failed.Err
		}
	}
	return lists.Where(slices.Concat(inside.Objects, outside.Objects), func(object *apiclient.Object) bool {
		counts := object.Terminating() || len(object.OwnerReferences) == 0
		return helm.OwnerOf(&object.ObjectMeta) == id && counts && !object.Is(apiclient.ReplicaSets, apiclient.ControllerRevisions)
	}), err
}

// recordsElsewhere returns the records that a release has in another namespace than its own,
// as Flux keeps them beside a HelmRelease. Another release of the name is only worth a hint,
// since preview environments share names.
func recordsElsewhere(ctx context.Context, c *operation.Call, id helm.ID) []*apiclient.Object {
	view := c.View.Thorough()
	records, _ := inventory.ListRecords(ctx, view, apiclient.Secrets, helm.ID{Name: id.Name}) // live objects still count
	byNamespace := lists.GroupBy(records, (*apiclient.Object).GetNamespace)
	homes := parallel.Map(byNamespace, func(records []*apiclient.Object) string {
		revision, err := inventory.ReadRevision(ctx, view.Reader(), records[len(records)-1])
		if err != nil {
			return records[0].Namespace
		}
		return revision.Namespace
	})
	if i := slices.Index(homes, id.Namespace); i >= 0 {
		return byNamespace[i]
	}
	if len(homes) > 0 {
		c.Report(kubegone.Finding{
			Check: operation.Hint, Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonManifestMismatch, Object: ReleaseRef(id),
			Message: "has no record in namespace " + id.Namespace + "; a release of that name is in " + text.Some(lists.Map(homes, text.Clip)),
			Remedy:  remedy.Look("If that one was meant, give its namespace.", "helm", "list", "--all-namespaces"),
		})
	}
	return nil
}

// disowned reports whether an object has the name of one of its release's, and is not the
// release's own.
func disowned(match Match) bool {
	switch {
	case match.Release == nil, match.Object == nil, match.IsRecord(), match.DeleteOnly:
		return false
	case match.owner() != helm.ID{}:
		return match.owner() != match.Release.ID
	}
	return match.Release.Annotates || match.Object.CreationTimestamp.After(match.Release.Latest().CreationTimestamp.Add(time.Minute))
}

// exceptWhatReleasesLost leaves, and warns of, the objects that a release lists and does not
// own, unless the call is about them for another reason.
func (s *Selection) exceptWhatReleasesLost(c *operation.Call) {
	wanted := sets.New[kubegone.Ref]()
	for _, match := range lists.Without(s.Matches, disowned) {
		wanted.Insert(match.Ref)
	}
	var findings []kubegone.Finding
	for _, match := range lists.Where(s.Matches, disowned) {
		if wanted.Has(match.Ref) {
			continue
		}
		why, advice := "does not say that it belongs to the release, so Helm would leave it", "If it is the release's, name it as a target too."
		if owner := match.owner(); owner.Name != "" {
			why = "now belongs to the Helm release " + text.Clip(owner.Name) + " in namespace " + text.Clip(owner.Namespace)
			advice = "It goes when that release is uninstalled."
		}
		s.Exceptions = append(s.Exceptions, Exception{Object: match.Object, Why: why})
		findings = append(findings, kubegone.Finding{
			Check: "release", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonProtected, Object: match.Ref,
			Message: "is left alone, since it " + why, Remedy: remedy.Describe(advice, match.Ref),
		})
	}
	c.Report(findings...)
}

// CameBack reports whether the match's object was made after its release's uninstall began,
// and nothing owns it.
func (match Match) CameBack() bool {
	if match.Release == nil || match.Object == nil || match.Release.Revision.UninstallBegan.IsZero() {
		return false
	}
	isNew := !match.Object.CreationTimestamp.Time.Before(match.Release.Revision.UninstallBegan.Truncate(time.Second))
	return isNew && !match.IsRecord() && match.owner() == helm.ID{} && metav1.GetControllerOfNoCopy(match.Object) == nil
}
