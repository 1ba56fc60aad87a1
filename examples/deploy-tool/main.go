// Deploy-tool does a deploy tool's three deletions, in the cluster of the current
// kubeconfig:
//
//	deploy-tool -n shop uninstall <release.yaml
//	deploy-tool -n shop prune app=cart <new.yaml
//	deploy-tool -n shop helm cart
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/manifest"
)

func main() {
	namespace := flag.String("n", "default", "`namespace` of the release, and of the objects that name none")
	timeout := flag.Duration("timeout", 2*time.Minute, "limit for the whole deletion")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	client, err := connect()
	if err == nil {
		err = tool{client, *namespace, *timeout, os.Stdout}.run(ctx, flag.Args(), os.Stdin)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(kubegone.StatusOf(err).ExitCode())
}

func connect() (*kubegone.Client, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	return kubegone.New(config)
}

type tool struct {
	client    *kubegone.Client
	namespace string
	timeout   time.Duration
	out       io.Writer
}

func (t tool) run(ctx context.Context, args []string, in io.Reader) error {
	switch {
	case len(args) == 1 && args[0] == "uninstall":
		return t.uninstall(ctx, in)
	case len(args) == 2 && args[0] == "prune":
		return t.prune(ctx, args[1], in)
	case len(args) == 2 && args[0] == "helm":
		return t.uninstallHelm(ctx, args[1])
	}
	return fmt.Errorf("%w: say uninstall, prune LABELS or helm NAME", kubegone.ErrInvalidInput)
}

// uninstall deletes what a manifest names.
func (t tool) uninstall(ctx context.Context, release io.Reader) error {
	objects, err := manifest.Read(release, "release", manifest.Options{Namespace: t.namespace})
	if err != nil {
		return err
	}
	return t.delete(ctx, objects.Targets()...)
}

// prune deletes whatever has the app's labels and is not in its new manifest.
func (t tool) prune(ctx context.Context, labels string, upgrade io.Reader) error {
	wanted, err := manifest.Read(upgrade, "upgrade", manifest.Options{Namespace: t.namespace})
	if err != nil {
		return err
	}
	return t.delete(ctx, kubegone.Target{
		AllKinds: true, Namespace: t.namespace, LabelSelector: labels,
		Filter: &kubegone.Filter{Except: wanted.Targets()},
	})
}

// uninstallHelm runs a Helm release's hooks, and deletes its objects and records.
func (t tool) uninstallHelm(ctx context.Context, name string) error {
	return t.delete(ctx, kubegone.Target{HelmRelease: name, Namespace: t.namespace})
}

// delete deletes the targets, and says how that ended.
func (t tool) delete(ctx context.Context, targets ...kubegone.Target) error {
	_, err := kdelete.Objects(ctx, t.client, targets, kdelete.Options{
		Timeout:  t.timeout,
		FailFast: true,
		Progress: func(_ context.Context, event kubegone.Event) {
			fmt.Fprintf(t.out, "[%d/%d] %s\n", event.Gone, event.Total, event.Message)
		},
	})

	switch {
	case err == nil:
		fmt.Fprintln(t.out, "All that was to go is gone.")
	case kubegone.StatusOf(err) == kubegone.StatusRefused:
		fmt.Fprintln(t.out, "Nothing was changed, because:")
	case kubegone.Retriable(err):
		fmt.Fprintln(t.out, "Part of the release may remain. Running this again can help:")
	case len(kubegone.RootCauses(err)) > 0:
		fmt.Fprintln(t.out, "Part of the release may remain. Mend this, and run again:")
	}
	for _, cause := range kubegone.RootCauses(err) {
		fmt.Fprintf(t.out, "  %s\n    %s\n", cause, cause.Remedy.Text)
	}
	return err
}
