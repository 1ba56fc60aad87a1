package plan

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readBackends puts each webhook, APIService and converted CRD before the targets that
// its server is made of. An object with a finalizer needs the namespaces of the servers
// that its writes pass through.
func (r *reader) readBackends(ctx context.Context) {
	if slices.ContainsFunc(r.Targets(), mayServe) {
		registered := map[string][]apiclient.ID{}
		registrations := lists.Where(r.Targets(), func(target *affected.Item) bool { return target.Namespace == "" })
		for _, backend := range slices.Concat(parallel.Map(registrations, func(item *affected.Item) []cache.Backend { return r.view.BackendsOf(ctx, item.Object) })...) {
			registered[backend.Service.Namespace] = append(registered[backend.Service.Namespace], backend.Registration.ID)
		}
		for namespace, first := range registered {
			r.link(ServedBy, first, r.mayServeIn(namespace)...)
		}
	}

	services := r.ItemsOf(apiclient.Services)
	if !r.needsOthers() || len(services)+len(r.Workloads()) == 0 {
		return
	}
	backends, err := r.view.Backends(ctx, apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks, apiclient.APIServices, apiclient.CRDs)
	var unknown []string
	if err != nil {
		for i, https := range parallel.Map(services, func(item *affected.Item) bool {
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

// mayServe reports whether a server could be made of an item.
func mayServe(item *affected.Item) bool {
	return item.IsNamespace() || item.IsWorkload() || item.Is(apiclient.Services, apiclient.ServiceAccounts, apiclient.Secrets)
}

// mayServeIn returns the targets that a server in a namespace may be made of.
func (r *reader) mayServeIn(namespace string) []apiclient.ID {
	return affected.IDs(lists.Where(r.Targets(), func(target *affected.Item) bool { return namespaceOf(target.Object) == namespace && mayServe(target) }))
}

// readParameters puts a policy's binding before its parameter, and so too what could not be
// deleted or lose a finalizer once the parameter has gone.
func (r *reader) readParameters(ctx context.Context) {
	mayMatter := func(item *affected.Item) bool {
		return len(item.Finalizers) > 0 || item.IsNamespace() || item.Is(apiclient.PolicyBindings)
	}
	if r.isOneDelete() || lists.None(r.items, mayMatter) {
		return
	}
	for _, binding := range r.view.ParameterizedBindings(ctx) {
		for _, parameter := range lists.Where(r.items, func(item *affected.Item) bool { return binding.IsParameter(item.Object) }) {
			if r.Item(binding.Binding.ID) != nil {
				r.link(Governed, []apiclient.ID{binding.Binding.ID}, parameter.ID)
				continue
			}
			governed := lists.Where(r.items, func(item *affected.Item) bool {
				hasItsOwn := binding.Reference.Namespace == "" && parameter.Namespace != "" && item.Namespace != parameter.Namespace
				if item == parameter || hasItsOwn || item.MadeByKubernetes() {
					return false
				}
				held := len(item.Finalizers) > 0 && binding.Governs(ctx, r.view, item.Object, admissionv1.Update)
				return held || binding.Governs(ctx, r.view, item.Object, admissionv1.Delete)
			})
			r.link(Governed, affected.IDs(governed), parameter.ID)
		}
	}
}

// servesHTTPS reports whether the API server could be calling a Service, for when the
// registrations cannot be listed.
func servesHTTPS(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port%1000 == 443 })
}
