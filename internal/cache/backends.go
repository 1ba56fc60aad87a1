package cache

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Backend is a Service that the API server calls: for a webhook, an aggregated API
// or a CRD's conversion.
type Backend struct {
	// Registration is the webhook configuration, APIService or CRD.
	Registration *apiclient.Object
	Service      types.NamespacedName
	// Webhook is set for a webhook.
	Webhook *admissionv1.ValidatingWebhook
}

// FailsClosed reports whether requests fail while the Service does not answer.
func (b Backend) FailsClosed() bool {
	return b.Webhook == nil || ptr.Deref(b.Webhook.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
}

// Serves reports whether a write to an object of a kind may need the Service.
func (b Backend) Serves(resource *apiclient.Resource) bool {
	switch {
	case b.Webhook != nil:
		return b.FailsClosed() && RulesCover(b.Webhook.Rules, resource, admissionv1.Create, admissionv1.Update, admissionv1.Delete)
	case b.Registration.Is(apiclient.CRDs):
		return b.Registration.Name == resource.String()
	}
	return b.Registration.Name == resource.Version+"."+resource.Group
}

func backend(resource *apiclient.Resource, registration metav1.ObjectMeta, service *admissionv1.ServiceReference, webhook *admissionv1.ValidatingWebhook) []Backend {
	if service == nil {
		return nil
	}
	return []Backend{{apiclient.NewObject(resource, registration), types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, webhook}}
}

func (w *Webhooks) backends(resource *apiclient.Resource) (backends []Backend) {
	for i, webhook := range w.Webhooks {
		backends = append(backends, backend(resource, w.ObjectMeta, webhook.ClientConfig.Service, &w.Webhooks[i])...)
	}
	return backends
}

// BackendsOf returns the backends that one object registers.
func (v *View) BackendsOf(ctx context.Context, object *apiclient.Object) []Backend {
	switch {
	case object.Is(apiclient.CRDs):
		if crd, err := Whole[CRD](ctx, v, object); err == nil {
			return backend(object.Resource, crd.ObjectMeta, crd.Converter(), nil)
		}
	case object.Is(apiclient.APIServices):
		if api, err := Whole[APIService](ctx, v, object); err == nil {
			return backend(object.Resource, api.ObjectMeta, api.Spec.Service, nil)
		}
	case object.Is(apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks):
		if configuration, err := Whole[Webhooks](ctx, v, object); err == nil {
			return configuration.backends(object.Resource)
		}
	}
	return nil
}

// Backends returns those that some kinds register. With an error, there may be more.
func (v *View) Backends(ctx context.Context, resources ...*apiclient.Resource) (all []Backend, err error) {
	type answer struct {
		backends []Backend
		err      error
	}
	for _, a := range parallel.Map(resources, func(resource *apiclient.Resource) (a answer) {
		a.backends, a.err = v.listBackends(ctx, resource)
		return a
	}) {
		all, err = append(all, a.backends...), errors.Join(err, a.err)
	}
	return all, err
}

func (v *View) listBackends(ctx context.Context, resource *apiclient.Resource) (backends []Backend, err error) {
	switch resource {
	case apiclient.CRDs:
		// Whole CRDs are large, and their managed fields show which have a webhook.
		crds, err := v.ListMetadata(ctx, resource, apiclient.Query{})
		converted := lists.Where(crds, MayBeConverted)
		return slices.Concat(parallel.Map(converted, func(crd *apiclient.Object) []Backend { return v.BackendsOf(ctx, crd) })...), err
	case apiclient.APIServices:
		apis, err := List[APIService](ctx, v, resource, apiclient.Query{})
		for _, api := range apis {
			backends = append(backends, backend(resource, api.ObjectMeta, api.Spec.Service, nil)...)
		}
		return backends, err
	}
	configurations, err := List[Webhooks](ctx, v, resource, apiclient.Query{})
	for i := range configurations {
		backends = append(backends, configurations[i].backends(resource)...)
	}
	return backends, err
}

// MayBeConverted reports whether a CRD may have a conversion webhook, by its metadata alone.
func MayBeConverted(crd *apiclient.Object) bool {
	return len(crd.ManagedFields) == 0 || slices.ContainsFunc(crd.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return apiclient.ManagesKey(entry, "f:clientConfig")
	})
}
