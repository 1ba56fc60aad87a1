package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/live"
)

// widestText keeps lines readable on a very wide terminal.
const widestText = 120

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// textWidth returns the column to wrap at. A log is not wrapped, so that it can
// be searched.
func textWidth(file *os.File) int {
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return min(width, widestText)
}

func wantsColor(file *os.File) bool { return live.Supported(file) && os.Getenv("NO_COLOR") == "" }

// canAsk reports whether a person can see a question and answer it.
func canAsk() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

// confirm shows a plan and asks whether to go on.
func (a *app) confirm(ctx context.Context, plan *kubegone.Result) error {
	defer a.progress.pause()()
	shown := a.withPinnedRemedies(plan)
	if err := a.printText(os.Stderr, shown, 0); err != nil {
		return err
	}
	a.progress.confirmed = shown.Findings
	fmt.Fprintf(os.Stderr, "Go ahead and %s? [y/N] ", a.verb)
	answer, err := inTime(ctx, "the answer", func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(os.Stderr)
		return errors.New("there was no answer")
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed")
	}
	return nil
}

// withoutThinking returns the context and the timeout for a call. If the call asks a person,
// only the timeout bounds it, since that leaves out the time that they take.
func (a *app) withoutThinking(ctx context.Context, asks bool) (context.Context, time.Duration) {
	deadline, _ := ctx.Deadline()
	if asks {
		ctx = a.untilSignal
	}
	return ctx, max(time.Until(deadline), time.Nanosecond)
}
