package diagnose

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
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
	for _, failed := range listErrors {
		kind := apiclient.KindOf(failed.Err)
		serverFails := kind == apiclient.Unavailable || kind == apiclient.Transient
		if serverFails && failed.Resource.Namespaced && failed.Resource.MayBeAggregated() { // though it may count as available
			ref := refs.To(apiclient.APIServices, "", failed.Resource.Version+"."+failed.Resource.Group)
			apis = append(apis, kubegone.Blocker{
				Reason: kubegone.ReasonAPIUnavailable, Object: ref, Outlook: kubegone.OutlookNeedsAction,
				Message: "fails to list " + failed.Resource.Name + ", and until that works no namespace can finish deleting: " + text.Clip(failed.Err.Error()),
				Remedy:  remedy.Describe("Read the log of the server behind that API.", ref),
			})
		}
	}
	return append(lists.DistinctBy(slices.Concat(apis, conversions), nameOfObject), webhooks...)
}

// unavailableAPIs asks the APIServices themselves, since discovery can lag behind them.
func (e *Explainer) unavailableAPIs(ctx context.Context) []cache.ListError {
	services, _ := cache.List[cache.Registration](ctx, e.view, apiclient.APIServices, apiclient.Query{})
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
		if resource == nil || !cache.MayBeConverted(crd) {
			continue
		}
		inScope := namespace == "" || resource.Namespaced
		likely := len(crd.ManagedFields) > 0 || len(kinds.Versions(resource)) > 1
		if inScope && likely {
			suspects = append(suspects, resource)
		}
	}
	suspects = inTurns(suspects, func(r *apiclient.Resource) string { return r.Group })
	return lists.Where(parallel.Map(suspects[:min(most, len(suspects))], func(resource *apiclient.Resource) kubegone.Blocker {
		// Its causes are the evidence here, since no request has failed.
		b := e.conversion(ctx, resource, "")
		b.Message = "has a conversion webhook with no backend, so an instance that needs converting cannot be read or deleted"
		return b
	}), hasCauses)
}

// Stranded says that objects were left in a namespace that no longer exists.
func Stranded(namespace string, objects []*apiclient.Object) kubegone.Blocker {
	b := namespaceMissing(namespace)
	b.Message = "no longer exists, and nothing cleans up what was left in it: " + CountByKind(objects)
	return b
}
