package diagnose

import (
	"cmp"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

// Failure explains a failed request about ref from its error alone.
func Failure(ref kubegone.Ref, err error, server string) kubegone.Blocker {
	words := text.Clip(err.Error())
	b := kubegone.Blocker{Reason: refs.Reason(err), Object: ref, Outlook: kubegone.OutlookNeedsAction}
	ping := func(message string) kubegone.Remedy {
		return remedy.Look(message, "kubectl", "get", "--raw=/readyz", "--request-timeout=5s")
	}
	switch apiclient.KindOf(err) {
	case apiclient.Forbidden:
		if cache.Permanent(err) {
			b.Reason, b.Message = kubegone.ReasonProtected, "is part of Kubernetes, which never lets it be deleted"
			b.Remedy = remedy.Look("Delete the objects in it instead.", "kubectl", "get", "all", "-n", ref.Name)
			break
		}
		b.Message = "is off limits: " + words
		if ref.Kind == "" {
			b.Message = words
		}
		b.Remedy = remedy.CanI("Use an account that has the right, or have it granted.", ref.Namespace)
	case apiclient.AccessLost:
		b.Object = refs.To(apiclient.Namespaces, "", cmp.Or(ref.Namespace, ref.Name))
		b.Message = "took the caller's permissions along when it was deleted, so the caller cannot see whether all of it has gone"
		b.Remedy = remedy.Why("Have somebody with cluster-wide permissions confirm it. For a full answer next time, grant get and watch through a ClusterRoleBinding.", b.Object)
	case apiclient.Unauthorized:
		b.Object, b.Message = kubegone.Ref{}, "the API server at "+server+" rejected the credentials: "+words
		b.Remedy = remedy.Look("Log in again, or renew the token or certificate.", "kubectl", "auth", "whoami")
	case apiclient.Credentials:
		b.Object, b.Message = kubegone.Ref{}, words
		b.Remedy = remedy.Look("Run the kubeconfig's credential plugin by hand, to see what it needs.", "kubectl", "config", "view", "--minify")
	case apiclient.Untrusted:
		b.Object, b.Message = kubegone.Ref{}, "the API server at "+server+" cannot be reached: "+words
		b.Remedy = remedy.Look("Check the server's address and certificate authority in the kubeconfig.", "kubectl", "config", "view", "--minify")
	case apiclient.Throttled:
		b.Object, b.Outlook = kubegone.Ref{}, kubegone.OutlookUnknown
		b.Message = "the API server at " + server + " is throttling this caller (429): " + words
		b.Remedy = remedy.Look("Run this again with more time, or have the caller's FlowSchema given a larger priority level.", "kubectl", "get", "flowschemas,prioritylevelconfigurations")
	case apiclient.Unsent:
		b.Message, b.Outlook = "was not reached in time: "+words, kubegone.OutlookUnknown
		b.Remedy = ping("Run this again, with more time or a higher rate limit.")
	case apiclient.NotServed:
		b.Message = "cannot be read: " + words
		b.Remedy = remedy.Look("Install its CRD again, which brings back any instance that was left in storage, and delete the instances before the CRD.",
			"kubectl", "api-resources", "--api-group="+ref.Group)
	case apiclient.Unreadable:
		b.Message = "is stored in a form that the server cannot read: " + words
		if ref.Name == "" {
			b.Message = "objects are stored in a form that the server cannot read: " + words
		}
		b.Remedy = remedy.Look("Restore the API server's encryption key or provider. Failing that, an administrator has to remove the record.",
			"kubectl", "get", "--raw=/readyz?verbose")
	case apiclient.NamespaceMissing:
		b.Message = "cannot be written, since its namespace does not exist"
		b.Remedy = namespaceMissing(ref.Namespace).Remedy
		b.Remedy.Text = "Create the namespace, then try again."
	case apiclient.Denied, apiclient.Invalid, apiclient.Unsupported, apiclient.WebhookDown, apiclient.Conversion, apiclient.NamespaceTerminating:
		b.Message = "is refused by the server: " + words
		b.Remedy = remedy.Describe("Fix what the server complains of.", ref)
	default:
		b.Object, b.Outlook = kubegone.Ref{}, kubegone.OutlookUnknown
		b.Message = "the API server at " + server + " gave no usable answer: " + words
		if apiclient.KindOf(err) == apiclient.Unavailable && !apiclient.BuiltinGroup(ref.Group) {
			b.Message = "the API group " + ref.Group + " is unavailable: " + words
		} else {
			b.Reason = kubegone.ReasonServerUnreachable
		}
		b.Remedy = ping("Check the address, the network and the server's health, then run this again.")
	}
	return b
}
