package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
)

// IsWorkload reports whether the object runs pods, or is one.
func IsWorkload(object *apiclient.Object) bool {
	return object.Is(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets, apiclient.ReplicaSets,
		apiclient.ReplicationControllers, apiclient.Jobs, apiclient.CronJobs, apiclient.Pods)
}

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

// names returns everything that the workload is called.
func (w *Workload) names() []string {
	names := append(namesOf(w.Object), w.Account().Name)
	for _, container := range w.Template.Spec.Containers {
		image, _, _ := strings.Cut(path.Base(container.Image), ":")
		names = append(names, container.Name, strings.TrimSuffix(image, "@sha256"))
	}
	return names
}

func namesOf(object *apiclient.Object) []string {
	return []string{object.Name, object.Labels["app.kubernetes.io/name"], object.Labels["app"]}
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
	return w, nil
}

// Pods reads the workload's pods.
func (w *Workload) Pods(ctx context.Context, v *cache.View) ([]corev1.Pod, error) {
	query := apiclient.Query{Namespace: w.Namespace, Labels: w.Selector}
	if w.Selector == "" {
		query = apiclient.ByName(w.Namespace, w.Name)
	}
	return cache.List[corev1.Pod](ctx, v, apiclient.Pods, query)
}
