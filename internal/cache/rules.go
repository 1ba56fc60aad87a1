package cache

import (
	"context"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// noNamespace has no RoleBindings, so a review of it gives the rules that hold everywhere.
const noNamespace = "kubegone-cluster-wide-rules"

// MayList returns the error that a list would get, if the server's own account of the
// caller's permissions shows that it is forbidden. That spares an audit log a 403 for
// each kind. An account that is missing or incomplete rules nothing out.
func (v *View) MayList(ctx context.Context, resource *apiclient.Resource, namespace string) error {
	if v.rulesAllowList(ctx, resource, noNamespace) {
		return nil
	}
	if namespace != "" && v.rulesAllowList(ctx, resource, namespace) {
		return nil
	}
	return &apiclient.Failure{Kind: apiclient.Forbidden, Err: errors.New("the caller may not list " + resource.String())}
}

func (v *View) rulesAllowList(ctx context.Context, resource *apiclient.Resource, namespace string) bool {
	review, err := load(ctx, v, key{verb: "rules", name: namespace}, upkeep{pace: slow}, func() (reading[*authorizationv1.SelfSubjectRulesReview], error) {
		question := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
		answer, err := apiclient.Review(ctx, v.brief, apiclient.SelfRulesReviews, "", question)
		return reading[*authorizationv1.SelfSubjectRulesReview]{value: answer}, err
	})
	if err != nil || review.Status.Incomplete || review.Status.EvaluationError != "" {
		return true
	}
	has := func(granted []string, wanted string) bool {
		return slices.Contains(granted, wanted) || slices.Contains(granted, "*")
	}
	return slices.ContainsFunc(review.Status.ResourceRules, func(rule authorizationv1.ResourceRule) bool {
		return has(rule.Verbs, "list") && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Name) && len(rule.ResourceNames) == 0
	})
}

// mayQuery is like MayList, and records a refusal as unseen. A list of one name may be
// allowed by a rule for that name, so it is always sent.
func (v *View) mayQuery(ctx context.Context, resource *apiclient.Resource, query apiclient.Query) error {
	if strings.HasPrefix(query.Fields, "metadata.name=") {
		return nil
	}
	err := v.MayList(ctx, resource, query.Namespace)
	if err != nil {
		v.RecordUnseen(ctx, "list", resource, query.Namespace, err)
	}
	return err
}
