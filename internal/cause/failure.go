package cause

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/phrase"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/view"
)

// Failure explains a failed request about ref from its error alone.
func Failure(ref kubegone.Ref, err error, server string) kubegone.Blocker {
	words := phrase.Clip(err.Error())
	b := kubegone.Blocker{Reason: refs.Reason(err), Object: ref, Outlook: kubegone.OutlookNeedsAction}
	ping := func(text string) kubegone.Remedy {
		return remedy.Look(text, "kubectl", "get", "--raw=/readyz", "--request-timeout=5s")
	}
	switch kube.KindOf(err) {
	case kube.Forbidden:
		if view.Permanent(err) {
			b.Reason, b.Message = kubegone.ReasonProtected, "is part of Kubernetes, which never lets it be deleted"
			b.Remedy = remedy.Look("Delete the objects in it instead.", "kubectl", "get", "all", "-n", ref.Name)
			break
		}
		b.Message = "is off limits: " + words
		b.Remedy = remedy.Look("Use an account that has the right, or have it granted.", slices.Concat([]string{"kubectl", "auth", "can-i", "--list"}, remedy.In(ref.Namespace))...)
	case kube.Unauthorized:
		b.Object, b.Message = kubegone.Ref{}, "the API server at "+server+" rejected the credentials: "+words
		b.Remedy = remedy.Look("Log in again, or renew the token or certificate.", "kubectl", "auth", "whoami")
	case kube.Credentials:
		b.Object, b.Message = kubegone.Ref{}, words
		b.Remedy = remedy.Look("Run the kubeconfig's credential plugin by hand, to see what it needs.", "kubectl", "config", "view", "--minify")
	case kube.Untrusted:
		b.Object, b.Message = kubegone.Ref{}, "the API server at "+server+" cannot be reached: "+words
		b.Remedy = remedy.Look("Check the server's address and certificate authority in the kubeconfig.", "kubectl", "config", "view", "--minify")
	case kube.Unsent:
		b.Message, b.Outlook = "was not reached in time: "+words, kubegone.OutlookUnknown
		b.Remedy = ping("Run this again, with more time or a higher rate limit.")
	case kube.NotServed:
		b.Message = "cannot be read: " + words
		b.Remedy = remedy.Look("Install its CRD again, which brings back any instance that was left in storage, and delete the instances before the CRD.",
			"kubectl", "api-resources", "--api-group="+ref.Group)
	case kube.Unreadable:
		b.Message = "is stored in a form that the server cannot read: " + words
		if ref.Name == "" {
			b.Message = "objects are stored in a form that the server cannot read: " + words
		}
		b.Remedy = remedy.Look("Restore the API server's encryption key or provider. Failing that, an administrator has to remove the record.",
			"kubectl", "get", "--raw=/readyz?verbose")
	case kube.NamespaceMissing:
		b.Message = "cannot be written, since its namespace does not exist"
		b.Remedy = namespaceMissing(ref.Namespace).Remedy
		b.Remedy.Text = "Create the namespace, then try again."
	case kube.Denied, kube.Invalid, kube.Unsupported, kube.WebhookDown, kube.Conversion, kube.NamespaceTerminating:
		b.Message = "is refused by the server: " + words
		b.Remedy = remedy.Describe("Fix what the server complains of.", ref)
	default:
		b.Object, b.Outlook = kubegone.Ref{}, kubegone.OutlookUnknown
		b.Message = "the API server at " + server + " gave no usable answer: " + words
		if kube.KindOf(err) == kube.Unavailable && !kube.BuiltinGroup(ref.Group) {
			b.Message = "the API group " + ref.Group + " is unavailable: " + words
		} else {
			b.Reason = kubegone.ReasonServerUnreachable
		}
		b.Remedy = ping("Check the address, the network and the server's health, then run this again.")
	}
	return b
}
