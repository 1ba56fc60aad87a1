package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// output returns what cmd prints, or an error with the end of its complaints.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay = &stderr, 2*time.Second
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd.Args[0], err, tail(stderr.String()))
	}
	return strings.TrimSpace(string(stdout)), nil
}

func tail(text string) string {
	const most = 400
	return strings.Join(strings.Fields(text[max(0, len(text)-most):]), " ")
}

// command prepares a program to run against the link's cluster and no other.
func (k *link) command(ctx context.Context, p program, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Env, cmd.Dir = k.environment(), k.home
	return cmd
}

// timeProcess measures a whole process, which must exit with the given code.
func (l *lab) timeProcess(ctx context.Context, via *link, wantCode int, p program, args ...string) (sample, error) {
	cmd := via.command(ctx, l.programs.meter, append([]string{p.path}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // the meter then ends its child
	var printed strings.Builder
	cmd.Stderr, cmd.WaitDelay = &printed, 2*time.Second
	reading, err := cmd.Output()
	if err != nil {
		return sample{}, fmt.Errorf("%w: %s", err, tail(printed.String()))
	}
	var s sample
	var code int
	if _, err := fmt.Sscan(string(reading), &code, &s.elapsed, &s.peakRSS); err != nil {
		return sample{}, fmt.Errorf("the meter said %q: %w", reading, err)
	}
	if code != wantCode {
		return sample{}, fmt.Errorf("exit code %d, not %d: %s", code, wantCode, tail(printed.String()))
	}
	return s, nil
}
