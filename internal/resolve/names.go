package resolve

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file looks for mistakes in names and namespaces. A target with one finds
// no object, and finding none is a success.

// hintTimeout bounds the reads that only help to notice such a mistake.
const hintTimeout = 3 * time.Second

// A nameRule says which names the API server accepts for a kind.
type nameRule struct {
	allows func(name string) bool
	// words continue the sentence "A name is".
	words string
}

var (
	dnsSubdomain = nameRule{
		func(name string) bool { return len(content.IsDNS1123Subdomain(name)) == 0 },
		"at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end",
	}
	dnsLabel = nameRule{
		func(name string) bool { return len(content.IsDNS1123Label(name)) == 0 },
		"at most 63 lower-case letters, digits and '-', with a letter or digit at each end",
	}
	ipAddress = nameRule{
		func(name string) bool {
			_, err := netip.ParseAddr(name)
			return err == nil
		},
		"an IP address",
	}
)

// subdomainKinds are, by group, the built-in kinds whose names are DNS subdomains
// or narrower. RBAC's kinds, Event, PodDisruptionBudget, CertificateSigningRequest,
// CSIDriver and others take more, so a kind that is not known takes any name.
var subdomainKinds = map[string][]string{
	"": {
		"ConfigMap", "Endpoints", "LimitRange", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod", "PodTemplate",
		"ReplicationController", "ResourceQuota", "Secret", "ServiceAccount",
	},
	"admissionregistration.k8s.io": {"MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apps":                         {"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
	"autoscaling":                  {"HorizontalPodAutoscaler"},
	"batch":                        {"CronJob", "Job"},
	"coordination.k8s.io":          {"Lease"},
	"discovery.k8s.io":             {"EndpointSlice"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"Ingress", "IngressClass", "NetworkPolicy", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"resource.k8s.io":              {"DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
}

// ruleOf returns the rule for a kind's names, or nil if it may take any.
func ruleOf(resource *apiclient.Resource) *nameRule {
	switch {
	case resource.Is(apiclient.Namespaces, apiclient.Services):
		return &dnsLabel
	case resource.Group == "networking.k8s.io" && resource.Kind == "IPAddress":
		return &ipAddress
	case resource.MayBeAggregated():
		return nil
	case resource.Custom(), slices.Contains(subdomainKinds[resource.Group], resource.Kind):
		return &dnsSubdomain
	}
	return nil
}

// checkNames refuses a name that no object of its kind can have. A name that is
// given for several kinds, as in "deploy,svc NAME", has to suit only one.
func checkNames(matches []Match) error {
	type mention struct{ name, source string }
	var impossible []Match
	possible := map[mention]bool{}
	for _, match := range matches {
		if match.Resource == nil || match.Target.Name == "" {
			continue
		}
		rule := ruleOf(match.Resource)
		allowed := match.Object != nil || match.Successor || rule == nil || rule.allows(match.Target.Name)
		if allowed {
			possible[mention{match.Target.Name, match.Target.Source}] = true
		} else {
			impossible = append(impossible, match)
		}
	}
	for _, match := range impossible {
		if !possible[mention{match.Target.Name, match.Target.Source}] {
			return invalid(match.Target, fmt.Errorf("no %s can have the name %q: a name is %s", match.Resource.Kind, match.Target.Name, ruleOf(match.Resource).words))
		}
	}
	return nil
}

// checkJoined refuses a name that no object has, if it is a list of names of which one has. Some kinds
// allow commas and spaces in a name.
func checkJoined(ctx context.Context, c *operation.Call, matches []Match) error {
	var parts []Match
	for _, match := range matches {
		words := strings.FieldsFunc(match.Target.Name, func(r rune) bool { return r == ',' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		isAbsent := match.Resource != nil && match.Object == nil && match.Err == nil && match.Target.UID == ""
		if !isAbsent || slices.Contains(words, match.Target.Name) {
			continue
		}
		for _, match.Ref.Name = range words {
			parts = append(parts, match)
		}
	}
	found, _ := readMatches(ctx, c, parts, false)
	for _, part := range found {
		if part.Object != nil {
			return invalid(part.Target, fmt.Errorf("there is no such object, but there is %s; give each name by itself", part.Ref))
		}
	}
	return nil
}

// checkSpelling refuses a kind that is not served, if one that is spelled much like it has
// an object that the target would mean, and that no other target does.
func checkSpelling(ctx context.Context, c *operation.Call, matches []Match) error {
	suspects := lists.Where(matches, func(match Match) bool { return match.Unserved() && match.lookalike != nil })
	for i, suspect := range suspects {
		suspects[i].Resource, suspects[i].Target.UID = suspect.lookalike, ""
		if !suspect.lookalike.Namespaced {
			suspects[i].Ref.Namespace = ""
		}
	}
	meant, _ := readMatches(ctx, c, suspects, false)
	for _, match := range meant {
		isTarget := slices.ContainsFunc(matches, func(other Match) bool { return other.Ref == match.Ref })
		if match.Object != nil && !isTarget {
			s := typeArgOf(match.Target)
			return invalid(match.Target, fmt.Errorf("the server has no type %q, but it has %s%s", s, match.Ref, s.hint(match.Resource)))
		}
	}
	return nil
}

// warnOfMissingNamespaces reports each namespace that was searched in vain because
// it does not exist. Asked still has the selectors, which found has replaced by
// what they select.
func warnOfMissingNamespaces(ctx context.Context, c *operation.Call, asked, found []Match) {
	settled := map[string]bool{"": true}
	for _, match := range found {
		// A UID shows that the namespace was the right one, and an error says more.
		if match.Ref.UID != "" || match.Err != nil {
			settled[match.Ref.Namespace] = true
		}
		// A namespace that is itself a target is meant to be missing in the end.
		if refs.IsNamespace(c.View.Catalog(), match.Ref) {
			settled[match.Ref.Name] = true
		}
	}
	var empty []string
	for _, match := range asked {
		if match.Resource != nil && !settled[match.Ref.Namespace] {
			empty, settled[match.Ref.Namespace] = append(empty, match.Ref.Namespace), true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, min(hintTimeout, c.StepTimeout()))
	defer cancel()
	// The call does not need the answers, so a failure is not listed as unseen.
	reader := c.Reader.Quiet().Within(hintTimeout)
	errs := parallel.Map(empty, func(name string) error {
		_, err := reader.Metadata(ctx, apiclient.Namespaces, "", name)
		return err
	})
	var findings []kubegone.Finding
	for i, err := range errs {
		if apiclient.KindOf(err) == apiclient.Missing {
			findings = append(findings, kubegone.Finding{
				Check: "namespace", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonNamespaceMissing,
				Object: refs.To(apiclient.Namespaces, "", empty[i]), Message: "does not exist, so nothing was found in it",
				Remedy: remedy.Look("If it should be there, check its spelling and the cluster.", "kubectl", "get", "namespaces"),
			})
		}
	}
	c.Report(findings...)
}
