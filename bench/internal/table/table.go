// Package table turns samples into Markdown.
package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// None fills a cell that has no figure.
const None = "–"

// A Table is a titled Markdown table.
type Table struct {
	title string
	rows  [][]string // the first is the header
}

// New returns a table with no rows.
func New(title string, columns ...string) *Table {
	return &Table{title: title, rows: [][]string{columns}}
}

// Add adds a row, and fills any cells that it lacks with [None].
func (t *Table) Add(cells ...string) {
	row := slices.Repeat([]string{None}, len(t.rows[0]))
	for i, cell := range cells {
		row[i] = strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell)
	}
	t.rows = append(t.rows, row)
}

func (t *Table) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %s\n\n", t.title)
	for i, row := range t.rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "%s|\n", strings.Repeat("|---", len(row)))
		}
	}
	return text.String()
}

// A Number is what a sample can be.
type Number interface{ ~int | ~int64 }

// Median returns the middle of values, which must not be empty.
func Median[N Number](values []N) N {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Spread gives the median, and the range unless it would say the same.
func Spread[N Number](values []N, format func(N) string) string {
	if len(values) == 0 {
		return None
	}
	median, low, high := format(Median(values)), format(slices.Min(values)), format(slices.Max(values))
	if low == high {
		return median
	}
	return fmt.Sprintf("%s (%s to %s)", median, low, high)
}

// Count writes a number that is not negative, with commas.
func Count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}

// Time writes a duration in seconds or milliseconds.
func Time(d time.Duration) string {
	if d.Abs() >= time.Second {
		return rounded(d.Seconds()) + " s"
	}
	if d%time.Millisecond == 0 {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return rounded(d.Seconds()*1e3) + " ms"
}

// Bytes writes a size in decimal units.
func Bytes(n int64) string {
	if n >= 1e6 {
		return rounded(float64(n)/1e6) + " MB"
	}
	return rounded(float64(n)/1e3) + " kB"
}

// Ratio writes d as a multiple of base, which is zero if it was not measured.
func Ratio(d, base time.Duration) string {
	if base == 0 {
		return None
	}
	return rounded(float64(d) / float64(base))
}

// rounded keeps about three digits.
func rounded(x float64) string {
	decimals := 2
	switch size := math.Abs(x); {
	case size >= 100:
		decimals = 0
	case size >= 10:
		decimals = 1
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
