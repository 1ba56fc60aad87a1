package view

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/refs"
)

// Sweep is the metadata of several kinds of object.
type Sweep struct {
	Objects []*kube.Object
	// Gaps are the kinds that could not be listed.
	Gaps []Gap
}

// Gap is a kind that could not be listed. If a whole API is down, the resource
// has only a group and a version.
type Gap struct {
	Resource *kube.Resource
	Err      error
}

// Kinds returns what the server serves, as read during this call.
func (v *View) Kinds(ctx context.Context) (*kube.Kinds, error) { return v.conn.FreshKinds(ctx) }

// Find returns the resource that serves a kind, or nil if none is known to.
func (v *View) Find(ctx context.Context, kind schema.GroupKind) *kube.Resource {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return nil
	}
	return kinds.Find(kind)
}

// Owner reads the owner that a reference of object names. The error is Absent
// if that very owner is gone.
func (v *View) Owner(ctx context.Context, object *kube.Object, reference metav1.OwnerReference) (*kube.Object, error) {
	resource := v.Find(ctx, refs.OwnerKind(reference))
	if resource == nil || resource.Namespaced && object.Namespace == "" {
		// The garbage collector cannot resolve it either, and leaves the object be.
		return nil, &kube.Failure{Kind: kube.NotServed, Err: errChanged.Err}
	}
	namespace := object.Namespace
	if !resource.Namespaced {
		namespace = ""
	}
	owner, err := v.Metadata(ctx, resource, namespace, reference.Name)
	if err == nil && owner.UID != reference.UID {
		return nil, errChanged
	}
	return owner, err
}

// Everything lists every kind that can be deleted, in one namespace or, given
// none, in the whole cluster. Events are left out: they hold nothing up.
func (v *View) Everything(ctx context.Context, namespace string) Sweep {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return Sweep{Gaps: []Gap{{&kube.Resource{}, err}}}
	}
	sweep := v.Sweep(ctx, namespace, slices.DeleteFunc(kinds.Preferred(), func(r *kube.Resource) bool {
		return !r.Can("list") || !r.Can("delete") || namespace != "" && !r.Namespaced || r.Kind == "Event" && !r.Custom()
	})...)
	for _, version := range kinds.DownVersions() {
		gap := Gap{&kube.Resource{Group: version.Group, Version: version.Version, Name: "*"}, kinds.Down(version.Group)}
		v.note(ctx, "list", gap.Resource, namespace, gap.Err)
		sweep.Gaps = append(sweep.Gaps, gap)
	}
	return sweep
}

// Sweep lists the given kinds. What it finds decides what is safe to delete, so
// it outlasts any passing failure of the API server itself; only a custom kind,
// which may be served by something that stays down, is given up on.
func (v *View) Sweep(ctx context.Context, namespace string, resources ...*kube.Resource) Sweep {
	var sweep Sweep
	for _, part := range parallel.Map(resources, func(resource *kube.Resource) Sweep {
		conn := v.conn
		if resource.Custom() {
			conn = v.brief
		}
		objects, err := v.listMetadata(ctx, conn, resource, kube.Query{Namespace: namespace}, upkeep{pace: swept})
		if err != nil && kube.KindOf(err) != kube.NotServed {
			return Sweep{Gaps: []Gap{{resource, err}}}
		}
		return Sweep{Objects: objects}
	}) {
		sweep.Objects, sweep.Gaps = append(sweep.Objects, part.Objects...), append(sweep.Gaps, part.Gaps...)
	}
	return sweep
}

// Instances lists the instances of a CRD, in every namespace.
func (v *View) Instances(ctx context.Context, crd *kube.Object) Sweep {
	plural, group, _ := strings.Cut(crd.Name, ".")
	unserved := &kube.Resource{Group: group, Name: plural}
	kinds, err := v.conn.FreshKinds(ctx, group)
	if err != nil {
		return Sweep{Gaps: []Gap{{unserved, err}}}
	}
	for _, resource := range kinds.Preferred() {
		if resource.Group == group && resource.Name == plural {
			return v.Sweep(ctx, "", resource)
		}
	}
	if definition, err := Whole[CRD](ctx, v, crd); Absent(err) || err == nil && !definition.Established() {
		return Sweep{} // it has never been able to have any
	}
	return Sweep{Gaps: []Gap{{unserved, &kube.Failure{Kind: kube.NotServed, Err: errNoVersion}}}}
}

var childKinds = map[schema.GroupKind][]*kube.Resource{
	kube.Deployments.GroupKind():            {kube.ReplicaSets, kube.Pods},
	kube.ReplicaSets.GroupKind():            {kube.Pods},
	kube.ReplicationControllers.GroupKind(): {kube.Pods},
	kube.StatefulSets.GroupKind():           {kube.Pods, kube.ControllerRevisions, kube.Claims},
	kube.DaemonSets.GroupKind():             {kube.Pods, kube.ControllerRevisions},
	kube.CronJobs.GroupKind():               {kube.Jobs, kube.Pods},
	kube.Jobs.GroupKind():                   {kube.Pods},
	kube.Services.GroupKind():               {kube.EndpointSlices},
}

// ChildKinds returns the kinds that a built-in kind is known to own, at any depth.
func ChildKinds(kind schema.GroupKind) []*kube.Resource { return childKinds[kind] }
