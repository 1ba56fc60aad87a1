package main

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
)

// asFlags rewords the library's advice about its options for the command line.
var asFlags = strings.NewReplacer(
	"set Options.DeleteInstances", "pass --delete-instances",
	"set Options.IgnoreKeep", "pass --ignore-keep",
	"add manifest to Checks.Skip", "pass --skip-check=manifest",
	"add keep to Checks.Skip", "pass --skip-check=keep",
	"add release to Checks.Skip", "pass --skip-check=release",
	"set Options.NoHooks", "pass --no-hooks",
	"Target.HelmRelease", "--helm-release",
	"manifest.Options.Namespace", "-n",
	"Target.All", "--all",
)

// withPinnedRemedies returns a result whose advice names flags, and whose commands
// reach the same cluster as this run did and call this program by the name that the
// user knows it by.
func (a *app) withPinnedRemedies(result *kubegone.Result) *kubegone.Result {
	p := pin{self: a.name, flags: text.Command(a.connection.Address()...)}
	// Rows share their chains, so nothing is changed in place.
	pinned := *result
	pinned.Error = asFlags.Replace(result.Error)
	pinned.Objects, pinned.Findings = slices.Clone(result.Objects), slices.Clone(result.Findings)
	for i, row := range pinned.Objects {
		pinned.Objects[i].Blockers = p.blockers(row.Blockers)
	}
	for i, finding := range pinned.Findings {
		pinned.Findings[i].Remedy = p.remedy(finding.Remedy)
	}
	return &pinned
}

// A pin is the start of a command, quoted for a shell.
type pin struct{ self, flags string }

func (p pin) blockers(blockers []kubegone.Blocker) []kubegone.Blocker {
	pinned := slices.Clone(blockers)
	for i, b := range pinned {
		pinned[i].Remedy, pinned[i].Causes = p.remedy(b.Remedy), p.blockers(b.Causes)
	}
	return pinned
}

func (p pin) remedy(r kubegone.Remedy) kubegone.Remedy {
	r.Text = asFlags.Replace(r.Text)
	if program, rest, ok := strings.Cut(r.Command, " "); ok {
		if program == programName {
			program = p.self
		}
		// The flags go first, where no "--" can turn them into arguments.
		r.Command = strings.TrimSpace(program+" "+p.flags) + " " + rest
	}
	if r.LastResort != nil {
		r.LastResort = ptr.To(p.remedy(*r.LastResort))
	}
	return r
}
