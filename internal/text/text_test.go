package text_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kubegone/kubegone/internal/text"
)

func TestWording(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{text.Count(0, "pod"), "0 pods"},
		{text.Count(1, "pod"), "1 pod"},
		{text.Some(nil), ""},
		{text.Some([]string{"a"}), "a"},
		{text.Some([]string{"a", "b", "c"}), "a, b and c"},
		{text.Some([]string{"a", "b", "c", "d", "e"}), "a, b, c and 2 more"},
		{text.Duration(-time.Second), "0s"},
		{text.Duration(59600 * time.Millisecond), "1m"},
		{text.Duration(time.Hour + 5*time.Minute + 9*time.Second), "1h5m"},
		{text.Duration(49 * time.Hour), "2d1h"},
		{text.Timeless("ends in 1h5m, at 2030-01-02T03:04:05Z"), "ends in …, at …"},
		{text.Timeless("pod web-5s has 3 disks"), "pod web-5s has 3 disks"},
		{text.Printable("naïve 'text'"), "naïve 'text'"},
		{text.Printable("a\nb\x1b[2J\u202e\xff"), `a\nb\x1b[2J\u202e\ufffd`},
		{text.Clip("  short\n"), "short"},
		{text.Command("kubectl", "get", "pod/a", "--tail=1", "", "a b"), "kubectl get pod/a --tail=1 '' 'a b'"},
		{text.Command("a\n"), `$'a\012'`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestClipCutsBetweenCharacters(t *testing.T) {
	long := "a" + strings.Repeat("é", 1000)
	if clipped := text.Clip(long); !utf8.ValidString(clipped) || len(clipped) >= len(long) || !strings.HasSuffix(clipped, "é…") {
		t.Errorf("got %q", clipped)
	}
}

func TestShellReadsAWordAsItWas(t *testing.T) {
	for _, word := range []string{
		"", "plain", "two words", "it's", `"`, `\`, "$HOME", "$(echo x)", "`echo x`", "a;b&c|d>e", "*", "~", "#", "!", "{a,b}", "=x", "é",
		"a\nb", "-\t%s\\n'1", "\x1b[2J", "\xff", "\u202e",
	} {
		quoted := text.Command(word)
		out, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '<%s>' "+quoted).Output()
		if err != nil || string(out) != "<"+word+">" {
			t.Errorf("sh reads %s as %q (%v), want %q", quoted, out, err, word)
		}
		if text.Printable(quoted) != quoted {
			t.Errorf("%q is not safe to print", quoted)
		}
	}
}
