package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/apiclient"
)

type ids = []apiclient.ID

// levels prints a plan as "[a b] [c]".
func levels(p *Plan) string {
	var all []ids
	for _, step := range p.Steps {
		if step.Level > len(all) {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], step.ID)
	}
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(all), "["), "]")
}

func target(n Node) Node { n.Target, n.Deletable = true, true; return n }

func namespace(name string) Node {
	return target(Node{ID: apiclient.ID(name), Namespace: name, Container: true, Rank: Support})
}

func in(name string, n Node) Node {
	n.Deletable, n.Namespace, n.Containers = true, name, ids{apiclient.ID(name)}
	return n
}

func link(linkType LinkType, first, then apiclient.ID) Link {
	return Link{Type: linkType, First: ids{first}, Then: ids{then}}
}

func TestMake(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []Node
		links []Link
		want  string
	}{
		"plain objects go together": {
			nodes: []Node{target(Node{ID: "b", Rank: Support}), target(Node{ID: "a"})},
			want:  "[a b]",
		},
		"a finalizer goes before its namespace": {
			nodes: []Node{namespace("ns"), in("ns", Node{ID: "widget", HasFinalizer: true}), in("ns", Node{ID: "operator"})},
			want:  "[widget] [ns]",
		},
		"a namespace that is not linked to it does not wait": {
			nodes: []Node{namespace("a"), in("a", Node{ID: "widget", HasFinalizer: true}), namespace("b"), in("b", Node{ID: "app"})},
			want:  "[b widget] [a]",
		},
		"a namespace with its Secret does": {
			nodes: []Node{namespace("a"), in("a", Node{ID: "widget", HasFinalizer: true}), namespace("b"), in("b", Node{ID: "secret"})},
			links: []Link{link(RefersTo, "widget", "secret")},
			want:  "[widget] [a b]",
		},
		"and all do if its links cannot be read": {
			nodes: []Node{namespace("a"), in("a", Node{ID: "widget", HasFinalizer: true, NeedsAll: true}), namespace("b")},
			want:  "[widget] [a b]",
		},
		"a finalizer goes through its topmost owner": {
			nodes: []Node{
				namespace("ns"), in("ns", Node{ID: "app"}), in("ns", Node{ID: "set", Owners: ids{"app"}}),
				in("ns", Node{ID: "pod", HasFinalizer: true, Owners: ids{"set"}}),
			},
			want: "[app] [ns]",
		},
		"but not through its own controller": {
			nodes: []Node{target(Node{ID: "operator"}), target(Node{ID: "widget", HasFinalizer: true, Owners: ids{"operator"}, Controllers: ids{"operator"}})},
			links: []Link{link(ControlledBy, "widget", "operator")},
			want:  "[widget] [operator]",
		},
		"an operator that another operator runs goes in between": {
			nodes: []Node{
				target(Node{ID: "release", HasFinalizer: true, Controllers: ids{"installer"}}), {ID: "operator", Owners: ids{"release"}},
				target(Node{ID: "widget", HasFinalizer: true, Controllers: ids{"operator"}}), target(Node{ID: "installer"}),
			},
			links: []Link{link(ControlledBy, "release", "installer"), link(ControlledBy, "widget", "operator")},
			want:  "[widget] [release] [installer]",
		},
		"a Secret with a finalizer outlives what may need it": {
			nodes: []Node{target(Node{ID: "secret", HasFinalizer: true, Rank: Support}), target(Node{ID: "widget", HasFinalizer: true})},
			want:  "[widget] [secret]",
		},
		"a referrer goes before its referent": {
			nodes: []Node{target(Node{ID: "app", HasFinalizer: true}), target(Node{ID: "database", HasFinalizer: true}), target(Node{ID: "network", HasFinalizer: true})},
			links: []Link{link(RefersTo, "database", "network"), link(RefersTo, "app", "database")},
			want:  "[app] [database] [network]",
		},
		"objects that refer to each other go together": {
			nodes: []Node{target(Node{ID: "a", HasFinalizer: true}), target(Node{ID: "b", HasFinalizer: true}), target(Node{ID: "c", HasFinalizer: true})},
			links: []Link{link(RefersTo, "a", "b"), link(RefersTo, "b", "a"), link(RefersTo, "b", "c")},
			want:  "[a b] [c]",
		},
		"a reference gives way to the caller's own order": {
			nodes: []Node{target(Node{ID: "a", HasFinalizer: true}), target(Node{ID: "b", HasFinalizer: true})},
			links: []Link{link(RefersTo, "a", "b"), link(Ordered, "b", "a")},
			want:  "[b] [a]",
		},
		"an owner goes before the children that were named with it": {
			nodes: []Node{target(Node{ID: "app"}), target(Node{ID: "set", Owners: ids{"app"}}), target(Node{ID: "pod", Owners: ids{"set"}})},
			want:  "[app] [set] [pod]",
		},
		"a volume with a finalizer follows its claim and that claim's pod": {
			nodes: []Node{
				target(Node{ID: "volume", HasFinalizer: true, Rank: Support, Controllers: ids{"driver"}}), target(Node{ID: "claim", Rank: Support}),
				{ID: "pod", Owners: ids{"app"}}, target(Node{ID: "app"}), target(Node{ID: "driver"}),
			},
			links: []Link{link(Uses, "claim", "volume"), link(Uses, "pod", "claim"), link(ControlledBy, "volume", "driver")},
			want:  "[app] [claim] [volume] [driver]",
		},
		"a content that may not be deleted goes with its container, before its controller": {
			nodes: []Node{namespace("ns"), {ID: "widget", Namespace: "ns", HasFinalizer: true, Containers: ids{"ns"}}, target(Node{ID: "operator"})},
			want:  "[ns] [operator]",
		},
		"what a manager prunes goes through it": {
			nodes: []Node{target(Node{ID: "manager"}), {ID: "widget", HasFinalizer: true, Managers: ids{"manager"}}, target(Node{ID: "operator"})},
			want:  "[manager] [operator]",
		},
		"a cycle of owners is entered where it may be deleted": {
			nodes: []Node{target(Node{ID: "widget", HasFinalizer: true, Owners: ids{"child"}}), {ID: "child", Owners: ids{"widget"}}},
			want:  "[widget]",
		},
		"the caller's RBAC goes last": {
			nodes: []Node{target(Node{ID: "binding", Rank: CallerRBAC}), target(Node{ID: "service"}), target(Node{ID: "webhook"})},
			links: []Link{link(ServedBy, "webhook", "service")},
			want:  "[webhook] [service] [binding]",
		},
	} {
		if got := levels(Make(Graph{c.nodes, c.links})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// everyToEvery has n pods with a finalizer that may all be each other's controller, and
// n claims that all precede each of n volumes.
func everyToEvery(n int) (graph Graph) {
	var pods, claims, volumes ids
	for i := range n {
		pod, claim, volume := apiclient.ID(fmt.Sprint("pod", i)), apiclient.ID(fmt.Sprint("claim", i)), apiclient.ID(fmt.Sprint("volume", i))
		pods, claims, volumes = append(pods, pod), append(claims, claim), append(volumes, volume)
		graph.Nodes = append(graph.Nodes, target(Node{ID: pod, HasFinalizer: true}), target(Node{ID: claim}), target(Node{ID: volume}))
	}
	graph.Links = []Link{{MayBeControlledBy, pods, pods}, {Uses, claims, volumes}}
	return graph
}

// Make heeds no context, so what it builds must not grow with the pairs of objects.
func TestPlanGrowsWithTheObjectsAndNotWithTheirPairs(t *testing.T) {
	const n = 2000

	p := Make(everyToEvery(n))

	size, gates := 0, map[*Gate]bool{}
	for _, step := range p.Steps {
		for _, wait := range step.Waits {
			if size++; !gates[wait.Gate] {
				gates[wait.Gate], size = true, size+len(wait.First)
			}
		}
	}
	if last := p.Steps[len(p.Steps)-1]; len(p.Steps) != 3*n || last.Level != 3 || size > 20*n {
		t.Errorf("got %d steps in %d levels, with %d entries", len(p.Steps), last.Level, size)
	}
}

func BenchmarkMake(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(3*n, "-objects"), func(b *testing.B) {
			graph := everyToEvery(n)
			for b.Loop() {
				Make(graph)
			}
		})
	}
}
