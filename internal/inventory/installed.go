package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file reads what a manager says that it has installed, in its own list or in Helm's records.

// installed is what one manager has installed.
type installed struct {
	// found is what deleting the manager takes along if it prunes, and spared is the rest.
	found
	spared []wellknown.ObjectName
	// added are the objects that have an edge.
	added sets.Set[apiclient.ID]
	// isRecorded says that a Helm record was read. Helm writes that before it applies anything.
	isRecorded bool
}

// Add takes in an object if it is a manager, with the managers that it has installed. It returns the live objects
// that they list, whether or not they would prune those, and stand-ins for those that are absent or terminating. The error says that a read was too slow, and so that
// there may be more.
func (ms *Managers) Add(ctx context.Context, view *cache.View, object *apiclient.Object) (listed, absent []*apiclient.Object, err error) {
	inv, seen := &Inventory{view: view.Thorough()}, sets.New(object.ID)
	for queue := []*apiclient.Object{object}; len(queue) > 0; queue = queue[1:] {
		f := inv.applySetMembers(ctx, queue[0])
		m := inv.readManager(ctx, &f, queue[0])
		if m != nil && ms.add(m) {
			in := inv.installedBy(ctx, m)
			f.objects = slices.Concat(f.objects, in.objects, inv.lookUp(ctx, &f, m, in.spared))
			f.gaps, absent = append(f.gaps, in.gaps...), slices.Concat(absent, in.absent, f.absent)
			if in.mayLag(m) {
				f.objects = append(f.objects, lists.Where(inv.allManagers(ctx, &f, m.Object), m.isNamedBy)...)
			}
		}
		for _, going := range lists.Where(f.objects, (*apiclient.Object).Terminating) {
			absent = append(absent, apiclient.Named(going.Resource, going.Namespace, going.Name))
		}
		objects := lists.Without(f.objects, func(object *apiclient.Object) bool { return seen.Has(object.ID) || object.Terminating() })
		seen.Insert(apiclient.IDs(objects)...)
		listed, queue = append(listed, objects...), append(queue, objects...)
		err = cmp.Or(err, f.slowRead())
	}
	return listed, absent, err
}

// installedBy is the one place that reads a manager's lists.
func (inv *Inventory) installedBy(ctx context.Context, m *manager) installed {
	in := installed{added: sets.New[apiclient.ID]()}
	switch {
	case !m.isLocal:
	case m.release.Name != "":
		in.isRecorded = inv.readRelease(ctx, &in, m, m.release)
	case m.release.Namespace != "": // it names its release only once the install has ended, so any that is pending may be its own
		records, err := inv.view.ListMetadata(ctx, apiclient.Secrets, apiclient.Query{Namespace: m.release.Namespace, Labels: helm.BeingInstalled})
		in.gap(graph.Prunes, m.Object, apiclient.Secrets, err)
		for _, record := range records {
			inv.readRelease(ctx, &in, m, helm.ReleaseOf(&record.ObjectMeta))
		}
	}
	if in.isRecorded {
		in.spared = append(in.spared, lists.Without(m.listed, sets.New(lists.Map(in.objects, nameOf)...).Has)...)
		return in
	}

	// Where objects name their manager, they may show that it knows this cluster by another name.
	isLocal := m.isLocal
	if isLocal || len(m.entry.TrackedBy) > 0 {
		for _, object := range inv.lookUp(ctx, &in.found, m, m.listed) {
			isLocal = isLocal || m.entry.ProvesLocal(m, object)
			in.add(m, object, inv.fate(ctx, m, object))
		}
	}
	if isLocal {
		return in
	}
	in.pruned = nil // they may never have been here
	switch {
	case len(m.listed) > 0:
		in.gap(graph.Prunes, m.Object, m.Resource, fmt.Errorf("%s %w", text.Count(len(m.listed), "object"), graph.ErrElsewhere))
	case m.release.Name != "":
		in.gap(graph.Prunes, m.Object, m.Resource, fmt.Errorf("a Helm release %w", graph.ErrElsewhere))
	}
	return in
}

// mayLag reports whether a manager may have installed more, which only the marks on those objects show.
func (in *installed) mayLag(m *manager) bool {
	isApplying := len(m.listed) == 0 || !wellknown.HasApplied(m.fields)
	return isApplying && m.entry.HasMarks() && !in.isRecorded
}

// allManagers lists the managers of the cluster for an object's sake, or those of its namespace if the caller may do no more.
func (inv *Inventory) allManagers(ctx context.Context, f *found, of *apiclient.Object) []*apiclient.Object {
	return inv.listEverywhere(ctx, f, of, "", func(r *apiclient.Resource) bool { return inv.view.Catalog().IsManager(r.GroupKind(), r.Categories) })
}

// allApplySetParents does the same for those, which are of the kinds that the standard allows.
func (inv *Inventory) allApplySetParents(ctx context.Context, f *found, of *apiclient.Object) []*apiclient.Object {
	return inv.listEverywhere(ctx, f, of, ApplySetID, func(r *apiclient.Resource) bool {
		mayBeParent := r.Custom() || r.Is(apiclient.Secrets, apiclient.ConfigMaps)
		return mayBeParent && r.Can("list")
	})
}

func (inv *Inventory) listEverywhere(ctx context.Context, f *found, of *apiclient.Object, labels string, isWanted func(*apiclient.Resource) bool) []*apiclient.Object {
	kinds, err := inv.view.Kinds(ctx)
	f.gap(graph.Prunes, of, of.Resource, err)
	if err != nil {
		return nil
	}
	var all []*apiclient.Object
	for _, part := range parallel.Map(lists.Where(kinds.Preferred(), isWanted), func(resource *apiclient.Resource) (part found) {
		objects, err := inv.view.ListMetadata(ctx, resource, apiclient.Query{Labels: labels})
		if apiclient.KindOf(err) == apiclient.Forbidden && resource.Namespaced {
			objects, err = inv.view.ListMetadata(ctx, resource, apiclient.Query{Namespace: of.Namespace, Labels: labels})
		}
		part.objects = objects
		part.gap(graph.Prunes, of, resource, err)
		return part
	}) {
		all, f.gaps = append(all, part.objects...), append(f.gaps, part.gaps...)
	}
	return all
}

// OwnedManagers returns the managers that have owners, each followed by those and by theirs in turn. A caller who may not list
// all gets those beside some objects. The error says that a read was too slow.
func OwnedManagers(ctx context.Context, view *cache.View, beside []*apiclient.Object) (lines [][]*apiclient.Object, err error) {
	var f found
	inv, seen := &Inventory{view: view.Thorough()}, sets.New[apiclient.ID]()
	for _, alike := range lists.GroupBy(beside, (*apiclient.Object).GetNamespace) {
		for _, manager := range append(inv.allManagers(ctx, &f, alike[0]), inv.allApplySetParents(ctx, &f, alike[0])...) {
			if len(manager.OwnerReferences) == 0 || seen.Has(manager.ID) {
				continue
			}
			seen.Insert(manager.ID)
			above := Above(ctx, inv.view, manager)
			lines, f.gaps = append(lines, lists.Map(above.Ancestors(manager.ID, graph.Owns), above.Object)), append(f.gaps, above.Gaps()...)
		}
	}
	return lines, f.slowRead()
}

// slowRead returns the error of a read that was too slow, if one was.
func (f *found) slowRead() error {
	for _, gap := range f.gaps {
		if gap.Cause() == graph.Slow {
			return gap.Err
		}
	}
	return nil
}

// add files an object under its fate, which is not known for one that may not be read.
func (in *installed) add(m *manager, object *apiclient.Object, fate wellknown.Fate) {
	if isStandIn(object) {
		fate = wellknown.PerhapsPruned
	}
	switch {
	case fate == wellknown.Spared:
		in.spared = append(in.spared, nameOf(object))
	case fate == wellknown.Pruned || !in.added.Has(object.ID):
		in.edge(m.edgeTo(object, fate), object)
		in.added.Insert(object.ID)
	}
}

func (m *manager) edgeTo(object *apiclient.Object, fate wellknown.Fate) graph.Edge {
	return graph.Edge{From: m.ID, To: object.ID, Type: graph.Prunes, Uncertain: fate != wellknown.Pruned, Orphans: m.entry.Orphans(m.fields)}
}

func nameOf(object *apiclient.Object) wellknown.ObjectName {
	return wellknown.ObjectName{GroupKind: object.Resource.GroupKind(), Namespace: object.Namespace, Name: object.Name}
}

// readRelease reads the objects and records of a Helm release, and reports whether its latest record could be read.
func (inv *Inventory) readRelease(ctx context.Context, in *installed, m *manager, id helm.ID) (isRead bool) {
	records, err := ListRecords(ctx, inv.view, apiclient.Secrets, id)
	in.gap(graph.Prunes, m.Object, apiclient.Secrets, err)
	if len(records) == 0 {
		return false
	}
	latest := records[len(records)-1]
	mayRollBack := helm.StatusOf(&latest.ObjectMeta).IsPending() || !wellknown.HasApplied(m.fields)
	for _, record := range slices.Backward(records) {
		status := helm.StatusOf(&record.ObjectMeta)
		isFallback := record != latest && mayRollBack && slices.Contains([]helm.Status{helm.Deployed, helm.Superseded}, status)
		switch {
		case record == latest:
			isRead = inv.readRevision(ctx, in, m, record, id == m.release)
		case isFallback:
			inv.readRevision(ctx, in, m, record, false)
			mayRollBack = false
		}
		in.add(m, record, wellknown.PerhapsPruned) // whether the records go is an option
	}
	return isRead
}

// readRevision reads the objects of one record, and reports whether it could.
func (inv *Inventory) readRevision(ctx context.Context, in *installed, m *manager, record *apiclient.Object, isCurrent bool) bool {
	revision, err := ReadRevision(ctx, inv.view.Reader(), record)
	in.gap(graph.Prunes, m.Object, apiclient.Secrets, err)
	if err != nil {
		return false
	}
	in.revisions = append(in.revisions, revision)
	var uninstalled []wellknown.ObjectName
	for _, object := range slices.Concat(revision.Objects, revision.Unmanaged) {
		name := wellknown.ObjectName{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: cmp.Or(object.GetNamespace(), revision.Namespace), Name: object.GetName()}
		switch {
		case name.Name == "":
		case slices.Contains(revision.Left, object), slices.Contains(revision.Unmanaged, object):
			in.spared = append(in.spared, name)
		default:
			uninstalled = append(uninstalled, name)
		}
	}
	for _, object := range inv.lookUp(ctx, &in.found, m, uninstalled) {
		// Whether Helm deletes an object that does not name the release depends on its version.
		fate := wellknown.PerhapsPruned
		if isCurrent && helm.OwnerOf(&object.ObjectMeta).Name == m.release.Name {
			fate = wellknown.Pruned
		}
		in.add(m, object, fate)
	}
	return true
}

// lookUp returns those of the objects that a manager names which exist, and stand-ins for those that the
// caller may not read. A name is enough for an exception, or for a rule about a kind.
func (inv *Inventory) lookUp(ctx context.Context, f *found, m *manager, names []wellknown.ObjectName) (objects []*apiclient.Object) {
	kinds, err := inv.view.Kinds(ctx)
	f.gap(graph.Prunes, m.Object, m.Resource, err)
	if err != nil {
		return nil
	}
	var named, absent []*apiclient.Object
	for _, name := range names {
		resource, namespace := kinds.Find(name.GroupKind), cmp.Or(name.Namespace, m.Namespace)
		switch {
		case resource == nil && kinds.Down(name.Group) != nil:
			f.gap(graph.Prunes, m.Object, &apiclient.Resource{Group: name.Group, Name: "*"}, kinds.Down(name.Group))
		case resource == nil && !apiclient.BuiltinGroup(name.Group): // its CRD has gone too
			absent = append(absent, apiclient.Named(apiclient.Unserved(name.GroupKind), namespace, name.Name))
		case resource == nil:
		case namespace != "" || !resource.Namespaced:
			named = append(named, apiclient.Named(resource, namespace, name.Name))
		}
	}
	now := inv.view.Reader().LookupAll(ctx, named)
	for _, object := range named {
		result := now[object.ID]
		inv.view.RecordUnseen(ctx, "get", object.Resource, object.Namespace, result.Err)
		f.gap(graph.Prunes, m.Object, object.Resource, result.Err)
		switch {
		case apiclient.KindOf(result.Err) == apiclient.Forbidden:
			objects = append(objects, object)
		case result.Err != nil:
		case result.Object == nil:
			absent = append(absent, object)
		case result.Object.ID != m.ID:
			objects = append(objects, result.Object)
		}
	}
	f.absent = append(f.absent, absent...)
	if m.Terminating() {
		f.pruned = append(f.pruned, absent...)
	}
	return objects
}
