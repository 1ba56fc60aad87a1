package phrase

import (
	"fmt"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`)

// Command returns one printable line that a POSIX shell reads as these words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

func quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case Printable(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Every other byte is an octal escape, so that even a shell without $'…'
	// reads the result as one harmless word.
	var out strings.Builder
	for _, b := range []byte(word) {
		if plainWord.Match([]byte{b}) {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	return "$'" + out.String() + "'"
}
