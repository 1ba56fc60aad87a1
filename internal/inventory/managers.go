package inventory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Pruned returns what a manager deletes along with itself, as far as it can be read.
func Pruned(ctx context.Context, view *cache.View, manager *apiclient.Object) []*apiclient.Object {
	inv := &Inventory{view: view}
	objects := slices.Concat(inv.prunedByManager(ctx, manager).objects, inv.applySetMembers(ctx, manager).objects)
	return lists.Where(objects, func(object *apiclient.Object) bool { return object.UID != "" })
}

// Installed returns the live objects that a manager has installed, directly or through other managers,
// whether or not it would prune them. Some candidates count too, if their marks name it.
// The error says that a read was too slow, and so that there may be more.
func Installed(ctx context.Context, view *cache.View, manager *apiclient.Object, candidates []*apiclient.Object) (installed []*apiclient.Object, err error) {
	inv, seen := &Inventory{view: view.Thorough(), asIfPruning: true, candidates: candidates}, sets.New(manager.ID)
	for queue := []*apiclient.Object{manager}; len(queue) > 0; queue = queue[1:] {
		for _, f := range []found{inv.prunedByManager(ctx, queue[0]), inv.applySetMembers(ctx, queue[0])} {
			objects := lists.Without(f.objects, func(object *apiclient.Object) bool { return seen.Has(object.ID) || object.Terminating() })
			seen.Insert(apiclient.IDs(objects)...)
			installed, queue = append(installed, objects...), append(queue, objects...)
			for _, gap := range lists.Where(f.gaps, func(gap graph.Gap) bool { return gap.Cause() == graph.Slow }) {
				err = gap.Err
			}
		}
	}
	return installed, err
}

// prunedByManager reads what goes with a manager that the catalog knows.
func (inv *Inventory) prunedByManager(ctx context.Context, manager *apiclient.Object) (f found) {
	entry := inv.view.Catalog().Inventory(manager.Resource.GroupKind(), manager.Finalizers)
	if entry == nil {
		return f
	}
	whole, err := cache.Whole[cache.Untyped](ctx, inv.view, manager)
	f.gap(graph.Prunes, manager, manager.Resource, err)
	if err != nil {
		return f
	}
	if !inv.asIfPruning && !entry.Prunes(whole.Fields) {
		if manager.Terminating() && entry.IsLocal(whole.Fields) { // it may have pruned, and dropped that finalizer since
			var listed found
			inv.lookUp(ctx, &listed, manager, entry.Objects(whole.Fields))
			f.pruned = listed.pruned
		}
		return f
	}
	edge := graph.Edge{From: manager.ID, Type: graph.Prunes, Orphans: entry.Orphans(whole.Fields)}
	namespace, release := entry.Release(whole.Fields)
	installed, isLocal := entry.Objects(whole.Fields), entry.IsLocal(whole.Fields)
	id := helm.ID{Namespace: cmp.Or(namespace, manager.Namespace), Name: release}
	switch {
	case !isLocal:
	case release != "":
		if inv.prunedByUninstall(ctx, &f, edge, manager, id) && !inv.asIfPruning {
			return f
		}
	case namespace != "":
		inv.prunedAfterInstall(ctx, &f, edge, manager, namespace)
	}
	// The status may be unwritten, or older than the marks on the objects.
	for _, object := range inv.candidates {
		namesRelease := release != "" && helm.OwnerOf(&object.ObjectMeta) == id
		namesManager := slices.Contains(inv.takersNamedBy(object, manager), types.NamespacedName{Namespace: manager.Namespace, Name: manager.Name})
		isMarked := namesRelease || namesManager
		// A mark that other tools set too counts only for want of an inventory.
		anyMarkCounts := len(entry.TrackedBy) == 0 || len(installed) == 0
		marksDecide := isLocal && anyMarkCounts
		isItsOwn := isMarked && marksDecide
		if isItsOwn || entry.ProvesLocal(manager, object) {
			f.edge(edge, object)
		}
	}
	// Where objects name their manager, they show that it knows this cluster by another name.
	if isLocal || len(entry.TrackedBy) > 0 {
		objects, unread := inv.lookUp(ctx, &f, manager, installed)
		isLocal = isLocal || slices.ContainsFunc(objects, func(object *apiclient.Object) bool { return entry.ProvesLocal(manager, object) })
		takesAll := inv.asIfPruning && isLocal
		for _, object := range objects {
			fate := entry.Fate(whole.Fields, object.Resource.GroupKind(), object)
			if fate != wellknown.Spared || takesAll {
				edge.Uncertain = fate == wellknown.PerhapsPruned
				f.edge(edge, object)
			}
		}
		edge.Uncertain = true
		for _, object := range unread {
			f.edge(edge, object)
		}
	}
	if !isLocal {
		f.pruned = nil // they were never here
	}
	switch {
	case isLocal:
	case len(installed) > 0:
		f.gap(graph.Prunes, manager, manager.Resource, fmt.Errorf("%s %w", text.Count(len(installed), "object"), graph.ErrElsewhere))
	case release != "":
		f.gap(graph.Prunes, manager, manager.Resource, fmt.Errorf("a Helm release %w", graph.ErrElsewhere))
	}
	return f
}

// prunedAfterInstall reads the releases that are being installed in a namespace. A manager names its release
// only once the install has ended, so any of them may be its own.
func (inv *Inventory) prunedAfterInstall(ctx context.Context, f *found, edge graph.Edge, manager *apiclient.Object, namespace string) {
	records, err := inv.view.ListMetadata(ctx, apiclient.Secrets, apiclient.Query{Namespace: namespace, Labels: helm.BeingInstalled})
	f.gap(graph.Prunes, manager, apiclient.Secrets, err)
	first := len(f.edges)
	for _, record := range records {
		inv.prunedByUninstall(ctx, f, edge, manager, helm.ReleaseOf(&record.ObjectMeta))
	}
	for i := first; i < len(f.edges); i++ {
		f.edges[i].Uncertain = true
	}
}

// prunedByUninstall reads what Helm's uninstall of a release deletes. It reports whether
// the release's record could be read.
func (inv *Inventory) prunedByUninstall(ctx context.Context, f *found, edge graph.Edge, manager *apiclient.Object, id helm.ID) bool {
	records, err := ListRecords(ctx, inv.view, apiclient.Secrets, id)
	var revision *helm.Revision
	if len(records) > 0 {
		revision, err = ReadRevision(ctx, inv.view.Reader(), records[len(records)-1])
	}
	f.gap(graph.Prunes, manager, apiclient.Secrets, err)
	if revision == nil {
		return false
	}
	var names []wellknown.ObjectName
	for _, object := range slices.Concat(revision.Objects, revision.Unmanaged) {
		isUninstalled := !slices.Contains(revision.Left, object) && !slices.Contains(revision.Unmanaged, object)
		counts := isUninstalled || inv.asIfPruning
		if counts && object.GetName() != "" {
			names = append(names, wellknown.ObjectName{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: cmp.Or(object.GetNamespace(), revision.Namespace), Name: object.GetName()})
		}
	}
	// Whether the records go is an option, and whether Helm deletes an object that does
	// not name the release depends on its version.
	objects, unread := inv.lookUp(ctx, f, manager, names)
	for _, object := range slices.Concat(objects, unread, records) {
		edge.Uncertain = helm.OwnerOf(&object.ObjectMeta).Name != id.Name
		f.edge(edge, object)
	}
	return true
}

// lookUp returns those of the objects that a manager names which exist, and the names of those
// that the caller may not read. A name is enough for an exception, or for a rule about a kind.
func (inv *Inventory) lookUp(ctx context.Context, f *found, manager *apiclient.Object, names []wellknown.ObjectName) (objects, unread []*apiclient.Object) {
	kinds, err := inv.view.Kinds(ctx)
	f.gap(graph.Prunes, manager, manager.Resource, err)
	if err != nil {
		return nil, nil
	}
	var named []*apiclient.Object
	for _, name := range names {
		resource, namespace := kinds.Find(name.GroupKind), cmp.Or(name.Namespace, manager.Namespace)
		unserved := &apiclient.Resource{Group: name.Group, Kind: name.Kind, Namespaced: true}
		switch {
		case resource == nil && kinds.Down(name.Group) == nil && manager.Terminating() && unserved.Custom(): // it has pruned the CRD too
			f.pruned = append(f.pruned, apiclient.Named(unserved, namespace, name.Name))
		case resource == nil:
			f.gap(graph.Prunes, manager, &apiclient.Resource{Group: name.Group, Name: "*"}, kinds.Down(name.Group))
		case namespace != "" || !resource.Namespaced:
			named = append(named, apiclient.Named(resource, namespace, name.Name))
		}
	}
	now := inv.view.Reader().LookupAll(ctx, named)
	for _, object := range named {
		result := now[object.ID]
		inv.view.RecordUnseen(ctx, "get", object.Resource, object.Namespace, result.Err)
		f.gap(graph.Prunes, manager, object.Resource, result.Err)
		if result.Object != nil && result.Object.ID != manager.ID {
			objects = append(objects, result.Object)
		}
		if apiclient.KindOf(result.Err) == apiclient.Forbidden {
			unread = append(unread, object)
		}
		if result.Object == nil && result.Err == nil && manager.Terminating() {
			f.pruned = append(f.pruned, object)
		}
	}
	return objects, unread
}

// The labels and annotations of the ApplySet standard.
const (
	applySetID         = "applyset.kubernetes.io/id"
	applySetPartOf     = "applyset.kubernetes.io/part-of"
	applySetKinds      = "applyset.kubernetes.io/contains-group-kinds"
	applySetNamespaces = "applyset.kubernetes.io/additional-namespaces"
)

// applySetIDOf returns the ID that the standard derives from a parent's identity.
func applySetIDOf(parent *apiclient.Object) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s.%s.%s.%s", parent.Name, parent.Namespace, parent.Resource.Kind, parent.Resource.Group))
	return "applyset-" + base64.RawURLEncoding.EncodeToString(digest[:]) + "-v1"
}

// applySetMembers reads the members of a parent that has a controller's finalizer. Without
// one nothing prunes them, as with the parents that kubectl makes.
func (inv *Inventory) applySetMembers(ctx context.Context, parent *apiclient.Object) (f found) {
	if parent.Labels[applySetID] == "" {
		return f
	}
	if !inv.asIfPruning && len(controller.Foreign(inv.view.Catalog(), parent)) == 0 {
		return f
	}
	kinds, err := inv.view.Kinds(ctx)
	f.gap(graph.Prunes, parent, parent.Resource, err)
	if err != nil {
		return f
	}
	split := func(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
	for _, name := range split(parent.Annotations[applySetKinds]) {
		kind := schema.ParseGroupKind(name)
		resource := kinds.Find(kind)
		if resource == nil {
			f.gap(graph.Prunes, parent, &apiclient.Resource{Group: kind.Group, Name: "*"}, kinds.Down(kind.Group))
			continue
		}
		namespaces := []string{""}
		if resource.Namespaced && parent.Namespace != "" {
			namespaces = append(split(parent.Annotations[applySetNamespaces]), parent.Namespace)
		}
		for _, namespace := range namespaces {
			members, err := inv.view.ListMetadata(ctx, resource, apiclient.Query{Namespace: namespace, Labels: applySetPartOf + "=" + parent.Labels[applySetID]})
			f.gap(graph.Prunes, parent, resource, err)
			for _, member := range members {
				f.edge(graph.Edge{From: parent.ID, Type: graph.Prunes}, member)
			}
		}
	}
	return f
}

// definedCRDs reads the CRDs that a definition's controller deletes with it. The catalog
// says which of the controller's flags makes it do so.
func (inv *Inventory) definedCRDs(ctx context.Context, definition *apiclient.Object) (f found) {
	for _, finalizer := range definition.Finalizers {
		flag := inv.view.Catalog().Finalizer(definition.Resource.GroupKind(), finalizer).DeletesCRDsWith
		if flag == "" {
			continue
		}
		controllers := controller.NewFinder(inv.view).Find(ctx, controller.HintOf(inv.view.Catalog(), definition, finalizer)).Found
		deletes := slices.ContainsFunc(controllers, func(w *controller.Workload) bool { return w.HasFlag(flag) })
		if len(controllers) > 0 && !deletes {
			continue
		}
		crds, err := inv.view.ListMetadata(ctx, apiclient.CRDs, apiclient.Query{})
		f.gap(graph.Prunes, definition, apiclient.CRDs, err)
		for _, crd := range crds {
			if crd.HasLabelValue(string(definition.UID)) {
				f.edge(graph.Edge{From: definition.ID, Type: graph.Prunes, Uncertain: !deletes}, crd)
			}
		}
	}
	return f
}
