package credplugin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/term"
)

const (
	longestAnswer = 1 << 20
	// A plugin may leave a browser or an agent behind, which inherits its pipes.
	// They are read for this long after the plugin itself has exited.
	lingering = 500 * time.Millisecond
	// Two things may never end: a process that we have no right to kill, and a
	// write to a standard error that nobody reads. Each is given this long.
	parting = 10 * time.Millisecond
)

// execute runs cmd and returns its standard output. When ctx ends it kills cmd,
// with its descendants unless it is interactive: a process that reads the
// terminal has to stay in our process group.
func execute(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	var answer bytes.Buffer
	stdout, err := newPipe(func(r io.Reader) { _, _ = answer.ReadFrom(io.LimitReader(r, longestAnswer+1)) })
	if err != nil {
		return nil, err
	}
	defer stdout.close()
	ours := os.Stderr
	stderr, err := newPipe(func(r io.Reader) { forward(ours, r) })
	if err != nil {
		return nil, err
	}
	defer stderr.close()

	cmd.Stdout, cmd.Stderr = stdout.w, stderr.w
	err = runUntilDone(ctx, cmd)

	lingered, cancel := context.WithTimeout(ctx, lingering)
	defer cancel()
	stdout.finish(lingered)
	stderr.finish(lingered)
	<-stdout.drained
	await(stderr.drained, parting)

	switch {
	case err != nil:
		return nil, err
	case answer.Len() > longestAnswer:
		return nil, fmt.Errorf("printed more than %d MiB", longestAnswer>>20)
	}
	return answer.Bytes(), nil
}

func runUntilDone(ctx context.Context, cmd *exec.Cmd) error {
	var terminal *term.State
	if cmd.Stdin == nil {
		isolate(cmd)
	} else {
		terminal, _ = term.GetState(int(os.Stdin.Fd()))
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("could not be started: %w", err)
	}
	var failure error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		failure = cmd.Wait()
	}()
	select {
	case <-exited:
		if failure != nil {
			return fmt.Errorf("failed: %w", failure)
		}
		return nil
	case <-ctx.Done():
	}
	kill(cmd)
	await(exited, parting)
	if terminal != nil {
		// It may have been asking for a password, with echo turned off.
		_ = term.Restore(int(os.Stdin.Fd()), terminal)
	}
	return ctx.Err()
}

// forward copies until r ends. It hides the files' types, or io.Copy would join
// them in a system call that closing r might not interrupt.
func forward(w io.Writer, r io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{r})
}

func await(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// pipe carries one of a plugin's outputs. Unlike those of package exec, it can be
// given up while a descendant still holds the other end.
type pipe struct {
	r, w    *os.File
	drained chan struct{}
}

// newPipe starts read, and discards what it leaves so that no writer blocks.
func newPipe(read func(io.Reader)) (*pipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("could not be started: %w", err)
	}
	p := &pipe{r: r, w: w, drained: make(chan struct{})}
	go func() {
		defer close(p.drained)
		read(r)
		forward(io.Discard, r)
	}()
	return p, nil
}

// finish lets the reading go on until the last writer has gone or ctx ends.
func (p *pipe) finish(ctx context.Context) {
	_ = p.w.Close()
	select {
	case <-p.drained:
	case <-ctx.Done():
	}
	p.close()
}

func (p *pipe) close() { _, _ = p.w.Close(), p.r.Close() }
