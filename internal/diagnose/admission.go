package diagnose

import (
	"context"
	"regexp"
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
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// update begins the description of every request that changes an object.
const update = "the update"

// refusal sends a dry run of a request that a controller has to make, since admission
// leaves no trace when it refuses one. It returns nil if the request would pass.
func (e *Explainer) refusal(ctx context.Context, dryRun cache.DryRun, object *apiclient.Object, request string) []kubegone.Blocker {
	refusal := e.view.DryRun(ctx, dryRun, object)
	if refusal.Unanswered {
		return e.hanging(ctx, dryRun, object, request)
	}
	if refusal.Err == nil {
		return nil
	}
	b := e.Refused(ctx, refs.Of(object), object.Resource, refusal.Err, request)
	// The dry run ran as the caller, and a policy may let the controller through.
	mayPass := apiclient.KindOf(refusal.Err) == apiclient.Denied && !refs.Is(b.Object, apiclient.PolicyBindings)
	b.Inferred = refusal.Borrowed || mayPass
	return []kubegone.Blocker{b}
}

// removalRefused explains why a finalizer could not be removed from object, or
// returns nil.
func (e *Explainer) removalRefused(ctx context.Context, object *apiclient.Object, finalizer string) []kubegone.Blocker {
	// The API server removes this one through the status. A patch would prove nothing, and has
	// the whole schema validated, which for a large one takes longer than a dry run may.
	// One in a namespace's spec is not removed by a patch either.
	if finalizer == wellknown.CRDCleanupFinalizer || !slices.Contains(object.Finalizers, finalizer) {
		return nil
	}
	return e.refusal(ctx, cache.Removal(finalizer), object, update+" that removes the finalizer")
}

// DeletionRefused explains why a controller could not delete object, or returns nil.
func (e *Explainer) DeletionRefused(ctx context.Context, object *apiclient.Object) []kubegone.Blocker {
	return e.refusal(ctx, cache.Deletion(), object, "the deletion of "+object.Resource.String())
}

// The server's own words begin with what the blocker says already.
var (
	preamble         = regexp.MustCompile(`(?s)^.*?(denied the request|denied request|failed calling webhook "[^"]*"):? ?`)
	parameterMissing = regexp.MustCompile(`with binding '([^']*)' denied request: failed to configure binding: no params found`)
	invalidPreamble  = regexp.MustCompile(`^\S+ "[^"]*" is invalid: (<nil>: )?`)
)

// Refused explains the server's refusal of a request, such as "its deletion",
// down to the webhook's Service where that is the trouble.
func (e *Explainer) Refused(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error, request string) kubegone.Blocker {
	kind, culprit := apiclient.KindOf(err), apiclient.Culprit(err)
	switch {
	case kind == apiclient.Conversion:
		return e.conversion(ctx, resource, err.Error())
	case kind == apiclient.Invalid && strings.HasPrefix(request, update):
		return e.invalid(ctx, ref, resource, err, request)
	case kind != apiclient.Denied && kind != apiclient.WebhookDown:
		return Failure(ref, err, e.view.Server())
	}
	words := text.Clip(preamble.ReplaceAllString(err.Error(), ""))
	b := kubegone.Blocker{Reason: refs.Reason(err), Outlook: kubegone.OutlookNeedsAction}
	if binding := parameterMissing.FindStringSubmatch(err.Error()); binding != nil {
		b.Object, b.Message = refs.To(apiclient.PolicyBindings, "", binding[1]), "refuses "+request+", since "+e.parameterOf(ctx, binding[1])+" does not exist"
		b.Remedy = remedy.Patch("Have the binding allow requests while its parameter is missing, and change that back afterwards.", b.Object,
			"Until then, policy "+culprit+" checks nothing where its parameter is missing.", `{"spec":{"paramRef":{"parameterNotFoundAction":"Allow"}}}`)
		return b
	}
	if policies := apiclient.DenyingPolicy(err); policies != nil {
		b.Object, b.Message = refs.To(policies, "", culprit), "refuses "+request+": "+words
		b.Remedy = remedy.Describe("Do what the policy asks, or have its owner change it.", b.Object)
		return b
	}

	subject := "webhook " + culprit
	b.Remedy = remedy.Look("", "kubectl", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations")
	var service *admissionv1.ServiceReference
	if found := e.webhooks(ctx, func(w webhook) bool { return w.Name == culprit }); len(found) > 0 {
		b.Object, subject, service = found[0].configuration, "has webhook "+culprit+", which", found[0].ClientConfig.Service
		b.Remedy = remedy.Describe("", b.Object)
	}
	if kind == apiclient.Denied {
		b.Message, b.Remedy.Text = subject+" refuses "+request+": "+words, "Do what the webhook asks, or have its owner change it."
		return b
	}
	b.Message, b.Remedy.Text = subject+" cannot be called, so "+request+" fails", "Get the webhook's server running again."
	if b.Object.Name != "" {
		b.Remedy.LastResort = unregister(b.Object, "Nothing enforces what its webhooks enforced.")
	}
	return e.backend(ctx, b, service, "webhook "+culprit, words)
}

// parameterOf names the parameter that a binding looks for.
func (e *Explainer) parameterOf(ctx context.Context, binding string) string {
	for _, p := range e.view.ParameterizedBindings(ctx) {
		if p.Binding.Name == binding && p.Reference.Name != "" {
			return "its parameter " + Where(kubegone.Ref{Kind: p.Kind.Kind, Namespace: p.Reference.Namespace, Name: p.Reference.Name})
		}
	}
	return "its parameter"
}

// invalid explains a harmless update that fails validation. Either the object no
// longer fits its schema, or a mutating webhook spoils it on the way.
func (e *Explainer) invalid(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error, request string) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonAdmissionDenied, Object: ref, Outlook: kubegone.OutlookNeedsAction,
		Message: "fails validation, so " + request + " is refused: " + text.Clip(invalidPreamble.ReplaceAllString(err.Error(), "")),
		Remedy:  remedy.Describe("Correct the field that the server names, or relax the rule that it breaks.", ref),
	}
	mutators := e.webhooks(ctx, func(w webhook) bool {
		return refs.Is(w.configuration, apiclient.MutatingWebhooks) && cache.RulesCover(w.Rules, resource, admissionv1.Update) && e.covers(ctx, w, ref.Namespace)
	})
	if len(mutators) > 0 {
		names := lists.Map(mutators, func(w webhook) string { return w.configuration.String() })
		b.Message += "; updates of its kind pass through " + text.Some(slices.Compact(names))
		b.Remedy = remedy.Describe("If that webhook changes the field that the server names, make it skip objects that are being deleted. Otherwise correct the field.", mutators[0].configuration)
	}
	return b
}

func unregister(ref kubegone.Ref, risk string) *kubegone.Remedy {
	return ptr.To(remedy.Delete("If its server was uninstalled for good, delete what is left of its registration.", ref, risk))
}
