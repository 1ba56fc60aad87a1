package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
)

// The whole of a finalizer, for a Site whose record is with a DNS provider.
func Example() {
	var gone *kubegone.Client // from kubegone.NewForManager
	var site *Site
	var logIn func(context.Context) (Zone, error)
	var withdraw func(context.Context, Zone) error

	_ = func(ctx context.Context) (ctrl.Result, error) {
		cleanup := finalizer.Cleanup{Client: gone, Finalizer: "web.example.org/unpublish"}
		step, err := cleanup.Reconcile(ctx, site, finalizer.Task{
			Name:  "DNS record",
			Needs: []kubegone.Ref{{Kind: "Secret", Namespace: site.Namespace, Name: site.Spec.Login}},
			Run:   finalizer.Removal(logIn, withdraw, isNoSuchRecord),
		})
		if step.Stop {
			return ctrl.Result{RequeueAfter: step.RequeueAfter}, err
		}
		return ctrl.Result{}, nil // the Site's usual work goes here
	}
}
