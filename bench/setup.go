package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/kubegone/kubegone/bench/internal/table"
	"github.com/kubegone/kubegone/internal/parallel"
)

const unknown = "unknown"

// printSetup prints what a reader needs to repeat the run.
func (l *lab) printSetup(ctx context.Context) {
	commit, _ := output(exec.CommandContext(ctx, "git", "describe", "--always", "--dirty"))
	t := table.New("Setup", "What", "Which")
	t.Add("Command", "`"+strings.Join(append([]string{"go run ."}, os.Args[1:]...), " ")+"`")
	t.Add("Processor", fmt.Sprintf("%s, %d cores, shared with the control plane", procField("cpuinfo", "model name"), runtime.NumCPU()))
	t.Add("Memory", memory())
	t.Add("Go", fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH))
	t.Add("Kubernetes", l.cluster.Version().String()+" on loopback, without auditing or fsync")
	t.Add("kubegone", fmt.Sprintf("%s, %d requests at a time", cmp.Or(commit, unknown), parallel.Default))
	t.Add("fluxcd/pkg/ssa", moduleVersion("github.com/fluxcd/pkg/ssa"))
	t.Add("Helm", l.versionOf(ctx, l.programs.helm, "version", "--short"))
	t.Add("kubectl", l.versionOf(ctx, l.programs.kubectl, "version", "--client"))
	fmt.Println(t)
	fmt.Print("Figures are medians, with the range in parentheses.\n\n")
}

func (l *lab) versionOf(ctx context.Context, p program, args ...string) string {
	if p.path == "" {
		return "not measured"
	}
	text, _ := output(l.links[0].command(ctx, p, args...))
	line, _, _ := strings.Cut(text, "\n")
	return cmp.Or(strings.TrimPrefix(line, "Client Version: "), unknown)
}

func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return unknown
}

func memory() string {
	var kibibytes float64
	if _, err := fmt.Sscan(procField("meminfo", "MemTotal"), &kibibytes); err != nil {
		return unknown
	}
	return fmt.Sprintf("%.1f GiB", kibibytes/(1<<20))
}

// procField reads a "name: value" line of one of Linux's files.
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return unknown
}
