package inventory

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file works out which objects a webhook or policy could have a
// say about, so that the others need not each be tried by a dry run.

// DeleteWebhooks are the webhooks and policies that apply to some DELETE.
type DeleteWebhooks struct {
	view     *cache.View
	webhooks []webhookRules
	// Unknown says that they could not all be read, so that any may apply.
	Unknown bool
}

type webhookRules struct {
	rules               []admissionv1.RuleWithOperations
	namespaces, objects labels.Selector
}

// ReadDeleteWebhooks lists the cluster's webhooks and policies.
func ReadDeleteWebhooks(ctx context.Context, v *cache.View) *DeleteWebhooks {
	var (
		validating, mutating []cache.Webhooks
		policies             []admissionv1.ValidatingAdmissionPolicy
		errs                 [3]error
	)
	parallel.Do(
		func() {
			validating, errs[0] = cache.List[cache.Webhooks](ctx, v, apiclient.ValidatingWebhooks, apiclient.Query{})
		},
		func() {
			mutating, errs[1] = cache.List[cache.Webhooks](ctx, v, apiclient.MutatingWebhooks, apiclient.Query{})
		},
		func() { policies, errs[2] = readPolicies(ctx, v) },
	)
	g := &DeleteWebhooks{view: v, Unknown: errors.Join(errs[:]...) != nil}
	for _, configuration := range slices.Concat(validating, mutating) {
		for _, webhook := range configuration.Webhooks {
			g.add(webhook.Rules, webhook.NamespaceSelector, webhook.ObjectSelector)
		}
	}
	for _, policy := range policies {
		if match := policy.Spec.MatchConstraints; match != nil {
			var rules []admissionv1.RuleWithOperations
			for _, rule := range match.ResourceRules {
				rules = append(rules, rule.RuleWithOperations)
			}
			g.add(rules, match.NamespaceSelector, match.ObjectSelector)
		}
	}
	return g
}

// readPolicies asks discovery only if there is no v1: before Kubernetes 1.30
// there is a beta, or nothing.
func readPolicies(ctx context.Context, v *cache.View) ([]admissionv1.ValidatingAdmissionPolicy, error) {
	policies, err := cache.List[admissionv1.ValidatingAdmissionPolicy](ctx, v, apiclient.Policies, apiclient.Query{})
	if apiclient.KindOf(err) != apiclient.NoRoute {
		return policies, err
	}
	kinds, err := v.Kinds(ctx)
	if err != nil || kinds.Find(apiclient.Policies.GroupKind()) == nil {
		return nil, err
	}
	return cache.List[admissionv1.ValidatingAdmissionPolicy](ctx, v, kinds.Find(apiclient.Policies.GroupKind()), apiclient.Query{})
}

func (g *DeleteWebhooks) add(rules []admissionv1.RuleWithOperations, namespaces, objects *metav1.LabelSelector) {
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule admissionv1.RuleWithOperations) bool {
		return !slices.Contains(rule.Operations, admissionv1.Delete) && !slices.Contains(rule.Operations, admissionv1.OperationAll)
	})
	if len(rules) > 0 {
		g.webhooks = append(g.webhooks, webhookRules{rules, selector(namespaces), selector(objects)})
	}
}

func selector(s *metav1.LabelSelector) labels.Selector {
	if parsed, err := metav1.LabelSelectorAsSelector(s); s != nil && err == nil {
		return parsed
	}
	return labels.Everything()
}

// Apply reports whether a known guard may have a say in deleting object.
// Versions, bindings and match conditions, which only narrow it, are ignored.
func (g *DeleteWebhooks) Apply(ctx context.Context, object *apiclient.Object) bool {
	lists := func(values []string, value string) bool {
		return slices.ContainsFunc(values, func(v string) bool { return v == value || v == "*" || v == "*/*" || v == value+"/*" })
	}
	return slices.ContainsFunc(g.webhooks, func(webhookRules webhookRules) bool {
		if !webhookRules.objects.Matches(labels.Set(object.Labels)) || !slices.ContainsFunc(webhookRules.rules, func(rule admissionv1.RuleWithOperations) bool {
			return lists(rule.APIGroups, object.Resource.Group) && lists(rule.Resources, object.Resource.Name)
		}) {
			return false
		}
		if webhookRules.namespaces.Empty() || object.Namespace == "" {
			return true
		}
		namespace, err := g.view.Metadata(ctx, apiclient.Namespaces, "", object.Namespace)
		return err != nil || webhookRules.namespaces.Matches(labels.Set(namespace.Labels))
	})
}
