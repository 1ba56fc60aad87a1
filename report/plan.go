package report

import (
	"fmt"

	"github.com/kubegone/kubegone"
)

// mostListed is how many objects get a line each. More are counted by kind.
const mostListed = 12

// plan writes what a call would do, stage by stage, and what would go with it.
func (p *page) plan(result *kubegone.Result, verb, namespace string) {
	planned := where(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomePlanned })
	if len(planned) == 0 {
		return
	}
	jobs := where(planned, func(row kubegone.Row) bool { return row.Role == kubegone.RoleJob })
	p.section("First this would run:", objectsOf(jobs), namespace)

	staged := map[int][]kubegone.Ref{}
	if len(result.Stages) > 1 {
		for _, stage := range result.Stages {
			staged[stage.Number] = nil
		}
	}
	var unstaged, containers, along []kubegone.Ref
	for _, row := range planned {
		_, inStage := staged[row.Stage]
		switch {
		case row.Role == kubegone.RoleJob:
		case inStage:
			staged[row.Stage] = append(staged[row.Stage], row.Object)
		case verb != "delete" && len(result.Stages) > 0 && row.Stage == 0:
			containers = append(containers, row.Object)
		case asked(row) || verb != "delete":
			unstaged = append(unstaged, row.Object)
		default:
			along = append(along, row.Object)
		}
	}
	if len(staged) > 0 {
		p.paragraph(hanging, bold, fmt.Sprintf("This would %s in %d stages, each after the one before has gone.", verb, len(staged)))
		for _, stage := range result.Stages {
			p.labelled("", bold, fmt.Sprintf("Stage %d:", stage.Number), stage.Why)
			p.list("  ", staged[stage.Number], namespace)
		}
		p.section("It would also wait for:", unstaged, namespace)
	} else {
		p.section(fmt.Sprintf("This would %s:", verb), unstaged, namespace)
	}
	p.section("Then it would look for these to go by themselves:", containers, namespace)
	if len(along) > 0 {
		p.paragraph(hanging, bold, "Also destroyed, as contents or dependents:")
		p.paragraph(indent("  "), plain, census(along))
	}
}

func (p *page) section(title string, refs []kubegone.Ref, namespace string) {
	if len(refs) > 0 {
		p.paragraph(hanging, bold, title)
		p.list("  ", refs, namespace)
	}
}

// list writes a line for each object, or for each kind if there are many.
func (p *page) list(prefix string, refs []kubegone.Ref, namespace string) {
	m := margin{prefix, prefix + "  "}
	if len(refs) <= mostListed {
		for _, ref := range refs {
			p.paragraph(m, plain, name(ref, namespace))
		}
		return
	}
	for _, kind := range groupBy(refs, func(ref kubegone.Ref) string { return ref.Kind }) {
		text := names(kind, namespace)
		if len(kind) > 1 {
			text = census(kind) + ": " + text
		}
		p.paragraph(m, plain, text)
	}
}
