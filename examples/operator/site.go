package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
)

// Site is a web site to publish, as NAME.NAMESPACE.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   SiteSpec   `json:"spec"`
	Status SiteStatus `json:"status,omitzero"`
}

// SiteSpec is what a Site's user asks for.
type SiteSpec struct {
	// Login names a Secret whose key "token" opens the DNS provider.
	Login string `json:"login"`
}

// SiteStatus is how a Site stands.
type SiteStatus struct {
	Published  bool               `json:"published,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SiteList is a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Site `json:"items"`
}

// host names the Site's DNS record and its children.
func (s *Site) host() string { return s.Name + "." + s.Namespace }

// DeepCopyObject implements [runtime.Object].
func (s *Site) DeepCopyObject() runtime.Object {
	status := SiteStatus{Published: s.Status.Published, Conditions: slices.Clone(s.Status.Conditions)}
	return &Site{TypeMeta: s.TypeMeta, ObjectMeta: *s.DeepCopy(), Spec: s.Spec, Status: status}
}

// DeepCopyObject implements [runtime.Object].
func (l *SiteList) DeepCopyObject() runtime.Object {
	list := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, site := range l.Items {
		list.Items = append(list.Items, *site.DeepCopyObject().(*Site))
	}
	return list
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(builtin.AddToScheme(scheme))
	version := schema.GroupVersion{Group: "web.example.org", Version: "v1"}
	scheme.AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
