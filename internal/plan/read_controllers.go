package plan

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readControllers puts each object with a finalizer before the workloads that may
// remove it, and has it need their namespaces.
func (r *reader) readControllers(ctx context.Context) {
	workloads := r.Workloads()
	if !r.parts.mayBeAny && !r.needsOthers() {
		return
	}
	byHint := map[controller.Hint][]*affected.Item{}
	for _, item := range r.withFinalizers {
		for _, finalizer := range controller.Foreign(r.view.Catalog(), item.Object) {
			hint := r.Explainer().Finder().HintOf(ctx, item.Object, finalizer)
			byHint[hint] = append(byHint[hint], item)
		}
	}
	if len(byHint) == 0 {
		return
	}
	partlySeen := r.partlySeen()

	parallel.Each(parallel.Default, slices.Collect(maps.Keys(byHint)), func(hint controller.Hint) {
		search, possible := r.Explainer().Finder().Find(ctx, hint), r.mayControl(ctx, workloads, hint)
		others := r.readWorkloads(ctx, possible)
		likely := slices.Concat(search.Found, search.Siblings)
		rules := r.Explainer().Finder().Rules(ctx, hint.Namespace)
		mayUpdate := func(w *controller.Workload) bool { return rules.Allow(w.Account(), hint.Resource, "update", "patch") }
		// Many a workload may update a built-in kind, so that right alone singles out only a custom kind's controller.
		if hint.Resource.Custom() && lists.None(likely, mayUpdate) {
			likely = append(likely, lists.Where(others, mayUpdate)...)
		}

		first := affected.IDs(byHint[hint])
		r.link(ControlledBy, first, workloadIDs(search.Found)...)
		r.goAheadOf(first, r.linkToParts(ctx, first, hint.Resource, hint.Namespace, likely))
		r.link(MayBeControlledBy, first, affected.IDs(possible)...)
		r.link(MayNeed, first, r.partsOf(ctx, others, hint.Namespace)...)

		namespaces := sets.New(lists.Map(likely, (*controller.Workload).GetNamespace)...).Insert(lists.Map(possible, (*affected.Item).GetNamespace)...)
		if len(search.Found) == 0 && !search.Complete {
			namespaces.Insert(partlySeen...)
		}
		for _, item := range byHint[hint] {
			r.needs(item, namespaces.UnsortedList()...)
		}
	})
}

// readWorkloads returns those of some items that can be read.
func (r *reader) readWorkloads(ctx context.Context, items []*affected.Item) (workloads []*controller.Workload) {
	for _, item := range items {
		w, err := controller.ReadWorkload(ctx, r.view, item.Object)
		if err == nil {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// partlySeen returns the namespaces that may have workloads which are not among the items.
func (r *reader) partlySeen() []string {
	namespaces := r.namespaces.Clone()
	for _, item := range lists.Where(r.items, (*affected.Item).IsNamespace) {
		unlisted := slices.ContainsFunc(r.Gaps(), func(gap graph.Gap) bool {
			return gap.Of == item.ID && gap.Resource.Group == apiclient.Deployments.Group
		})
		if !unlisted {
			namespaces.Delete(item.Name)
		}
	}
	return namespaces.UnsortedList()
}

// mayControl returns the workloads that could be a hint's controller.
func (r *reader) mayControl(ctx context.Context, workloads []*affected.Item, hint controller.Hint) (possible []*affected.Item) {
	finder := r.Explainer().Finder()
	everywhere := hint
	everywhere.Namespace = ""
	for i, may := range parallel.Map(workloads, func(item *affected.Item) bool {
		if item.Namespace == hint.Namespace {
			return finder.MayBe(ctx, item.Object, hint)
		}
		// A review for each pair of workload and namespace would be too many.
		w, err := controller.ReadWorkload(ctx, r.view, item.Object)
		boundHere := err == nil && finder.Rules(ctx, hint.Namespace).Allow(w.Account(), hint.Resource, "update", "patch")
		return boundHere || finder.MayBe(ctx, item.Object, everywhere)
	}) {
		if may {
			possible = append(possible, workloads[i])
		}
	}
	return possible
}

// readDefinitions puts the objects that a definition serves before it, and before the Services
// that answer its hooks.
func (r *reader) readDefinitions(ctx context.Context) {
	if r.isOneDelete() && r.finalizersHoldTheRest() {
		return
	}
	kinds := lists.GroupBy(r.withFinalizers, func(item *affected.Item) schema.GroupKind { return item.Resource.GroupKind() })
	candidates := lists.Where(r.items, func(item *affected.Item) bool {
		return controller.MayDefine(item.Object) && slices.ContainsFunc(kinds, func(alike []*affected.Item) bool { return !alike[0].Is(item.Resource) })
	})
	definitions := affected.Objects(candidates)
	// A hook can go while its definition stays.
	for _, alike := range kinds {
		for _, finalizer := range controller.Foreign(r.view.Catalog(), alike[0].Object) {
			kind, name := controller.DefinitionOf(ctx, r.view, alike[0].Object, finalizer)
			if kind == nil {
				continue
			}
			if definition, err := r.view.Metadata(ctx, kind, "", name); err == nil {
				definitions = append(definitions, definition)
			}
		}
	}
	parallel.Each(parallel.Default, definitions, func(object *apiclient.Object) {
		if ctx.Err() != nil {
			return
		}
		definition := controller.ReadDefinition(ctx, r.view, object)
		served := lists.Where(r.withFinalizers, func(item *affected.Item) bool { return definition.Serves(r.view.Catalog(), item.Object) })
		if len(served) == 0 {
			return
		}
		needed := []apiclient.ID{object.ID}
		for _, service := range definition.Services {
			needed = append(needed, r.mayServeIn(service.Namespace)...)
		}
		r.link(DefinedBy, affected.IDs(served), needed...)
	})
}
