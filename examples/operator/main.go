// Command operator is a controller-runtime operator whose finalizer neither hangs nor leaks.
//
// A Site gets a DNS record outside the cluster, a route in the gateway's
// namespace, and a cluster-scoped IngressClass. A Site can own none of the three,
// so the garbage collector is no help, and its finalizer cleans them up. The DNS
// provider's token is in a Secret beside the Site, which is held until that is done.
//
//	kubectl apply -f deploy
//	go run . --zone "$(mktemp -d)"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubegone/kubegone"
)

func main() {
	zone := flag.String("zone", "", "the folder that stands for a DNS provider (required)")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	config, err := ctrl.GetConfig()
	switch {
	case *zone == "":
		err = errors.New("--zone is required")
	case err == nil:
		err = run(ctrl.SetupSignalHandler(), config, ctrl.Options{}, folderProvider(*zone))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

// run reconciles Sites until ctx ends.
func run(ctx context.Context, config *rest.Config, options ctrl.Options, provider Provider) error {
	options.Scheme = newScheme()
	options.Metrics = metrics.Options{BindAddress: "0"} // no listener
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	gone, err := kubegone.NewForManager(manager)
	if err != nil {
		return err
	}
	reconciler := newReconciler(manager.GetClient(), gone, manager.GetEventRecorder("site-operator"), provider)
	if err := ctrl.NewControllerManagedBy(manager).For(&Site{}).Complete(reconciler); err != nil {
		return err
	}
	return manager.Start(ctx)
}
