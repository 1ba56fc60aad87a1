package finalizer

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/text"
)

// scope keeps a release within the namespaces that its targets give. It sets
// items, and returns a refusal for each target that a namespace cannot narrow.
func (r *release) scope() []kubegone.Finding {
	var findings []kubegone.Finding
	report := func(severity kubegone.Severity, ref kubegone.Ref, message string) {
		findings = append(findings, kubegone.Finding{
			Check: "scope", Severity: severity, Reason: kubegone.ReasonPolicyConflict, Object: ref, Message: message,
			Remedy: remedy.On("Name the objects, or drop the namespace if those of the whole cluster are meant.", remedy.Harmless, "kubectl get", kubegone.Ref{Group: ref.Group, Kind: ref.Kind}),
		})
	}
	for _, match := range r.Selection().Misscoped() {
		report(kubegone.SeverityBlocking, refs.To(match.Resource, "", ""), "is cluster-scoped, so namespace "+match.Target.Namespace+" does not narrow what is released")
	}

	// given holds the namespaces that each target came with; "" stands for all.
	given := map[kubegone.Ref][]string{}
	for _, match := range r.Selection().Matches {
		given[match.Ref] = append(given[match.Ref], match.Target.Namespace)
		named := match.Object != nil && match.Target.Name != "" && match.Target.Namespace != ""
		if named && match.Object.IsNamespace() && match.Ref.Name != match.Target.Namespace {
			report(kubegone.SeverityBlocking, match.Ref, "is outside namespace "+match.Target.Namespace+", to which this release is limited")
		}
	}

	outside := map[*affected.Item][]*affected.Item{}
	for _, item := range r.Items() {
		containers := r.Parents(item, graph.Contains)
		reaches := func(container *affected.Item) bool {
			namespaces := given[container.Ref()]
			isNamedNamespace := container.IsNamespace() && container.IsTarget()
			return isNamedNamespace || slices.Contains(namespaces, "") || slices.Contains(namespaces, item.Namespace)
		}
		// A target that was forced away has left it in storage.
		isOfTarget := refs.IsNamespace(r.View().Catalog(), item.Parent) && item.Parent.Name == item.Namespace
		wasStranded := isOfTarget && len(containers) == 0
		switch {
		case item.Role == kubegone.RoleTarget, wasStranded, slices.ContainsFunc(containers, reaches):
			r.items = append(r.items, item)
		case len(item.Finalizers) > 0 && len(containers) > 0:
			outside[containers[0]] = append(outside[containers[0]], item)
		}
	}
	for _, crd := range r.Targets() {
		instances, namespaces := outside[crd], text.Some(given[crd.Ref()])
		switch {
		case len(instances) == 0:
			continue
		case instances[0].Namespace == "":
			report(kubegone.SeverityBlocking, crd.Ref(), "has cluster-scoped instances, so namespace "+namespaces+" does not narrow what is released")
		default:
			report(kubegone.SeverityWarning, crd.Ref(), "stays for "+text.Count(len(instances), "instance")+" outside namespace "+namespaces+", which this release leaves alone")
		}
		r.narrowed = append(r.narrowed, crd)
	}
	return findings
}
