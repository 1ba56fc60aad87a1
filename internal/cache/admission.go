package cache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// RulesCover reports whether a webhook's or a policy's rules ask for any of some operations
// on a resource, or on a subresource of it.
func RulesCover(rules []admissionv1.RuleWithOperations, resource *apiclient.Resource, operations ...admissionv1.OperationType) bool {
	has := func(values []string, wanted string) bool {
		return slices.ContainsFunc(values, func(value string) bool {
			value, _, _ = strings.Cut(value, "/")
			return value == wanted || value == "*"
		})
	}
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return HasOperation(rule, operations...) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Name)
	})
}

// HasOperation reports whether a rule asks for any of some operations.
func HasOperation(rule admissionv1.RuleWithOperations, operations ...admissionv1.OperationType) bool {
	return slices.ContainsFunc(rule.Operations, func(op admissionv1.OperationType) bool {
		return op == admissionv1.OperationAll || slices.Contains(operations, op)
	})
}

// Selects reports whether a selector of admission may choose an object. Nil chooses all.
func Selects(selector *metav1.LabelSelector, object *apiclient.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(labels.Set(object.Labels))
}

// Match is what a webhook, a policy or a binding applies to.
type Match struct {
	Rules               []admissionv1.RuleWithOperations
	Namespaces, Objects *metav1.LabelSelector
}

// matchOf returns what a policy or a binding applies to. With no rules, that is every resource.
func matchOf(resources *admissionv1.MatchResources) Match {
	resources = cmp.Or(resources, &admissionv1.MatchResources{})
	rules := lists.Map(resources.ResourceRules, func(rule admissionv1.NamedRuleWithOperations) admissionv1.RuleWithOperations {
		return rule.RuleWithOperations
	})
	if len(rules) == 0 {
		all := []string{"*"}
		rules = append(rules, admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.OperationAll}, Rule: admissionv1.Rule{APIGroups: all, Resources: all},
		})
	}
	return Match{rules, resources.NamespaceSelector, resources.ObjectSelector}
}

// Applies reports whether a match may apply to an operation on an object. Versions, names
// and match conditions, which only narrow it, are ignored.
func (v *View) Applies(ctx context.Context, match Match, object *apiclient.Object, operations ...admissionv1.OperationType) bool {
	if !RulesCover(match.Rules, object.Resource, operations...) || !Selects(match.Objects, object) {
		return false
	}
	if object.Namespace == "" || match.Namespaces.Size() == 0 {
		return true
	}
	namespace, err := v.Metadata(ctx, apiclient.Namespaces, "", object.Namespace)
	return err != nil || Selects(match.Namespaces, namespace)
}

// listAdmission lists policies or their bindings. It asks discovery only if there is no v1:
// before Kubernetes 1.30 there is a beta, or nothing.
func listAdmission[T any](ctx context.Context, v *View, resource *apiclient.Resource) ([]T, error) {
	items, err := List[T](ctx, v, resource, apiclient.Query{})
	if apiclient.KindOf(err) != apiclient.NoRoute {
		return items, err
	}
	kinds, err := v.Kinds(ctx)
	if err != nil || kinds.Find(resource.GroupKind()) == nil {
		return nil, err
	}
	return List[T](ctx, v, kinds.Find(resource.GroupKind()), apiclient.Query{})
}

// Admitters returns what the cluster's webhooks and policies apply to. With an error, there
// may be more.
func (v *View) Admitters(ctx context.Context) (matches []Match, err error) {
	var (
		validating, mutating []Registration
		policies             []admissionv1.ValidatingAdmissionPolicy
		errs                 [3]error
	)
	parallel.Do(
		func() {
			validating, errs[0] = List[Registration](ctx, v, apiclient.ValidatingWebhooks, apiclient.Query{})
		},
		func() { mutating, errs[1] = List[Registration](ctx, v, apiclient.MutatingWebhooks, apiclient.Query{}) },
		func() {
			policies, errs[2] = listAdmission[admissionv1.ValidatingAdmissionPolicy](ctx, v, apiclient.Policies)
		},
	)
	for _, configuration := range slices.Concat(validating, mutating) {
		for _, webhook := range configuration.Webhooks {
			matches = append(matches, Match{webhook.Rules, webhook.NamespaceSelector, webhook.ObjectSelector})
		}
	}
	for _, policy := range policies {
		matches = append(matches, matchOf(policy.Spec.MatchConstraints))
	}
	return matches, errors.Join(errs[:]...)
}

// MayJudgeDeletion reports whether any of some admitters may have a say in deleting an object.
func (v *View) MayJudgeDeletion(ctx context.Context, admitters []Match, object *apiclient.Object) bool {
	return slices.ContainsFunc(admitters, func(match Match) bool { return v.Applies(ctx, match, object, admissionv1.Delete) })
}

// Parameterized is a binding that denies all that its policy governs once its parameter is gone.
type Parameterized struct {
	Binding *apiclient.Object
	Policy  string
	// Kind and Reference say which object the parameter is.
	Kind      schema.GroupKind
	Reference admissionv1.ParamRef
	matches   []Match
}

// ParameterizedBindings returns the cluster's, as far as they can be read.
func (v *View) ParameterizedBindings(ctx context.Context) (found []Parameterized) {
	bindings, _ := listAdmission[admissionv1.ValidatingAdmissionPolicyBinding](ctx, v, apiclient.PolicyBindings)
	for _, binding := range bindings {
		reference := binding.Spec.ParamRef
		if reference == nil || ptr.Deref(reference.ParameterNotFoundAction, admissionv1.DenyAction) != admissionv1.DenyAction {
			continue
		}
		policies, _ := listAdmission[admissionv1.ValidatingAdmissionPolicy](ctx, v, apiclient.Policies)
		for _, policy := range policies {
			kind := policy.Spec.ParamKind
			if policy.Name == binding.Spec.PolicyName && kind != nil {
				found = append(found, Parameterized{
					Binding: apiclient.NewObject(apiclient.PolicyBindings, binding.ObjectMeta), Policy: policy.Name,
					Kind: schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).GroupKind(), Reference: *reference,
					matches: []Match{matchOf(policy.Spec.MatchConstraints), matchOf(binding.Spec.MatchResources)},
				})
			}
		}
	}
	return found
}

// IsParameter reports whether an object is a parameter of the binding. One for which the
// binding names no namespace serves the objects of its own.
func (p Parameterized) IsParameter(object *apiclient.Object) bool {
	inPlace := object.Resource.GroupKind() == p.Kind && cmp.Or(p.Reference.Namespace, object.Namespace) == object.Namespace
	return inPlace && cmp.Or(p.Reference.Name, object.Name) == object.Name && Selects(p.Reference.Selector, object)
}

// Governs reports whether the binding may apply to an operation on an object.
func (p Parameterized) Governs(ctx context.Context, v *View, object *apiclient.Object, operation admissionv1.OperationType) bool {
	return lists.All(p.matches, func(match Match) bool { return v.Applies(ctx, match, object, operation) })
}
