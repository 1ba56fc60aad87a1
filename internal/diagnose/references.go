package diagnose

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

// MissingReferences returns the Secrets and ConfigMaps that a pod cannot start
// without, and that do not exist.
func (e *Explainer) MissingReferences(ctx context.Context, namespace string, spec *corev1.PodSpec) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, needed := range referencesOf(spec) {
		if _, err := e.view.Metadata(ctx, needed.resource, namespace, needed.name); cache.Absent(err) {
			blockers = append(blockers, ReferenceMissing(needed.resource, namespace, needed.name))
		}
	}
	return blockers
}

// ReferenceMissing is the blocker for something that a pod needs.
func ReferenceMissing(resource *apiclient.Resource, namespace, name string) kubegone.Blocker {
	ref := refs.To(resource, namespace, name)
	return kubegone.Blocker{
		Reason: kubegone.ReasonReferenceMissing, Object: ref, Message: "does not exist", Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Look("Create it in namespace "+namespace+", or correct the name.", "kubectl", "get", resource.Name, "-n", namespace),
	}
}

type reference struct {
	resource *apiclient.Resource
	name     string
}

// referencesOf returns what a pod's variables and volumes name, and do not call optional.
func referencesOf(spec *corev1.PodSpec) (all []reference) {
	kinds := map[string]*apiclient.Resource{
		"secret": apiclient.Secrets, "secretRef": apiclient.Secrets, "secretKeyRef": apiclient.Secrets,
		"configMap": apiclient.ConfigMaps, "configMapRef": apiclient.ConfigMaps, "configMapKeyRef": apiclient.ConfigMaps,
	}
	var read func(key string, value any)
	read = func(key string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				read(key, item)
			}
		case map[string]any:
			r := reference{kinds[key], section(value).text("name", "secretName")}
			if r.resource != nil && value["optional"] != true && !slices.Contains(all, r) {
				all = append(all, r)
			}
			for _, inner := range slices.Sorted(maps.Keys(value)) {
				read(inner, value[inner])
			}
		}
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodSpec{Containers: containers(spec), Volumes: spec.Volumes})
	read("", fields)
	return all
}

// NeededToStart returns the ServiceAccount, Secrets and ConfigMaps that a pod cannot
// start without.
func NeededToStart(namespace string, spec *corev1.PodSpec) []kubegone.Ref {
	var needed []kubegone.Ref
	if spec.ServiceAccountName != "" && spec.ServiceAccountName != "default" { // that one is put back
		needed = append(needed, refs.To(apiclient.ServiceAccounts, namespace, spec.ServiceAccountName))
	}
	for _, reference := range referencesOf(spec) {
		needed = append(needed, refs.To(reference.resource, namespace, reference.name))
	}
	return needed
}
