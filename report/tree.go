package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
)

// A forest draws chains of causes, and remembers them so as to draw none twice.
type forest struct {
	*page
	likeness *likeness
	drawn    map[shape]bool
	// named are the objects that a tree has explained.
	named map[kubegone.Ref]bool
}

func newForest(p *page, l *likeness) *forest {
	return &forest{page: p, likeness: l, drawn: map[shape]bool{}, named: map[kubegone.Ref]bool{}}
}

// A fork is the place in a tree where a list of causes hangs.
type fork struct {
	prefix string
	// holder is the object that the causes hold.
	holder kubegone.Ref
	// namespace is the one that the reader has in mind.
	namespace string
	// ofMany says that the holder stands for a group, so that "it" would be unclear.
	ofMany bool
}

// branches draws causes, with those that are alike as one.
func (f *forest) branches(at fork, causes []kubegone.Blocker, omitted int) {
	groups := groupBy(causes, func(b kubegone.Blocker) shape { return f.likeness.of(b, at.holder) })
	for i, alike := range groups {
		m := margin{at.prefix + "├─ ", at.prefix + "│  "}
		if i == len(groups)-1 && omitted == 0 {
			m = margin{at.prefix + "└─ ", at.prefix + "   "}
		}
		// A last resort that siblings share is said once, after all their safer fixes.
		if last := alike[0].Remedy.LastResort; last != nil && slices.ContainsFunc(groups[i+1:], func(later []kubegone.Blocker) bool {
			return later[0].Remedy.LastResort != nil && *later[0].Remedy.LastResort == *last
		}) {
			alike[0].Remedy.LastResort = nil // groups hold copies
		}
		f.branch(at, m, alike)
	}
	if omitted > 0 {
		f.paragraph(indent(at.prefix+"└─ "), plain, fmt.Sprintf("and %d more, not listed", omitted))
	}
}

func (f *forest) branch(at fork, m margin, alike []kubegone.Blocker) {
	b := alike[0]
	objects := make([]kubegone.Ref, len(alike))
	for i, other := range alike {
		objects[i] = other.Object
		f.named[identity(other.Object)] = true
	}
	text := sentence(b.Object, b.Message, at.namespace)
	if b.Object.Name != "" && identity(b.Object) == identity(at.holder) && !at.ofMany {
		text = "it " + b.Message
	}
	text += doubt(b) + likewise(b.Object, objects, at.namespace)

	shape := f.likeness.of(b, at.holder)
	if f.drawn[shape] {
		f.paragraph(m, plain, text+" (see above)")
		return
	}
	f.drawn[shape] = true
	emphasis := plain
	if len(b.Causes) == 0 {
		emphasis = bold
	}
	f.paragraph(m, emphasis, text)

	// The causes come before the remedy, since mending one of them is the safer way.
	f.branches(fork{prefix: m.rest, holder: b.Object, namespace: within(b.Object, at.namespace), ofMany: len(alike) > 1}, b.Causes, b.Omitted)
	label := "fix:"
	if b.Outlook == kubegone.OutlookProgressing {
		label = "next:"
	}
	f.remedy(m.rest, good, label, b.Remedy)
}

func doubt(b kubegone.Blocker) string {
	if b.Inferred {
		return " (a guess)"
	}
	return ""
}

func (p *page) remedy(prefix string, s style, label string, r kubegone.Remedy) {
	if r.Text != "" {
		p.labelled(prefix, s, label, r.Text)
	}
	under := prefix + "     "
	if label == "next:" {
		under += " "
	}
	if r.Command != "" {
		p.command(under, r.Command)
	}
	if r.Risk != "" && !strings.HasPrefix(r.Risk, "None") { // so that a real risk stands out
		p.labelled(under, caution, "risk:", r.Risk)
	}
	if r.LastResort != nil {
		p.remedy(prefix, caution, "last resort:", *r.LastResort)
	}
}
