package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/kubeconfig"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	programName = "kubegone"
	pluginName  = "kubectl gone"
)

// An app is one run of the program.
type app struct {
	// name is what the user types to run it.
	name string
	// completer says that kubectl ran it to complete the plugin's arguments.
	completer bool
	// line is the command line, without the name.
	line    []string
	started time.Time
	// untilSignal is the program's context, which has no deadline.
	untilSignal context.Context

	connection kubeconfig.Flags
	timeout    time.Duration
	format     format
	junitPath  string

	// command is the name of the subcommand, and verb what the report says that it does to its targets.
	command, verb string
	progress      *progress
	// catalogs are the files of --catalog, which suggested commands need too.
	catalogs []string
	// stdinTaken says that standard input has been read.
	stdinTaken bool
	exitCode   int
}

func newApp(executable string) *app {
	a := &app{name: programName, started: time.Now(), verb: "delete"}
	switch strings.TrimSuffix(filepath.Base(executable), ".exe") {
	case "kubectl-gone":
		a.name = pluginName
	case "kubectl_complete-gone":
		a.name, a.completer = pluginName, true
	}
	return a
}

// execute runs a command line and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	if a.completer {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	a.line, a.untilSignal = args, ctx
	defer a.connection.Close()
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, _, _ := root.Find(args)
	err := checkLine(cmd, args)
	if err == nil {
		cmd, err = root.ExecuteContextC(ctx)
	}
	if err == nil {
		return a.exitCode
	}
	a.recoverOutputFlags(cmd.Flags(), args)
	a.command = cmd.Name()
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() != "" { // the rest of the word may be a credential
		err = fmt.Errorf("unknown flag: -%s; a flag of several letters begins with two hyphens", unknown.GetSpecifiedName())
	}
	code := a.finish(ctx, nil, invalid("%s", strings.Join(strings.Fields(withoutToken(err.Error(), args)), " ")))
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	return code
}

// recoverOutputFlags finds where the report should go, on a command line whose
// parsing stopped at a mistake.
func (a *app) recoverOutputFlags(flags *pflag.FlagSet, args []string) {
	flags.ParseErrorsAllowlist.UnknownFlags = true
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		isForReport := flag.Name == "output" || flag.Name == "junit"
		if isForReport && checkValue(args, flag, value) == nil {
			_ = flag.Value.Set(value)
		}
		return nil
	})
}

// A call is the body of a command that ends in a report. Its result may be nil
// if it failed before reaching the library.
type call func(ctx context.Context, args []string) (*kubegone.Result, error)

// reporting makes cmd run a call under the deadline, and report on it.
func (a *app) reporting(cmd *cobra.Command, run call) *cobra.Command {
	flags := cmd.Flags()
	flags.DurationVar(&a.timeout, "timeout", kubegone.DefaultTimeout, "time limit for the whole command, reading its input included; 0 means the default, never forever")
	flags.StringVar(&a.junitPath, "junit", "", "also write JUnit XML to this `file`, with a case for each target; it holds a failure until the run ends")
	a.bindFormat(cmd)
	cmd.DisableFlagsInUseLine = true
	cmd.Example = strings.ReplaceAll(strings.Trim(cmd.Example, "\n"), programName+" ", a.name+" ")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.timeout < 0 {
			return errors.New("--timeout is negative")
		}
		if a.timeout == 0 {
			a.timeout = kubegone.DefaultTimeout
		}
		ctx, cancel := context.WithDeadline(cmd.Context(), a.started.Add(a.timeout))
		defer cancel()

		var result *kubegone.Result
		a.command = cmd.Name()
		err := a.beginJUnit()
		if err == nil {
			a.progress = startProgress(ctx, a.format == formatText)
			result, err = run(ctx, args)
			a.progress.stop(result)
		}
		a.exitCode = a.finish(ctx, result, err)
		return nil
	}
	return cmd
}

// connect returns a client for the cluster that the flags and the environment name.
func (a *app) connect(ctx context.Context) (*cluster, error) {
	return inTime(ctx, "the kubeconfig", func() (*cluster, error) {
		config, namespace, err := a.connection.Load()
		if err != nil {
			return nil, invalid("%w", err)
		}
		config.UserAgent = programName + "/" + buildVersion().Version
		client, err := kubegone.New(config)
		return &cluster{client: client, namespace: namespace}, err
	})
}

// A cluster is where a command acts.
type cluster struct {
	client *kubegone.Client
	// namespace is that of -n, or else of the kubeconfig or the pod.
	namespace string
}

// inTime reads input that knows nothing of contexts, such as a pipe, and says
// what was being read if ctx ends first.
func inTime[T any](ctx context.Context, what string, read func() (T, error)) (T, error) {
	value, err := parallel.RunOrAbandon(ctx, read)
	switch {
	case !errors.Is(err, parallel.ErrAbandoned):
		return value, err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return value, invalid("--timeout ran out while reading %s", what)
	}
	return value, fmt.Errorf("reading %s: %w", what, context.Cause(ctx))
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", kubegone.ErrInvalidInput, fmt.Errorf(format, args...))
}

// complain writes a line about the command itself to standard error.
func complain(err error) { fmt.Fprintln(os.Stderr, "error:", text.Printable(err.Error())) }
