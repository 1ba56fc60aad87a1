package main

import (
	"context"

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
	client   client.Client
	gone     *kubegone.Client
	events   events.EventRecorder
	provider Provider
	cleanup  finalizer.Cleanup
}

func newReconciler(c client.Client, gone *kubegone.Client, recorder events.EventRecorder, provider Provider) *reconciler {
	cleanup := finalizer.Cleanup{Client: gone, Finalizer: siteFinalizer}
	return &reconciler{client: c, gone: gone, events: recorder, provider: provider, cleanup: cleanup}
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.client.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	step, err := r.cleanup.Reconcile(ctx, site, r.recordTask(site), r.routingTask(site))
	if step.Err != nil {
		ctrl.LoggerFrom(ctx).Error(step.Err, "The finalizer cannot go on", "state", step.State)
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

func (r *reconciler) recordTask(site *Site) finalizer.Task {
	return finalizer.Task{
		Name:  "DNS record",
		Needs: []kubegone.Ref{{Kind: "Secret", Namespace: site.Namespace, Name: site.Spec.Login}},
		Run: finalizer.Removal(
			func(ctx context.Context) (Zone, error) { return r.logIn(ctx, site) },
			func(ctx context.Context, zone Zone) error { return zone.Withdraw(ctx, site.host()) },
			isNoSuchRecord,
		),
	}
}

func (r *reconciler) routingTask(site *Site) finalizer.Task {
	return finalizer.Task{Name: "routing", Run: func(ctx context.Context) error {
		children := r.gone.Targets(routingOf(site))
		return finalizer.UntilGone(kdelete.Request(ctx, r.gone, children, kdelete.Options{}))
	}}
}

func (r *reconciler) logIn(ctx context.Context, site *Site) (Zone, error) {
	var login corev1.Secret
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: site.Namespace, Name: site.Spec.Login}, &login); err != nil {
		return nil, err
	}
	return r.provider.LogIn(ctx, string(login.Data["token"]))
}

// routingOf returns the objects that send a Site its traffic.
func routingOf(site *Site) []client.Object {
	return []client.Object{
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: gatewayNamespace, Name: site.host()}},
		&networkingv1.IngressClass{
			ObjectMeta: metav1.ObjectMeta{Name: site.host()},
			Spec:       networkingv1.IngressClassSpec{Controller: "web.example.org/gateway"},
		},
	}
}

func (r *reconciler) publish(ctx context.Context, site *Site) error {
	if site.Status.Published {
		return nil
	}
	for _, child := range routingOf(site) {
		if err := r.client.Create(ctx, child); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	zone, err := r.logIn(ctx, site)
	if err != nil {
		return err
	}
	if err := zone.Publish(ctx, site.host()); err != nil {
		return err
	}
	site.Status.Published = true
	return r.client.Status().Update(ctx, site)
}
