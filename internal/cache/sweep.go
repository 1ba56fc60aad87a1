package cache

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Sweep is the metadata of several kinds of object.
type Sweep struct {
	Objects []*apiclient.Object
	// Gaps are the kinds that could not be listed.
	Gaps []Gap
}

// Gap is a kind that could not be listed. If a whole API is down, the resource
// has only a group and a version.
type Gap struct {
	Resource *apiclient.Resource
	Err      error
}

// Kinds returns what the server serves, as read during this call.
func (v *View) Kinds(ctx context.Context) (*apiclient.Kinds, error) { return v.conn.FreshKinds(ctx) }

// Find returns the resource that serves a kind, or nil if none is known to.
func (v *View) Find(ctx context.Context, kind schema.GroupKind) *apiclient.Resource {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return nil
	}
	return kinds.Find(kind)
}

// Owner reads the owner that a reference of object names. The error is Absent
// if that very owner is gone.
func (v *View) Owner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference) (*apiclient.Object, error) {
	resource := v.Find(ctx, refs.OwnerKind(reference))
	if resource == nil || resource.Namespaced && object.Namespace == "" {
		// The garbage collector cannot resolve it either, and leaves the object be.
		return nil, &apiclient.Failure{Kind: apiclient.NotServed, Err: errChanged.Err}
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
		return Sweep{Gaps: []Gap{{&apiclient.Resource{}, err}}}
	}
	sweep := v.Sweep(ctx, namespace, slices.DeleteFunc(kinds.Preferred(), func(r *apiclient.Resource) bool {
		return !r.Can("list") || !r.Can("delete") || namespace != "" && !r.Namespaced || r.Kind == "Event" && !r.Custom()
	})...)
	for _, version := range kinds.DownVersions() {
		gap := Gap{&apiclient.Resource{Group: version.Group, Version: version.Version, Name: "*"}, kinds.Down(version.Group)}
		v.note(ctx, "list", gap.Resource, namespace, gap.Err)
		sweep.Gaps = append(sweep.Gaps, gap)
	}
	return sweep
}

// Sweep lists the given kinds. What it finds decides what is safe to delete, so
// it outlasts any passing failure of the API server itself; only a custom kind,
// which may be served by something that stays down, is given up on.
func (v *View) Sweep(ctx context.Context, namespace string, resources ...*apiclient.Resource) Sweep {
	var sweep Sweep
	for _, part := range parallel.Map(resources, func(resource *apiclient.Resource) Sweep {
		conn := v.conn
		if resource.Custom() {
			conn = v.brief
		}
		objects, err := v.listMetadata(ctx, conn, resource, apiclient.Query{Namespace: namespace}, upkeep{pace: swept})
		if err != nil && apiclient.KindOf(err) != apiclient.NotServed {
			return Sweep{Gaps: []Gap{{resource, err}}}
		}
		return Sweep{Objects: objects}
	}) {
		sweep.Objects, sweep.Gaps = append(sweep.Objects, part.Objects...), append(sweep.Gaps, part.Gaps...)
	}
	return sweep
}

// Instances lists the instances of a CRD, in every namespace.
func (v *View) Instances(ctx context.Context, crd *apiclient.Object) Sweep {
	plural, group, _ := strings.Cut(crd.Name, ".")
	unserved := &apiclient.Resource{Group: group, Name: plural}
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
	return Sweep{Gaps: []Gap{{unserved, &apiclient.Failure{Kind: apiclient.NotServed, Err: errNoVersion}}}}
}

var childKinds = map[schema.GroupKind][]*apiclient.Resource{
	apiclient.Deployments.GroupKind():            {apiclient.ReplicaSets, apiclient.Pods},
	apiclient.ReplicaSets.GroupKind():            {apiclient.Pods},
	apiclient.ReplicationControllers.GroupKind(): {apiclient.Pods},
	apiclient.StatefulSets.GroupKind():           {apiclient.Pods, apiclient.ControllerRevisions, apiclient.Claims},
	apiclient.DaemonSets.GroupKind():             {apiclient.Pods, apiclient.ControllerRevisions},
	apiclient.CronJobs.GroupKind():               {apiclient.Jobs, apiclient.Pods},
	apiclient.Jobs.GroupKind():                   {apiclient.Pods},
	apiclient.Services.GroupKind():               {apiclient.EndpointSlices},
}

// ChildKinds returns the kinds that a built-in kind is known to own, at any depth.
func ChildKinds(kind schema.GroupKind) []*apiclient.Resource { return childKinds[kind] }
