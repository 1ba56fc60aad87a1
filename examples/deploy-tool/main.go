// Deploy-tool uninstalls a release from its manifest, in the cluster of the
// current kubeconfig:
//
//	helm get manifest shop -n shop | go run ./examples/deploy-tool -n shop
package main

import (
	"context"
	"errors"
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
	namespace := flag.String("n", "default", "`namespace` of the objects that name none")
	timeout := flag.Duration("timeout", 2*time.Minute, "limit for the whole uninstall")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	client, err := connect()
	if err == nil {
		err = uninstall(ctx, client, os.Stdin, *namespace, *timeout, os.Stdout)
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

func uninstall(ctx context.Context, client *kubegone.Client, release io.Reader, namespace string, timeout time.Duration, out io.Writer) error {
	objects, err := manifest.Read(release, "release", manifest.Options{Namespace: namespace})
	if err != nil {
		return err
	}
	_, err = kdelete.Objects(ctx, client, objects.Targets(), kdelete.Options{
		Timeout:  timeout,
		FailFast: true,
		Progress: func(_ context.Context, event kubegone.Event) {
			fmt.Fprintf(out, "[%d/%d] %s\n", event.Gone, event.Total, event.Message)
		},
	})

	var (
		refused    *kubegone.RefusedError
		stuck      *kubegone.StillPresentError
		unverified *kubegone.UnverifiedError
	)
	switch {
	case err == nil:
		fmt.Fprintln(out, "The release is uninstalled.")
	case errors.As(err, &refused):
		fmt.Fprintln(out, "Nothing was changed, because:")
		for _, finding := range refused.Findings {
			fmt.Fprintf(out, "  %s\n    %s\n", finding, finding.Remedy.Text)
		}
	case errors.As(err, &stuck):
		fmt.Fprintln(out, "Part of the release remains. Mend this, and run again:")
		for _, cause := range stuck.RootCauses() {
			fmt.Fprintf(out, "  %s\n    %s\n", cause, cause.Remedy.Text)
		}
	case errors.As(err, &unverified):
		fmt.Fprintln(out, "The cluster could not be read, so the release may remain. It is safe to run again.")
	}
	return err
}
