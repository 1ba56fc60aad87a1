package main

import (
	"context"
	"errors"
	"io/fs"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
)

const (
	siteFinalizer    = "web.example.org/unpublish"
	gatewayNamespace = "site-gateway"
)

type reconciler struct {
	client  client.Client
	gone    *kubegone.Client
	events  events.EventRecorder
	zone    Zone
	cleanup finalizer.Cleanup
}

func newReconciler(c client.Client, gone *kubegone.Client, recorder events.EventRecorder, zone Zone) *reconciler {
	cleanup := finalizer.Cleanup{
		Client:      gone,
		Scheme:      c.Scheme(),
		Finalizer:   siteFinalizer,
		IsGone:      func(err error) bool { return errors.Is(err, fs.ErrNotExist) },
		RequireGone: true,
		Limit:       time.Hour,
	}
	return &reconciler{client: c, gone: gone, events: recorder, zone: zone, cleanup: cleanup}
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.client.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	step, err := r.cleanup.Reconcile(ctx, site,
		finalizer.Task{Name: "DNS record", Run: func(ctx context.Context) error { return r.zone.Withdraw(ctx, site.host()) }},
		finalizer.Task{Name: "routing", Run: func(ctx context.Context) error { return r.deleteRouting(ctx, site) }},
	)
	if step.Err != nil {
		ctrl.LoggerFrom(ctx).Error(step.Err, "Cleanup failed", "state", step.State)
	}
	if step.Stop {
		r.show(ctx, site, step)
		return ctrl.Result{RequeueAfter: step.RequeueAfter}, err
	}
	return ctrl.Result{}, r.publish(ctx, site)
}

// show tells the Site's users how its cleanup stands.
func (r *reconciler) show(ctx context.Context, site *Site, step finalizer.Step) {
	condition := step.Condition(site)
	if step.Changed {
		eventType := corev1.EventTypeNormal
		if step.Err != nil || step.Overdue {
			eventType = corev1.EventTypeWarning
		}
		r.events.Eventf(site, nil, eventType, condition.Reason, "Finalize", "%s", condition.Message)
	}
	if step.State != "" && meta.SetStatusCondition(&site.Status.Conditions, condition) {
		// The requeue tries again, and an error would replace it with a backoff.
		err := r.client.Status().Update(ctx, site)
		if client.IgnoreNotFound(err) != nil {
			ctrl.LoggerFrom(ctx).Error(err, "The condition was not written")
		}
	}
}

func (r *reconciler) deleteRouting(ctx context.Context, site *Site) error {
	children := []kubegone.Target{
		{Kind: "ConfigMap", Namespace: gatewayNamespace, Name: site.host()},
		{Group: "networking.k8s.io", Kind: "IngressClass", Name: site.host()},
	}
	return finalizer.UntilGone(kdelete.Request(ctx, r.gone, children, kdelete.Options{}))
}

func (r *reconciler) publish(ctx context.Context, site *Site) error {
	if site.Status.Published {
		return nil
	}
	route := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: gatewayNamespace, Name: site.host()}}
	class := &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: site.host()},
		Spec:       networkingv1.IngressClassSpec{Controller: "web.example.org/gateway"},
	}
	for _, child := range []client.Object{route, class} {
		if err := r.client.Create(ctx, child); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := r.zone.Publish(ctx, site.host()); err != nil {
		return err
	}
	site.Status.Published = true
	return r.client.Status().Update(ctx, site)
}
