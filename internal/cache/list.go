package cache

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Listing is the metadata of several kinds of object.
type Listing struct {
	Objects []*apiclient.Object
	// ListErrors are the kinds that could not be listed.
	ListErrors []ListError
}

// ListError is a kind that could not be listed. If a whole API is down, the resource
// has only a group and a version.
type ListError struct {
	Resource *apiclient.Resource
	Err      error
}

// Gap returns the failure as a gap in no particular place.
func (e ListError) Gap() graph.Gap { return graph.Gap{Resource: e.Resource, Err: e.Err} }

// Kinds returns what the server serves, as read during this call.
func (v *View) Kinds(ctx context.Context) (*apiclient.Kinds, error) { return v.reader.FreshKinds(ctx) }

// Find returns the resource that serves a kind. It returns neither that nor an error only if it is
// certain that none does.
func (v *View) Find(ctx context.Context, kind schema.GroupKind) (*apiclient.Resource, error) {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	resource := kinds.Find(kind)
	if resource == nil {
		return nil, kinds.Down(kind.Group)
	}
	return resource, nil
}

// Named is [View.MetadataOrListed] for a kind. The error is Absent too if that is not served.
func (v *View) Named(ctx context.Context, kind schema.GroupKind, namespace, name string) (*apiclient.Object, error) {
	resource, err := v.Find(ctx, kind)
	if resource == nil {
		return nil, cmp.Or(err, error(errChanged))
	}
	return v.MetadataOrListed(ctx, resource, namespace, name)
}

// Owner reads the owner that a reference of object names. The error is Absent
// if that very owner is gone.
func (v *View) Owner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference) (*apiclient.Object, error) {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	resource := kinds.Find(refs.OwnerKind(reference))
	isOutOfScope := resource != nil && resource.Namespaced && object.Namespace == ""
	if resource == nil || isOutOfScope {
		// The garbage collector cannot resolve it either, and leaves the object be.
		return nil, &apiclient.Failure{Kind: apiclient.NotServed, Err: errChanged.Err}
	}
	owner, err := v.MetadataOrListed(ctx, resource, object.Namespace, reference.Name)
	if err == nil && owner.UID != reference.UID {
		return nil, errChanged
	}
	return owner, err
}

// MetadataOrListed is like [View.Metadata], and answers too for a caller who may only list the kind.
func (v *View) MetadataOrListed(ctx context.Context, resource *apiclient.Resource, namespace, name string) (*apiclient.Object, error) {
	if !resource.Namespaced {
		namespace = ""
	}
	object, err := v.Metadata(ctx, resource, namespace, name)
	if apiclient.KindOf(err) != apiclient.Forbidden || v.MayList(ctx, resource, namespace) != nil {
		return object, err
	}
	listed, err := v.ListMetadata(ctx, resource, apiclient.ByName(namespace, name))
	if len(listed) == 0 {
		return nil, cmp.Or(err, error(errChanged))
	}
	return listed[0], nil
}

// Deletable returns the kinds that can be listed and deleted. Events are left out:
// they hold nothing up.
func Deletable(kinds *apiclient.Kinds, namespacedOnly bool) []*apiclient.Resource {
	return lists.Where(kinds.Preferred(), func(r *apiclient.Resource) bool {
		inScope := r.Namespaced || !namespacedOnly
		isEvent := r.Kind == "Event" && !r.Custom()
		return r.Can("list") && r.Can("delete") && inScope && !isEvent
	})
}

// ListAll lists the [Deletable] kinds, in one namespace or, given none, in the whole
// cluster.
func (v *View) ListAll(ctx context.Context, namespace string) Listing {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return Listing{ListErrors: []ListError{{&apiclient.Resource{}, err}}}
	}
	listing := v.ListKinds(ctx, namespace, Deletable(kinds, namespace != "")...)
	listing.ListErrors = append(listing.ListErrors, v.DownAPIs(ctx, kinds, namespace)...)
	return listing
}

// DownAPIs returns the APIs whose kinds are unknown, and records them as unseen.
func (v *View) DownAPIs(ctx context.Context, kinds *apiclient.Kinds, namespace string) (down []ListError) {
	for _, version := range kinds.DownVersions() {
		failed := ListError{&apiclient.Resource{Group: version.Group, Version: version.Version, Name: "*"}, kinds.Down(version.Group)}
		v.RecordUnseen(ctx, "list", failed.Resource, namespace, failed.Err)
		down = append(down, failed)
	}
	return down
}

// Thorough returns the view for reads that decide what is safe to delete. They wait
// until the deadline for a server that is slow, and give up only on an aggregated
// API that keeps answering with an error.
func (v *View) Thorough() *View {
	thorough := *v
	thorough.thorough = true
	return &thorough
}

// ReaderFor returns the reader that reads a kind with the view's persistence.
func (v *View) ReaderFor(resource *apiclient.Resource) *apiclient.Reader {
	switch {
	case !v.thorough:
		return v.brief
	case resource.MayBeAggregated():
		return v.reader.UnlessBroken(evidenceRetryBudget)
	}
	return v.reader
}

// ListKinds lists the given kinds. Unless the view is thorough, it soon gives up on
// a custom kind that keeps failing.
func (v *View) ListKinds(ctx context.Context, namespace string, resources ...*apiclient.Resource) Listing {
	var listing Listing
	for _, part := range parallel.Map(resources, func(resource *apiclient.Resource) Listing {
		reader := v.reader
		if resource.Custom() {
			reader = v.ReaderFor(resource)
		}
		query := apiclient.Query{Namespace: namespace}
		objects, err := v.resumed(keyOf("list", resource, query, "", ""), func() ([]*apiclient.Object, error) {
			objects, shared := v.listShared(ctx, reader, resource, namespace)
			if shared {
				return objects, nil
			}
			return v.listMetadata(ctx, reader, resource, query, upkeep{pace: bulk, resource: resource, query: query})
		})
		if err != nil && apiclient.KindOf(err) != apiclient.NotServed {
			return Listing{ListErrors: []ListError{{resource, err}}}
		}
		return Listing{Objects: objects}
	}) {
		listing.Objects, listing.ListErrors = append(listing.Objects, part.Objects...), append(listing.ListErrors, part.ListErrors...)
	}
	return listing
}

var errNoVersion = errors.New("the CRD serves no version, so its instances cannot be listed")

// Unserved returns the namespaced CRDs that serve no version, and may have instances in storage all the same.
func (v *View) Unserved(ctx context.Context) []*apiclient.Object {
	kinds, err := v.Kinds(ctx)
	if err != nil || v.MayList(ctx, apiclient.CRDs, "") != nil {
		return nil
	}
	served := sets.New(lists.Map(kinds.Preferred(), (*apiclient.Resource).String)...)
	crds, _ := v.ListMetadata(ctx, apiclient.CRDs, apiclient.Query{}) // a failure is listed as unseen
	return lists.Where(crds, func(crd *apiclient.Object) bool {
		if served.Has(crd.Name) {
			return false
		}
		definition, err := Whole[Registration](ctx, v, crd)
		return err == nil && definition.established() && definition.Spec.Scope == "Namespaced" && !definition.servesAVersion()
	})
}

// Instances lists the instances of a CRD, in every namespace.
func (v *View) Instances(ctx context.Context, crd *apiclient.Object) Listing {
	plural, group, _ := strings.Cut(crd.Name, ".")
	unserved := &apiclient.Resource{Group: group, Name: plural}
	kinds, err := v.reader.FreshKinds(ctx, group)
	// Discovery takes a moment to learn of a new CRD, and to forget one that has gone.
	for began, pauses := time.Now(), apiclient.Backoff(); err == nil; kinds, err = v.reader.Rediscover(ctx, group) {
		resource := kinds.AtVersion(unserved, "")
		if resource != nil {
			return v.ListKinds(ctx, "", resource)
		}
		definition, err := apiclient.Get[Registration](ctx, v.ReaderFor(apiclient.CRDs), apiclient.CRDs, "", crd.Name)
		switch {
		case Absent(err), err == nil && !definition.established():
			return Listing{} // it has never been able to have any
		case err != nil:
			return Listing{ListErrors: []ListError{{unserved, err}}}
		case !definition.servesAVersion(), time.Since(began) > evidenceRetryBudget:
			return Listing{ListErrors: []ListError{{unserved, &apiclient.Failure{Kind: apiclient.NotServed, Err: errNoVersion}}}}
		}
		apiclient.Sleep(ctx, pauses.NextBackOff()) // if ctx ends, the next request says so
	}
	return Listing{ListErrors: []ListError{{unserved, err}}}
}

var childKinds = map[schema.GroupKind][]*apiclient.Resource{
	apiclient.Deployments.GroupKind():            {apiclient.ReplicaSets, apiclient.Pods},
	apiclient.ReplicaSets.GroupKind():            {apiclient.Pods},
	apiclient.ReplicationControllers.GroupKind(): {apiclient.Pods},
	apiclient.StatefulSets.GroupKind():           {apiclient.Pods, apiclient.ControllerRevisions, apiclient.PVCs},
	apiclient.DaemonSets.GroupKind():             {apiclient.Pods, apiclient.ControllerRevisions},
	apiclient.CronJobs.GroupKind():               {apiclient.Jobs, apiclient.Pods},
	apiclient.Jobs.GroupKind():                   {apiclient.Pods},
	apiclient.Services.GroupKind():               {apiclient.EndpointSlices},
}

// ChildKinds returns the kinds that a built-in kind is known to own, at any depth.
func ChildKinds(kind schema.GroupKind) []*apiclient.Resource { return childKinds[kind] }
