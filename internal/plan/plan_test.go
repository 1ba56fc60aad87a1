package plan

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
)

type ids = []apiclient.ID

// node is a Node with the edges that lead to it.
type node struct {
	ID                              apiclient.ID
	Target, Deletable, HasFinalizer bool
	Container, Replica, NeedsAll    bool
	Rank                            Rank
	Namespace                       string
	Controllers                     ids
	Owners, Containers, Managers    ids
}

// set is Facts as a test writes them.
type set struct {
	Nodes []node
	Links []Link
}

func (s set) plan() *Plan {
	var read graph.Facts
	var nodes []Node
	for _, n := range s.Nodes {
		read.Objects = append(read.Objects, &apiclient.Object{ID: n.ID, Resource: apiclient.ConfigMaps})
		for i, parents := range []ids{n.Owners, n.Containers, n.Managers} {
			for _, parent := range parents {
				read.Edges = append(read.Edges, graph.Edge{From: parent, To: n.ID, Type: graph.Destroying[i]})
			}
		}
		nodes = append(nodes, Node{
			ID: n.ID, Target: n.Target, Deletable: n.Deletable, HasFinalizer: n.HasFinalizer, Container: n.Container,
			Replica: n.Replica, NeedsAll: n.NeedsAll, Rank: n.Rank, Namespace: n.Namespace, Controllers: n.Controllers,
		})
	}
	return Make(context.Background(), Facts{graph.New(read), nodes, s.Links})
}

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

func target(n node) node { n.Target, n.Deletable = true, true; return n }

func namespace(name string) node {
	return target(node{ID: apiclient.ID(name), Namespace: name, Container: true, Rank: Support})
}

func in(name string, n node) node {
	n.Deletable, n.Namespace, n.Containers = true, name, ids{apiclient.ID(name)}
	return n
}

func link(linkType LinkType, first, then apiclient.ID) Link {
	return Link{Type: linkType, First: ids{first}, Then: ids{then}}
}

func TestMake(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []node
		links []Link
		want  string
	}{
		"plain objects go together": {
			nodes: []node{target(node{ID: "b", Rank: Support}), target(node{ID: "a"})},
			want:  "[a b]",
		},
		"a finalizer goes before its namespace": {
			nodes: []node{namespace("ns"), in("ns", node{ID: "widget", HasFinalizer: true}), in("ns", node{ID: "operator"})},
			want:  "[widget] [ns]",
		},
		"a namespace that is not linked to it does not wait": {
			nodes: []node{namespace("a"), in("a", node{ID: "widget", HasFinalizer: true}), namespace("b"), in("b", node{ID: "app"})},
			want:  "[b widget] [a]",
		},
		"a namespace with its Secret does": {
			nodes: []node{namespace("a"), in("a", node{ID: "widget", HasFinalizer: true}), namespace("b"), in("b", node{ID: "secret"})},
			links: []Link{link(RefersTo, "widget", "secret")},
			want:  "[widget] [a b]",
		},
		"and all do if its links cannot be read": {
			nodes: []node{namespace("a"), in("a", node{ID: "widget", HasFinalizer: true, NeedsAll: true}), namespace("b")},
			want:  "[widget] [a b]",
		},
		"a finalizer goes through its topmost owner": {
			nodes: []node{
				namespace("ns"), in("ns", node{ID: "app"}), in("ns", node{ID: "set", Owners: ids{"app"}}),
				in("ns", node{ID: "pod", HasFinalizer: true, Owners: ids{"set"}}),
			},
			want: "[app] [ns]",
		},
		"but not through its own controller": {
			nodes: []node{target(node{ID: "operator"}), target(node{ID: "widget", HasFinalizer: true, Owners: ids{"operator"}, Controllers: ids{"operator"}})},
			links: []Link{link(ControlledBy, "widget", "operator")},
			want:  "[widget] [operator]",
		},
		"nor through an owner further up that owns its controller": {
			nodes: []node{
				target(node{ID: "stack"}), {ID: "operator", Owners: ids{"stack"}}, {ID: "bundle", Deletable: true, Owners: ids{"stack"}},
				{ID: "widget", HasFinalizer: true, Owners: ids{"bundle"}, Controllers: ids{"operator"}},
			},
			links: []Link{link(ControlledBy, "widget", "operator")},
			want:  "[bundle] [stack]",
		},
		"an operator that another operator runs goes in between": {
			nodes: []node{
				target(node{ID: "release", HasFinalizer: true, Controllers: ids{"installer"}}), {ID: "operator", Owners: ids{"release"}},
				target(node{ID: "widget", HasFinalizer: true, Controllers: ids{"operator"}}), target(node{ID: "installer"}),
			},
			links: []Link{link(ControlledBy, "release", "installer"), link(ControlledBy, "widget", "operator")},
			want:  "[widget] [release] [installer]",
		},
		"a Secret with a finalizer outlives what may need it": {
			nodes: []node{target(node{ID: "secret", HasFinalizer: true, Rank: Support}), target(node{ID: "widget", HasFinalizer: true})},
			want:  "[widget] [secret]",
		},
		"a referrer goes before its referent": {
			nodes: []node{target(node{ID: "app", HasFinalizer: true}), target(node{ID: "database", HasFinalizer: true}), target(node{ID: "network", HasFinalizer: true})},
			links: []Link{link(RefersTo, "database", "network"), link(RefersTo, "app", "database")},
			want:  "[app] [database] [network]",
		},
		"objects that refer to each other go together": {
			nodes: []node{target(node{ID: "a", HasFinalizer: true}), target(node{ID: "b", HasFinalizer: true}), target(node{ID: "c", HasFinalizer: true})},
			links: []Link{link(RefersTo, "a", "b"), link(RefersTo, "b", "a"), link(RefersTo, "b", "c")},
			want:  "[a b] [c]",
		},
		"a reference gives way to the caller's own order": {
			nodes: []node{target(node{ID: "a", HasFinalizer: true}), target(node{ID: "b", HasFinalizer: true})},
			links: []Link{link(RefersTo, "a", "b"), link(Ordered, "b", "a")},
			want:  "[b] [a]",
		},
		"an owner goes before the children that were named with it": {
			nodes: []node{target(node{ID: "app"}), target(node{ID: "set", Owners: ids{"app"}}), target(node{ID: "pod", Owners: ids{"set"}})},
			want:  "[app] [set] [pod]",
		},
		"a volume with a finalizer follows its claim and that claim's pod": {
			nodes: []node{
				target(node{ID: "volume", HasFinalizer: true, Rank: Support, Controllers: ids{"driver"}}), target(node{ID: "claim", Rank: Support}),
				{ID: "pod", Owners: ids{"app"}}, target(node{ID: "app"}), target(node{ID: "driver"}),
			},
			links: []Link{link(Uses, "claim", "volume"), link(Uses, "pod", "claim"), link(ControlledBy, "volume", "driver")},
			want:  "[app] [claim] [volume] [driver]",
		},
		"a content that may not be deleted goes with its container, before its controller": {
			nodes: []node{namespace("ns"), {ID: "widget", Namespace: "ns", HasFinalizer: true, Containers: ids{"ns"}}, target(node{ID: "operator"})},
			want:  "[ns] [operator]",
		},
		"what a manager prunes goes through it": {
			nodes: []node{target(node{ID: "manager"}), {ID: "widget", HasFinalizer: true, Managers: ids{"manager"}}, target(node{ID: "operator"})},
			want:  "[manager] [operator]",
		},
		"a cycle of owners is entered where it may be deleted": {
			nodes: []node{target(node{ID: "widget", HasFinalizer: true, Owners: ids{"child"}}), {ID: "child", Owners: ids{"widget"}}},
			want:  "[widget]",
		},
		"the caller's RBAC goes last": {
			nodes: []node{target(node{ID: "binding", Rank: CallerRBAC}), target(node{ID: "service"}), target(node{ID: "webhook"})},
			links: []Link{link(ServedBy, "webhook", "service")},
			want:  "[webhook] [service] [binding]",
		},
	} {
		if got := levels(set{c.nodes, c.links}.plan()); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// everyToEvery has n pods with a finalizer that may all be each other's controller, and
// n claims that all precede each of n volumes.
func everyToEvery(n int) (s set) {
	var pods, claims, volumes ids
	for i := range n {
		pod, claim, volume := apiclient.ID(fmt.Sprint("pod", i)), apiclient.ID(fmt.Sprint("claim", i)), apiclient.ID(fmt.Sprint("volume", i))
		pods, claims, volumes = append(pods, pod), append(claims, claim), append(volumes, volume)
		s.Nodes = append(s.Nodes, target(node{ID: pod, HasFinalizer: true}), target(node{ID: claim}), target(node{ID: volume}))
	}
	s.Links = []Link{{MayBeControlledBy, pods, pods}, {Uses, claims, volumes}}
	return s
}

func TestPlanGrowsWithTheObjectsAndNotWithTheirPairs(t *testing.T) {
	const n = 2000

	p := everyToEvery(n).plan()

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
			s := everyToEvery(n)
			for b.Loop() {
				s.plan()
			}
		})
	}
}
