package text

import "strings"

// YAMLSlip returns a clause on a slip that is hard to see, or that the parser's
// words obscure, if there is one on the given line or next to it.
func YAMLSlip(text string, line int) string {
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
