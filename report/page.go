package report

import (
	"strings"
	"unicode/utf8"

	"github.com/kubegone/kubegone/internal/text"
)

// A style is the parameter of an ANSI graphic rendition.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	bad     style = "1;31"
	good    style = "32"
	caution style = "33"
	literal style = "36"
)

// narrowest is the least room that text gets, however deep its indent.
const narrowest = 24

// A page lays out lines. All text passes through it, and is made printable here.
type page struct {
	text  strings.Builder
	width int
	color bool
	// gapOwed puts an empty line before the next one, if there is a next one.
	gapOwed bool
}

// A margin is what stands before a paragraph's first line, and before the rest.
// The two are equally wide, or rest is the wider.
type margin struct{ first, rest string }

// hanging indents all but the first line.
var hanging = margin{"", "  "}

func indent(prefix string) margin { return margin{prefix, prefix} }

// paragraph writes wrapped text.
func (p *page) paragraph(m margin, s style, text string) {
	prefix := m.first
	for _, line := range p.wrap(text, columns(m.first), columns(m.rest)) {
		p.line(p.paint(faint, prefix) + p.paint(s, line))
		prefix = m.rest
	}
}

// labelled writes wrapped text that hangs from a label.
func (p *page) labelled(prefix string, s style, label, text string) {
	used := columns(prefix + label + " ")
	lead := p.paint(s, label) + " "
	for _, line := range p.wrap(text, used, used) {
		p.line(p.paint(faint, prefix) + lead + line)
		lead = strings.Repeat(" ", columns(label)+1)
	}
}

// command writes one line, whatever its length, so that it can be pasted.
func (p *page) command(prefix, command string) {
	p.line(p.paint(faint, prefix+"$ ") + p.paint(literal, text.Printable(command)))
}

// gap sets what follows apart from what came before.
func (p *page) gap() { p.gapOwed = p.text.Len() > 0 }

func (p *page) line(line string) {
	if p.gapOwed {
		p.text.WriteByte('\n')
		p.gapOwed = false
	}
	p.text.WriteString(line)
	p.text.WriteByte('\n')
}

func (p *page) paint(s style, text string) string {
	if !p.color || s == plain || strings.TrimSpace(text) == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// wrap breaks text at spaces, given the columns that the margins take.
func (p *page) wrap(message string, first, rest int) []string {
	message = text.Printable(message)
	if p.width <= 0 {
		return []string{message}
	}
	var lines []string
	line, room := "", max(narrowest, p.width-first)
	for word := range strings.FieldsSeq(message) {
		switch {
		case line == "":
			line = word
		case columns(line)+1+columns(word) <= room:
			line += " " + word
		default:
			lines = append(lines, line)
			line, room = word, max(narrowest, p.width-rest)
		}
	}
	return append(lines, line)
}

func columns(text string) int { return utf8.RuneCountInString(text) }
