package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	// mostListed is the size of the largest plan that gives each object a line.
	mostListed = 10
	// mostKinds is how many kinds get a line of their own in one step of a larger plan.
	mostKinds = 6
)

var (
	// generatedKinds are what controllers make for a workload or a Service. A plan counts them.
	generatedKinds = []string{"Pod", "ReplicaSet", "ControllerRevision", "Endpoints", "EndpointSlice", "Event"}
	// supportingKinds are counted too in a large plan, so that workloads and data stand out.
	supportingKinds = slices.Concat(generatedKinds, []string{
		"ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "Secret", "Service", "Lease",
		"NetworkPolicy", "PodDisruptionBudget", "HorizontalPodAutoscaler", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	})
)

// plan writes what a call would do in the order of events, and then what would go with it.
func (p *page) plan(result *kubegone.Result, verb string) {
	planned := lists.Where(result.Objects, hasOutcome(kubegone.OutcomePlanned))
	along, direct := lists.Where(planned, goesAlong(planned)), lists.Without(planned, goesAlong(planned))
	oneByOne := len(lists.Without(planned, isGenerated)) <= mostListed

	steps := lists.GroupBy(direct, position)
	slices.SortFunc(steps, func(a, b []kubegone.Row) int { return position(a[0]) - position(b[0]) })
	for i, step := range joinRecords(steps) {
		action := verb
		if step[0].Role == kubegone.RoleJob {
			action = "run"
		}
		p.list(fmt.Sprintf("%d. %s", i+1, action), step, oneByOne)
	}
	// What reaches beyond a target's namespace is the least expected, so it stands apart.
	if outside := lists.Where(along, isOutside); len(outside) > 0 {
		p.paragraph("", caution, "", "These are outside the targets' namespaces, and may go too:")
		p.list(" ", outside, len(outside) <= mostListed)
	}
	p.list("With them go", lists.Without(along, isOutside), oneByOne)
}

// joinRecords makes one step of consecutive ones that hold only Helm's records, of which the newest goes last.
func joinRecords(steps [][]kubegone.Row) [][]kubegone.Row {
	var joined [][]kubegone.Row
	for _, step := range steps {
		if last := len(joined) - 1; last >= 0 && lists.All(joined[last], isRecord) && lists.All(step, isRecord) {
			joined[last] = slices.Concat(joined[last], step)
			continue
		}
		joined = append(joined, step)
	}
	return joined
}

// goesAlong returns a test for the rows that have no step of their own.
func goesAlong(rows []kubegone.Row) func(kubegone.Row) bool {
	staged := slices.ContainsFunc(rows, func(row kubegone.Row) bool { return row.Stage > 0 })
	return func(row kubegone.Row) bool {
		if staged {
			return row.Stage == 0 && row.Role != kubegone.RoleJob
		}
		return !asked(row)
	}
}

// position orders the steps of a plan. A Job runs before the deletions of its stage.
func position(row kubegone.Row) int {
	if row.Role == kubegone.RoleJob {
		return 2 * row.Stage
	}
	return 2*row.Stage + 1
}

func isGenerated(row kubegone.Row) bool {
	return !asked(row) && slices.Contains(generatedKinds, row.Object.Kind)
}

func isOutside(row kubegone.Row) bool {
	home := within(row.Parent, "")
	return home != "" && row.Object.Namespace != home
}

// list writes rows under a label: those that a person would recognise by name, with a line for
// each object or each kind, and then a count of the others.
func (p *page) list(label string, rows []kubegone.Row, oneByOne bool) {
	var lines []string
	records := lists.Where(rows, isRecord)
	rows = lists.Without(rows, isRecord)
	rest := lists.Where(rows, isGenerated)
	groups := lists.GroupBy(lists.Without(rows, isGenerated), func(row kubegone.Row) string { return row.Object.Kind })
	for _, kind := range groups {
		supporting := len(groups) > 1 && slices.Contains(supportingKinds, kind[0].Object.Kind)
		holdsData := slices.Contains([]string{"Namespace", "PersistentVolume", "PersistentVolumeClaim"}, kind[0].Object.Kind)
		switch {
		case oneByOne:
			lines = append(lines, lists.Map(kind, p.step)...)
		case supporting, len(lines) >= mostKinds && !holdsData:
			rest = append(rest, kind...)
		default:
			lines = append(lines, summary(objectsOf(kind), p.namespace))
		}
	}
	if len(rest) > 0 {
		lines = append(lines, strings.Join(countsByKind(objectsOf(rest)), ", "))
	}
	if len(records) > 0 {
		lines = append(lines, "Helm's "+text.Agree(len(records), "record", "records")+" of "+names(releasesOf(records), p.namespace))
	}
	for _, line := range lines {
		p.paragraph("", bold, label, line)
		label = strings.Repeat(" ", len(label))
	}
}

// step names one object of a plan, and what it waits for.
func (p *page) step(row kubegone.Row) string {
	if row.After == "" {
		return name(row.Object, p.namespace)
	}
	return name(row.Object, p.namespace) + ", after " + row.After
}
