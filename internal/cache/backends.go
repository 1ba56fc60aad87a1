package cache

import (
	"cmp"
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

func (r *Registration) backends(resource *apiclient.Resource) (backends []Backend) {
	add := func(service *admissionv1.ServiceReference, webhook *admissionv1.ValidatingWebhook) {
		if service != nil {
			name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
			backends = append(backends, Backend{apiclient.NewObject(resource, r.ObjectMeta), name, webhook})
		}
	}
	add(cmp.Or(r.Spec.Service, r.Converter()), nil)
	for _, webhook := range r.Webhooks {
		add(webhook.ClientConfig.Service, &webhook)
	}
	return backends
}

// BackendsOf returns the backends that one object registers.
func (v *View) BackendsOf(ctx context.Context, object *apiclient.Object) []Backend {
	if !object.Is(apiclient.CRDs, apiclient.APIServices, apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks) {
		return nil
	}
	registration, err := Whole[Registration](ctx, v, object)
	if err != nil {
		return nil
	}
	return registration.backends(object.Resource)
}

// Backends returns those that some kinds register. With an error, there may be more.
func (v *View) Backends(ctx context.Context, resources ...*apiclient.Resource) ([]Backend, error) {
	errs := make([]error, len(resources))
	backends := parallel.Map(resources, func(resource *apiclient.Resource) (backends []Backend) {
		backends, errs[slices.Index(resources, resource)] = v.listBackends(ctx, resource)
		return backends
	})
	return slices.Concat(backends...), errors.Join(errs...)
}

func (v *View) listBackends(ctx context.Context, resource *apiclient.Resource) (backends []Backend, err error) {
	if resource.Is(apiclient.CRDs) {
		// Whole CRDs are large, and their managed fields show which have a webhook.
		crds, err := v.ListMetadata(ctx, resource, apiclient.Query{})
		converted := lists.Where(crds, MayBeConverted)
		return slices.Concat(parallel.Map(converted, func(crd *apiclient.Object) []Backend { return v.BackendsOf(ctx, crd) })...), err
	}
	registrations, err := List[Registration](ctx, v, resource, apiclient.Query{})
	for _, registration := range registrations {
		backends = append(backends, registration.backends(resource)...)
	}
	return backends, err
}

// MayBeConverted reports whether a CRD may have a conversion webhook, by its metadata alone.
func MayBeConverted(crd *apiclient.Object) bool {
	return len(crd.ManagedFields) == 0 || slices.ContainsFunc(crd.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return apiclient.ManagesKey(entry, "f:clientConfig")
	})
}
