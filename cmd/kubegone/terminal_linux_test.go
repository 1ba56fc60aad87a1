package main_test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A reader is a run of the program on a terminal of 80 columns.
type reader struct {
	*process
	shell    *shell
	keyboard *os.File
	screen   transcript
}

func (s *shell) onTerminal(line string) *reader {
	s.t.Helper()
	return s.onTerminalWithInput(line, nil)
}

// onTerminalWithInput pipes input to the program, unless it is nil.
func (s *shell) onTerminalWithInput(line string, input io.Reader) *reader {
	s.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	s.t.Cleanup(func() { _ = keyboard.Close() })
	fd := int(keyboard.Fd())
	s.check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	s.check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	s.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	defer terminal.Close()

	run := &reader{process: s.command(line), shell: s, keyboard: keyboard}
	run.Stdin, run.Stdout, run.Stderr = terminal, terminal, terminal
	if input != nil {
		run.Stdin = input
		run.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1} // so that it is /dev/tty
	}
	run.start()
	go func() { _, _ = io.Copy(&run.screen, keyboard) }() // until the program has closed the terminal
	return run
}

func (s *reader) shows(text string) *reader {
	s.t.Helper()
	s.shell.Await(fmt.Sprintf("the terminal to show %q", text), func() bool { return strings.Contains(s.screen.String(), text) })
	return s
}

func (s *reader) types(line string) *reader {
	s.t.Helper()
	_, err := fmt.Fprintln(s.keyboard, line)
	s.shell.check(err)
	return s
}

var colorCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestLiveProgress(t *testing.T) {
	for _, noColor := range []string{"", "1"} {
		t.Run("NO_COLOR="+noColor, func(t *testing.T) {
			s := online(t)
			s.export("NO_COLOR", noColor)
			s.held("a")
			run := s.onTerminal("delete cm a").shows("0 of 1 gone").shows("s left").shows("cause (a guess):")
			s.check(run.Process.Signal(os.Interrupt))
			run.shows("Not gone").exits(130)
			if colored := colorCode.MatchString(run.screen.String()); colored != (noColor == "") {
				t.Errorf("colour: %t, in %q", colored, &run.screen)
			}
		})
	}
}

func TestTerminalShowsAWarningOnce(t *testing.T) {
	s := online(t)
	s.export("TERM", "dumb") // which gets a log instead of lines that are erased
	s.stuck("a")
	run := s.onTerminal("release cm a --finalizer " + hold).shows("[y/N]").types("y").shows("Done")
	run.exits(0)
	if n := strings.Count(run.screen.String(), "warning:"); n != 1 {
		t.Errorf("got %d warnings:\n%s", n, &run.screen)
	}
}

func TestTerminalEndsWithTheWarningsThatAreStillTrue(t *testing.T) {
	s := online(t)
	s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: slow, labels: {app: slow}}, spec: {terminationGracePeriodSeconds: 3600, containers: [{name: main, image: app}]}}`)
	s.AwaitRunning("app=slow", 1)
	s.export("TERM", "xterm")
	s.onTerminal("delete pod slow --dry-run -o name").shows("warning: pod/slow").exits(0)

	s.export("TERM", "dumb")
	run := s.onTerminal("delete pod slow").shows("Done")

	run.exits(0)
	if strings.Contains(run.screen.String(), "warning:") {
		t.Errorf("a warning that the deletion has disproved is repeated:\n%s", &run.screen)
	}
}

func TestInteractiveDelete(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	s.onTerminal("delete cm a -i").shows("configmap/a").shows("[y/N]").types("").shows("not confirmed").exits(1)
	s.onTerminal("delete cm a -i").shows("[y/N]").types("\x04").shows("no answer").exits(1)
	s.untouched("cm/a")
	s.onTerminal("delete cm a -i").shows("[y/N]").types("y").exits(0)
	s.gone("cm/a")
}

func TestReleaseAsksOnATerminal(t *testing.T) {
	s := online(t)
	s.stuck("a")
	line := "release cm a --finalizer " + hold
	s.onTerminal(line).shows("warning:").shows("[y/N]").types("n").exits(1)
	if !s.Exists("cm/a") {
		t.Fatal("released against the answer")
	}
	s.onTerminal(line).shows("[y/N]").types("yes").exits(0)
	s.gone("cm/a")
}

func TestACredentialPluginPromptsWhileInputIsPiped(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	s.logInWith(`stty -echo </dev/tty; printf 'Password: ' >/dev/tty; read -r typed </dev/tty; stty echo </dev/tty; answer "$typed"`)
	manifest := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"

	unanswered := s.onTerminalWithInput("delete -f -", strings.NewReader(manifest)).shows("Password: ")
	s.check(unanswered.Process.Signal(syscall.SIGTERM))
	unanswered.exits(143)
	modes, err := unix.IoctlGetTermios(int(unanswered.keyboard.Fd()), unix.TCGETS)
	s.check(err)
	if modes.Lflag&unix.ECHO == 0 {
		t.Error("the terminal was left without echo")
	}

	s.onTerminalWithInput("delete -f -", strings.NewReader(manifest)).shows("Password: ").types(s.Config().BearerToken).exits(0)
	s.gone("cm/a")
}
