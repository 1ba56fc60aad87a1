package diagnose

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// webhook is an admission webhook of either kind.
type webhook struct {
	admissionv1.ValidatingWebhook
	configuration kubegone.Ref
}

func (w webhook) failsClosed() bool {
	return ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
}

// webhooks returns those of the cluster's that keep accepts.
func (e *Explainer) webhooks(ctx context.Context, keep func(webhook) bool) (found []webhook) {
	for _, kind := range []*apiclient.Resource{apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks} {
		configurations, _ := cache.List[cache.Registration](ctx, e.view, kind, apiclient.Query{})
		for _, configuration := range configurations {
			for _, w := range configuration.Webhooks {
				found = append(found, webhook{w, refs.Of(apiclient.NewObject(kind, configuration.ObjectMeta))})
			}
		}
	}
	return lists.Where(found, keep)
}

// covers reports whether a webhook may be called for a namespace, or for none.
func (e *Explainer) covers(ctx context.Context, w webhook, namespace string) bool {
	if namespace == "" {
		return true
	}
	home, err := e.view.Metadata(ctx, apiclient.Namespaces, "", namespace)
	return err != nil || cache.Selects(w.NamespaceSelector, home)
}

// hanging explains a dry run that got no answer. The server would name the webhook
// at fault only after that webhook's timeout, which is too long to wait for.
func (e *Explainer) hanging(ctx context.Context, dryRun cache.DryRun, object *apiclient.Object, request string) (blockers []kubegone.Blocker) {
	for _, w := range e.webhooks(ctx, func(w webhook) bool {
		return w.failsClosed() && e.view.Applies(ctx, cache.Match{Rules: w.Rules, Namespaces: w.NamespaceSelector, Objects: w.ObjectSelector}, object, dryRun.Operation())
	}) {
		blockers = append(blockers, kubegone.Blocker{
			Reason: kubegone.ReasonWebhookUnavailable, Object: w.configuration, Outlook: kubegone.OutlookUnknown, Inferred: true,
			Message: "has webhook " + w.Name + ", which may hang: a dry run of " + request + " got no answer",
			Remedy:  remedy.Describe("Check that the webhook's server answers, and that the API server can reach it.", w.configuration),
		})
	}
	return blockers[:min(examplesOfShape, len(blockers))]
}

// deadWebhooks returns the fail-closed webhooks whose Service has no backend, and
// that a deletion or the removal of a finalizer has to pass.
func (e *Explainer) deadWebhooks(ctx context.Context, namespace string) []kubegone.Blocker {
	suspects := e.webhooks(ctx, func(w webhook) bool {
		return w.failsClosed() && w.ClientConfig.Service != nil && slices.ContainsFunc(w.Rules, interceptsDeletion) && e.covers(ctx, w, namespace)
	})
	return lists.Where(parallel.Map(suspects, func(w webhook) kubegone.Blocker {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonWebhookUnavailable, Object: w.configuration, Message: "has webhook " + w.Name + ", which fails closed and cannot be called",
			Remedy: kubegone.Remedy{LastResort: unregister(w.configuration, "Nothing enforces what its webhooks enforced.")},
		}
		return e.backend(ctx, b, w.ClientConfig.Service, "webhook "+w.Name, "")
	}), hasCauses)
}

func hasCauses(b kubegone.Blocker) bool { return len(b.Causes) > 0 }

func interceptsDeletion(rule admissionv1.RuleWithOperations) bool {
	wholeObjects := slices.ContainsFunc(rule.Resources, func(name string) bool { return name == "*/*" || !strings.Contains(name, "/") })
	return wholeObjects && cache.HasOperation(rule, admissionv1.Delete, admissionv1.Update)
}
