//go:build unix

// Meter runs a command and prints its exit code, its nanoseconds and its peak
// resident bytes. All that the command prints goes to standard error.
//
// It is a small program of its own because on Linux a child's peak starts at
// that of the process that started it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "meter:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("usage: meter COMMAND [ARGUMENT…]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr

	began := time.Now()
	err := cmd.Run()
	elapsed := time.Since(began)
	if cmd.ProcessState == nil {
		return err
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	fmt.Println(cmd.ProcessState.ExitCode(), elapsed.Nanoseconds(), peak)
	return nil
}
