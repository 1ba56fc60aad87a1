package inventory

import (
	"slices"
	"strings"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// keepMarkers are the ways that deployment tools say "do not delete this".
var keepMarkers = []struct {
	key, value string
	orLabel    bool
}{
	{key: wellknown.KeepAnnotation, value: "true"},
	{key: "helm.sh/resource-policy", value: "keep"},
	{key: "argocd.argoproj.io/sync-options", value: "Delete=false"},
	{key: "kustomize.toolkit.fluxcd.io/prune", value: "disabled", orLabel: true},
	{key: "cli-utils.sigs.k8s.io/on-remove", value: "keep"},
	{key: "client.lifecycle.config.k8s.io/deletion", value: "detach"},
	{key: "kapp.k14s.io/delete-strategy", value: "orphan"},
}

// KeepMarker returns the marker that asks for an object to be kept, or "". It
// is too late to keep an object that is terminating.
func KeepMarker(object *apiclient.Object) string {
	if object.Terminating() {
		return ""
	}
	for _, marker := range keepMarkers {
		lists := func(values string) bool {
			return values != "" && slices.ContainsFunc(strings.Split(values, ","), func(value string) bool {
				return strings.EqualFold(strings.TrimSpace(value), marker.value)
			})
		}
		if lists(object.Annotations[marker.key]) || marker.orLabel && lists(object.Labels[marker.key]) {
			return marker.key + ": " + marker.value
		}
	}
	return ""
}
