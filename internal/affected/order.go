package affected

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// DeclaredOrder reads the order that annotations give the items. What an owner or a manager
// takes along is left to that.
func (s *Set) DeclaredOrder() ([]links.Declared, []links.BadOrder) {
	catalog := s.View().Catalog()
	orderable := lists.Where(s.items, func(item *Item) bool {
		isAppliedContent := item.Role == kubegone.RoleContent && len(s.Parents(item, graph.Owns, graph.Prunes)) == 0 && !item.MadeByKubernetes()
		return item.IsTarget() || isAppliedContent
	})
	records := sets.New[apiclient.ID]()
	for _, u := range s.uninstalls {
		records.Insert(apiclient.IDs(u.Records)...)
	}
	orderable = lists.Without(orderable, func(item *Item) bool { return records.Has(item.ID) })
	return links.DeclaredOrder(catalog, Objects(orderable), func(object *apiclient.Object) string {
		item := s.Item(object.ID)
		if item.IsTarget() {
			return ""
		}
		// Of a namespace's contents, only those that one tool applied have waves in common.
		return cmp.Or(catalog.GitOps(object), string(object.ID)) + " in " + object.Namespace
	})
}
