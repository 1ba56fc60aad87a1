package preflight

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

func recreated(ctx context.Context, set *affected.Set) []kubegone.Finding {
	catalog := set.View().Catalog()
	managers := lists.Where(set.Items(), func(item *affected.Item) bool {
		return catalog.Inventory(item.Resource.GroupKind(), item.Finalizers) != nil
	})
	// What cannot exist without a container that is put back says nothing more than it.
	withItsContainer := func(item *affected.Item) bool {
		return slices.ContainsFunc(set.Parents(item, graph.Contains), func(container *affected.Item) bool { return catalog.GitOps(container) != "" })
	}
	return each(set.Items(), func(item *affected.Item) bool { return !item.Terminating() }, func(item *affected.Item) []kubegone.Finding {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonRecreated, Object: item.Ref(),
			Remedy: remedy.Describe("If it is meant to stay gone, delete or change what manages it instead.", item.Ref()),
		}
		manager := catalog.GitOps(item)
		managerGoes := slices.ContainsFunc(managers, func(other *affected.Item) bool { return strings.HasSuffix(manager, " "+other.Name) })
		switch reference := metav1.GetControllerOfNoCopy(item); {
		case reference != nil:
			b.Message = liveOwner(ctx, set, item, *reference)
		case manager != "" && !managerGoes && !withItsContainer(item) && item.Role != kubegone.RoleDependent:
			b.Message = "is likely to be put back by " + manager
		case item.Role == kubegone.RoleTarget:
			b.Message = listedBy(ctx, set, item)
		}
		if b.Message == "" {
			return nil
		}
		return []kubegone.Finding{warning(b)}
	})
}

// liveOwner says what deleting an item means to a controlling owner that stays, or "".
func liveOwner(ctx context.Context, set *affected.Set, item *affected.Item, reference metav1.OwnerReference) string {
	// A Job or CronJob does not put back what has run.
	hasRun := refs.OwnerKind(reference).Group == apiclient.Jobs.Group && !item.Resource.Custom()
	ownerGoes := slices.ContainsFunc(set.Parents(item, graph.Owns), func(owner *affected.Item) bool { return owner.UID == reference.UID })
	if hasRun || ownerGoes || item.Role == kubegone.RoleDependent {
		return ""
	}
	owner, err := set.View().Owner(ctx, item.Object, reference)
	isGoing := err == nil && owner.Terminating()
	if cache.Absent(err) || isGoing {
		return ""
	}
	name := strings.ToLower(reference.Kind) + "/" + reference.Name
	if item.Role == kubegone.RoleContent && !set.InDeletedNamespace(item) {
		return "stands for " + name + ", which is not being deleted; that is likely to be disturbed, or to have it put back"
	}
	return "is likely to be put back by its owner " + name
}

// listedBy names a manager that stays and has an item in its inventory, or returns "".
// It is for the managers of one kind, which leave no mark on what they install.
func listedBy(ctx context.Context, set *affected.Set, item *affected.Item) string {
	view := set.View()
	for _, entry := range view.Catalog().Inventories() {
		if entry.Of == nil || !entry.Of.Is(item.Resource.GroupKind()) || item.Namespace == "" {
			continue
		}
		resource, _ := view.Find(ctx, entry.Manager.GroupKind())
		if resource == nil {
			continue
		}
		managers, _ := view.ListMetadata(ctx, resource, apiclient.Query{Namespace: item.Namespace})
		for _, manager := range managers {
			found, _ := view.Links(ctx, manager)
			listsIt := slices.ContainsFunc(found, func(link links.Link) bool { return link.Type == links.Manages && link.Name == item.Name })
			if listsIt && set.Item(manager.ID) == nil && !manager.Terminating() {
				return "is likely to be put back by " + refs.Of(manager).String()
			}
		}
	}
	return ""
}
