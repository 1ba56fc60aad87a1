package diagnose

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

// interceptor is a webhook that a request may pass through. It is a suspect when
// the server's answer names nobody.
type interceptor struct {
	admissionv1.ValidatingWebhook
	configuration kubegone.Ref
}

// interceptors returns the webhooks, in one kind of configuration, that ask for
// an operation on a resource in a namespace.
func (e *Explainer) interceptors(ctx context.Context, kind *apiclient.Resource, operation admissionv1.OperationType, resource *apiclient.Resource, namespace string) []interceptor {
	inScope := func(webhook admissionv1.ValidatingWebhook) bool {
		if namespace == "" {
			return true
		}
		home, err := e.view.Metadata(ctx, apiclient.Namespaces, "", namespace)
		return err != nil || cache.Selects(webhook.NamespaceSelector, home)
	}
	var found []interceptor
	configurations, _ := cache.List[cache.Webhooks](ctx, e.view, kind, apiclient.Query{})
	for _, configuration := range configurations {
		for _, webhook := range configuration.Webhooks {
			if cache.RulesCover(webhook.Rules, resource, operation) && inScope(webhook) {
				found = append(found, interceptor{webhook, refs.Of(apiclient.NewObject(kind, configuration.ObjectMeta))})
			}
		}
	}
	return found
}

// hanging explains a dry run that got no answer. The server would name the webhook
// at fault only after that webhook's timeout, which is too long to wait for.
func (e *Explainer) hanging(ctx context.Context, dryRun cache.DryRun, object *apiclient.Object, request string) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, kind := range []*apiclient.Resource{apiclient.MutatingWebhooks, apiclient.ValidatingWebhooks} {
		for _, webhook := range e.interceptors(ctx, kind, dryRun.Operation(), object.Resource, object.Namespace) {
			if ptr.Deref(webhook.FailurePolicy, admissionv1.Fail) != admissionv1.Fail || !cache.Selects(webhook.ObjectSelector, object) {
				continue
			}
			blockers = append(blockers, kubegone.Blocker{
				Reason: kubegone.ReasonWebhookUnavailable, Object: webhook.configuration, Outlook: kubegone.OutlookUnknown, Inferred: true,
				Message: "has webhook " + webhook.Name + ", which may hang: a dry run of " + request + " got no answer",
				Remedy:  remedy.Describe("Check that the webhook's server answers, and that the API server can reach it.", webhook.configuration),
			})
		}
	}
	return blockers[:min(examplesOfShape, len(blockers))]
}
