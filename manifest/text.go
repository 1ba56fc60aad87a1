package manifest

import (
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// toText returns data as UTF-8 with plain newlines, and without the byte-order
// marks that joining files leaves at the start of a line.
func toText(data []byte) (string, *fault) {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data)) // it replaces what is malformed
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	text = strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n")
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", faultAt(number, "is neither UTF-8, nor UTF-16 with a byte-order mark; save it as UTF-8")
		}
	}
	return text, nil
}

// section is the text between two document markers.
type section struct {
	text string
	// line is where text starts in its file.
	line int
}

// sections cuts text at its document markers, and leaves out what is only blank
// lines, comments and directives. A marker at the start of a line ends a document
// whatever is open, so this needs no parser, and no anchor outlives its document.
func sections(text string) iter.Seq[section] {
	return func(yield func(section) bool) {
		var start, startLine, offset, number int // startLine is 0 between documents
		for line := range strings.Lines(text) {
			number++
			content := line
			if isMarker(line) {
				if startLine > 0 && !yield(section{text[start:offset], startLine}) {
					return
				}
				startLine, content = 0, line[len("---"):]
			}
			offset += len(line)
			if startLine == 0 && hasContent(content) {
				start, startLine = offset-len(content), number
			}
		}
		if startLine > 0 {
			yield(section{text[start:], startLine})
		}
	}
}

func isMarker(line string) bool {
	if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
		return false
	}
	return len(line) == 3 || strings.ContainsAny(line[3:4], " \t\n#")
}

func hasContent(line string) bool {
	trimmed := strings.TrimSpace(line)
	return trimmed != "" && trimmed[0] != '#' && !strings.HasPrefix(line, "%YAML") && !strings.HasPrefix(line, "%TAG")
}
