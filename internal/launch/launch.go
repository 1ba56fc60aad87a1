// Package launch checks that workloads could start, for preflight.Workload and
// for the Jobs that run before a deletion.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/call"
	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/phrase"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/view"
)

// ImageCheck asks a registry whether a Docker config may pull an image.
type ImageCheck func(ctx context.Context, image string, dockerConfig []byte) (*kubegone.Result, error)

// Workload is an object that is to be created, and what stands in its way.
type Workload struct {
	resolve.Item
	Findings []kubegone.Finding

	whole *unstructured.Unstructured
}

type checker struct {
	*call.Call
	explainer  *cause.Explainer
	checkImage ImageCheck
	all        []*Workload
}

// Check judges objects that are to be created together, so that what one needs
// may be another of them. CheckImage may be nil. The only error is bad input.
func Check(ctx context.Context, c *call.Call, objects []runtime.Object, namespace string, checkImage ImageCheck) ([]*Workload, error) {
	ch := &checker{Call: c, explainer: cause.New(c.View, nil), checkImage: checkImage}
	targets := make([]kubegone.Target, len(objects))
	for i, object := range objects {
		whole, target, err := convert(object)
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
		ch.all[i].Item = item
	}
	parallel.Each(parallel.Default, ch.all, func(w *Workload) { ch.check(ctx, w) })
	return ch.all, nil
}

func convert(object runtime.Object) (*unstructured.Unstructured, kubegone.Target, error) {
	var content map[string]any
	data, err := json.Marshal(object)
	if err != nil || json.Unmarshal(data, &content) != nil || content == nil {
		return nil, kubegone.Target{}, call.Invalid("a workload is nil, or is not an object")
	}
	whole := &unstructured.Unstructured{Object: content}
	named := object.DeepCopyObject()
	if accessor, ok := named.(interface{ SetName(string) }); ok {
		accessor.SetName(cmp.Or(whole.GetName(), whole.GetGenerateName()))
	}
	target, err := kubegone.TargetOf(named, nil)
	target.UID = ""
	whole.SetGroupVersionKind(schema.GroupVersionKind{Group: target.Group, Version: target.Version, Kind: target.Kind})
	return whole, target, err
}

// coming returns the object of the set that has this identity, or nil.
func (ch *checker) coming(resource *kube.Resource, namespace, name string) *Workload {
	for _, w := range ch.all {
		if refs.Is(w.Ref, resource) && w.Ref.Namespace == namespace && w.Ref.Name == name {
			return w
		}
	}
	return nil
}

func (w *Workload) report(check string, severity kubegone.Severity, b kubegone.Blocker) {
	finding := call.Finding(severity, b)
	finding.Check = check
	if !slices.ContainsFunc(w.Findings, func(f kubegone.Finding) bool { return f.String() == finding.String() }) {
		w.Findings = append(w.Findings, finding)
	}
}

func (ch *checker) check(ctx context.Context, w *Workload) {
	if w.Err != nil {
		return
	}
	if w.Unserved() && !slices.ContainsFunc(ch.all, w.definedBy) {
		w.Findings = append(w.Findings, w.NotServed(kubegone.SeverityBlocking))
		return
	}
	if !ch.accepted(ctx, w) {
		return
	}
	data, _ := w.whole.MarshalJSON() // it came from JSON
	if spec, runs := controllers.PodSpecOf(data); runs && w.Ref.Namespace != "" {
		ch.needs(ctx, w, &spec)
	}
}

func (w *Workload) definedBy(other *Workload) bool {
	group, _, _ := unstructured.NestedString(other.whole.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(other.whole.Object, "spec", "names", "kind")
	return refs.Is(other.Ref, kube.CRDs) && group == w.Ref.Group && kind == w.Ref.Kind
}

// accepted rehearses the creation, and reports whether the namespace is usable.
func (ch *checker) accepted(ctx context.Context, w *Workload) bool {
	if w.Resource == nil {
		return true
	}
	ref := refs.To(kube.Namespaces, "", w.Ref.Namespace)
	if w.Resource.Version != w.Target.Version {
		finding := w.NotServed(kubegone.SeverityBlocking)
		finding.Message = "is of version " + w.Target.Version + ", which this cluster does not serve; it has " + w.Resource.Version
		w.Findings = append(w.Findings, finding)
		return true
	}
	whole := w.whole.DeepCopy()
	whole.SetNamespace(w.Ref.Namespace)
	whole.SetResourceVersion("")
	_, err := kube.Create(ctx, ch.Conn, kube.Write{Resource: w.Resource, Namespace: w.Ref.Namespace, DryRun: true}, whole)
	kind := kube.KindOf(err)
	if kind == kube.Forbidden {
		// Somebody else may be going to create it, and the namespace may be readable.
		ch.View.Overlooked(ctx, "create", w.Resource, w.Ref.Namespace, err)
		if namespace, err := ch.View.Metadata(ctx, kube.Namespaces, "", w.Ref.Namespace); view.Absent(err) {
			kind = kube.NamespaceMissing
		} else if err == nil && namespace.Terminating() {
			kind = kube.NamespaceTerminating
		}
	}
	switch {
	case kind == kube.OK, kind == kube.Exists, kind == kube.Forbidden, kind == kube.NamespaceMissing && ch.coming(kube.Namespaces, "", ref.Name) != nil:
	case kind == kube.NamespaceMissing:
		w.report("namespace", kubegone.SeverityBlocking, kubegone.Blocker{
			Reason: kubegone.ReasonNamespaceMissing, Object: ref, Message: "does not exist",
			Remedy: kubegone.Remedy{Text: "Create the namespace.", Command: phrase.Command("kubectl", "create", "namespace", ref.Name), Risk: "None."},
		})
		return false
	case kind == kube.NamespaceTerminating:
		w.report("namespace", kubegone.SeverityBlocking, kubegone.Blocker{
			Reason: kubegone.ReasonNamespaceTerminating, Object: ref, Message: "is being deleted, and accepts no new objects",
			Remedy: kubegone.Remedy{Text: "Use another namespace, or let this one finish.", Command: remedy.On("kubegone why", ref), Risk: remedy.Harmless},
		})
		return false
	case kind.Refusal():
		w.report("admission", kubegone.SeverityBlocking, ch.explainer.Refused(ctx, w.Ref, w.Resource, err, "the creation of "+w.Ref.String()))
	default:
		w.Err = err
	}
	return true
}
