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
	b.Inferred = refusal.Borrowed || apiclient.KindOf(refusal.Err) == apiclient.Denied
	return []kubegone.Blocker{b}
}

// removalRefused explains why a finalizer could not be removed from object, or
// returns nil.
func (e *Explainer) removalRefused(ctx context.Context, object *apiclient.Object, finalizer string) []kubegone.Blocker {
	// The API server removes this one through the status. A patch would prove nothing, and has
	// the whole schema validated, which for a large one takes longer than a dry run may.
	if finalizer == wellknown.CRDCleanupFinalizer {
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
	preamble        = regexp.MustCompile(`(?s)^.*?(denied the request|denied request|failed calling webhook "[^"]*"):? ?`)
	invalidPreamble = regexp.MustCompile(`^\S+ "[^"]*" is invalid: (<nil>: )?`)
)

// Refused explains the server's refusal of a request, such as "its deletion",
// down to the webhook's Service where that is the trouble.
func (e *Explainer) Refused(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error, request string) kubegone.Blocker {
	kind, culprit := apiclient.KindOf(err), apiclient.Culprit(err)
	switch {
	case kind == apiclient.Conversion:
		return e.conversion(ctx, resource, err)
	case kind == apiclient.Invalid && strings.HasPrefix(request, update):
		return e.invalid(ctx, ref, resource, err, request)
	case kind != apiclient.Denied && kind != apiclient.WebhookDown:
		return Failure(ref, err, e.view.Server())
	}
	words := text.Clip(preamble.ReplaceAllString(err.Error(), ""))
	b := kubegone.Blocker{Reason: refs.Reason(err), Outlook: kubegone.OutlookNeedsAction}
	if policies := apiclient.DenyingPolicy(err); policies != nil {
		b.Object, b.Message = refs.To(policies, "", culprit), "refuses "+request+": "+words
		b.Remedy = remedy.Describe("Do what the policy asks, or have its owner change it.", b.Object)
		return b
	}

	configuration, service := e.webhook(ctx, culprit)
	subject := "webhook " + culprit
	b.Remedy = remedy.Look("", "kubectl", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations")
	if configuration != nil {
		b.Object, subject = refs.Of(configuration), "has webhook "+culprit+", which"
		b.Remedy = remedy.Describe("", b.Object)
	}
	if kind == apiclient.Denied {
		b.Message, b.Remedy.Text = subject+" refuses "+request+": "+words, "Do what the webhook asks, or have its owner change it."
		return b
	}
	b.Message, b.Remedy.Text = subject+" cannot be called, so "+request+" fails", "Get the webhook's server running again."
	if configuration != nil {
		b.Remedy.LastResort = unregister(b.Object, "Nothing enforces what its webhooks enforced.")
	}
	return e.backend(ctx, b, service, "webhook "+culprit, words)
}

// invalid explains a harmless update that fails validation. Either the object no
// longer fits its schema, or a mutating webhook spoils it on the way.
func (e *Explainer) invalid(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error, request string) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonAdmissionDenied, Object: ref, Outlook: kubegone.OutlookNeedsAction,
		Message: "fails validation, so " + request + " is refused: " + text.Clip(invalidPreamble.ReplaceAllString(err.Error(), "")),
		Remedy:  remedy.Describe("Correct the field that the server names, or relax the rule that it breaks.", ref),
	}
	if mutators := e.interceptors(ctx, apiclient.MutatingWebhooks, admissionv1.Update, resource, ref.Namespace); len(mutators) > 0 {
		var names []string
		for _, mutator := range mutators {
			names = append(names, mutator.configuration.String())
		}
		b.Message += "; updates of its kind pass through " + text.Some(slices.Compact(names))
		b.Remedy = remedy.Describe("If that webhook changes the field that the server names, make it skip objects that are being deleted. Otherwise correct the field.", mutators[0].configuration)
	}
	return b
}

// webhook finds the configuration that has a webhook, and the webhook's Service.
func (e *Explainer) webhook(ctx context.Context, name string) (*apiclient.Object, *admissionv1.ServiceReference) {
	for _, resource := range []*apiclient.Resource{apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks} {
		configurations, _ := cache.List[cache.Webhooks](ctx, e.view, resource, apiclient.Query{})
		for _, configuration := range configurations {
			for _, webhook := range configuration.Webhooks {
				if webhook.Name == name {
					return apiclient.NewObject(resource, configuration.ObjectMeta), webhook.ClientConfig.Service
				}
			}
		}
	}
	return nil, nil
}

func unregister(ref kubegone.Ref, risk string) *kubegone.Remedy {
	return ptr.To(remedy.Delete("If its server was uninstalled for good, delete what is left of its registration.", ref, risk))
}
