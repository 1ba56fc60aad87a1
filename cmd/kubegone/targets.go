package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/manifest"
)

const targetUsage = "(TYPE NAME... | TYPE/NAME... | TYPE -l LABELS | -f FILE | -k DIR)"

// targetFlags choose objects, as kubectl's do.
type targetFlags struct {
	files              []string
	recursive          bool
	kustomization      string
	labels, fields     string
	all, allNamespaces bool
	selectionFlags
	// preflighted says that preflight runs, which warns of an empty manifest itself.
	preflighted bool
	// heedsMarkers says that the call destroys things, and stops at a keep marker.
	heedsMarkers bool
	catalogs     []string
}

func (a *app) bindTargets(cmd *cobra.Command, t *targetFlags) {
	flags := cmd.Flags()
	bindList(flags, &t.files, "filename", "f", "manifest `file` or folder of up to 64 MiB, or - for standard input")
	flags.BoolVarP(&t.recursive, "recursive", "R", false, "read the folders within a folder too")
	flags.StringVarP(&t.kustomization, "kustomize", "k", "", "`folder` of a kustomization, built with no plugins and within the same limit")
	flags.StringVarP(&t.labels, "selector", "l", "", "label selector, such as app=cart; it filters -f and -k too")
	flags.StringVar(&t.fields, "field-selector", "", "field selector, such as status.phase=Failed")
	flags.BoolVar(&t.all, "all", false, "every object of the type")
	flags.BoolVarP(&t.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	complete(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	complete(cmd, "kustomize", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	bindCatalogs(cmd, &t.catalogs)
	cmd.ValidArgsFunction = a.completeTargets
}

func (t *targetFlags) fromManifest() bool { return len(t.files) > 0 || t.kustomization != "" }

// check refuses flags that contradict each other.
func (t *targetFlags) check(args []string, namespace string) error {
	named := t.fromManifest() || len(args) > 0
	othersGiven := named || t.fields != "" || t.all
	onlyReleases := len(t.releases) > 0 && !othersGiven && !t.allKinds
	widened := t.labels != "" || t.allNamespaces
	needsType := t.fields != "" || t.all || t.allNamespaces
	selects := t.labels != "" || t.fields != ""
	switch {
	case onlyReleases && widened:
		return invalid("--helm-release takes no selector or -A; for another namespace, write NAMESPACE/NAME")
	case t.allKinds && t.labels == "":
		return invalid("--all-kinds needs a label selector, given with -l")
	case t.allKinds && othersGiven:
		return invalid("--all-kinds takes -l, and no type, manifest or other selector")
	case !named && !t.allKinds && !onlyReleases:
		return invalid("say which objects: TYPE NAME, TYPE/NAME, TYPE with -l or --all, -f FILE, -k DIR, or --helm-release NAME")
	case t.fromManifest() && len(args) > 0:
		return invalid("give either a manifest or %q, not both", args[0])
	case len(t.files) > 0 && t.kustomization != "":
		return invalid("-f and -k cannot go together")
	case t.recursive && len(t.files)+len(t.exceptions) == 0:
		return invalid("-R needs -f")
	case t.fromManifest() && needsType:
		return invalid("--field-selector, --all and -A do not apply to a manifest")
	case t.all && selects:
		return invalid("--all and a selector cannot go together")
	case t.allNamespaces && namespace != "":
		return invalid("-A and -n cannot go together")
	}
	return nil
}

// resolve turns a command line into a cluster and targets. It reads all input,
// and does not contact the server.
func (a *app) resolve(ctx context.Context, t *targetFlags, args []string) (*cluster, []kubegone.Target, error) {
	if len(t.releases) > 0 {
		a.connection.Default(os.Getenv("HELM_KUBECONTEXT"), os.Getenv("HELM_NAMESPACE"))
	}
	if err := cmp.Or(checkNames(a.line, args), t.check(args, a.connection.Namespace())); err != nil {
		return nil, nil, err
	}
	cluster, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = a.addCatalogs(ctx, cluster, t.catalogs)
	if err != nil {
		return nil, nil, err
	}
	var targets []kubegone.Target
	base := kubegone.Target{
		Namespace: a.connection.Namespace(), DefaultNamespace: cluster.namespace, AllNamespaces: t.allNamespaces,
		LabelSelector: t.labels, FieldSelector: t.fields, All: t.all, AllKinds: t.allKinds,
	}
	switch {
	case t.fromManifest():
		targets, err = a.manifestTargets(ctx, t, cluster)
	case t.allKinds:
		targets = append(targets, base)
	case len(args) > 0:
		targets, err = kubegone.ParseTargets(base, args...)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, release := range t.releases {
		namespace, name, qualified := strings.Cut(release, "/")
		if !qualified {
			namespace, name = base.Namespace, release
		}
		if name == "" || strings.HasPrefix(release, "/") || strings.Contains(release, "://") {
			return nil, nil, invalid("--helm-release: %q is neither NAME nor NAMESPACE/NAME", release)
		}
		targets = append(targets, kubegone.Target{HelmRelease: name, Namespace: namespace, DefaultNamespace: cluster.namespace})
	}
	targets, err = a.filtered(ctx, &t.selectionFlags, cluster.namespace, targets)
	return cluster, targets, err
}

func (a *app) manifestTargets(ctx context.Context, t *targetFlags, cluster *cluster) ([]kubegone.Target, error) {
	selector, err := labels.Parse(t.labels)
	if err != nil {
		return nil, invalid("--selector: %w", err)
	}
	options := manifest.Options{Namespace: cluster.namespace, Recursive: t.recursive, Client: cluster.client}
	var documents manifest.Manifest
	if t.kustomization != "" {
		documents, err = readKustomization(ctx, t.kustomization, options)
	} else {
		documents, err = a.readManifests(ctx, t.files, options)
	}
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 && !t.preflighted {
		a.progress.note("warning: the manifest is empty")
	}
	selected, err := documents.Select(selector)
	if err != nil {
		return nil, err
	}
	targets := selected.Targets()
	switch {
	case !t.heedsMarkers:
		targets = lists.Without(targets, refs.ChoosesNothing)
	case len(targets) == 0 && len(t.releases) > 0:
		targets = refs.OnlyMarkers(documents.Targets())
	}
	return targets, a.checkNamespaces(selected)
}
