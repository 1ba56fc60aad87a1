package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file tells from an object's labels and annotations, its marks, which manager installed it.

// manager is an object of a kind for which the catalog has an inventory.
type manager struct {
	*apiclient.Object
	entry  *wellknown.Inventory
	fields map[string]any
	// listed is its own list of what it has installed.
	listed []wellknown.ObjectName
	// isLocal says that it is known to install in this cluster.
	isLocal bool
	// release is the Helm release that it uninstalls, if that has a name.
	release helm.ID
}

// readManager returns nil for an object that is no manager, or that cannot be read.
func (inv *Inventory) readManager(ctx context.Context, f *found, object *apiclient.Object) *manager {
	entry := inv.view.Catalog().Inventory(object.Resource.GroupKind(), object.Finalizers)
	if entry == nil {
		return nil
	}
	whole, err := cache.Whole[cache.Untyped](ctx, inv.view, object)
	f.gap(graph.Prunes, object, object.Resource, err)
	if err != nil {
		return nil
	}
	m := &manager{Object: object, entry: entry, fields: whole.Fields, listed: entry.Objects(whole.Fields), isLocal: entry.IsLocal(whole.Fields)}
	m.release.Namespace, m.release.Name = entry.Release(whole.Fields)
	if m.release.Name != "" {
		m.release.Namespace = cmp.Or(m.release.Namespace, m.Namespace)
	}
	return m
}

func (inv *Inventory) fate(ctx context.Context, m *manager, object *apiclient.Object) wellknown.Fate {
	fate := m.entry.Fate(m.fields, object.Resource.GroupKind(), object)
	if fate == wellknown.Spared || len(m.entry.SparesWhen) == 0 {
		return fate
	}
	whole, err := cache.Whole[cache.Untyped](ctx, inv.view, object)
	if err == nil && m.entry.Spares(whole.Fields) {
		return wellknown.Spared
	}
	return fate
}

// isNamedBy reports whether an object's marks say that the manager installed it.
func (m *manager) isNamedBy(object *apiclient.Object) bool {
	if m.entry.ProvesLocal(m, object) {
		return true
	}
	// A mark that other tools set too counts only for want of a list.
	anyMarkCounts := len(m.entry.TrackedBy) == 0 || len(m.listed) == 0
	if !m.isLocal || !anyMarkCounts {
		return false
	}
	namesRelease := m.release.Name != "" && helm.OwnerOf(&object.ObjectMeta) == m.release
	return namesRelease || slices.Contains(managersNamedBy(object, m.entry, m.Object), types.NamespacedName{Namespace: m.Namespace, Name: m.Name})
}

// managersNamedBy returns the objects of a manager's kind that an object's marks may name. The entry is nil for
// a kind that the catalog lacks. A mark that says nothing of the kind counts only if the manager has a name, and
// its own marks are not known.
func managersNamedBy(object *apiclient.Object, entry *wellknown.Inventory, manager *apiclient.Object) (names []types.NamespacedName) {
	if entry != nil {
		names = entry.Trackers(manager, object)
	}
	for prefix, name := range labelPairs(object) {
		isOfTheKind := entry != nil && slices.Contains([]string{manager.Resource.Group + "/name", entry.NameLabel}, prefix+"name")
		hasOwnMarks := entry != nil && entry.HasMarks()
		anyPairCounts := manager.Name != "" && !hasOwnMarks
		if isOfTheKind || anyPairCounts {
			names = append(names, name)
		}
	}
	if id := object.Labels[applySetPartOf]; id != "" && id == applySetIDOf(manager) {
		names = append(names, types.NamespacedName{Namespace: manager.Namespace, Name: manager.Name})
	}
	return names
}

// labelPairs returns what labels such as example.com/name and example.com/namespace name, by their prefix.
func labelPairs(object *apiclient.Object) map[string]types.NamespacedName {
	pairs := map[string]types.NamespacedName{}
	for key, name := range object.Labels {
		prefix, isName := strings.CutSuffix(key, "name")
		namespace, isPaired := object.Labels[prefix+"namespace"]
		if isName && isPaired && name != "" {
			pairs[prefix] = types.NamespacedName{Namespace: namespace, Name: name}
		}
	}
	return pairs
}

// Managers finds which of many managers an object's marks name. The zero value is empty.
type Managers struct {
	// byName has each manager under its own name and that of its release.
	byName  map[string][]*manager
	entries []*wellknown.Inventory
}

// add reports whether a manager is new.
func (ms *Managers) add(m *manager) bool {
	if ms.Has(m.Object) {
		return false
	}
	if ms.byName == nil {
		ms.byName = map[string][]*manager{}
	}
	for _, name := range []string{m.Name, cmp.Or(m.release.Name, m.Name)} {
		ms.byName[name] = append(ms.byName[name], m)
	}
	if !slices.Contains(ms.entries, m.entry) {
		ms.entries = append(ms.entries, m.entry)
	}
	return true
}

// Has reports whether an object is one of the managers.
func (ms *Managers) Has(object *apiclient.Object) bool {
	return slices.ContainsFunc(ms.byName[object.Name], func(m *manager) bool { return m.ID == object.ID })
}

// namedBy may return a manager several times.
func (ms *Managers) namedBy(object *apiclient.Object) (managers []*manager) {
	if len(ms.byName) == 0 {
		return nil
	}
	names := slices.AppendSeq([]string{helm.OwnerOf(&object.ObjectMeta).Name}, maps.Values(object.Labels))
	for _, entry := range ms.entries {
		names = append(names, lists.Map(entry.Trackers(&metav1.ObjectMeta{}, object), func(name types.NamespacedName) string { return name.Name })...)
	}
	for _, name := range names {
		managers = append(managers, lists.Where(ms.byName[name], func(m *manager) bool { return m.ID != object.ID && m.isNamedBy(object) })...)
	}
	return managers
}

// Of returns a manager that an object's marks name, or nil.
func (ms *Managers) Of(object *apiclient.Object) *apiclient.Object {
	managers := ms.namedBy(object)
	if len(managers) == 0 {
		return nil
	}
	return slices.MinFunc(lists.Map(managers, func(m *manager) *apiclient.Object { return m.Object }), apiclient.Compare)
}

// String tells one set of managers from another.
func (ms *Managers) String() string {
	return strings.Join(slices.Sorted(maps.Keys(ms.byName)), " ")
}
