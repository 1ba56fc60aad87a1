package wellknown

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// keepMarkers are the ways that deployment tools say "do not delete this". The
// value may be one of several, separated by commas.
var keepMarkers = []struct {
	key, value string
	orLabel    bool
}{
	{key: KeepAnnotation, value: "true"},
	{key: "helm.sh/resource-policy", value: "keep"},
	{key: "argocd.argoproj.io/sync-options", value: "Delete=false"},
	{key: "argocd.argoproj.io/sync-options", value: "Delete=confirm"},
	{key: "kustomize.toolkit.fluxcd.io/prune", value: "disabled", orLabel: true},
	{key: "kustomize.toolkit.fluxcd.io/reconcile", value: "disabled", orLabel: true},
	{key: "cli-utils.sigs.k8s.io/on-remove", value: "keep"},
	{key: "client.lifecycle.config.k8s.io/deletion", value: "detach"},
	{key: "kapp.k14s.io/delete-strategy", value: "orphan"},
	{key: "resources.gardener.cloud/keep-object", value: "true"},
	{key: "service.beta.kubernetes.io/aws-load-balancer-attributes", value: "deletion_protection.enabled=true"},
	{key: "alb.ingress.kubernetes.io/load-balancer-attributes", value: "deletion_protection.enabled=true"},
}

// KeepMarkers returns the markers that ask for an object to be kept, as "key: value".
// Case and spaces make no difference.
func KeepMarkers(object *metav1.ObjectMeta) (found []string) {
	for _, marker := range keepMarkers {
		lists := func(values string) bool {
			return values != "" && slices.ContainsFunc(strings.Split(values, ","), func(value string) bool {
				return strings.EqualFold(strings.Join(strings.Fields(value), ""), marker.value)
			})
		}
		if lists(object.Annotations[marker.key]) || marker.orLabel && lists(object.Labels[marker.key]) {
			found = append(found, marker.key+": "+marker.value)
		}
	}
	return found
}

// namespaceKinds are the kinds whose objects are the namespace of their name.
var namespaceKinds = []schema.GroupKind{{Kind: "Namespace"}, {Group: "project.openshift.io", Kind: "Project"}}

// IsNamespace reports whether deleting an object of the kind deletes the namespace
// of the same name.
func IsNamespace(kind schema.GroupKind) bool { return slices.Contains(namespaceKinds, kind) }
