// Package podcheck checks that workloads could start, for preflight.Workload and
// for the Jobs that run before a deletion.
package podcheck

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/resolve"
)

// ImageCheck asks a registry whether a Docker config may pull an image.
type ImageCheck func(ctx context.Context, image string, dockerConfig []byte) (*kubegone.Result, error)

// Workload is an object that is to be created, and what stands in its way.
type Workload struct {
	resolve.Match
	Findings []kubegone.Finding
	// Barred is the server's answer if the caller itself may not create it. That is
	// no finding, since somebody else may be going to.
	Barred error

	whole *unstructured.Unstructured
}

type checker struct {
	*operation.Call
	explainer  *diagnose.Explainer
	checkImage ImageCheck
	all        []*Workload
	answers    parallel.Memo[question, []kubegone.Finding]
}

// Check judges objects that are to be created together, so that what one needs
// may be another of them. CheckImage may be nil. The only error is bad input.
func Check(ctx context.Context, c *operation.Call, objects []runtime.Object, namespace string, checkImage ImageCheck) ([]*Workload, error) {
	ch := &checker{Call: c, explainer: diagnose.New(c.View, nil), checkImage: checkImage}
	targets := make([]kubegone.Target, len(objects))
	for i, object := range objects {
		whole, target, err := Convert(object)
		if err != nil {
			return nil, err
		}
		target.DefaultNamespace = namespace
		targets[i], ch.all = target, append(ch.all, &Workload{whole: whole})
	}
	items, err := resolve.Kinds(ctx, c, targets)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		ch.all[i].Match = item
	}
	parallel.Each(parallel.Default, ch.all, func(w *Workload) {
		if w.Err == nil {
			ch.check(ctx, w)
			w.Err = cmp.Or(w.Err, ctx.Err()) // a check that was cut short is no pass
		}
	})
	return ch.all, nil
}

// Convert returns an object with its kind filled in, and its identity.
func Convert(object runtime.Object) (*unstructured.Unstructured, kubegone.Target, error) {
	var content map[string]any
	data, err := json.Marshal(object)
	if err != nil || json.Unmarshal(data, &content) != nil || content == nil {
		return nil, kubegone.Target{}, operation.Invalid("a workload is nil, or is not an object")
	}
	whole := &unstructured.Unstructured{Object: content}
	if hasBadKey(whole) { // the server would quote it
		return nil, kubegone.Target{}, operation.Invalid("a key of Secret %q is not valid; is a space missing after a colon?", whole.GetName())
	}
	named := object.DeepCopyObject()
	if accessor, ok := named.(interface{ SetName(string) }); ok {
		accessor.SetName(cmp.Or(whole.GetName(), whole.GetGenerateName()))
	}
	target, err := kubegone.TargetOf(named, nil)
	target.UID = ""
	whole.SetGroupVersionKind(schema.GroupVersionKind{Group: target.Group, Version: target.Version, Kind: target.Kind})
	return whole, target, err
}

// hasBadKey reports whether an object is a Secret with a key that may have run into its value.
func hasBadKey(object *unstructured.Unstructured) bool {
	return object.GetKind() == apiclient.Secrets.Kind && slices.ContainsFunc([]string{"data", "stringData"}, func(field string) bool {
		data, _ := object.Object[field].(map[string]any)
		return slices.ContainsFunc(slices.Collect(maps.Keys(data)), func(key string) bool { return len(validation.IsConfigMapKey(key)) > 0 })
	})
}

// coming returns the object of the set that has this identity, or nil.
func (ch *checker) coming(resource *apiclient.Resource, namespace, name string) *Workload {
	for _, w := range ch.all {
		if refs.Is(w.Ref, resource) && w.Ref.Namespace == namespace && w.Ref.Name == name {
			return w
		}
	}
	return nil
}

func (w *Workload) report(check string, severity kubegone.Severity, b kubegone.Blocker) {
	finding := operation.Finding(severity, b)
	finding.Check = check
	if lists.None(w.Findings, func(f kubegone.Finding) bool { return f.String() == finding.String() }) {
		w.Findings = append(w.Findings, finding)
	}
}

func (ch *checker) check(ctx context.Context, w *Workload) {
	if w.Unserved() && lists.None(ch.all, w.definedBy) {
		w.Findings = append(w.Findings, w.NotServed(kubegone.SeverityBlocking))
		return
	}
	if !ch.accepted(ctx, w) {
		return
	}
	data, _ := w.whole.MarshalJSON() // it came from JSON
	if spec, runs := controller.PodSpecOf(data); runs && w.Ref.Namespace != "" {
		ch.needs(ctx, w, &spec)
	}
}

func (w *Workload) definedBy(other *Workload) bool {
	group, _, _ := unstructured.NestedString(other.whole.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(other.whole.Object, "spec", "names", "kind")
	return refs.Is(other.Ref, apiclient.CRDs) && group == w.Ref.Group && kind == w.Ref.Kind
}
