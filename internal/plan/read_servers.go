package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readBackends puts each webhook, APIService and converted CRD before the targets that
// its server is made of. An object with a finalizer needs the namespaces of the servers
// that its writes pass through.
func (r *reader) readBackends(ctx context.Context) {
	parts := map[string][]apiclient.ID{}
	for _, target := range r.Targets() {
		if target.IsNamespace() || target.Is(apiclient.Services, apiclient.ServiceAccounts, apiclient.Secrets) || controller.IsWorkload(target.Object) {
			parts[namespaceOf(target.Object)] = append(parts[namespaceOf(target.Object)], target.ID)
		}
	}
	if len(parts) > 0 {
		registered := map[string][]apiclient.ID{}
		registrations := lists.Where(r.Targets(), func(target *inventory.Item) bool { return target.Namespace == "" })
		for _, backend := range slices.Concat(parallel.Map(registrations, func(item *inventory.Item) []cache.Backend { return r.view.BackendsOf(ctx, item.Object) })...) {
			registered[backend.Service.Namespace] = append(registered[backend.Service.Namespace], backend.Registration.ID)
		}
		for namespace, first := range registered {
			r.link(ServedBy, first, parts[namespace]...)
		}
	}

	services := r.itemsOf(apiclient.Services)
	if !r.needsOthers() || len(services)+len(Workloads(r.Proposal)) == 0 {
		return
	}
	backends, err := r.view.Backends(ctx)
	var unknown []string
	if err != nil {
		for i, https := range parallel.Map(services, func(item *inventory.Item) bool {
			service, err := cache.Whole[corev1.Service](ctx, r.view, item.Object)
			return err != nil || servesHTTPS(service)
		}) {
			if https {
				unknown = append(unknown, services[i].Namespace)
			}
		}
	}
	for _, item := range r.withFinalizers {
		r.needs(item, unknown...)
		for _, backend := range backends {
			if backend.Serves(item.Resource) {
				r.needs(item, backend.Service.Namespace)
			}
		}
	}
}

// servesHTTPS reports whether the API server could be calling a Service, for when the
// registrations cannot be listed.
func servesHTTPS(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port%1000 == 443 })
}

// ServicesOf returns the Services that select a workload's pods.
func ServicesOf(ctx context.Context, v *cache.View, w *controller.Workload) ([]corev1.Service, error) {
	podLabels := w.Template.Labels
	if w.Is(apiclient.Pods) {
		podLabels = w.Labels
	}
	services, err := cache.List[corev1.Service](ctx, v, apiclient.Services, apiclient.Query{Namespace: w.Namespace})
	return lists.Where(services, func(service corev1.Service) bool {
		return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(podLabels))
	}), err
}
