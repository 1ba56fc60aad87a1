package diagnose

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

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

func referencesOf(spec *corev1.PodSpec) []reference {
	var all []reference
	need := func(resource *apiclient.Resource, name string, optional *bool) {
		if r := (reference{resource, name}); (optional == nil || !*optional) && !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	for _, container := range containers(spec) {
		for _, source := range container.EnvFrom {
			if r := source.SecretRef; r != nil {
				need(apiclient.Secrets, r.Name, r.Optional)
			}
			if r := source.ConfigMapRef; r != nil {
				need(apiclient.ConfigMaps, r.Name, r.Optional)
			}
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				need(apiclient.Secrets, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				need(apiclient.ConfigMaps, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			need(apiclient.Secrets, volume.Secret.SecretName, volume.Secret.Optional)
		case volume.ConfigMap != nil:
			need(apiclient.ConfigMaps, volume.ConfigMap.Name, volume.ConfigMap.Optional)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if r := source.Secret; r != nil {
					need(apiclient.Secrets, r.Name, r.Optional)
				}
				if r := source.ConfigMap; r != nil {
					need(apiclient.ConfigMaps, r.Name, r.Optional)
				}
			}
		}
	}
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
