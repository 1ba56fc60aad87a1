package text

import (
	"regexp"
	"strings"
)

// Gist returns a message without its durations and the given names, so that what
// is said of two objects can be compared. A very short name stays, since it may be
// an ordinary word.
func Gist(message string, names ...string) string {
	message = Timeless(message)
	for _, name := range names {
		if len(name) >= 3 {
			message = withoutWord(message, name)
		}
	}
	return message
}

var longWord = regexp.MustCompile(`[A-Za-z0-9-]{8,}`)

// WithoutIDs returns a message without what looks like the ID of a request or of
// an outside resource.
func WithoutIDs(message string) string {
	if !hasDigitsOfID(message) {
		return message // as most do, and the pattern is slow for thousands of them
	}
	return longWord.ReplaceAllStringFunc(message, func(word string) string {
		if hasDigitsOfID(word) {
			return "…"
		}
		return word
	})
}

func hasDigitsOfID(text string) bool {
	digits := 0
	for _, r := range text {
		if r >= '0' && r <= '9' {
			digits++
		}
	}
	return digits >= 4
}

func withoutWord(message, word string) string {
	var out strings.Builder
	for {
		i := indexWord(message, word)
		if i < 0 {
			return out.String() + message
		}
		out.WriteString(message[:i] + "…")
		message = message[i+len(word):]
	}
}

// ContainsWord is strings.Contains for a word that is no part of a longer name.
func ContainsWord(text, word string) bool { return indexWord(text, word) >= 0 }

func indexWord(text, word string) int {
	inName := func(i int) bool {
		return i >= 0 && i < len(text) && strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789-", text[i]) >= 0
	}
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return -1
		}
		if i += from; !inName(i-1) && !inName(i+len(word)) {
			return i
		}
		from = i + 1
	}
}
