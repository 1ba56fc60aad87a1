package text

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
	var out strings.Builder
	for _, b := range []byte(word) {
		if b != '%' && b != '-' && plainWord.Match([]byte{b}) {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	if strings.HasSuffix(word, "\n") {
		// A command substitution would drop it, and so name another object. A shell
		// too old for $'…' still reads one harmless word.
		return "$'" + out.String() + "'"
	}
	return `"$(printf '` + out.String() + `')"`
}
