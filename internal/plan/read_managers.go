package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// readManagers puts a manager before what it takes to prune: the namespaces in which it does, the
// rights of the ServiceAccount that it names, and the records of its Helm release.
func (r *reader) readManagers(ctx context.Context) {
	candidates := append(r.ItemsOf(controller.GrantKinds...), r.ItemsOf(apiclient.Namespaces)...)
	for _, manager := range r.withFinalizers {
		pruned := lists.Map(r.Graph().Children(manager.ID, graph.Prunes), r.Graph().Object)
		if len(pruned) == 0 {
			continue
		}
		namespaces := sets.New(lists.Map(pruned, (*apiclient.Object).GetNamespace)...)
		r.needs(manager, namespaces.UnsortedList()...)
		needed := lists.Where(pruned, func(object *apiclient.Object) bool { return helm.ReleaseOf(&object.ObjectMeta) != helm.ID{} })
		rights := sets.New[apiclient.ID]()
		for _, account := range r.accountsNamedBy(ctx, manager) {
			for namespace := range namespaces {
				rights.Insert(r.rightsOf(ctx, account, namespace)...)
			}
		}
		for _, item := range candidates {
			isInPlace := namespaceOf(item.Object) == "" || namespaces.Has(namespaceOf(item.Object))
			// It is for the manager to order what it prunes itself.
			if !isInPlace || slices.Contains(r.Pruners(item), manager) {
				continue
			}
			if item.IsNamespace() || rights.Has(item.ID) {
				needed = append(needed, item.Object)
			}
		}
		r.link(RefersTo, []apiclient.ID{manager.ID}, apiclient.IDs(needed)...)
	}
}

func (r *reader) accountsNamedBy(ctx context.Context, item *affected.Item) (accounts []controller.Account) {
	found, _ := r.view.Links(ctx, item.Object) // what cannot be read holds everything back
	for _, link := range found {
		if link.Type == links.RefersTo && link.Fit(apiclient.ServiceAccounts.GroupKind()) == links.FitsExactly {
			accounts = append(accounts, controller.Account{Namespace: link.Namespace, Name: link.Name})
		}
	}
	return accounts
}
