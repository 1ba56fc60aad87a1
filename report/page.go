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
	// namespace is the one that the verdict has named, and that later lines leave out.
	namespace string
}

// paragraph writes wrapped text that hangs from a label. The style is the label's, or the
// text's if there is no label.
func (p *page) paragraph(indent string, s style, label, message string) {
	lead, first, rest := indent, len(indent), len(indent)+2
	if label != "" {
		first += len(label) + 1
		lead, rest, s = indent+p.paint(s, label)+" ", first, plain
	}
	for _, line := range p.wrap(message, first, rest) {
		p.text.WriteString(lead + p.paint(s, line) + "\n")
		lead = strings.Repeat(" ", rest)
	}
}

// command writes one line, whatever its length, so that it can be pasted.
func (p *page) command(indent, command string) {
	p.text.WriteString(indent + p.paint(faint, "$ ") + p.paint(literal, text.Printable(command)) + "\n")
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
		case utf8.RuneCountInString(line+word) < room:
			line += " " + word
		default:
			lines = append(lines, line)
			line, room = word, max(narrowest, p.width-rest)
		}
	}
	return append(lines, line)
}
