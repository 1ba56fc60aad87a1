package apiclient

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Resource is a kind as the server serves it at one version. It is never
// changed once made.
type Resource struct {
	Group, Version, Kind string
	// Name is the plural that appears in URLs and in RBAC.
	Name       string
	Singular   string
	Namespaced bool

	Verbs, ShortNames, Categories []string

	// isNamespace says that the catalog has the kind as standing for a namespace.
	isNamespace bool
}

// GroupKind identifies the kind across versions.
func (r *Resource) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// GroupResource identifies the resource across versions.
func (r *Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}
}

// Is reports whether r is any of the kinds, at whatever version.
func (r *Resource) Is(kinds ...*Resource) bool {
	return slices.ContainsFunc(kinds, func(other *Resource) bool { return r.Kind == other.Kind && r.Group == other.Group })
}

// Can reports whether the server has the verb for this resource.
func (r *Resource) Can(verb string) bool { return slices.Contains(r.Verbs, verb) }

// String returns "plural.group", which kubectl understands and which is also
// the name of a custom kind's CRD.
func (r *Resource) String() string { return r.GroupResource().String() }

// Custom reports whether the kind comes from a CRD or an aggregated API.
func (r *Resource) Custom() bool { return !builtinGroups[r.Group] }

// CRDVerbs is how discovery lists the verbs of a CRD that is not terminating.
// Other servers sort theirs.
var CRDVerbs = []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"}

// MayBeAggregated reports whether discovery leaves it open that another server
// than kube-apiserver serves the kind.
func (r *Resource) MayBeAggregated() bool { return r.Custom() && !slices.Equal(r.Verbs, CRDVerbs) }

// builtinGroups is read from client-go's scheme before a program adds its own kinds.
var builtinGroups = func() map[string]bool {
	groups := map[string]bool{CRDs.Group: true, APIServices.Group: true, metav1.GroupName: true}
	for _, version := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		if !strings.Contains(version.Group, ".") || strings.HasSuffix(version.Group, ".k8s.io") {
			groups[version.Group] = true
		}
	}
	return groups
}()

// BuiltinGroup reports whether the API group is part of Kubernetes itself, or has
// a name that no CRD's group can have.
func BuiltinGroup(group string) bool { return builtinGroups[group] || !strings.Contains(group, ".") }

func (r *Resource) path(namespace, name string) string {
	path := versionPath(r.Group, r.Version)
	if r.Namespaced && namespace != "" {
		path += "/namespaces/" + namespace
	}
	path += "/" + r.Name
	if name != "" {
		path += "/" + name
	}
	return path
}

func versionPath(group, version string) string {
	if group == "" {
		return "/api/" + version
	}
	return "/apis/" + group + "/" + version
}

func namespaced(group, kind, name string) *Resource {
	return &Resource{Group: group, Version: "v1", Kind: kind, Name: name, Namespaced: true}
}

func clusterScoped(group, kind, name string) *Resource {
	return &Resource{Group: group, Version: "v1", Kind: kind, Name: name}
}

// The built-in kinds that explanations read, which need no discovery.
var (
	ConfigMaps             = namespaced("", "ConfigMap", "configmaps")
	Endpoints              = namespaced("", "Endpoints", "endpoints")
	Events                 = namespaced("", "Event", "events")
	PVCs                   = namespaced("", "PersistentVolumeClaim", "persistentvolumeclaims")
	Pods                   = namespaced("", "Pod", "pods")
	ReplicationControllers = namespaced("", "ReplicationController", "replicationcontrollers")
	Secrets                = namespaced("", "Secret", "secrets")
	ServiceAccounts        = namespaced("", "ServiceAccount", "serviceaccounts")
	Services               = namespaced("", "Service", "services")
	Namespaces             = clusterScoped("", "Namespace", "namespaces")
	Nodes                  = clusterScoped("", "Node", "nodes")
	PVs                    = clusterScoped("", "PersistentVolume", "persistentvolumes")

	ControllerRevisions = namespaced("apps", "ControllerRevision", "controllerrevisions")
	DaemonSets          = namespaced("apps", "DaemonSet", "daemonsets")
	Deployments         = namespaced("apps", "Deployment", "deployments")
	ReplicaSets         = namespaced("apps", "ReplicaSet", "replicasets")
	StatefulSets        = namespaced("apps", "StatefulSet", "statefulsets")
	CronJobs            = namespaced("batch", "CronJob", "cronjobs")
	Jobs                = namespaced("batch", "Job", "jobs")

	Roles               = namespaced("rbac.authorization.k8s.io", "Role", "roles")
	RoleBindings        = namespaced("rbac.authorization.k8s.io", "RoleBinding", "rolebindings")
	ClusterRoles        = clusterScoped("rbac.authorization.k8s.io", "ClusterRole", "clusterroles")
	ClusterRoleBindings = clusterScoped("rbac.authorization.k8s.io", "ClusterRoleBinding", "clusterrolebindings")

	ValidatingWebhooks = clusterScoped("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
	MutatingWebhooks   = clusterScoped("admissionregistration.k8s.io", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
	Policies           = clusterScoped("admissionregistration.k8s.io", "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
	PolicyBindings     = clusterScoped("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")
	MutatingPolicies   = clusterScoped("admissionregistration.k8s.io", "MutatingAdmissionPolicy", "mutatingadmissionpolicies")

	APIServices       = clusterScoped("apiregistration.k8s.io", "APIService", "apiservices")
	CRDs              = clusterScoped("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions")
	CSIDrivers        = clusterScoped("storage.k8s.io", "CSIDriver", "csidrivers")
	CSINodes          = clusterScoped("storage.k8s.io", "CSINode", "csinodes")
	DisruptionBudgets = namespaced("policy", "PodDisruptionBudget", "poddisruptionbudgets")
	EndpointSlices    = namespaced("discovery.k8s.io", "EndpointSlice", "endpointslices")
	Leases            = namespaced("coordination.k8s.io", "Lease", "leases")
	VolumeAttachments = clusterScoped("storage.k8s.io", "VolumeAttachment", "volumeattachments")
	StorageClasses    = clusterScoped("storage.k8s.io", "StorageClass", "storageclasses")

	AccessReviews      = clusterScoped("authorization.k8s.io", "SubjectAccessReview", "subjectaccessreviews")
	LocalAccessReviews = namespaced("authorization.k8s.io", "LocalSubjectAccessReview", "localsubjectaccessreviews")
	SelfAccessReviews  = clusterScoped("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
	SelfRulesReviews   = clusterScoped("authorization.k8s.io", "SelfSubjectRulesReview", "selfsubjectrulesreviews")
	SelfReviews        = clusterScoped("authentication.k8s.io", "SelfSubjectReview", "selfsubjectreviews")
)
