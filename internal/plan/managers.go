package plan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
)

// managersLater takes [Plan.precautions] with what managers prune. Most managers prune where another does,
// so it returns several orders, of which each gives way to those before it. The likeliest needs come first.
func (p *Plan) managersLater() [][]waiting {
	var objects, managers, pruned []*Node
	for _, n := range p.family.nodes {
		switch {
		case n.Rank != Ordinary || !n.HasFinalizer:
			pruned = append(pruned, n)
		case len(p.family.graph.Children(n.ID, graph.Prunes)) > 0:
			managers = append(managers, n)
		default:
			objects = append(objects, n)
		}
	}
	those := func(test func(*apiclient.Object) bool) []*Node {
		return lists.Where(pruned, func(n *Node) bool {
			object := p.family.graph.Object(n.ID)
			return test(object) && helm.ReleaseOf(&object.ObjectMeta) == helm.ID{} // only its own manager needs a record
		})
	}
	secrets := those(func(object *apiclient.Object) bool { return object.Is(apiclient.Secrets) })
	support, all := those(isSupport), those(func(*apiclient.Object) bool { return true })
	own := func(n *Node) []string { return sets.New(n.Namespace).Delete("").UnsortedList() }
	linked := func(n *Node) []string { return append([]string{""}, n.Needs...) }
	cluster := func(*Node) []string { return []string{""} }
	return [][]waiting{
		p.prunersWait(objects, own, secrets),
		p.prunersWait(objects, own, support),
		p.prunersWait(objects, own, all),
		p.prunersWait(objects, linked, support),
		p.prunersWait(managers, own, secrets),
		p.prunersWait(managers, own, all),
		p.prunersWait(managers, cluster, support),
	}
}

// prunersWait has the steps that prune any of some nodes wait for the needy ones that may look in its namespace.
func (p *Plan) prunersWait(needy []*Node, looksIn func(*Node) []string, needed []*Node) (all []waiting) {
	first, steps := map[string][]apiclient.ID{}, map[string]map[*Step]apiclient.ID{}
	for _, n := range needy {
		for _, namespace := range looksIn(n) {
			first[namespace], steps[namespace] = append(first[namespace], n.ID), map[*Step]apiclient.ID{}
		}
	}
	for _, n := range lists.Where(needed, func(n *Node) bool { return first[n.Namespace] != nil }) {
		for _, id := range p.family.above(n.ID) {
			for _, manager := range p.family.graph.Parents(id, graph.Prunes) {
				for _, step := range p.stepsOf(p.family.above(manager)) {
					steps[n.Namespace][step] = step.ID
				}
			}
		}
	}
	for namespace := range first {
		all = append(all, p.newWaiting(MayNeedPruned, first[namespace], steps[namespace])...)
	}
	return all
}
