package plan

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
)

// service names a Service that the API server calls.
type service struct{ namespace, name string }

func add(services []service, reference *admissionv1.ServiceReference) []service {
	if reference == nil {
		return services
	}
	return append(services, service{reference.Namespace, reference.Name})
}

func webhookServices(configurations ...cache.Webhooks) (services []service) {
	for _, configuration := range configurations {
		for _, webhook := range configuration.Webhooks {
			services = add(services, webhook.ClientConfig.Service)
		}
	}
	return services
}

// backendsOf returns the Services behind a webhook configuration, APIService or CRD.
func backendsOf(ctx context.Context, v *cache.View, object *apiclient.Object) []service {
	switch {
	case object.Is(apiclient.CRDs):
		if crd, err := cache.Whole[cache.CRD](ctx, v, object); err == nil {
			return add(nil, crd.Converter())
		}
	case object.Is(apiclient.APIServices):
		if api, err := cache.Whole[cache.APIService](ctx, v, object); err == nil {
			return add(nil, api.Spec.Service)
		}
	default:
		if configuration, err := cache.Whole[cache.Webhooks](ctx, v, object); err == nil {
			return webhookServices(*configuration)
		}
	}
	return nil
}

// backends are the Services that the API server may call about some kinds.
type backends struct {
	services []service
	// unknown says that there may be more.
	unknown bool
}

func readBackendsFor(ctx context.Context, v *cache.View, hints []controller.Hint) backends {
	var b backends
	for _, resource := range []*apiclient.Resource{apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks} {
		configurations, err := cache.List[cache.Webhooks](ctx, v, resource, apiclient.Query{})
		b.services, b.unknown = append(b.services, webhookServices(configurations...)...), b.unknown || err != nil
	}
	apis, err := cache.List[cache.APIService](ctx, v, apiclient.APIServices, apiclient.Query{})
	b.unknown = b.unknown || err != nil
	for _, api := range apis {
		b.services = add(b.services, api.Spec.Service)
	}
	for _, hint := range hints {
		if hint.Resource.Custom() {
			if crd, err := cache.Get[cache.CRD](ctx, v, apiclient.CRDs, "", hint.Resource.String()); err == nil {
				b.services = add(b.services, crd.Converter())
			}
		}
	}
	return b
}

// mayInclude reports whether a workload's pods could be behind one of the
// Services. Without a list of them, any that serves HTTPS could be one.
func (b backends) mayInclude(ctx context.Context, v *cache.View, w *controller.Workload) bool {
	if !b.unknown && !slices.ContainsFunc(b.services, func(s service) bool { return s.namespace == w.Namespace }) {
		return false
	}
	services, err := cache.List[corev1.Service](ctx, v, apiclient.Services, apiclient.Query{Namespace: w.Namespace})
	podLabels := w.Template.Labels
	if w.Is(apiclient.Pods) {
		podLabels = w.Labels
	}
	return err != nil || slices.ContainsFunc(services, func(s corev1.Service) bool {
		https := slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port%1000 == 443 })
		return (slices.Contains(b.services, service{s.Namespace, s.Name}) || b.unknown && https) &&
			len(s.Spec.Selector) > 0 && labels.SelectorFromSet(s.Spec.Selector).Matches(labels.Set(podLabels))
	})
}
