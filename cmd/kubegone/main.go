// Kubegone deletes Kubernetes objects within one deadline. Either they are gone,
// or it says why not, down to the thing that has to change.
//
// Usage:
//
//	kubegone delete | wait | why | scan | preflight | release | version | completion
//
// Named kubectl-gone, it is a kubectl plugin. The command is flags and rendering
// only: whatever it does, a Go caller can do with the library.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl
	"k8s.io/klog/v2"
)

func main() {
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	klog.SetLogger(klog.Logger{})

	// Go ends a program that writes to a closed stdout or stderr, unless it
	// listens for SIGPIPE. A teardown has to outlive `| head`.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	os.Exit(newApp(os.Args[0]).execute(untilSignal(), os.Args[1:]))
}

// An interruption is the signal that cancelled the command.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by a signal (" + i.signal.String() + ")" }

// exitCode is the shell's convention: 130 for SIGINT, 143 for SIGTERM.
func (i interruption) exitCode() int { return 128 + int(i.signal) }

// untilSignal returns a context that SIGINT, SIGTERM or SIGHUP cancels, with an
// interruption as its cause. A second SIGINT ends the process at once. A second
// SIGTERM does not, since CI systems send one to a process and to its group.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		received, _ := (<-signals).(syscall.Signal)
		cancel(interruption{received})
		signal.Reset(syscall.SIGINT)
	}()
	return ctx
}
