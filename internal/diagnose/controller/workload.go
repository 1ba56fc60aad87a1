package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Workload is any built-in kind that runs pods, or a pod.
type Workload struct {
	*apiclient.Object
	Template corev1.PodTemplateSpec
	// Selector chooses its pods; it is empty for a pod and for a CronJob.
	Selector string
	// Replicas is nil for the kinds that have no such field.
	Replicas   *int32
	Ready      int32
	Conditions []cache.Condition
}

// Account returns the account that the workload's pods run as.
func (w *Workload) Account() Account {
	return Account{Namespace: w.Namespace, Name: cmp.Or(w.Template.Spec.ServiceAccountName, "default")}
}

// Settings names the workload's ServiceAccount, and what its pod template refers to, such as Secrets. The IDs have no UID.
func (w *Workload) Settings(catalog *wellknown.Catalog) sets.Set[apiclient.ID] {
	names := sets.New(apiclient.Named(apiclient.ServiceAccounts, w.Namespace, w.Account().Name).ID)
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Annotations: w.Template.Annotations}, Spec: w.Template.Spec}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod) // any pod converts
	for _, link := range links.Of(catalog, apiclient.Pods.GroupKind(), fields) {
		names.Insert(apiclient.IDOf(link.Kind(), link.Namespace, link.Name, ""))
	}
	return names
}

// workloadNames are the things that a workload is called.
type workloadNames struct {
	own name
	// programs are its containers' commands, and images the last part of their images.
	programs, images, containers []name
	// others are its labels, its ServiceAccount and its containers.
	others []name
	// context is what it shares with its project: its namespace and repositories.
	context []name
	// settings are its containers' arguments and the values of their variables.
	settings []name
}

func (w *Workload) names() workloadNames {
	names := workloadNames{own: nameOf(w.Name), context: namesOf(w.Namespace, w.Labels["app.kubernetes.io/part-of"])}
	for _, container := range w.Template.Spec.Containers {
		repository, _, _ := strings.Cut(container.Image, "@")
		folder, image := path.Split(repository)
		image, _, _ = strings.Cut(image, ":")
		// A registry's host says nothing about a project.
		folder = registryHost.ReplaceAllString(folder, "")
		names.images = append(names.images, namesOf(image)...)
		names.context = append(names.context, namesOf(folder)...)
		names.containers = append(names.containers, nameOf(container.Name))
		if len(container.Command) > 0 {
			names.programs = append(names.programs, nameOf(path.Base(container.Command[0])))
		}
		names.settings = slices.Concat(names.settings, namesOf(container.Command...), namesOf(container.Args...))
		for _, variable := range container.Env {
			names.settings = append(names.settings, namesOf(variable.Value)...)
		}
	}
	names.others = slices.Concat(metadataNames(w.Object)[1:], namesOf(w.Account().Name), names.containers)
	return names
}

var registryHost = regexp.MustCompile(`^[^/]*[.:][^/]*/`)

// all returns the names of the workload itself.
func (n workloadNames) all() []name {
	return slices.Concat([]name{n.own}, n.programs, n.images, n.others)
}

// everything returns its project's names too.
func (n workloadNames) everything() []name { return append(n.all(), n.context...) }

// metadataNames returns a workload's name, and then those in its labels.
func metadataNames(object *apiclient.Object) []name {
	return append([]name{nameOf(object.Name)}, namesOf(object.Labels["app.kubernetes.io/name"], object.Labels["app"])...)
}

// anyWorkload has the fields of every workload kind.
type anyWorkload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              workloadSpec `json:"spec"`
	Status            struct {
		ReadyReplicas int32             `json:"readyReplicas"`
		NumberReady   int32             `json:"numberReady"`
		Conditions    []cache.Condition `json:"conditions"`
	} `json:"status"`
}

type workloadSpec struct {
	corev1.PodSpec
	Replicas    *int32                  `json:"replicas"`
	Selector    json.RawMessage         `json:"selector"`
	Template    *corev1.PodTemplateSpec `json:"template"`
	JobTemplate *struct {
		Spec workloadSpec `json:"spec"`
	} `json:"jobTemplate"`
}

// template returns the pod template, wherever the kind keeps it.
func (s *workloadSpec) template() corev1.PodTemplateSpec {
	switch {
	case s.JobTemplate != nil:
		return s.JobTemplate.Spec.template()
	case s.Template != nil:
		return *s.Template
	}
	return corev1.PodTemplateSpec{Spec: s.PodSpec}
}

// PodSpecOf returns the pod spec in an object's JSON, if it has one.
func PodSpecOf(data []byte) (corev1.PodSpec, bool) {
	var whole anyWorkload
	_ = json.Unmarshal(data, &whole) // a custom kind may use the same names for other things
	spec := whole.Spec.template().Spec
	return spec, len(spec.Containers) > 0
}

// ReadWorkload reads the rest of a workload.
func ReadWorkload(ctx context.Context, v *cache.View, object *apiclient.Object) (*Workload, error) {
	whole, err := cache.Whole[anyWorkload](ctx, v, object)
	if err != nil {
		return nil, err
	}
	return newWorkload(object, whole), nil
}

// readWorkloads reads the rest of several workloads in few requests, and reports
// whether it could. It leaves out those that have gone.
func readWorkloads(ctx context.Context, v *cache.View, objects []*apiclient.Object) (workloads []*Workload, complete bool) {
	const fewObjects, fewNamespaces = 2, 6
	inScope, namespaces := map[apiclient.Scope]int{}, map[string]int{}
	for _, object := range objects {
		if inScope[object.Scope()] == 0 {
			namespaces[object.Resource.Kind]++
		}
		inScope[object.Scope()]++
	}
	var failed atomic.Bool
	workloads = parallel.Map(objects, func(object *apiclient.Object) *Workload {
		var (
			w   *Workload
			err error
		)
		switch {
		case namespaces[object.Resource.Kind] > fewNamespaces && !object.Is(apiclient.Pods):
			w, err = listWorkload(ctx, v, object, apiclient.Query{})
		case inScope[object.Scope()] > fewObjects:
			w, err = listWorkload(ctx, v, object, apiclient.Query{Namespace: object.Namespace})
		default:
			w, err = ReadWorkload(ctx, v, object)
		}
		if err != nil && !cache.Absent(err) {
			failed.Store(true)
		}
		return w
	})
	return lists.Where(workloads, func(w *Workload) bool { return w != nil }), !failed.Load()
}

func listWorkload(ctx context.Context, v *cache.View, object *apiclient.Object, query apiclient.Query) (*Workload, error) {
	listed, err := cache.List[anyWorkload](ctx, v, object.Resource, query)
	for i := range listed {
		if listed[i].UID == object.UID {
			return newWorkload(object, &listed[i]), nil
		}
	}
	return nil, err
}

func newWorkload(object *apiclient.Object, whole *anyWorkload) *Workload {
	w := &Workload{
		Object: object, Template: whole.Spec.template(), Replicas: whole.Spec.Replicas,
		Ready: whole.Status.ReadyReplicas + whole.Status.NumberReady, Conditions: whole.Status.Conditions,
	}
	var selector metav1.LabelSelector
	if object.Is(apiclient.ReplicationControllers) {
		_ = json.Unmarshal(whole.Spec.Selector, &selector.MatchLabels) // validated by the server
	} else {
		_ = json.Unmarshal(whole.Spec.Selector, &selector) // absent from some kinds
	}
	if parsed, err := metav1.LabelSelectorAsSelector(&selector); err == nil {
		w.Selector = parsed.String()
	}
	return w
}

// Pods reads the workload's pods.
func (w *Workload) Pods(ctx context.Context, v *cache.View) ([]corev1.Pod, error) {
	query := apiclient.Query{Namespace: w.Namespace, Labels: w.Selector}
	if w.Selector == "" {
		query = apiclient.ByName(w.Namespace, w.Name)
	}
	return cache.List[corev1.Pod](ctx, v, apiclient.Pods, query)
}

// HasFlag reports whether any of the workload's containers turns a boolean flag on.
func (w *Workload) HasFlag(flag string) bool {
	return slices.ContainsFunc(w.Template.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(argument string) bool {
			name, value, _ := strings.Cut(argument, "=")
			return name == flag && value != "false"
		})
	})
}
