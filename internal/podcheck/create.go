package podcheck

import (
	"context"
	"slices"
	"strings"

	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// accepted sends a dry run of the creation, and reports whether the namespace is usable.
func (ch *checker) accepted(ctx context.Context, w *Workload) bool {
	if w.Resource == nil {
		return true
	}
	if w.Resource.Version != w.Target.Version {
		if lists.None(ch.all, w.definedBy) {
			finding := w.NotServed(kubegone.SeverityBlocking)
			finding.Message = "is of version " + w.Target.Version + ", which this cluster does not serve; it has " + w.Resource.Version
			w.Findings = append(w.Findings, finding)
		}
		return true
	}
	whole := w.whole.DeepCopy()
	whole.SetNamespace(w.Ref.Namespace)
	whole.SetResourceVersion("")
	_, err := apiclient.Create(ctx, ch.Reader.DryRun(), apiclient.Write{Resource: w.Resource, Namespace: w.Ref.Namespace}, whole)
	kind := apiclient.KindOf(err)
	if apierrors.IsNotFound(err) && ch.roleIsComing(w) {
		return true // the server looks up a binding's role, unless the caller may bind any
	}
	if kind == apiclient.Forbidden && !ch.mayCreate(ctx, w) {
		ch.View.RecordUnseen(ctx, "create", w.Resource, w.Ref.Namespace, err)
		w.Barred, kind = err, ch.stateOf(ctx, w.Ref.Namespace)
	}
	namespace := refs.To(apiclient.Namespaces, "", w.Ref.Namespace)
	switch {
	case kind == apiclient.OK, kind == apiclient.Exists, kind == apiclient.NoDryRun, kind == apiclient.NamespaceMissing && ch.coming(apiclient.Namespaces, "", namespace.Name) != nil:
	case kind == apiclient.NamespaceMissing:
		w.report("namespace", kubegone.SeverityBlocking, kubegone.Blocker{
			Reason: kubegone.ReasonNamespaceMissing, Object: namespace, Message: "does not exist",
			Remedy: remedy.Run("Create the namespace.", "None.", "kubectl", "create", "namespace", namespace.Name),
		})
		return false
	case kind == apiclient.NamespaceTerminating:
		w.report("namespace", kubegone.SeverityBlocking, kubegone.Blocker{
			Reason: kubegone.ReasonNamespaceTerminating, Object: namespace, Message: "is being deleted, and accepts no new objects",
			Remedy: remedy.Why("Use another namespace, or let this one finish.", namespace),
		})
		return false
	case kind.Refusal():
		ch.refused(ctx, w, err)
	default:
		w.Err = err
	}
	return true
}

// roleIsComing reports whether w is a binding whose role is among the objects.
func (ch *checker) roleIsComing(w *Workload) bool {
	role, _, _ := unstructured.NestedString(w.whole.Object, "roleRef", "name")
	return ch.coming(apiclient.Roles, w.Ref.Namespace, role) != nil || ch.coming(apiclient.ClusterRoles, "", role) != nil
}

// mayCreate tells a 403 of the server's own admission, such as a quota or Pod
// Security, from one that is about the caller. Creating a role or a binding takes
// the permissions that it grants too, so those are always about the caller.
func (ch *checker) mayCreate(ctx context.Context, w *Workload) bool {
	if w.Resource.Group == rbacv1.GroupName {
		return false
	}
	allowed, _ := ch.View.CallerMay(ctx, cache.Access{Verb: "create", Resource: w.Resource, Namespace: w.Ref.Namespace})
	return allowed
}

// stateOf returns how a namespace would answer a create, as far as reading it shows.
func (ch *checker) stateOf(ctx context.Context, name string) apiclient.FailureKind {
	if name == "" {
		return apiclient.OK
	}
	switch namespace, err := ch.View.Metadata(ctx, apiclient.Namespaces, "", name); {
	case cache.Absent(err):
		return apiclient.NamespaceMissing
	case err == nil && namespace.Terminating():
		return apiclient.NamespaceTerminating
	}
	return apiclient.OK
}

func (ch *checker) refused(ctx context.Context, w *Workload, err error) {
	var b kubegone.Blocker
	switch kind := apiclient.KindOf(err); {
	case kind == apiclient.Forbidden && ch.premature(err):
		return
	case kind == apiclient.Forbidden, kind == apiclient.Invalid:
		b = kubegone.Blocker{
			Reason: kubegone.ReasonAdmissionDenied, Object: w.Ref, Message: "would not be accepted: " + text.Clip(err.Error()),
			Remedy: remedy.Look("Change the object, or the rule that it breaks.", "kubectl", "explain", w.Resource.Name, "--api-version="+w.whole.GetAPIVersion()),
		}
		if kind == apiclient.Forbidden && w.Resource.Is(apiclient.Pods) {
			b.Remedy = diagnose.PodRefused(w.Ref, err.Error())
		}
	default:
		b = ch.explainer.Refused(ctx, w.Ref, w.Resource, err, "the creation of "+w.Ref.String())
	}
	// An object that exists is updated or replaced, and may be what holds the port
	// or fills the quota.
	severity := kubegone.SeverityBlocking
	if w.whole.GetName() != "" {
		if _, err := ch.View.Metadata(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name); err == nil {
			severity = kubegone.SeverityWarning
		}
	}
	w.report("admission", severity, b)
}

// premature reports whether a pod was refused for lack of a class that is coming,
// or of its account, which has a check of its own.
func (ch *checker) premature(err error) bool {
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	return says("error looking up service account") || slices.ContainsFunc(ch.all, func(other *Workload) bool {
		priority := other.Ref.Group == schedulingv1.GroupName && says("no PriorityClass with name "+other.Ref.Name+" ")
		runtime := other.Ref.Group == nodev1.GroupName && says(`RuntimeClass "`+other.Ref.Name+`" not found`)
		return priority || runtime
	})
}
