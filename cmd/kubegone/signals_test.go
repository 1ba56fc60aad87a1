//go:build unix

package main_test

import (
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/kubegone/kubegone"
)

// stalled starts a deletion, and returns once it has logged why it is stuck.
func (s *shell) stalled(flags string) *process {
	s.t.Helper()
	s.held("a")
	p := s.command("delete cm a " + flags).start()
	s.Await("the cause to be logged", func() bool { return strings.Contains(p.stderr.String(), "waiting:") })
	return p
}

func TestASignalStillGetsTheReport(t *testing.T) {
	// Under nohup, the command would inherit the ignoring of SIGHUP.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	for sent, code := range map[syscall.Signal]int{syscall.SIGHUP: 129, syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		t.Run(sent.String(), func(t *testing.T) {
			s := online(t)
			p := s.stalled("-o json --junit junit.xml")
			s.check(p.Process.Signal(sent))
			if result := p.exits(code).result(); result.Status != kubegone.StatusStillPresent || len(result.RootCauses()) == 0 {
				t.Errorf("got %s: %s", result.Status, result.Error)
			}
			contains(t, s.junit("junit.xml")["configmap/a"], hold)
		})
	}
}

func TestAKilledRunLeavesAFailingJUnitFile(t *testing.T) {
	s := online(t)
	s.run(0, "delete cm a --junit junit.xml")
	p := s.stalled("--junit junit.xml")
	s.check(p.Process.Kill())
	p.exits(-1)
	contains(t, s.junit("junit.xml")["delete"], "killed")
}

func TestClosedPipesDoNotStopATeardown(t *testing.T) {
	s := online(t)
	s.held("a")
	reader, writer, err := os.Pipe()
	s.check(err)
	defer writer.Close()
	s.check(reader.Close())

	p := s.command("delete namespace $NS")
	p.Stdout, p.Stderr = writer, writer
	p.start()
	s.Await("the first stage", func() bool { return s.Terminating("cm/a") })
	s.RemoveFinalizers("cm/a")
	p.exits(0)
	s.gone("namespace/$NS")
}
