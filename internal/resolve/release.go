package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Release is a Helm release. Its objects and its records are among the matches.
type Release struct {
	helm.ID
	// Records are oldest first, and Revision is what the last of them says.
	Records  []*apiclient.Object
	Revision *helm.Revision
	// Unmanaged are the hooks and CRDs of every revision that is on record.
	Unmanaged []*unstructured.Unstructured
	// Dropped are the live objects that name it, and that only its earlier revisions have. They stay, as with Helm.
	Dropped []*apiclient.Object
	// Markers are those in its manifests. They cover hooks and dropped objects, which may go with a namespace or an owner.
	Markers graph.Markers
	// Annotates says that its objects name it, which old versions of Helm did not have them do.
	Annotates bool
}

// Latest returns the newest record.
func (r *Release) Latest() *apiclient.Object { return r.Records[len(r.Records)-1] }

// Ref stands for the release in a row or a finding.
func (r *Release) Ref() kubegone.Ref { return ReleaseRef(r.ID) }

// ReleaseRef stands for a release in a row or a finding.
func ReleaseRef(id helm.ID) kubegone.Ref {
	return kubegone.Ref{Group: helm.Group, Kind: "Release", Namespace: id.Namespace, Name: id.Name}
}

// addRelease adds the matches of a release's objects and records.
func (s *Selection) addRelease(ctx context.Context, c *operation.Call, target kubegone.Target, byDryRun bool) error {
	id := helm.ID{Namespace: cmp.Or(target.Namespace, target.DefaultNamespace), Name: target.HelmRelease}
	if slices.ContainsFunc(s.Releases, func(known *Release) bool { return known.ID == id }) {
		return nil
	}
	whole := Match{Target: target, Ref: ReleaseRef(id)}
	past, err := readHistory(ctx, c, id)
	records, revisions := past.records, past.current
	switch {
	case apiclient.KindOf(err) == apiclient.Unreadable:
		return operation.Invalid("%s", text.Printable(err.Error()))
	case err != nil:
		whole.Err = err
		s.Matches = append(s.Matches, whole)
		return nil
	case len(records) == 0:
		return s.addUnrecorded(ctx, c, whole, id)
	case revisions[0].Namespace != id.Namespace:
		return invalid(target, fmt.Errorf("namespace %s has only its records; the release is in namespace %s", id.Namespace, text.Clip(revisions[0].Namespace)))
	}
	release := &Release{ID: id, Records: records, Revision: revisions[0]}
	chosen, err := release.isChosenBy(c, target.Filter)
	if !chosen {
		whole.Object = release.Latest()
		s.Unchosen = append(s.Unchosen, whole)
		return err
	}
	matches, err := release.readObjects(ctx, c, revisions, byDryRun)
	release.Annotates = release.Latest().Annotations[wellknown.ObjectsAnnotatedAnnotation] == "true" ||
		slices.ContainsFunc(matches, func(match Match) bool { return match.owner() == id })
	terminating, searchErr := release.stillTerminating(ctx, c, matches)
	matches = append(matches, terminating...)
	earlier, readErr := earlierRevisions(ctx, c, past.over)
	release.Markers = inventory.ManifestMarkers(ctx, c.View, slices.Concat(revisions, earlier))
	matches = append(matches, release.dropped(ctx, c, earlier, matches)...)
	for _, revision := range slices.Concat(revisions, earlier) {
		release.Unmanaged = append(release.Unmanaged, revision.Unmanaged...)
	}
	whole.Err = cmp.Or(searchErr, readErr)
	if whole.Err != nil {
		s.Matches = append(s.Matches, whole)
	}
	for _, record := range records {
		matches = append(matches, Match{Ref: refs.Of(record), Resource: record.Resource, Object: record})
	}
	for _, match := range matches {
		// What the manifest says of the object is kept beside what the caller asked for.
		target.KeepMarker, target.FromManifest = match.Target.KeepMarker, true
		match.Target, match.Release = target, release
		s.Matches = append(s.Matches, match)
	}
	s.Releases = append(s.Releases, release)
	return err
}

// isChosenBy tests the latest record, with the status that it had before an uninstall locked it.
// A release is the same one for as long as it has any record of those that a filter lists.
func (r *Release) isChosenBy(c *operation.Call, filter *kubegone.Filter) (bool, error) {
	record := r.Latest().ObjectMeta
	earlier := record.Annotations[wellknown.EarlierStatusAnnotation]
	if earlier != "" && helm.StatusOf(&record) == helm.Uninstalling {
		record.Labels = labels.Merge(record.Labels, labels.Set{"status": earlier})
	}
	f := ptr.Deref(filter, kubegone.Filter{})
	if slices.ContainsFunc(r.Records, func(record *apiclient.Object) bool { return f.UIDs.Has(record.UID) }) {
		f.UIDs = nil
	}
	return chooses(c, &f, apiclient.NewObject(r.Latest().Resource, record))
}

// history is a release's records, oldest first.
type history struct {
	records []*apiclient.Object
	// current are the revisions that may have objects, and over the records of the rest. Both have the latest first.
	current []*helm.Revision
	over    []*apiclient.Object
}

// readHistory reads back to the last revision that succeeded, since an upgrade or a rollback that did not leaves
// the objects of several. What an older one left is no longer the release's to delete.
func readHistory(ctx context.Context, c *operation.Call, id helm.ID) (h history, err error) {
	h.records, err = findRecords(ctx, c, id)
	hasSucceeded := false
	isDeployed := func(record *apiclient.Object) bool { return helm.StatusOf(&record.ObjectMeta) == helm.Deployed }
	for i, record := range slices.Backward(h.records) {
		status := helm.StatusOf(&record.ObjectMeta)
		hasSucceeded = hasSucceeded || status == helm.Uninstalled
		if hasSucceeded && len(h.current) > 0 {
			h.over = append(h.over, record)
			continue
		}
		revision, err := inventory.ReadRevision(ctx, c.Reader, record)
		if apiclient.KindOf(err) == apiclient.Missing && apiclient.Sleep(ctx, 100*time.Millisecond) {
			return readHistory(ctx, c, id) // something else is uninstalling it
		}
		if err != nil {
			return h, err
		}
		h.current = append(h.current, revision)
		if status == helm.Uninstalling {
			status = cmp.Or(helm.Status(record.Annotations[wellknown.EarlierStatusAnnotation]), helm.Deployed)
		}
		wasDeployed := status == helm.Superseded && revision.WasDeployed(slices.ContainsFunc(h.records[:i], isDeployed))
		hasSucceeded = hasSucceeded || status == helm.Deployed || wasDeployed
	}
	return h, err
}

// findRecords returns a release's records, oldest first. Helm uses Secrets unless it
// is told otherwise, so no release is known to be absent while those are unseen.
func findRecords(ctx context.Context, c *operation.Call, id helm.ID) ([]*apiclient.Object, error) {
	view := c.View.Thorough()
	secrets, secretsErr := inventory.ListRecords(ctx, view, apiclient.Secrets, id)
	configMaps, configMapsErr := inventory.ListRecords(ctx, view, apiclient.ConfigMaps, id)
	for _, err := range []error{secretsErr, configMapsErr} {
		if err != nil && apiclient.KindOf(err) != apiclient.Forbidden {
			return nil, err
		}
	}
	view.RecordUnseen(ctx, "list", apiclient.Secrets, id.Namespace, secretsErr)
	view.RecordUnseen(ctx, "list", apiclient.ConfigMaps, id.Namespace, configMapsErr)
	records := slices.Concat(configMaps, secrets)
	slices.SortStableFunc(records, func(x, y *apiclient.Object) int { return id.RevisionOf(&x.ObjectMeta) - id.RevisionOf(&y.ObjectMeta) })
	switch {
	case len(records) > 0:
		return records, nil
	case secretsErr != nil:
		return nil, secretsErr
	}
	return recordsElsewhere(ctx, c, id), nil
}

// readObjects reads the objects of some revisions, each once. One that only an older
// revision has is the release's only if the live object says so, or if it has gone.
func (r *Release) readObjects(ctx context.Context, c *operation.Call, revisions []*helm.Revision, byDryRun bool) ([]Match, error) {
	var targets []kubegone.Target
	// listedBy holds the latest revision that has each target, and markers what any copy there says.
	listedBy, markers := map[kubegone.Target]*helm.Revision{}, map[kubegone.Target]string{}
	for _, revision := range revisions {
		for _, object := range revision.Objects {
			target := r.TargetOf(object)
			// A release may have failed for a name that no object can have.
			if listedBy[target] == nil && validate(target) == nil {
				targets, listedBy[target] = append(targets, target), revision
			}
			if listedBy[target] == revision {
				markers[target] = cmp.Or(markers[target], c.View.Catalog().KeepMarker(object).String())
			}
		}
	}
	asked, err := Kinds(ctx, c, targets)
	if err != nil {
		return nil, err
	}
	found, err := readMatches(ctx, c, asked, byDryRun)
	found = lists.Where(found, func(match Match) bool {
		isInstalled := listedBy[match.Target] == r.Revision && r.Revision.Status != helm.Uninstalled
		return isInstalled || match.Object == nil || match.owner() == r.ID
	})
	for i, match := range found {
		found[i].Target.KeepMarker = markers[match.Target]
	}
	return found, err
}

// TargetOf returns the target for an object of one of the release's manifests.
func (r *Release) TargetOf(object *unstructured.Unstructured) kubegone.Target {
	kind := object.GroupVersionKind()
	return kubegone.Target{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
		Namespace: cmp.Or(object.GetNamespace(), r.Namespace), Name: object.GetName(), Source: "Helm release " + r.Name,
	}
}

// owner returns the release that the match's object names.
func (match Match) owner() helm.ID {
	if match.Object == nil {
		return helm.ID{}
	}
	return helm.OwnerOf(&match.Object.ObjectMeta)
}

// IsRecord reports whether the match is one of its release's records.
func (match Match) IsRecord() bool {
	return match.Release != nil && slices.Contains(match.Release.Records, match.Object)
}
