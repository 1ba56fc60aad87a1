package graph_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// A failure of a property prints the seed to pass to -rapid.seed.

func object(resource *apiclient.Resource, namespace, name string, owners ...*apiclient.Object) *apiclient.Object {
	o := apiclient.NewObject(resource, metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)})
	own(o, owners...)
	return o
}

func own(o *apiclient.Object, owners ...*apiclient.Object) {
	for _, owner := range owners {
		o.OwnerReferences = append(o.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: owner.Resource.Kind, Name: owner.Name, UID: owner.UID})
	}
}

// randomFacts draws live objects in two namespaces, with cycles of owners and of managers.
func randomFacts(t *rapid.T) (facts graph.Facts) {
	facts.Objects = []*apiclient.Object{object(apiclient.Namespaces, "", "a"), object(apiclient.Namespaces, "", "b")}
	for i := range rapid.IntRange(1, 10).Draw(t, "size") {
		resource, namespace := apiclient.ConfigMaps, rapid.SampledFrom([]string{"a", "b", ""}).Draw(t, "namespace")
		if namespace == "" {
			resource = apiclient.PVs
		}
		facts.Objects = append(facts.Objects, object(resource, namespace, fmt.Sprint("n", i)))
	}
	for _, o := range facts.Objects {
		mayOwn := lists.Where(facts.Objects, func(owner *apiclient.Object) bool { return owner.Namespace == "" || owner.Namespace == o.Namespace })
		own(o, some(t, mayOwn, 2)...)
		for _, manager := range some(t, facts.Objects, rapid.IntRange(0, 1).Draw(t, "managed")) {
			edgeType := rapid.SampledFrom([]graph.EdgeType{graph.Prunes, graph.Reclaims, graph.Binds}).Draw(t, "type")
			facts.Edges = append(facts.Edges, graph.Edge{From: manager.ID, To: o.ID, Type: edgeType})
		}
	}
	return facts
}

func some(t *rapid.T, objects []*apiclient.Object, most int) []*apiclient.Object {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(objects), 0, most, func(o *apiclient.Object) apiclient.ID { return o.ID }).Draw(t, "some")
}

// collect deletes the roots, and then does what the controllers do until nothing changes.
func collect(facts graph.Facts, roots []*apiclient.Object) sets.Set[string] {
	gone := sets.New(names(roots)...)
	nameOf := func(id apiclient.ID) string {
		return facts.Objects[slices.Index(apiclient.IDs(facts.Objects), id)].Name
	}
	for before := -1; before < gone.Len(); {
		before = gone.Len()
		for _, o := range facts.Objects {
			ownerless := len(o.OwnerReferences) > 0 && lists.All(o.OwnerReferences, func(r metav1.OwnerReference) bool { return gone.Has(r.Name) })
			if ownerless || gone.Has(o.Namespace) {
				gone.Insert(o.Name)
			}
		}
		for _, edge := range facts.Edges {
			if edge.Type != graph.Binds && gone.Has(nameOf(edge.From)) {
				gone.Insert(nameOf(edge.To))
			}
		}
	}
	return gone
}

func names(objects []*apiclient.Object) []string {
	return slices.Sorted(slices.Values(lists.Map(objects, (*apiclient.Object).GetName)))
}

func TestCascadeIsWhatTheControllersWouldDelete(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		facts := randomFacts(t)
		roots, want := some(t, facts.Objects, 3), facts
		facts.Objects = rapid.Permutation(facts.Objects).Draw(t, "order")

		cascade := graph.New(facts).Cascade(apiclient.IDs(roots), kubegone.PropagationBackground)

		if got := names(cascade.Objects); !slices.Equal(got, sets.List(collect(want, roots))) {
			t.Fatalf("deleting %v takes %v, want %v", names(roots), got, sets.List(collect(want, roots)))
		}
		for _, o := range cascade.Objects {
			if !cascade.IsCertain(o.ID) || !slices.Contains(apiclient.IDs(roots), cascade.Root(o.ID)) {
				t.Fatalf("%s is uncertain, or goes with no root", o.Name)
			}
		}
	})
}

// This is what lets the gate check one stage at a time.
func TestStagesDestroyWhatTheWholeWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		facts := randomFacts(t)
		first, then := some(t, facts.Objects, 2), some(t, facts.Objects, 2)
		whole := collect(facts, slices.Concat(first, then))
		seen := names(graph.New(facts).Cascade(apiclient.IDs(first), "").Objects)

		for _, o := range first {
			o.DeletionTimestamp = ptr.To(metav1.Now())
		}
		seen = append(seen, names(graph.New(facts).Cascade(apiclient.IDs(then), "").Objects)...)

		if !whole.Equal(sets.New(seen...)) {
			t.Fatalf("the stages %v and %v take %v, want %v", names(first), names(then), seen, sets.List(whole))
		}
	})
}

func TestOwnersThatAreNotKnownToStay(t *testing.T) {
	root, other := object(apiclient.ConfigMaps, "a", "root"), object(apiclient.ConfigMaps, "a", "other")
	child := object(apiclient.Secrets, "a", "child", root, other)
	terminating := object(apiclient.ConfigMaps, "a", "other")
	terminating.DeletionTimestamp = ptr.To(metav1.Now())
	for name, c := range map[string]struct {
		objects       []*apiclient.Object
		gone          sets.Set[apiclient.ID]
		policy        kubegone.Propagation
		goes, certain bool
	}{
		"a live one keeps it":                {objects: []*apiclient.Object{other}},
		"a terminating one does not":         {objects: []*apiclient.Object{terminating}, goes: true, certain: true},
		"nor one that has gone":              {objects: []*apiclient.Object{other}, gone: sets.New(other.ID), goes: true, certain: true},
		"one that could not be read may not": {goes: true},
		"orphaning spares it":                {objects: []*apiclient.Object{other}, gone: sets.New(other.ID), policy: kubegone.PropagationOrphan},
	} {
		cascade := graph.New(graph.Facts{Objects: append(c.objects, root, child), Gone: c.gone}).Cascade([]apiclient.ID{root.ID}, c.policy)
		if cascade.Has(child.ID) != c.goes || cascade.IsCertain(child.ID) != c.certain {
			t.Errorf("%s: it goes: %t, for certain: %t", name, cascade.Has(child.ID), cascade.IsCertain(child.ID))
		}
	}
}
