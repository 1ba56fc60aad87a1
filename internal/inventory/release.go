package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Release is a Helm release that is to be uninstalled. Its objects are among the
// set's items.
type Release struct {
	helm.ID
	// Records are oldest first. They have rows but are no items, since they go after
	// everything else.
	Records []*apiclient.Object
	// Latest is the record that the hooks come from.
	Latest *apiclient.Object
	// PreDelete and PostDelete are the hooks that are still to run.
	PreDelete, PostDelete []helm.Hook
	// Objects are all that its manifests name, and were or may have been there.
	Objects map[apiclient.ID]bool
}

// HasRecord reports whether an object is one of the release's records.
func (r *Release) HasRecord(id apiclient.ID) bool {
	return slices.ContainsFunc(r.Records, func(record *apiclient.Object) bool { return record.ID == id })
}

// ReleaseRef stands for a release in a row or a finding.
func ReleaseRef(id helm.ID) kubegone.Ref {
	return kubegone.Ref{Group: "helm.sh", Kind: "Release", Namespace: id.Namespace, Name: id.Name}
}

// selectRelease returns the matches of a release's objects and records.
func (b *builder) selectRelease(ctx context.Context, target kubegone.Target) ([]Match, error) {
	id := helm.ID{Namespace: cmp.Or(target.Namespace, target.DefaultNamespace), Name: target.HelmRelease}
	if slices.ContainsFunc(b.set.Releases, func(known *Release) bool { return known.ID == id }) {
		return nil, nil
	}
	whole := Match{Target: target, Ref: ReleaseRef(id)}
	records, err := b.findRecords(ctx, id)
	if len(records) == 0 {
		whole.Err = err
		return []Match{whole}, nil
	}
	release := &Release{ID: id, Latest: records[len(records)-1], Objects: map[apiclient.ID]bool{}}
	passes, err := b.passes(target.Filter, release.Latest)
	if err != nil {
		return nil, err
	}
	if !passes {
		b.releasesLeftOut = append(b.releasesLeftOut, release)
		return nil, nil
	}

	// An upgrade or a rollback that did not succeed leaves objects of several revisions.
	current := slices.DeleteFunc(slices.Clone(records), func(record *apiclient.Object) bool {
		return record != release.Latest && slices.Contains([]helm.Status{helm.Superseded, helm.Uninstalled}, helm.StatusOf(&record.ObjectMeta))
	})
	var manifest releaseManifest
	var latest *helm.Revision
	for _, record := range slices.Backward(current) {
		data, err := readRecord(ctx, b.call.Session, record)
		if apiclient.KindOf(err) == apiclient.Missing && apiclient.Sleep(ctx, 100*time.Millisecond) {
			return b.selectRelease(ctx, target) // something else is uninstalling it
		}
		if err != nil {
			whole.Err = err
			return []Match{whole}, nil
		}
		revision, err := id.Decode(data)
		if err != nil {
			return nil, operation.Invalid("%s", text.Printable("the Helm record "+refs.Of(record).String()+" in namespace "+id.Namespace+" "+err.Error()))
		}
		latest = cmp.Or(latest, revision)
		manifest.add(b.call.View.Catalog(), id, revision.Objects, revision == latest && revision.Status != helm.Uninstalled)
	}
	matches, err := b.readRelease(ctx, release, manifest)
	if err != nil {
		return nil, err
	}
	b.chooseHooks(release, latest, matches)
	together := slices.Collect(maps.Keys(release.Objects))
	for _, record := range records {
		together = append(together, record.ID) // it is an item if its namespace is one
		matches = append(matches, Match{Target: target, Ref: refs.Of(record), Resource: record.Resource, Object: record, Release: release, record: true})
	}
	b.set.Releases = append(b.set.Releases, release)
	b.set.together = append(b.set.together, together)
	return matches, nil
}

// ListRecords returns the records of a release that are of one kind.
func ListRecords(ctx context.Context, session *apiclient.Session, resource *apiclient.Resource, id helm.ID) ([]*apiclient.Object, error) {
	page, err := session.ListMetadata(ctx, resource, apiclient.Query{Namespace: id.Namespace, Labels: id.Selector()})
	return slices.DeleteFunc(page.Items, func(object *apiclient.Object) bool { return id.RevisionOf(&object.ObjectMeta) == 0 }), err
}

// findRecords returns a release's records, oldest first. Helm uses Secrets unless it
// is told otherwise, so no release is known to be absent while those are unseen.
func (b *builder) findRecords(ctx context.Context, id helm.ID) ([]*apiclient.Object, error) {
	var secrets, configMaps []*apiclient.Object
	var secretsErr, configMapsErr error
	parallel.Do(
		func() { secrets, secretsErr = ListRecords(ctx, b.call.Session, apiclient.Secrets, id) },
		func() { configMaps, configMapsErr = ListRecords(ctx, b.call.Session, apiclient.ConfigMaps, id) },
	)
	for _, err := range []error{secretsErr, configMapsErr} {
		if err != nil && apiclient.KindOf(err) != apiclient.Forbidden {
			return nil, err
		}
	}
	b.call.View.RecordUnseen(ctx, "list", apiclient.Secrets, id.Namespace, secretsErr)
	b.call.View.RecordUnseen(ctx, "list", apiclient.ConfigMaps, id.Namespace, configMapsErr)
	records := slices.Concat(configMaps, secrets)
	slices.SortStableFunc(records, func(x, y *apiclient.Object) int { return id.RevisionOf(&x.ObjectMeta) - id.RevisionOf(&y.ObjectMeta) })
	if len(records) > 0 {
		return records, nil
	}
	if secretsErr == nil {
		searched := "Secrets and ConfigMaps"
		if configMapsErr != nil {
			searched = "Secrets"
		}
		b.call.Emit(kubegone.EventWarning, ReleaseRef(id), "the "+searched+" of namespace "+id.Namespace+" have no record of a Helm release "+id.Name)
	}
	return nil, secretsErr
}

func readRecord(ctx context.Context, session *apiclient.Session, record *apiclient.Object) (string, error) {
	if record.Is(apiclient.Secrets) {
		secret, err := apiclient.Get[corev1.Secret](ctx, session, record.Resource, record.Namespace, record.Name)
		if err != nil {
			return "", err
		}
		return string(secret.Data[helm.DataKey]), nil
	}
	configMap, err := apiclient.Get[corev1.ConfigMap](ctx, session, record.Resource, record.Namespace, record.Name)
	if err != nil {
		return "", err
	}
	return configMap.Data[helm.DataKey], nil
}

// releaseManifest is the objects of a release's revisions, each once.
type releaseManifest struct {
	targets []kubegone.Target
	entries map[kubegone.Target]manifestEntry
}

type manifestEntry struct {
	// installed says that the release as it stands has the object. Any other is the
	// release's only if the live object says so.
	installed bool
	// keepMarker is the manifest's, which is the one that Helm goes by.
	keepMarker string
}

// add adds a revision that is older than those before it.
func (m *releaseManifest) add(catalog *wellknown.Catalog, id helm.ID, objects []*unstructured.Unstructured, installed bool) {
	if m.entries == nil {
		m.entries = map[kubegone.Target]manifestEntry{}
	}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		target := kubegone.Target{
			Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
			Namespace: cmp.Or(object.GetNamespace(), id.Namespace), Name: object.GetName(), Source: "Helm release " + id.Name,
		}
		_, known := m.entries[target]
		// A release may have failed for a name that no object can have.
		if known || validate(target) != nil {
			continue
		}
		entry := manifestEntry{installed: installed}
		markers := catalog.KeepMarkers(object)
		if len(markers) > 0 {
			entry.keepMarker = markers[0]
		}
		m.targets, m.entries[target] = append(m.targets, target), entry
	}
}

// readRelease reads a release's objects, and protects those that are to be kept.
func (b *builder) readRelease(ctx context.Context, release *Release, manifest releaseManifest) ([]Match, error) {
	asked, err := ResolveKinds(ctx, b.call, manifest.targets)
	if err != nil {
		return nil, err
	}
	found, err := readMatches(ctx, b.call, asked, b.intent.Purpose == Deleting)
	if err != nil {
		return nil, err
	}
	var matches []Match
	for _, match := range found {
		entry, object := manifest.entries[match.Target], match.Object
		mayBeOurs := match.Err != nil || object != nil && helm.OwnerOf(&object.ObjectMeta) == release.ID
		if !entry.installed && !mayBeOurs {
			continue
		}
		match.Release, release.Objects[refs.ID(match.Ref)] = release, true
		matches = append(matches, match)
		if object == nil || b.intent.IgnoreKeep {
			continue
		}
		marker := cmp.Or(KeepMarker(b.call.View.Catalog(), object), entry.keepMarker)
		if marker != "" {
			b.set.protected[object.AsOwner()] = MarkedToBeKept + " (" + marker + ")"
		}
	}
	return matches, nil
}

// MarkedToBeKept begins the protection that a keep marker gives.
const MarkedToBeKept = "is marked to be kept"

// ownedByOtherReleases returns, and warns of, the objects that another release has
// taken over, unless the call is about them for another reason.
func (b *builder) ownedByOtherReleases(matches []Match) []exception {
	taken := func(match Match) bool {
		if match.Release == nil || match.record || match.Object == nil {
			return false
		}
		owner := helm.OwnerOf(&match.Object.ObjectMeta)
		return owner != helm.ID{} && owner != match.Release.ID
	}
	wanted := map[apiclient.ID]bool{}
	for _, match := range matches {
		if match.Object != nil && !taken(match) {
			wanted[match.Object.ID] = true
		}
	}
	var exceptions []exception
	var findings []kubegone.Finding
	for _, match := range matches {
		if !taken(match) || wanted[match.Object.ID] {
			continue
		}
		owner := helm.OwnerOf(&match.Object.ObjectMeta)
		why := "now belongs to the Helm release " + text.Clip(owner.Name) + " in namespace " + text.Clip(owner.Namespace)
		exceptions = append(exceptions, exception{match.Object, why})
		findings = append(findings, kubegone.Finding{
			Check: "release", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonProtected, Object: match.Ref, Message: "is left alone, since it " + why,
			Remedy: remedy.Describe("It goes when that release is uninstalled.", match.Ref),
		})
	}
	b.call.Report(findings...)
	return exceptions
}

// chooseHooks gives a release the hooks that are still to run. Pre-delete hooks may
// need the release's objects, so they are not repeated once those have begun to go.
func (b *builder) chooseHooks(release *Release, latest *helm.Revision, matches []Match) {
	if b.intent.Purpose != Deleting || b.intent.NoHooks || latest.Status == helm.Uninstalled {
		return
	}
	release.PreDelete, release.PostDelete = latest.PreDelete, latest.PostDelete
	ranBefore := release.Latest.Annotations[wellknown.PreDeleteDoneAnnotation] != "" && slices.ContainsFunc(matches, Match.goneOrGoing)
	if len(latest.PreDelete) > 0 && (latest.PreDeleteDone || ranBefore) {
		release.PreDelete = nil
		b.call.Emit(kubegone.EventJob, ReleaseRef(release.ID), "the pre-delete hooks of "+ReleaseRef(release.ID).String()+" completed in an earlier run")
	}
}

func (match Match) goneOrGoing() bool {
	return match.Err == nil && (match.Object == nil || match.Object.Terminating())
}

// dropHomelessHooks leaves out the hooks whose namespace is a target that will have
// gone by the time that they are to run.
func (b *builder) dropHomelessHooks() {
	gone, going := map[string]bool{}, map[string]bool{}
	for _, match := range b.set.Matches {
		if refs.IsNamespace(b.call.View.Catalog(), match.Ref) {
			gone[match.Ref.Name] = match.goneOrGoing()
			going[match.Ref.Name] = match.goneOrGoing() || b.set.DeletesNamespace(match.Ref.Name)
		}
	}
	for _, release := range b.set.Releases {
		release.PreDelete = b.unlessIn(gone, release, "pre-delete", release.PreDelete)
		release.PostDelete = b.unlessIn(going, release, "post-delete", release.PostDelete)
	}
}

func (b *builder) unlessIn(namespaces map[string]bool, release *Release, event string, hooks []helm.Hook) []helm.Hook {
	for _, hook := range hooks {
		namespace := cmp.Or(hook.Object.GetNamespace(), release.Namespace)
		if !namespaces[namespace] {
			continue
		}
		b.call.Report(kubegone.Finding{
			Check: "release", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonCleanupSkipped, Object: ReleaseRef(release.ID),
			Message: "goes without its " + event + " hooks, since their namespace " + namespace + " is deleted before they could run",
			Remedy:  remedy.Look("See what the hooks do, and do it by hand if it matters.", "helm", "get", "hooks", release.Name, "-n", release.Namespace),
		})
		return nil
	}
	return hooks
}
