package preflight

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
)

// backends finds what stays registered with the API server while its server goes. For an
// aggregated API that is a refusal, since every deletion of a namespace would hang from then on.
func backends(ctx context.Context, set *affected.Set) (findings []kubegone.Finding) {
	mayServe := func(item *affected.Item) bool {
		return !item.Terminating() && item.Is(apiclient.Services, apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets)
	}
	if lists.None(set.Items(), mayServe) {
		return nil
	}
	registrations := []*apiclient.Resource{apiclient.APIServices}
	if !set.Intent().NoPredictions {
		registrations = append(registrations, apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks, apiclient.CRDs)
	}
	all, _ := set.View().Backends(ctx, registrations...) // what could not be listed is unseen
	staying := lists.Where(all, func(backend cache.Backend) bool {
		return set.Item(backend.Registration.ID) == nil && !backend.Registration.Terminating() && backend.FailsClosed()
	})
	for _, ofOne := range lists.GroupBy(staying, func(backend cache.Backend) apiclient.ID { return backend.Registration.ID }) {
		i := slices.IndexFunc(ofOne, func(backend cache.Backend) bool { return losesItsServer(ctx, set, backend.Service) })
		switch {
		case i < 0:
		case ofOne[i].Registration.Is(apiclient.APIServices):
			findings = append(findings, blocking(leftWithoutServer(ofOne[i])))
		default:
			findings = append(findings, warning(leftWithoutServer(ofOne[i])))
		}
	}
	return findings
}

// losesItsServer reports whether a Service goes, or the workloads behind it all do.
func losesItsServer(ctx context.Context, set *affected.Set, name types.NamespacedName) bool {
	live := lists.Where(set.Items(), func(item *affected.Item) bool {
		return item.Namespace == name.Namespace && !set.Graph().IsLeaving(item.ID)
	})
	if len(live) == 0 {
		return false
	}
	if slices.ContainsFunc(live, func(item *affected.Item) bool { return item.Is(apiclient.Services) && item.Name == name.Name }) {
		return true
	}
	service, err := cache.Get[corev1.Service](ctx, set.View(), apiclient.Services, name.Namespace, name.Name)
	if err != nil || len(service.Spec.Selector) == 0 {
		return false
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	serves := func(item *affected.Item) bool {
		if !item.Is(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets) {
			return false
		}
		w, err := controller.ReadWorkload(ctx, set.View(), item.Object)
		return err == nil && selector.Matches(labels.Set(w.Template.Labels))
	}
	if lists.None(live, serves) {
		return false
	}
	pods, _ := set.View().ListMetadata(ctx, apiclient.Pods, apiclient.Query{Namespace: name.Namespace, Labels: selector.String()})
	return lists.All(pods, func(pod *apiclient.Object) bool { return pod.Terminating() || set.Item(pod.ID) != nil })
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
