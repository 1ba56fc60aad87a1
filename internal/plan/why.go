package plan

import (
	"slices"
	"strings"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/text"
)

// Why says what puts a stage's objects there. First and last say whether any
// stage comes before or after it.
func Why(set *inventory.Proposal, nodes []Node, stage Stage, first, last bool) string {
	g := newGraph(nodes)
	var finalizers, reasons []string
	note := func(list *[]string, message string) {
		if !slices.Contains(*list, message) {
			*list = append(*list, message)
		}
	}
	for _, id := range slices.Concat(stage.Delete, stage.Follow) {
		item, n := set.Item(id), g.nodes[id]
		for _, finalizer := range controller.Foreign(set.Call.View.Catalog(), item.Object) {
			note(&finalizers, finalizer)
		}
		switch {
		case n.Rank == CallerRBAC:
			note(&reasons, "the caller's own rights go last")
		case len(n.After) > 0 && item.Is(apiclient.PVs):
			note(&reasons, "volumes go after their claims")
		case len(n.After) > 0:
			note(&reasons, "servers go after the webhooks and APIs that call them")
		}
	}
	slices.Sort(finalizers)
	slices.Sort(reasons)
	switch {
	case set.Unordered:
		return "everything at once, as asked"
	case first && last:
		return "nothing here has to wait for anything else"
	case stage.Early && len(finalizers) > 0:
		return "their controllers have to remove " + text.Some(finalizers) + " while all that they may need is still there"
	case stage.Early:
		return "an object with a finalizer cannot go before these"
	case len(reasons) > 0:
		return strings.Join(reasons, ", and ")
	case last:
		return "the rest, once nothing needs it"
	}
	return "all that the later stages have to outlive"
}
