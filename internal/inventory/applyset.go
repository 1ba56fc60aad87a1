package inventory

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
)

// The labels and annotations of the ApplySet standard.
const (
	ApplySetID         = "applyset.kubernetes.io/id"
	applySetPartOf     = "applyset.kubernetes.io/part-of"
	applySetKinds      = "applyset.kubernetes.io/contains-group-kinds"
	applySetNamespaces = "applyset.kubernetes.io/additional-namespaces"
)

// applySetIDOf returns the ID that the standard derives from a parent's identity.
func applySetIDOf(parent *apiclient.Object) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s.%s.%s.%s", parent.Name, parent.Namespace, parent.Resource.Kind, parent.Resource.Group))
	return "applyset-" + base64.RawURLEncoding.EncodeToString(digest[:]) + "-v1"
}

// prunedByApplySet reads the members of a parent that has a controller's finalizer. Without
// one nothing prunes them, as with the parents that kubectl makes.
func (inv *Inventory) prunedByApplySet(ctx context.Context, parent *apiclient.Object) found {
	if parent.Labels[ApplySetID] == "" || len(controller.Foreign(inv.view.Catalog(), parent)) == 0 {
		return found{}
	}
	return inv.applySetMembers(ctx, parent)
}

func (inv *Inventory) applySetMembers(ctx context.Context, parent *apiclient.Object) (f found) {
	if parent.Labels[ApplySetID] == "" {
		return f
	}
	split := func(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
	for _, name := range split(parent.Annotations[applySetKinds]) {
		kind := schema.ParseGroupKind(name)
		resource, err := inv.view.Find(ctx, kind)
		if resource == nil {
			f.gap(graph.Prunes, parent, &apiclient.Resource{Group: kind.Group, Name: "*"}, err)
			continue
		}
		namespaces := []string{""}
		if resource.Namespaced && parent.Namespace != "" {
			namespaces = append(split(parent.Annotations[applySetNamespaces]), parent.Namespace)
		}
		for _, namespace := range namespaces {
			members, err := inv.view.ListMetadata(ctx, resource, apiclient.Query{Namespace: namespace, Labels: applySetPartOf + "=" + parent.Labels[ApplySetID]})
			f.gap(graph.Prunes, parent, resource, err)
			for _, member := range members {
				f.edge(graph.Edge{From: parent.ID, Type: graph.Prunes}, member)
			}
		}
	}
	return f
}
