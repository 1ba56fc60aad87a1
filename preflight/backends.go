package preflight

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/plan"
)

// backends finds what stays registered with the API server while its server goes.
func backends(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	losing := servicesLost(ctx, set)
	if losing.Len() == 0 {
		return nil
	}
	all, _ := set.Call.View.Backends(ctx) // what could not be listed is unseen
	var findings []kubegone.Finding
	reported := sets.New[apiclient.ID]()
	for _, backend := range all {
		registration := backend.Registration
		ownerGoes := slices.ContainsFunc(registration.OwnerReferences, func(reference metav1.OwnerReference) bool { return set.Owner(reference) != nil })
		stays := set.Cascade.Item(registration.ID) == nil && !registration.Terminating() && !ownerGoes
		if stays && backend.FailsClosed() && losing.Has(backend.Service) && !reported.Has(registration.ID) {
			reported.Insert(registration.ID)
			findings = append(findings, warning(leftWithoutServer(backend)))
		}
	}
	return findings
}

// servicesLost returns the Services that go, or whose pods do.
func servicesLost(ctx context.Context, set *inventory.Proposal) sets.Set[types.NamespacedName] {
	lost := sets.New[types.NamespacedName]()
	for _, item := range set.Items {
		if item.Is(apiclient.Services) {
			lost.Insert(types.NamespacedName{Namespace: item.Namespace, Name: item.Name})
		}
	}
	servers := slices.DeleteFunc(plan.Workloads(set), func(item *inventory.Item) bool {
		return !item.Is(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets) || set.DeletesNamespace(item.Namespace)
	})
	for _, service := range slices.Concat(parallel.Map(servers, func(item *inventory.Item) []corev1.Service {
		w, err := controller.ReadWorkload(ctx, set.Call.View, item.Object)
		if err != nil {
			return nil
		}
		services, _ := plan.ServicesOf(ctx, set.Call.View, w)
		return services
	})...) {
		lost.Insert(types.NamespacedName{Namespace: service.Namespace, Name: service.Name})
	}
	return lost
}

func leftWithoutServer(backend cache.Backend) kubegone.Blocker {
	ref := refs.Of(backend.Registration)
	server := "service/" + backend.Service.Name + " in namespace " + backend.Service.Namespace
	b := kubegone.Blocker{Object: ref, Remedy: remedy.Describe("Add it to this deletion, which then removes it before its server.", ref)}
	switch {
	case backend.Webhook != nil:
		b.Reason = kubegone.ReasonWebhookUnavailable
		b.Message = "stays, and its webhook " + backend.Webhook.Name + " will fail every request that it matches once " + server + " no longer answers"
	case backend.Registration.Is(apiclient.CRDs):
		b.Reason = kubegone.ReasonConversionFailing
		b.Message = "stays, and its instances can no longer be converted once " + server + " no longer answers"
	default:
		b.Reason = kubegone.ReasonAPIUnavailable
		b.Message = "stays, and no namespace can finish deleting once " + server + " no longer answers"
	}
	return b
}
