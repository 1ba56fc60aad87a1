// Package logs reads the lines that controllers log, in any of the usual formats.
package logs

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubegone/kubegone/internal/text"
)

// Line is one line of a log.
type Line struct {
	// At is zero if the line does not say.
	At      time.Time
	IsError bool
	// Text may hold credentials.
	Text string
}

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)
	// level matches a level as klog's first letter, as a field, or as a word or letter that stands alone.
	level = regexp.MustCompile(`^([IWEF])\d{4} |(?i:\b(?:level|lvl|severity)"?[:=] ?"?([a-z]+))|` +
		`\b(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|\t(debug|info|warn|error)\t| ([DIWE]) \| |^(panic):`)
	errorField = regexp.MustCompile(`\b(?:error|err)"?[:=] ?("(?:[^"\\]|\\.)+")`)
	nameField  = regexp.MustCompile(`\b(namespace|controllerKind)"?[:=] ?"?([\w-]+)`)
	stackTrace = regexp.MustCompile(`,? ?"?(stacktrace|errorVerbose)"?[:=] ?"(?:[^"\\]|\\.)*"`)
)

// Parse splits a log, whose lines may begin with the time as the kubelet writes it.
func Parse(log string) (lines []Line) {
	for raw := range strings.Lines(log) {
		at := timestamp.FindString(raw)
		line := Line{Text: strings.TrimSpace(strings.TrimPrefix(raw, at))}
		line.At, _ = time.Parse(time.RFC3339, at)
		found := level.FindStringSubmatch(line.Text)
		if found == nil {
			line.IsError = errorField.MatchString(line.Text)
		} else {
			line.IsError = strings.ContainsAny(strings.Join(found[1:], "")[:1], "EeFfPp")
		}
		if line.IsError {
			line.Text = stackTrace.ReplaceAllString(line.Text, "")
		}
		lines = append(lines, line)
	}
	return lines
}

// Names reports whether the line is about an object, and not about its namesake of
// another kind or namespace.
func (l Line) Names(kind, namespace, name string) bool {
	if !text.ContainsWord(l.Text, name) {
		return false
	}
	wanted := map[string]string{"namespace": namespace, "controllerKind": kind}
	for _, field := range nameField.FindAllStringSubmatch(l.Text, -1) {
		if cmp.Or(wanted[field[1]], field[2]) != field[2] {
			return false
		}
	}
	qualified := namespace != "" && strings.Contains(l.Text, "/"+name)
	return !qualified || text.ContainsWord(l.Text, namespace)
}

// Summary returns the line's error field, or else all of it, with credentials masked.
func (l Line) Summary() string {
	if field := errorField.FindStringSubmatch(l.Text); field != nil {
		if unquoted, err := strconv.Unquote(field[1]); err == nil {
			return Mask(unquoted)
		}
	}
	return Mask(l.Text)
}
