package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// A version describes the build.
type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() version {
	v := version{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		v.Version = info.Main.Version
	}
	return v
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			v := buildVersion()
			if a.format == formatJSON {
				return printJSON(v)
			}
			_, err := fmt.Printf("%s %s (%s, %s)\n", programName, v.Version, v.Go, v.Platform)
			return err
		},
	}
	bindChoice(cmd, &a.format, "output", "o", "form of the answer",
		option[format]{word: "text", value: formatText},
		option[format]{word: "json", value: formatJSON})
	return cmd
}
