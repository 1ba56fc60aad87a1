package diagnose

import (
	"context"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// DeadBackends returns the aggregated APIs, conversion webhooks and admission
// webhooks that a deletion in the namespace, or in any, would find down.
func (s *Scanner) DeadBackends(ctx context.Context, namespace string, listErrors []cache.ListError) []kubegone.Blocker {
	e := s.shared
	var apis, conversions, webhooks []kubegone.Blocker
	parallel.Do(
		func() { apis = e.APIBlockers(ctx, slices.Concat(listErrors, e.unavailableAPIs(ctx))) },
		func() { conversions = e.deadConversions(ctx, namespace) },
		func() { webhooks = e.deadWebhooks(ctx, namespace) },
	)
	conversions = slices.DeleteFunc(conversions, func(b kubegone.Blocker) bool {
		return slices.ContainsFunc(apis, func(known kubegone.Blocker) bool { return known.Object == b.Object })
	})
	return slices.Concat(apis, failingAPIs(listErrors, apis), conversions, webhooks)
}

// failingAPIs returns the aggregated APIs that count as available, and whose lists fail
// all the same. Known are those that are down.
func failingAPIs(listErrors []cache.ListError, known []kubegone.Blocker) (failing []kubegone.Blocker) {
	for _, failed := range listErrors {
		kind := apiclient.KindOf(failed.Err)
		ref := refs.To(apiclient.APIServices, "", failed.Resource.Version+"."+failed.Resource.Group)
		stated := slices.ContainsFunc(slices.Concat(known, failing), func(b kubegone.Blocker) bool { return b.Object.Name == ref.Name })
		if stated || !failed.Resource.Namespaced || !failed.Resource.MayBeAggregated() || kind != apiclient.Unavailable && kind != apiclient.Transient {
			continue
		}
		failing = append(failing, kubegone.Blocker{
			Reason: kubegone.ReasonAPIUnavailable, Object: ref, Outlook: kubegone.OutlookNeedsAction,
			Message: "fails to list " + failed.Resource.Name + ", and until that works no namespace can finish deleting: " + text.Clip(failed.Err.Error()),
			Remedy:  remedy.Describe("Read the log of the server behind that API.", ref),
		})
	}
	return failing
}

// unavailableAPIs asks the APIServices themselves, since discovery can lag behind them.
func (e *Explainer) unavailableAPIs(ctx context.Context) []cache.ListError {
	services, _ := cache.List[cache.APIService](ctx, e.view, apiclient.APIServices, apiclient.Query{})
	var down []cache.ListError
	for _, service := range services {
		if slices.ContainsFunc(service.Status.Conditions, func(c cache.Condition) bool { return c.Type == "Available" && c.Status == "False" }) {
			resource := &apiclient.Resource{Group: service.Spec.Group, Version: service.Spec.Version}
			down = append(down, cache.ListError{Resource: resource, Err: &apiclient.Failure{Kind: apiclient.Unavailable}})
		}
	}
	return down
}

// deadConversions reads few CRDs whole, since their schemas can take gigabytes: only
// those that may have a webhook, and of very many, some from each API group.
func (e *Explainer) deadConversions(ctx context.Context, namespace string) []kubegone.Blocker {
	const most = 100
	kinds, err := e.view.Kinds(ctx)
	if err != nil {
		return nil
	}
	resources := map[string]*apiclient.Resource{}
	for _, resource := range kinds.Preferred() {
		resources[resource.String()] = resource
	}
	crds, _ := e.view.ListMetadata(ctx, apiclient.CRDs, apiclient.Query{})
	var suspects []*apiclient.Resource
	for _, crd := range crds {
		resource := resources[crd.Name]
		inScope := resource != nil && (namespace == "" || resource.Namespaced)
		if inScope && cache.MayBeConverted(crd) && (len(crd.ManagedFields) > 0 || len(kinds.Versions(resource)) > 1) {
			suspects = append(suspects, resource)
		}
	}
	suspects = inTurns(suspects, func(r *apiclient.Resource) string { return r.Group })
	return slices.Concat(parallel.Map(suspects[:min(most, len(suspects))], func(resource *apiclient.Resource) []kubegone.Blocker {
		crd, err := cache.Get[cache.CRD](ctx, e.view, apiclient.CRDs, "", resource.String())
		if err != nil || crd.Converter() == nil {
			return nil
		}
		// Its causes are the evidence here, since no request has failed.
		b := e.conversion(ctx, resource, errNoBackend)
		if len(b.Causes) == 0 {
			return nil
		}
		b.Message = "has a conversion webhook with no backend, so an instance that needs converting cannot be read or deleted"
		return []kubegone.Blocker{b}
	})...)
}

var errNoBackend = errors.New("it has no backend")

// deadWebhooks returns the fail-closed webhooks whose Service has no backend, and
// that a deletion or the removal of a finalizer has to pass.
func (e *Explainer) deadWebhooks(ctx context.Context, namespace string) []kubegone.Blocker {
	var suspects []interceptor
	for _, kind := range []*apiclient.Resource{apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks} {
		configurations, _ := cache.List[cache.Webhooks](ctx, e.view, kind, apiclient.Query{})
		for _, configuration := range configurations {
			for _, webhook := range configuration.Webhooks {
				failsClosed := ptr.Deref(webhook.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
				if failsClosed && webhook.ClientConfig.Service != nil && slices.ContainsFunc(webhook.Rules, interceptsDeletion) {
					suspects = append(suspects, interceptor{webhook, refs.Of(apiclient.NewObject(kind, configuration.ObjectMeta))})
				}
			}
		}
	}
	return slices.Concat(parallel.Map(suspects, func(webhook interceptor) []kubegone.Blocker {
		if namespace != "" {
			home, err := e.view.Metadata(ctx, apiclient.Namespaces, "", namespace)
			if err == nil && !cache.Selects(webhook.NamespaceSelector, home) {
				return nil
			}
		}
		b := kubegone.Blocker{
			Reason: kubegone.ReasonWebhookUnavailable, Object: webhook.configuration, Outlook: kubegone.OutlookNeedsAction,
			Message: "has webhook " + webhook.Name + ", which fails closed and cannot be called",
			Remedy:  remedy.Describe("Get the webhook's server running again.", webhook.configuration),
		}
		b.Remedy.LastResort = unregister(b.Object, "Nothing enforces what its webhooks enforced.")
		b = e.backend(ctx, b, webhook.ClientConfig.Service, "webhook "+webhook.Name, "")
		if len(b.Causes) == 0 {
			return nil
		}
		return []kubegone.Blocker{b}
	})...)
}

func interceptsDeletion(rule admissionv1.RuleWithOperations) bool {
	wholeObjects := slices.ContainsFunc(rule.Resources, func(name string) bool { return name == "*/*" || !strings.Contains(name, "/") })
	return wholeObjects && cache.HasOperation(rule, admissionv1.Delete, admissionv1.Update)
}

// Stranded says that objects were left in a namespace that no longer exists.
func Stranded(namespace string, objects []*apiclient.Object) kubegone.Blocker {
	b := namespaceMissing(namespace)
	b.Message = "no longer exists, and nothing cleans up what was left in it: " + CountByKind(objects)
	return b
}
