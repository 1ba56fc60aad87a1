package preflight

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// pruning finds the objects whose controller goes at the same moment as they do, since
// one manager prunes both. If that is the manager's own controller, it dies midway and
// leaves the rest half deleted.
func pruning(ctx context.Context, set *affected.Set) []kubegone.Finding {
	const advice = "Turn its pruning off and delete it. Then delete what it installed by manifest or namespace, which keeps the controller until last."
	view := set.View()
	prunesWorkload := slices.ContainsFunc(set.Items(), func(item *affected.Item) bool {
		return item.IsWorkload() && len(set.Pruners(item)) > 0
	})
	if !prunesWorkload {
		return nil
	}
	hasController := func(item *affected.Item) bool {
		return !item.Terminating() && len(controller.Foreign(view.Catalog(), item.Object)) > 0
	}
	return each(set.Items(), hasController, func(item *affected.Item) []kubegone.Finding {
		for _, hint := range controller.Hints(view.Catalog(), item.Object) {
			for _, w := range set.Explainer().Finder().Find(ctx, hint).Found {
				if set.Item(w.ID) == nil {
					continue
				}
				pruners, name := set.Pruners(set.Item(w.ID)), diagnose.Where(refs.Of(w.Object))
				switch {
				case slices.Contains(pruners, item):
					return []kubegone.Finding{blocking(kubegone.Blocker{
						Reason: kubegone.ReasonControllerInUse, Object: item.Ref(), Remedy: stopPruning(view.Catalog(), item, advice),
						Message: "would prune its own controller, " + name + ", and then get stuck with its cleanup half done",
					})}
				case item.Role == kubegone.RoleDependent && slices.ContainsFunc(set.Pruners(item), func(manager *affected.Item) bool { return slices.Contains(pruners, manager) }):
					return []kubegone.Finding{warning(kubegone.Blocker{
						Reason: kubegone.ReasonControllerInUse, Object: item.Ref(),
						Message: "is pruned together with its controller, " + name + ", and is likely to get stuck",
						Remedy:  remedy.Describe("Name it as a target too, so that it goes first.", item.Ref()),
					})}
				}
			}
		}
		return nil
	})
}

// stopPruning says how to delete a manager without its pruning.
func stopPruning(catalog *wellknown.Catalog, manager *affected.Item, advice string) kubegone.Remedy {
	patch := cmp.Or(catalog.Inventory(manager.Resource.GroupKind(), manager.Finalizers), &wellknown.Inventory{}).PatchAgainstPruning()
	if patch == "" {
		return remedy.Describe(advice, manager.Ref())
	}
	return remedy.Patch(advice, manager.Ref(), "What it installed stays until you delete it, and is no longer kept up to date.", patch)
}
