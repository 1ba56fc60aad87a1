package main

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
)

// helmFlags are Helm's names for the flags that choose a cluster, where it has any.
var helmFlags = map[string]string{
	"--kubeconfig": "--kubeconfig", "--context": "--kube-context", "--server": "--kube-apiserver", "--as": "--kube-as-user",
	"--as-group": "--kube-as-group", "--certificate-authority": "--kube-ca-file", "--tls-server-name": "--kube-tls-server-name",
}

// withPinnedRemedies returns a result whose advice names flags, and whose commands
// reach the same cluster as this run did, heed the same markers, and call this program
// by the name that the user knows it by.
func (a *app) withPinnedRemedies(result *kubegone.Result) *kubegone.Result {
	flags := a.connection.Address()
	p := programs{programName: append(strings.Fields(a.name), flags...), "kubectl": append([]string{"kubectl"}, flags...), "helm": {"helm"}}
	for _, path := range a.catalogs {
		p[programName] = append(p[programName], "--catalog="+path)
	}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		if helmFlags[name] != "" {
			p["helm"] = append(p["helm"], helmFlags[name]+"="+value)
		}
	}
	// Rows share their chains, so nothing is changed in place.
	pinned := *result
	pinned.Objects, pinned.Findings = slices.Clone(result.Objects), slices.Clone(result.Findings)
	for i, row := range pinned.Objects {
		pinned.Objects[i].Blockers = p.blockers(row.Blockers)
	}
	for i, finding := range pinned.Findings {
		pinned.Findings[i].Remedy = p.remedy(finding.Remedy)
	}
	return &pinned
}

// programs holds the words that take the place of each program's name.
type programs map[string][]string

func (p programs) blockers(blockers []kubegone.Blocker) []kubegone.Blocker {
	pinned := slices.Clone(blockers)
	for i, b := range pinned {
		pinned[i].Remedy, pinned[i].Causes = p.remedy(b.Remedy), p.blockers(b.Causes)
	}
	return pinned
}

func (p programs) remedy(r kubegone.Remedy) kubegone.Remedy {
	r.Text = cmp.Or(r.TextWithFlags, r.Text)
	if r.Action != nil {
		action := *r.Action
		action.Program = p[action.Program[0]]
		r.Action, r.Command = &action, action.String()
	}
	if r.LastResort != nil {
		r.LastResort = ptr.To(p.remedy(*r.LastResort))
	}
	return r
}
