package diagnose

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// APIBlockers explains the failed lists that Kubernetes' own controllers have
// too, and that keep a namespace or CRD from going. The caller's lack of permissions
// is not one.
func (e *Explainer) APIBlockers(ctx context.Context, listErrors []cache.ListError) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, failed := range listErrors {
		switch apiclient.KindOf(failed.Err) {
		case apiclient.Unavailable:
			blockers = append(blockers, e.unavailable(ctx, failed.Resource)...)
		case apiclient.Conversion:
			blockers = append(blockers, e.conversion(ctx, failed.Resource, failed.Err.Error()))
		case apiclient.Unreadable:
			blockers = append(blockers, Failure(refs.To(failed.Resource, "", ""), failed.Err, ""))
		default:
		}
	}
	return lists.DistinctBy(blockers, nameOfObject)
}

// Unread explains a failure to read an object, down to the Service behind it.
func (e *Explainer) Unread(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error) kubegone.Blocker {
	if resource != nil && ctx.Err() == nil {
		if blockers := e.APIBlockers(ctx, []cache.ListError{{Resource: resource, Err: err}}); len(blockers) > 0 {
			return blockers[0]
		}
	}
	return Failure(ref, err, e.view.Server())
}

func (e *Explainer) unavailable(ctx context.Context, resource *apiclient.Resource) []kubegone.Blocker {
	if !resource.Custom() {
		return nil
	}
	ref := refs.To(apiclient.APIServices, "", resource.Version+"."+resource.Group)
	b := kubegone.Blocker{
		Reason: kubegone.ReasonAPIUnavailable, Object: ref, Outlook: kubegone.OutlookNeedsAction,
		Message: "is unavailable, and until it is back no namespace can finish deleting",
		Remedy:  remedy.Describe("Get the server behind that API running again.", ref),
	}
	b.Remedy.LastResort = unregister(ref, "Objects that the API stores are not cleaned up, and its clients fail.")
	service, err := cache.Get[cache.Registration](ctx, e.view, apiclient.APIServices, "", ref.Name)
	switch {
	case cache.Absent(err):
		return nil
	case err != nil:
		return []kubegone.Blocker{b}
	}
	b.Object.UID = service.UID
	for _, c := range service.Status.Conditions {
		if c.Type == "Available" && c.Status != "True" {
			return []kubegone.Blocker{e.backend(ctx, b, service.Spec.Service, "the API "+ref.Name, text.Clip(join(c.Reason, c.Message)))}
		}
	}
	return nil // it has come back since discovery was read
}

func (e *Explainer) conversion(ctx context.Context, resource *apiclient.Resource, words string) kubegone.Blocker {
	ref := refs.To(apiclient.CRDs, "", resource.String())
	b := kubegone.Blocker{
		Reason: kubegone.ReasonConversionFailing, Object: ref, Outlook: kubegone.OutlookNeedsAction,
		Message: "has a failing conversion webhook, so its instances cannot be read or deleted",
		Remedy:  remedy.Describe("Get the conversion webhook's server running again.", ref),
	}
	b.Remedy.LastResort = ptr.To(remedy.Patch("If its server was uninstalled for good, turn conversion off.", ref,
		"Instances in every namespace are served unconverted, and lose fields if they are written.", `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`))
	var service *admissionv1.ServiceReference
	if crd, err := cache.Get[cache.Registration](ctx, e.view, apiclient.CRDs, "", ref.Name); err == nil {
		b.Object.UID, service = crd.UID, crd.Converter()
	}
	return e.backend(ctx, b, service, "the conversion webhook of "+ref.Name, text.Clip(words))
}

// backend follows b, which is about a server that fails, to that server's
// Service. If nothing is wrong there, b is left with the error's own words. The
// leaf repeats what is served, since error strings quote it alone.
func (e *Explainer) backend(ctx context.Context, b kubegone.Blocker, named *admissionv1.ServiceReference, served, words string) kubegone.Blocker {
	if named != nil {
		if down := e.service(ctx, b, named, served); down != nil {
			return because(b, down...)
		}
	}
	b.Message = join(b.Message, words)
	if strings.Contains(words, "x509:") {
		b.Remedy.Text = "Renew the server's certificate, or correct the caBundle here. Restarting the server often does both."
	}
	return b
}

// service explains the Service behind a failing registration, if anything is wrong with it.
func (e *Explainer) service(ctx context.Context, registration kubegone.Blocker, named *admissionv1.ServiceReference, served string) []kubegone.Blocker {
	b := kubegone.Blocker{Reason: registration.Reason, Object: refs.To(apiclient.Services, named.Namespace, named.Name), Outlook: kubegone.OutlookNeedsAction}
	unregister := registration.Remedy.LastResort
	service, err := cache.Get[corev1.Service](ctx, e.view, apiclient.Services, named.Namespace, named.Name)
	if cache.Absent(err) {
		b.Message = "does not exist, so nothing answers for " + served
		b.Remedy = withAdvice(*unregister, unregister.Text+" Otherwise install that server again.")
		return []kubegone.Blocker{b}
	}
	if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	query := apiclient.Query{Namespace: named.Namespace, Labels: discoveryv1.LabelServiceName + "=" + named.Name}
	endpoints, err := cache.List[discoveryv1.EndpointSlice](ctx, e.view, apiclient.EndpointSlices, query)
	if err != nil || slices.ContainsFunc(endpoints, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	}) {
		return nil
	}
	b.Object.UID, b.Message = service.UID, "has no ready endpoints: no running pod answers for "+served
	b.Remedy = remedy.Describe("Get the pods behind that Service running again.", b.Object)
	b.Remedy.LastResort = unregister
	if len(service.Spec.Selector) == 0 {
		return []kubegone.Blocker{b}
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	deployments, _ := e.view.ListMetadata(ctx, apiclient.Deployments, apiclient.Query{Namespace: named.Namespace})
	for _, deployment := range deployments {
		if w, err := controller.ReadWorkload(ctx, e.view, deployment); err == nil && selector.Matches(labels.Set(w.Template.Labels)) {
			if down := e.unready(ctx, b.Reason, w); down != nil {
				return []kubegone.Blocker{because(b, down...)}
			}
		}
	}
	pods, _ := cache.List[corev1.Pod](ctx, e.view, apiclient.Pods, apiclient.Query{Namespace: named.Namespace, Labels: selector.String()})
	return []kubegone.Blocker{because(b, e.firstTrouble(ctx, pods)...)}
}
