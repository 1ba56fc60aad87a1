package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroups are the sections of a command's help. A flag that none names is rarely needed.
var flagGroups = []struct{ title, names string }{
	{"Targets", "namespace filename recursive kustomize helm-release selector field-selector all all-kinds all-namespaces older-than finalizer for"},
	{"Workloads and images", "workload check-registry image pull-secret registry-ca registry-plain-http"},
	{"Safety", "timeout dry-run interactive yes plan except backup strict fail-fast keep-going ignore-keep delete-instances no-hooks"},
	{"Output", "output junit logs"},
}

// flagHelp lists a command's flags in groups. Only the root lists the connection flags.
func flagHelp(cmd *cobra.Command) string {
	var help strings.Builder
	section := func(title string, names []string) {
		group := pflag.NewFlagSet(title, pflag.ContinueOnError)
		group.SortFlags = false
		for _, name := range names {
			if flag := cmd.Flag(name); flag != nil {
				group.AddFlag(flag)
			}
		}
		if group.HasAvailableFlags() {
			fmt.Fprintf(&help, "\n%s:\n%s", title, group.FlagUsagesWrapped(100))
		}
	}
	var rest []string
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { rest = append(rest, flag.Name) })
	if cmd.Flag("timeout") == nil {
		section("Flags", rest)
		return help.String()
	}
	for _, group := range flagGroups {
		names := strings.Fields(group.names)
		section(group.title, names)
		rest = slices.DeleteFunc(rest, func(name string) bool { return name == "help" || slices.Contains(names, name) })
	}
	section("Rarely needed", rest)
	fmt.Fprintf(&help, "\nThe connection flags, such as --kubeconfig and --context, are kubectl's. They are listed with the\nexit codes in '%s --help'.\n", cmd.Root().DisplayName())
	return help.String()
}

const usageTemplate = `Usage:
  {{if .Runnable}}{{.UseLine}}{{else}}{{.CommandPath}} COMMAND{{end}}
{{if .HasExample}}
Examples:
{{.Example}}
{{end}}{{if .HasAvailableSubCommands}}
Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{end}}{{flagHelp .}}`
