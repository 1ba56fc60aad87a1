package report

import (
	"fmt"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

// mostListed is how many objects get a line each. More are counted by kind.
const mostListed = 12

// plan writes what a call would do, stage by stage, and what would go with it.
func (p *page) plan(result *kubegone.Result, verb, namespace string) {
	planned := lists.Where(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomePlanned })
	staged := map[int][]kubegone.Row{}
	var jobs, unstaged, containers []kubegone.Ref
	var along []kubegone.Row
	for _, row := range planned {
		switch {
		case row.Role == kubegone.RoleJob:
			jobs = append(jobs, row.Object)
		case row.Stage > 0 && len(result.Stages) > 1:
			staged[row.Stage] = append(staged[row.Stage], row)
		case verb != "delete" && len(result.Stages) > 0 && row.Stage == 0:
			containers = append(containers, row.Object)
		case asked(row) || verb != "delete" || row.Stage > 0:
			unstaged = append(unstaged, row.Object)
		default:
			along = append(along, row)
		}
	}

	p.section("First this would run:", jobs, namespace)
	if len(staged) > 0 {
		p.paragraph(hanging, bold, fmt.Sprintf("This would %s in %d stages. An object waits only for those that it is linked to.", verb, len(result.Stages)))
		for _, stage := range result.Stages {
			p.labelled("", bold, fmt.Sprintf("Stage %d:", stage.Number), stage.Why)
			p.stage(staged[stage.Number], namespace)
		}
		p.section("It would also wait for:", unstaged, namespace)
	} else {
		p.section(fmt.Sprintf("This would %s:", verb), unstaged, namespace)
	}
	p.section("Then it would look for these to go by themselves:", containers, namespace)
	p.along(along, namespace)
}

// stage lists objects under the link that they wait for.
func (p *page) stage(rows []kubegone.Row, namespace string) {
	groups := lists.GroupBy(rows, func(row kubegone.Row) string { return row.After })
	for _, group := range groups[:min(len(groups), mostListed)] {
		if group[0].After == "" {
			p.list(objectsOf(group), namespace)
			continue
		}
		label := "after"
		if len(group) > 1 {
			label = "each after"
		}
		p.list(objectsOf(group), namespace)
		p.labelled("    ", faint, label, group[0].After)
	}
	if len(groups) > mostListed {
		p.paragraph(indent("  "), plain, "and "+countByKind(objectsOf(slices.Concat(groups[mostListed:]...)))+"; the JSON report has their links")
	}
}

// along lists what is destroyed without a DELETE of its own, under what it goes with.
func (p *page) along(rows []kubegone.Row, namespace string) {
	// What reaches beyond a target's namespace is the least expected, so it comes first.
	beyond := func(row kubegone.Row) bool {
		home := row.Parent.Namespace
		if row.Parent.Group == "" && row.Parent.Kind == "Namespace" {
			home = row.Parent.Name
		}
		return home != "" && row.Object.Namespace != home
	}
	p.section("These are outside the targets' namespaces, and are destroyed too, by an owner or a manager's pruning:", objectsOf(lists.Where(rows, beyond)), namespace)
	rows = slices.DeleteFunc(rows, beyond)

	groups := lists.GroupBy(rows, func(row kubegone.Row) kubegone.Ref { return row.Parent })
	if len(groups) > mostListed {
		p.section("These get no DELETE, and are destroyed with what owns or contains them:", objectsOf(rows), namespace)
		return
	}
	for _, group := range groups {
		parent := group[0].Parent
		p.section("These get no DELETE, and are destroyed with "+name(parent, namespace)+":", objectsOf(group), within(parent, namespace))
	}
}

func (p *page) section(title string, refs []kubegone.Ref, namespace string) {
	if len(refs) > 0 {
		p.paragraph(hanging, bold, title)
		p.list(refs, namespace)
	}
}

// list writes a line for each object, or for each kind if there are many.
func (p *page) list(refs []kubegone.Ref, namespace string) {
	m := margin{"  ", "    "}
	if len(refs) <= mostListed {
		for _, ref := range refs {
			p.paragraph(m, plain, name(ref, namespace))
		}
		return
	}
	for _, kind := range lists.GroupBy(refs, func(ref kubegone.Ref) string { return ref.Kind }) {
		text := names(kind, namespace)
		if len(kind) > 1 {
			text = countByKind(kind) + ": " + text
		}
		p.paragraph(m, plain, text)
	}
}
