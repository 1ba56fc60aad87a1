package apiclient

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kinds is what the server served at one moment. It is never changed once made.
type Kinds struct {
	// all is in the server's order: by group priority, preferred versions first.
	all    []*Resource
	byKind map[schema.GroupKind][]*Resource
	// down holds the group versions whose kinds could not be read.
	down map[schema.GroupVersion]error
}

func newKinds() *Kinds {
	return &Kinds{byKind: map[schema.GroupKind][]*Resource{}, down: map[schema.GroupVersion]error{}}
}

// StaticMappings returns common kinds that every server has, at v1. A call about
// nothing else is spared the round trip of discovery.
func StaticMappings() *Kinds {
	kinds := newKinds()
	for _, resource := range []*Resource{
		ConfigMaps, PVCs, Pods, Secrets, ServiceAccounts, Services, Nodes, PVs,
		DaemonSets, Deployments, ReplicaSets, StatefulSets, CronJobs, Jobs,
		Roles, RoleBindings, ClusterRoles, ClusterRoleBindings,
	} {
		kinds.add(resource)
	}
	return kinds
}

func (k *Kinds) add(resource *Resource) {
	known := k.byKind[resource.GroupKind()]
	if slices.ContainsFunc(known, func(r *Resource) bool { return r.Version == resource.Version }) {
		return
	}
	k.all = append(k.all, resource)
	k.byKind[resource.GroupKind()] = append(known, resource)
}

func (k *Kinds) merge(other *Kinds) {
	for _, resource := range other.all {
		k.add(resource)
	}
	maps.Copy(k.down, other.down)
}

// Versions returns the resources that serve a kind, the preferred one first.
func (k *Kinds) Versions(kind schema.GroupKind) []*Resource { return k.byKind[kind] }

// Find returns the preferred resource for a kind, or nil.
func (k *Kinds) Find(kind schema.GroupKind) *Resource {
	if versions := k.byKind[kind]; len(versions) > 0 {
		return versions[0]
	}
	return nil
}

// At returns the resource for a kind at a version if that is served, else at the
// preferred one, or nil.
func (k *Kinds) At(kind schema.GroupVersionKind) *Resource {
	for _, resource := range k.byKind[kind.GroupKind()] {
		if resource.Version == kind.Version {
			return resource
		}
	}
	return k.Find(kind.GroupKind())
}

// Preferred returns every kind once, at its preferred version.
func (k *Kinds) Preferred() []*Resource {
	return slices.DeleteFunc(slices.Clone(k.all), func(r *Resource) bool { return k.Find(r.GroupKind()) != r })
}

// Down returns why a group's kinds are not all known, or nil if they are.
func (k *Kinds) Down(group string) error {
	for _, version := range k.DownVersions() {
		if version.Group == group {
			return k.down[version]
		}
	}
	return nil
}

// DownVersions returns the group versions whose kinds could not be read.
func (k *Kinds) DownVersions() []schema.GroupVersion {
	return slices.SortedFunc(maps.Keys(k.down), func(a, b schema.GroupVersion) int {
		return slices.Compare([]string{a.Group, a.Version}, []string{b.Group, b.Version})
	})
}
