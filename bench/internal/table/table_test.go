package table_test

import (
	"testing"
	"time"

	"github.com/kubegone/kubegone/bench/internal/table"
)

func TestCells(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{table.Spread(nil, table.Count), table.None},
		{table.Spread([]int{1002003, 1002003}, table.Count), "1,002,003"},
		{table.Spread([]int{90, 1, 2}, table.Count), "2 (1 to 90)"},
		{table.Spread([]int{90, 4, 1, 2}, table.Count), "3 (1 to 90)"},
		{table.Time(1234 * time.Millisecond), "1.23 s"},
		{table.Time(-12340 * time.Microsecond), "-12.3 ms"},
		{table.Time(0), "0 ms"},
		{table.Bytes(149_600_000), "150 MB"},
		{table.Bytes(4200), "4.20 kB"},
		{table.Ratio(3, 2), "1.50"},
		{table.Ratio(3, 0), table.None},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestShortRowWithAwkwardText(t *testing.T) {
	got := table.New("Title", "A", "B")
	got.Add("x|y\nz")
	if want := "### Title\n\n| A | B |\n|---|---|\n| x\\|y z | – |\n"; got.String() != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
