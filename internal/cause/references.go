package cause

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/view"
)

// MissingReferences returns the Secrets and ConfigMaps that a pod cannot start
// without, and that do not exist.
func (e *Explainer) MissingReferences(ctx context.Context, namespace string, spec *corev1.PodSpec) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, needed := range referencesOf(spec) {
		if _, err := e.view.Metadata(ctx, needed.resource, namespace, needed.name); view.Absent(err) {
			blockers = append(blockers, ReferenceMissing(needed.resource, namespace, needed.name))
		}
	}
	return blockers
}

// ReferenceMissing is the blocker for something that a pod needs.
func ReferenceMissing(resource *kube.Resource, namespace, name string) kubegone.Blocker {
	ref := refs.To(resource, namespace, name)
	return kubegone.Blocker{
		Reason: kubegone.ReasonReferenceMissing, Object: ref, Message: "does not exist", Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Look("Create it in namespace "+namespace+", or correct the name.", "kubectl", "get", resource.Name, "-n", namespace),
	}
}

type reference struct {
	resource *kube.Resource
	name     string
}

func referencesOf(spec *corev1.PodSpec) []reference {
	var all []reference
	need := func(resource *kube.Resource, name string, optional *bool) {
		if r := (reference{resource, name}); (optional == nil || !*optional) && !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, source := range container.EnvFrom {
			if r := source.SecretRef; r != nil {
				need(kube.Secrets, r.Name, r.Optional)
			}
			if r := source.ConfigMapRef; r != nil {
				need(kube.ConfigMaps, r.Name, r.Optional)
			}
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				need(kube.Secrets, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				need(kube.ConfigMaps, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			need(kube.Secrets, volume.Secret.SecretName, volume.Secret.Optional)
		case volume.ConfigMap != nil:
			need(kube.ConfigMaps, volume.ConfigMap.Name, volume.ConfigMap.Optional)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if r := source.Secret; r != nil {
					need(kube.Secrets, r.Name, r.Optional)
				}
				if r := source.ConfigMap; r != nil {
					need(kube.ConfigMaps, r.Name, r.Optional)
				}
			}
		}
	}
	return all
}
