package apiclient

import (
	"slices"
	"strings"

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
}

// GroupKind identifies the kind across versions.
func (r *Resource) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// Is reports whether r is any of the kinds, at whatever version.
func (r *Resource) Is(kinds ...*Resource) bool {
	return slices.ContainsFunc(kinds, func(other *Resource) bool { return r.Kind == other.Kind && r.Group == other.Group })
}

// Can reports whether the server has the verb for this resource.
func (r *Resource) Can(verb string) bool { return slices.Contains(r.Verbs, verb) }

// String returns "plural.group", which kubectl understands and which is also
// the name of a custom kind's CRD.
func (r *Resource) String() string {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}.String()
}

// Custom reports whether the kind comes from a CRD or an aggregated API.
func (r *Resource) Custom() bool { return !BuiltinGroup(r.Group) }

// BuiltinGroup reports whether the API group is part of Kubernetes itself.
func BuiltinGroup(group string) bool {
	return !strings.Contains(group, ".") || group == CRDs.Group || group == APIServices.Group ||
		strings.HasSuffix(group, ".k8s.io") && scheme.Scheme.IsGroupRegistered(group)
}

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

func namespaced(group, kind, name string, shortNames ...string) *Resource {
	return &Resource{Group: group, Version: "v1", Kind: kind, Name: name, ShortNames: shortNames, Namespaced: true}
}

func clusterScoped(group, kind, name string, shortNames ...string) *Resource {
	return &Resource{Group: group, Version: "v1", Kind: kind, Name: name, ShortNames: shortNames}
}

// The built-in kinds that explanations read, which need no discovery.
var (
	ConfigMaps             = namespaced("", "ConfigMap", "configmaps", "cm")
	Events                 = namespaced("", "Event", "events")
	PVCs                   = namespaced("", "PersistentVolumeClaim", "persistentvolumeclaims", "pvc")
	Pods                   = namespaced("", "Pod", "pods", "po")
	ReplicationControllers = namespaced("", "ReplicationController", "replicationcontrollers")
	Secrets                = namespaced("", "Secret", "secrets")
	ServiceAccounts        = namespaced("", "ServiceAccount", "serviceaccounts", "sa")
	Services               = namespaced("", "Service", "services", "svc")
	Namespaces             = clusterScoped("", "Namespace", "namespaces")
	Nodes                  = clusterScoped("", "Node", "nodes", "no")
	PVs                    = clusterScoped("", "PersistentVolume", "persistentvolumes", "pv")

	ControllerRevisions = namespaced("apps", "ControllerRevision", "controllerrevisions")
	DaemonSets          = namespaced("apps", "DaemonSet", "daemonsets", "ds")
	Deployments         = namespaced("apps", "Deployment", "deployments", "deploy")
	ReplicaSets         = namespaced("apps", "ReplicaSet", "replicasets", "rs")
	StatefulSets        = namespaced("apps", "StatefulSet", "statefulsets", "sts")
	CronJobs            = namespaced("batch", "CronJob", "cronjobs", "cj")
	Jobs                = namespaced("batch", "Job", "jobs")

	Roles               = namespaced("rbac.authorization.k8s.io", "Role", "roles")
	RoleBindings        = namespaced("rbac.authorization.k8s.io", "RoleBinding", "rolebindings")
	ClusterRoles        = clusterScoped("rbac.authorization.k8s.io", "ClusterRole", "clusterroles")
	ClusterRoleBindings = clusterScoped("rbac.authorization.k8s.io", "ClusterRoleBinding", "clusterrolebindings")

	ValidatingWebhooks = clusterScoped("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
	MutatingWebhooks   = clusterScoped("admissionregistration.k8s.io", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
	Policies           = clusterScoped("admissionregistration.k8s.io", "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
	MutatingPolicies   = clusterScoped("admissionregistration.k8s.io", "MutatingAdmissionPolicy", "mutatingadmissionpolicies")

	APIServices       = clusterScoped("apiregistration.k8s.io", "APIService", "apiservices")
	CRDs              = clusterScoped("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions")
	EndpointSlices    = namespaced("discovery.k8s.io", "EndpointSlice", "endpointslices")
	Leases            = namespaced("coordination.k8s.io", "Lease", "leases")
	VolumeAttachments = clusterScoped("storage.k8s.io", "VolumeAttachment", "volumeattachments")

	AccessReviews      = clusterScoped("authorization.k8s.io", "SubjectAccessReview", "subjectaccessreviews")
	LocalAccessReviews = namespaced("authorization.k8s.io", "LocalSubjectAccessReview", "localsubjectaccessreviews")
	SelfAccessReviews  = clusterScoped("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
	SelfReviews        = clusterScoped("authentication.k8s.io", "SelfSubjectReview", "selfsubjectreviews")
)
