package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
)

// ListRecords returns the records of a Helm release that are of one kind, oldest first.
// With no namespace in the ID, it looks in all.
func ListRecords(ctx context.Context, view *cache.View, resource *apiclient.Resource, id helm.ID) ([]*apiclient.Object, error) {
	err := view.MayList(ctx, resource, id.Namespace)
	if err != nil {
		return nil, err
	}
	page, err := view.ReaderFor(resource).ListMetadata(ctx, resource, apiclient.Query{Namespace: id.Namespace, Labels: id.Selector()})
	records := lists.Where(page.Items, func(object *apiclient.Object) bool { return id.RevisionOf(&object.ObjectMeta) > 0 })
	slices.SortFunc(records, func(a, b *apiclient.Object) int { return id.RevisionOf(&a.ObjectMeta) - id.RevisionOf(&b.ObjectMeta) })
	return records, err
}

// ReadRecord returns a record's data, which holds the release's secrets.
func ReadRecord(ctx context.Context, reader *apiclient.Reader, record *apiclient.Object) (string, error) {
	if record.Is(apiclient.Secrets) {
		secret, err := apiclient.Get[corev1.Secret](ctx, reader, record.Resource, record.Namespace, record.Name)
		if err != nil {
			return "", err
		}
		return string(secret.Data[helm.DataKey]), nil
	}
	configMap, err := apiclient.Get[corev1.ConfigMap](ctx, reader, record.Resource, record.Namespace, record.Name)
	if err != nil {
		return "", err
	}
	return configMap.Data[helm.DataKey], nil
}

// ReadRevision reads and decodes a record. One that is damaged is [apiclient.Unreadable].
func ReadRevision(ctx context.Context, reader *apiclient.Reader, record *apiclient.Object) (*helm.Revision, error) {
	data, err := ReadRecord(ctx, reader, record)
	if err != nil {
		return nil, err
	}
	revision, err := helm.ReleaseOf(&record.ObjectMeta).Decode(data, reader.Catalog())
	if err != nil {
		return nil, &apiclient.Failure{Kind: apiclient.Unreadable, Err: fmt.Errorf("the Helm record %s in namespace %s %w", refs.Of(record), record.Namespace, err)}
	}
	return revision, nil
}

// ManifestMarkers returns the keep markers in some revisions, which are given latest first. The latest one to list
// an object decides. A live object may lack its marker, as does a list's item or a hook that has not run again.
func ManifestMarkers(ctx context.Context, view *cache.View, revisions []*helm.Revision) graph.Markers {
	markers, listedBy := graph.Markers{}, map[apiclient.ID]*helm.Revision{}
	for _, revision := range revisions {
		for _, object := range slices.Concat(revision.Objects, revision.Unmanaged) {
			resource, _ := view.Find(ctx, object.GroupVersionKind().GroupKind()) // a kind that is down is a gap wherever it matters
			if resource == nil {
				continue
			}
			id := apiclient.Named(resource, cmp.Or(object.GetNamespace(), revision.Namespace), object.GetName()).ID
			listedBy[id] = cmp.Or(listedBy[id], revision)
			if marker := view.Catalog().KeepMarker(object).String(); marker != "" && listedBy[id] == revision {
				markers[id] = marker
			}
		}
	}
	return markers
}
