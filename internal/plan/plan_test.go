package plan

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubegone/kubegone/internal/apiclient"
)

type ids = []apiclient.ID

func TestMake(t *testing.T) {
	target := func(n Node) Node { n.Target, n.Deletable = true, true; return n }
	content := func(n Node) Node { n.Deletable, n.Containers = true, ids{"ns"}; return n }
	namespace := target(Node{ID: "ns", Container: true, Rank: Support})
	for name, c := range map[string]struct {
		nodes []Node
		want  string
	}{
		"plain objects are one stage": {
			[]Node{target(Node{ID: "b", Rank: Support}), target(Node{ID: "a"})}, "[a b]",
		},
		"a finalizer goes before the rest": {
			[]Node{namespace, content(Node{ID: "widget", Holds: true}), content(Node{ID: "operator"})}, "[widget] [ns]",
		},
		"through the topmost owner": {
			[]Node{namespace, content(Node{ID: "app"}), content(Node{ID: "set", Owners: ids{"app"}}), content(Node{ID: "pod", Holds: true, Owners: ids{"set"}})},
			"[app]+[pod] [ns]",
		},
		"but not through its own controller": {
			[]Node{target(Node{ID: "operator"}), target(Node{ID: "widget", Holds: true, Owners: ids{"operator"}, Controllers: ids{"operator"}})},
			"[widget] [operator]",
		},
		"an operator that another operator runs goes in between": {
			[]Node{
				target(Node{ID: "release", Holds: true, Controllers: ids{"flux"}}), {ID: "operator", Owners: ids{"release"}},
				target(Node{ID: "widget", Holds: true, Controllers: ids{"operator"}}), target(Node{ID: "flux"}),
			},
			"[widget] [release] [flux]",
		},
		"a Secret with a finalizer outlives what may need it": {
			[]Node{target(Node{ID: "secret", Holds: true, Rank: Support}), target(Node{ID: "widget", Holds: true})}, "[widget] [secret]",
		},
		"a volume with a finalizer follows its claim and that claim's user": {
			[]Node{
				target(Node{ID: "volume", Holds: true, Rank: Support, After: ids{"claim"}, Controllers: ids{"driver"}}),
				target(Node{ID: "claim", Rank: Support, Users: ids{"pod"}}), {ID: "pod", Owners: ids{"app"}},
				target(Node{ID: "app"}), target(Node{ID: "driver"}),
			},
			"[app]+[pod] [claim] [volume] [driver]",
		},
		"content that may not be deleted goes with its namespace, before its controller": {
			[]Node{namespace, {ID: "widget", Holds: true, Containers: ids{"ns"}}, target(Node{ID: "operator"})}, "[ns]+[widget] [operator]",
		},
		"a cycle of owners is entered where it may be deleted": {
			[]Node{target(Node{ID: "widget", Holds: true, Owners: ids{"child"}}), {ID: "child", Owners: ids{"widget"}}}, "[widget]",
		},
		"a volume does not hold up a server, which may mount its claim": {
			[]Node{
				target(Node{ID: "volume", Volume: true, After: ids{"claim"}}), target(Node{ID: "claim"}),
				target(Node{ID: "server", After: ids{"webhook"}}), target(Node{ID: "webhook"}),
			},
			"[claim webhook] [server] [volume]",
		},
		"the caller's rights go last": {
			[]Node{target(Node{ID: "binding", Rank: CallerRBAC}), target(Node{ID: "service", After: ids{"webhook"}}), target(Node{ID: "webhook"})},
			"[webhook] [service] [binding]",
		},
	} {
		var got []byte
		for _, stage := range Make(c.nodes) {
			if got = fmt.Append(got, " ", stage.Delete); len(stage.Follow) > 0 {
				got = fmt.Append(got, "+", stage.Follow)
			}
		}
		if string(got) != " "+c.want {
			t.Errorf("%s: got%s, want %s", name, got, c.want)
		}
	}
}

// randomSet draws nodes as a survey could find them, with cycles of owners and
// of controllers.
func randomSet(t *rapid.T) []Node {
	nodes := make([]Node, rapid.IntRange(1, 14).Draw(t, "size"))
	containers := rapid.IntRange(0, min(2, len(nodes))).Draw(t, "containers")
	some := func(label string, from, to, most int) (chosen ids) {
		if from < to {
			for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(from, to-1), 0, min(most, to-from), rapid.ID).Draw(t, label) {
				chosen = append(chosen, apiclient.ID(fmt.Sprint("n", i)))
			}
		}
		return chosen
	}
	rarely := func(label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }
	for i := range nodes {
		n := Node{ID: apiclient.ID(fmt.Sprint("n", i)), Container: i < containers, Holds: rapid.Bool().Draw(t, "holds"), Rank: Rank(rapid.IntRange(0, 2).Draw(t, "rank"))}
		if !n.Container {
			n.Containers, n.Replica = some("containers", 0, containers, 2), rarely("replica")
			if rarely("owned") {
				n.Owners = some("owners", 0, len(nodes), 2)
			}
		}
		n.Target = n.Container || len(n.Containers)+len(n.Owners) == 0 || rapid.Bool().Draw(t, "target")
		n.Deletable = n.Target || len(n.Containers) > 0 && !rarely("off limits")
		if n.Holds {
			n.Controllers, n.Suspects = some("controllers", containers, len(nodes), 1), some("suspects", containers, len(nodes), 2)
		}
		if rarely("paired") {
			n.After = some("after", 0, len(nodes), 1)
		}
		nodes[i] = n
	}
	return nodes
}

// stageOf returns the stage of each node that is planned, and checks that none is twice.
func stageOf(t *rapid.T, stages []Stage) map[apiclient.ID]int {
	at := map[apiclient.ID]int{}
	for i, stage := range stages {
		if len(stage.Delete) == 0 {
			t.Fatalf("stage %d is empty", i)
		}
		for _, id := range slices.Concat(stage.Delete, stage.Follow) {
			if _, twice := at[id]; twice {
				t.Fatalf("%s is planned twice in %v", id, stages)
			}
			at[id] = i
		}
	}
	return at
}

// That Make returns at all, on sets full of cycles, shows that cycles end. A
// failure prints the seed to pass to -rapid.seed.
func TestEveryObjectIsPlannedOnceWhateverTheInputOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := randomSet(t)
		given := slices.Clone(nodes)
		stages := Make(nodes)

		at := stageOf(t, stages)
		cascading := WillCascade(nodes, func(id apiclient.ID) bool { _, planned := at[id]; return planned })
		for _, n := range nodes {
			if _, planned := at[n.ID]; !planned && (n.Target || n.Holds) {
				t.Fatalf("%s is not planned in %v", n.ID, stages)
			}
			if len(n.Containers) > 0 && !cascading[n.ID] {
				t.Fatalf("%s does not go with its container in %v", n.ID, stages)
			}
		}
		if shuffled := Make(rapid.Permutation(nodes).Draw(t, "order")); !reflect.DeepEqual(shuffled, stages) || !reflect.DeepEqual(given, nodes) {
			t.Fatalf("the input was changed, or its order turns %v into %v", stages, shuffled)
		}
	})
}

func TestNothingGoesBeforeAnObjectThatMayNeedIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := randomSet(t)
		stages := Make(nodes)
		at, g := stageOf(t, stages), newGraph(nodes)
		deleted := map[apiclient.ID]bool{}
		for _, stage := range stages {
			for _, id := range stage.Delete {
				deleted[id] = true
			}
		}

		// before holds, for each DELETE, the DELETEs that ought to come later.
		before := map[apiclient.ID]ids{}
		demand := func(first, then ids) {
			for _, id := range first {
				before[id] = append(before[id], slices.DeleteFunc(slices.Clone(then), func(u apiclient.ID) bool { return !deleted[u] || u == id })...)
			}
		}
		early := func(id apiclient.ID) bool { i, planned := at[id]; return planned && stages[i].Early }
		for _, n := range nodes {
			// A node is destroyed by its own DELETE, and by those of the owners that it
			// is meant to go through.
			var by ids
			if deleted[n.ID] {
				by = ids{n.ID}
			}
			if n.Holds || slices.ContainsFunc(nodes, func(other Node) bool { return early(other.ID) && slices.Contains(other.After, n.ID) }) {
				by = append(by, g.roots(&n)...)
			}
			for _, first := range n.After {
				if early(n.ID) {
					demand(g.roots(g.nodes[first]), by)
				} else {
					demand(slices.DeleteFunc(slices.Clone(g.above(first)), func(id apiclient.ID) bool { return !deleted[id] }), by)
				}
			}
			for _, needed := range slices.Concat(n.Controllers, n.Suspects, n.Containers) {
				if early(n.ID) {
					demand(by, g.above(needed))
				}
			}
		}
		for first, later := range before {
			for _, then := range later {
				if at[first] >= at[then] && !reaches(before, then, first) {
					t.Fatalf("%s does not outlive %s, and no cycle excuses it, in %v", then, first, stages)
				}
			}
		}

		// Whatever else, all that has a finalizer is done with before the rest begins.
		for _, n := range nodes {
			if n.Holds && !early(n.ID) {
				t.Fatalf("%s has a finalizer and goes late in %v", n.ID, stages)
			}
		}
		if !slices.IsSortedFunc(stages, func(a, b Stage) int { return map[bool]int{true: -1}[a.Early] - map[bool]int{true: -1}[b.Early] }) {
			t.Fatalf("an early stage follows a late one in %v", stages)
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

// Pods with a finalizer, whose account may patch pods, all suspect each other.
// Planning heeds no context, so it has to be quick by itself.
func TestLargeCycleIsPlannedQuickly(t *testing.T) {
	nodes, all := make([]Node, 1000), make(ids, 1000)
	for i := range nodes {
		all[i] = apiclient.ID(fmt.Sprint("pod", i))
		nodes[i] = Node{ID: all[i], Target: true, Deletable: true, Holds: true, Suspects: all}
	}
	start := time.Now()

	stages := Make(nodes)

	if took := time.Since(start); len(stages) != 1 || took > 20*time.Second {
		t.Errorf("got %d stages in %s", len(stages), took)
	}
}
