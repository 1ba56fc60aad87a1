//go:build unix

package main_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

// binary is the program under test, built as a user would build it.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "kubegone-command-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	binary = filepath.Join(folder, "kubegone")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".").CombinedOutput(); err != nil {
		log.Panicf("building the command: %v\n%s", err, output)
	}
	kubetest.Main(m)
}

// A shell runs the program in an empty home, with nothing of the user's.
type shell struct {
	t       *testing.T
	home    string
	program string
	environ []string
	// Env is nil in a shell that has no cluster.
	*kubetest.Env
}

func offline(t *testing.T) *shell {
	t.Helper()
	home := t.TempDir()
	return &shell{t: t, home: home, program: binary, environ: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}}
}

// online returns a shell whose KUBECONFIG has the test's own namespace.
func online(t *testing.T) *shell {
	t.Helper()
	env := kubetest.New(t)
	s := offline(t)
	s.Env = env
	s.export("KUBECONFIG", env.Kubeconfig(env.Config()))
	return s
}

func (s *shell) export(name, value string) { s.environ = append(s.environ, name+"="+value) }

func (s *shell) expand(text string) string {
	if s.Env == nil {
		return text
	}
	return s.Expand(text)
}

func (s *shell) write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.home, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.check(os.WriteFile(path, []byte(s.expand(content)), 0o600))
}

func (s *shell) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.home, name))
	s.check(err)
	return string(content)
}

func (s *shell) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// A process is one run of the program.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
}

// command prepares a run. The line is split at spaces, and more is not.
func (s *shell) command(line string, more ...string) *process {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	p := &process{t: s.t, Cmd: exec.CommandContext(ctx, s.program, append(strings.Fields(s.expand(line)), more...)...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.home, s.environ, &p.stdout, &p.stderr
	p.WaitDelay = 5 * time.Second
	return p
}

// run runs the program, and fails the test unless it exits with the code.
func (s *shell) run(code int, line string, more ...string) *process {
	s.t.Helper()
	return s.command(line, more...).start().exits(code)
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%q: want exit %d, got %v\n%s%s", p.Args[1:], code, err, &p.stderr, &p.stdout)
	}
	if slices.Contains(p.Args, "json") && p.Args[1] != "version" {
		conform(p.t, p.stdout.String())
	}
	return p
}

// prints fails the test unless standard output has each piece.
func (p *process) prints(pieces ...string) *process {
	p.t.Helper()
	contains(p.t, p.stdout.String(), pieces...)
	return p
}

// logs fails the test unless standard error has each piece.
func (p *process) logs(pieces ...string) *process {
	p.t.Helper()
	contains(p.t, p.stderr.String(), pieces...)
	return p
}

func (p *process) result() *kubegone.Result {
	p.t.Helper()
	var result kubegone.Result
	if err := json.Unmarshal([]byte(p.stdout.String()), &result); err != nil {
		p.t.Fatal(err)
	}
	return &result
}

func contains(t *testing.T, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			t.Errorf("%q is missing from:\n%s", piece, text)
		}
	}
}

func lacks(t *testing.T, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if strings.Contains(text, piece) {
			t.Errorf("%q should not be in:\n%q", piece, text)
		}
	}
}

// A transcript is output that can be read while it is written.
type transcript struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.String()
}

// junit returns the text of each case's failure, which is empty if it passed.
func (s *shell) junit(name string) map[string]string {
	s.t.Helper()
	var document struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	s.check(xml.Unmarshal([]byte(s.read(name)), &document))
	failures := map[string]string{}
	for _, c := range document.Cases {
		failures[c.Name] = c.Failure
	}
	return failures
}
