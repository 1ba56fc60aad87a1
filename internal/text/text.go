// Package text words the pieces of messages: counts, durations, lists, and
// text from the cluster that has to stay text.
package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Count returns "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Agree chooses the words that go with a number.
func Agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Some returns the first few names and a count of the rest.
func Some(names []string) string {
	const shown = 3
	switch {
	case len(names) < 2:
		return strings.Join(names, "")
	case len(names) <= shown:
		return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Duration returns d in its two largest units, such as "29s" or "1h5m".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(0, d).Round(time.Second)
	pair := func(big time.Duration, bigUnit string, small time.Duration, smallUnit string) string {
		text := fmt.Sprint(int64(d/big), bigUnit)
		if rest := d % big / small; rest > 0 {
			text += fmt.Sprint(int64(rest), smallUnit)
		}
		return text
	}
	switch {
	case d >= day:
		return pair(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return pair(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return pair(time.Minute, "m", time.Second, "s")
	}
	return fmt.Sprint(int64(d/time.Second), "s")
}

var durations = regexp.MustCompile(` (\d+[dhms])+\b| \d{4}-\d\d-\d\dT[\d:]+Z`)

// Timeless returns message without the durations and times in it, so that two messages
// can be compared whenever they were written.
func Timeless(message string) string { return durations.ReplaceAllLiteralString(message, " …") }

// Printable returns text on one line, with control and invisible characters
// spelled out as Go escapes.
func Printable(text string) string {
	hidden := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if hidden(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// longest is how many bytes of the cluster's text a message quotes.
const longest = 600

// LastLines returns the end of a log on one line, at a length that a person can read.
func LastLines(log string) string {
	const most = 5
	var lines []string
	for line := range strings.Lines(log) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	end := strings.Join(lines[max(0, len(lines)-most):], " | ")
	if len(end) <= longest {
		return end
	}
	return "…" + strings.ToValidUTF8(end[len(end)-longest:], "")
}

// Clip returns text from the cluster at a length that a person can read.
func Clip(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
