package apiclient

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/lists"
)

// Kinds is what the server served at one moment. It is never changed once made.
type Kinds struct {
	// all is in the server's order: by group priority, preferred versions first.
	all      []*Resource
	versions map[schema.GroupResource][]*Resource
	// byKind holds one resource for each kind, though a server may have several.
	byKind map[schema.GroupKind]*Resource
	// down holds the group versions whose kinds could not be read.
	down map[schema.GroupVersion]error
	// readBy is the call that read it.
	readBy *discovery
}

func newKinds() *Kinds {
	return &Kinds{versions: map[schema.GroupResource][]*Resource{}, byKind: map[schema.GroupKind]*Resource{}, down: map[schema.GroupVersion]error{}}
}

// StaticMappings returns common kinds that every server has, at v1. A call about
// nothing else is spared the round trip of discovery. They have no short names,
// since a custom kind's full name beats those.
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
	known := k.versions[resource.GroupResource()]
	if slices.ContainsFunc(known, func(r *Resource) bool { return r.Version == resource.Version }) {
		return
	}
	k.all = append(k.all, resource)
	k.versions[resource.GroupResource()] = append(known, resource)
	other := k.Find(resource.GroupKind())
	isBetter := other != nil && !other.Can("delete") && resource.Can("delete")
	if other == nil || isBetter {
		k.byKind[folded(resource.GroupKind())] = resource
	}
}

func (k *Kinds) merge(other *Kinds) {
	for _, resource := range other.all {
		k.add(resource)
	}
	maps.Copy(k.down, other.down)
}

// Versions returns a resource at each of its versions, the preferred one first.
func (k *Kinds) Versions(resource *Resource) []*Resource { return k.versions[resource.GroupResource()] }

// Find returns the preferred resource for a kind, or nil. Of two resources with one
// kind, it takes the one that can be deleted. Capitals make no difference.
func (k *Kinds) Find(kind schema.GroupKind) *Resource { return k.byKind[folded(kind)] }

func folded(kind schema.GroupKind) schema.GroupKind {
	return schema.GroupKind{Group: kind.Group, Kind: strings.ToLower(kind.Kind)}
}

// At returns the resource for a kind at a version if that is served, else at the
// preferred one, or nil.
func (k *Kinds) At(kind schema.GroupVersionKind) *Resource {
	if resource := k.Find(kind.GroupKind()); resource != nil {
		return k.AtVersion(resource, kind.Version)
	}
	return nil
}

// AtVersion is like At, for a resource.
func (k *Kinds) AtVersion(resource *Resource, version string) *Resource {
	versions := k.Versions(resource)
	if len(versions) == 0 {
		return nil
	}
	return versions[max(0, slices.IndexFunc(versions, func(r *Resource) bool { return r.Version == version }))]
}

// Preferred returns every resource once, at its preferred version.
func (k *Kinds) Preferred() []*Resource {
	return lists.Where(k.all, func(r *Resource) bool { return k.Versions(r)[0] == r })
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
