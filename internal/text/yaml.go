package text

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// The library counts lines from 0 in these errors, and from 1 in the others.
	countedFromZero = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	// This is the one error that quotes the input, and a password may start with *.
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// YAMLProblem returns the line of source at which the YAML library's parser gave up, and why.
func YAMLProblem(err error, source string) (line int, problem string) {
	match := yamlError.FindStringSubmatch(err.Error())
	if anchor := unknownAnchor.FindStringSubmatch(match[2]); anchor != nil {
		above, _, _ := strings.Cut(source, "*"+anchor[1])
		return 1 + strings.Count(above, "\n"), "found an alias without an anchor; quote a value that starts with *"
	}
	line, _ = strconv.Atoi(match[1])
	if countedFromZero.MatchString(match[2]) {
		line++
	}
	line = max(line, 1)
	return line, match[2] + slipNear(source, line)
}

// slipNear returns a clause on a slip that is hard to see, or that the parser's
// words obscure, if there is one on the given line or next to it.
func slipNear(text string, line int) string {
	number := 0
	for content := range strings.Lines(text) {
		number++
		switch content = strings.TrimLeft(content, " "); {
		case number < line-1:
		case number > line+1:
			return ""
		case strings.HasPrefix(content, "\t"):
			return "; indent with spaces, not tabs"
		case strings.HasPrefix(content, "```"):
			return "; remove the Markdown fence"
		case strings.HasPrefix(content, "//"):
			return "; // does not start a comment"
		case strings.Contains(content, "\u00a0"):
			return "; replace the no-break spaces with plain ones"
		}
	}
	return ""
}
