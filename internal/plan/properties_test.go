package plan

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// A failure in this file prints the seed to pass to -rapid.seed.

// randomSet draws nodes as Read could find them, with cycles of owners and of links.
func randomSet(t *rapid.T) set {
	nodes := make([]node, rapid.IntRange(1, 14).Draw(t, "size"))
	containers := rapid.IntRange(0, min(3, len(nodes))).Draw(t, "containers")
	some := func(label string, from, to, most int) (chosen ids) {
		if from < to {
			for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(from, to-1), 0, min(most, to-from), rapid.ID).Draw(t, label) {
				chosen = append(chosen, apiclient.ID(fmt.Sprint("n", i)))
			}
		}
		return chosen
	}
	rarely := func(label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }
	var links []Link
	for i := range nodes {
		n := node{ID: apiclient.ID(fmt.Sprint("n", i)), Container: i < containers, HasFinalizer: rapid.Bool().Draw(t, "finalizer"), Rank: Rank(rapid.IntRange(0, 2).Draw(t, "rank"))}
		n.Namespace = string(n.ID)
		if !n.Container {
			n.Containers, n.Replica, n.Namespace = some("containers", 0, containers, 2), rarely("replica"), ""
			if len(n.Containers) > 0 {
				n.Namespace = string(n.Containers[0])
			}
			if rarely("owned") {
				n.Owners = some("owners", 0, len(nodes), 2)
			}
			if rarely("pruned") {
				n.Managers = some("managers", containers, i, 1)
			}
		}
		n.Target = n.Container || len(n.Owners)+len(n.Containers)+len(n.Managers) == 0 || rapid.Bool().Draw(t, "target")
		n.Deletable = n.Target || len(n.Containers) > 0 && !rarely("forbidden")
		if n.HasFinalizer {
			n.Controllers, n.NeedsAll = some("controllers", containers, len(nodes), 1), rarely("unreadable")
			links = append(links, Link{ControlledBy, ids{n.ID}, n.Controllers})
		}
		if rarely("linked") {
			linkType := rapid.SampledFrom([]LinkType{Ordered, Denies, ServedBy, Uses, MayBeControlledBy, RefersTo, Manages, KeepsInUse}).Draw(t, "type")
			links = append(links, Link{linkType, append(some("first", 0, len(nodes), 1), n.ID), some("then", 0, len(nodes), 2)})
		}
		nodes[i] = n
	}
	return set{nodes, links}
}

// waitedFor returns all that has to go before an object can.
func waitedFor(p *Plan, id apiclient.ID) sets.Set[apiclient.ID] {
	found := sets.New[apiclient.ID]()
	for next := (ids{id}); len(next) > 0; next = next[1:] {
		for _, earlier := range slices.Concat(p.WaitsFor(next[0])...) {
			if !found.Has(earlier) {
				found.Insert(earlier)
				next = append(next, earlier)
			}
		}
	}
	return found
}

func TestEveryTargetHasOneStepAndNoneWaitsForItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSet(t)

		p := s.plan()

		levelOf := map[apiclient.ID]int{}
		for _, step := range p.Steps {
			if levelOf[step.ID] != 0 {
				t.Fatalf("%s is twice in %s", step.ID, levels(p))
			}
			levelOf[step.ID] = step.Level
		}
		for _, n := range s.Nodes {
			if planned := levelOf[n.ID] > 0; n.Target && !planned || planned && !n.Deletable {
				t.Fatalf("%+v is wrongly in or out of %s", n, levels(p))
			}
		}
		for _, step := range p.Steps {
			for earlier := range waitedFor(p, step.ID) {
				if levelOf[earlier] >= step.Level {
					t.Fatalf("%s waits for %s in %s", step.ID, earlier, levels(p))
				}
			}
		}
	})
}

func TestOrderOfTheInputDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSet(t)
		given := fmt.Sprint(s)

		p := s.plan()
		shuffled := set{rapid.Permutation(s.Nodes).Draw(t, "nodes"), rapid.Permutation(s.Links).Draw(t, "links")}.plan()

		if levels(p) != levels(shuffled) || !reflect.DeepEqual(p.Followers, shuffled.Followers) || given != fmt.Sprint(s) {
			t.Fatalf("the input was changed, or its order turns %s into %s", levels(p), levels(shuffled))
		}
	})
}

// Every link is kept, unless those that are at least as strong close a cycle with it.
func TestLinkGivesWayOnlyInACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSet(t)
		p := s.plan()
		links := slices.Concat(s.Links, p.family.containerLinks(), p.ownerLinks())
		destroyers := func(link Link) (steps ids) {
			for _, then := range link.Then {
				above := p.family.above(then)
				if slices.Contains([]LinkType{Owns, Manages, Denies}, link.Type) {
					above = ids{then}
				}
				steps = append(steps, lists.Where(above, func(id apiclient.ID) bool { return p.steps[id] != nil })...)
			}
			return steps
		}

		for _, link := range links {
			wanted := map[apiclient.ID]ids{}
			for id, steps := range p.through {
				wanted[id] = slices.Clone(steps)
			}
			for _, other := range lists.Where(links, func(other Link) bool { return other.Type <= link.Type }) {
				for _, step := range destroyers(other) {
					wanted[step] = append(wanted[step], other.First...)
				}
			}
			for _, step := range destroyers(link) {
				for _, first := range link.First {
					if !waitedFor(p, step).Has(first) && !reaches(wanted, first, step) {
						t.Fatalf("%s does not wait for %s by %+v, and no cycle excuses it, in %s", step, first, link, levels(p))
					}
				}
			}
		}
	})
}

func reaches(edges map[apiclient.ID]ids, from, to apiclient.ID) bool {
	found := ids{from}
	for i := 0; i < len(found); i++ {
		for _, next := range edges[found[i]] {
			if !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return slices.Contains(found, to)
}

func TestNamespaceThatNothingLinksToWaitsOnlyForItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSet(t)
		unreadable := slices.ContainsFunc(s.Nodes, func(n node) bool { return n.NeedsAll })
		s.Nodes = append(s.Nodes, namespace("apart"), in("apart", node{ID: "widget", HasFinalizer: true}))

		waits := waitedFor(s.plan(), "apart")

		if !waits.Has("widget") || waits.Len() > 1 && !unreadable {
			t.Fatalf("it waits for %v", sets.List(waits))
		}
	})
}
