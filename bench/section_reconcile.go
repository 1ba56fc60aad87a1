package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/bench/internal/table"
	kubedelete "github.com/kubegone/kubegone/delete"
	kubefinalizer "github.com/kubegone/kubegone/finalizer"
)

const (
	reconciled   = 50
	operatorUser = "bench-operator"
)

// reconcileSection reconciles terminating objects one after another, as one worker
// does, under a namespaced role. Each waits for a child that is stuck, and holds back
// another.
func (l *lab) reconcileSection(ctx context.Context) error {
	t := table.New(fmt.Sprintf("Cleanup.Reconcile of %d terminating objects, each with a stuck child", reconciled),
		roundTripColumn, "Round", "Time for each", "Requests for each", "Forbidden requests in all")
	for _, via := range l.links {
		err := l.reconcileRounds(ctx, via, t)
		if err != nil {
			return err
		}
	}
	fmt.Println(t)
	return nil
}

func (l *lab) reconcileRounds(ctx context.Context, via *link, t *table.Table) error {
	owners, err := l.newStuckBatch(ctx, reconciled)
	if err != nil {
		return err
	}
	namespace := owners.namespace
	err = l.equipOperator(ctx, owners)
	if err != nil {
		return err
	}
	var requests, forbidden atomic.Int64
	config := via.config()
	config.Impersonate.UserName = operatorUser
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			requests.Add(1)
			response, err := next.RoundTrip(request)
			if err == nil && response.StatusCode == http.StatusForbidden {
				forbidden.Add(1)
			}
			return response, err
		})
	})
	client, err := kubegone.New(config)
	if err != nil {
		return err
	}
	defer client.Close()

	cleanup := kubefinalizer.Cleanup{Client: client, Finalizer: finalizer}
	for _, round := range []string{"First", "Second", "Third"} {
		var took time.Duration
		for _, name := range owners.names {
			owner, err := l.typed.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			children := []kubegone.Target{{Kind: "Secret", Namespace: namespace, Name: name + "-stuck"}, {Kind: "Secret", Namespace: namespace, Name: name + "-plain"}}
			began := time.Now()
			step, err := cleanup.Reconcile(ctx, owner, kubefinalizer.Task{Name: "children", Run: func(ctx context.Context) error {
				return kubefinalizer.UntilGone(kubedelete.Request(ctx, client, children, kubedelete.Options{}))
			}})
			took += time.Since(began)
			if err != nil || step.State != kubefinalizer.StateWaiting {
				return errors.Join(fmt.Errorf("the cleanup is not waiting: %+v", step), err)
			}
		}
		t.Add(table.Time(via.roundTrip), round, table.Time(took/reconciled),
			fmt.Sprintf("%.1f", float64(requests.Swap(0))/reconciled), table.Count(int(forbidden.Swap(0))))
	}
	return nil
}

// equipOperator makes the operator's role, and the children of its objects.
func (l *lab) equipOperator(ctx context.Context, owners batch) error {
	name, create := metav1.ObjectMeta{Name: operatorUser}, metav1.CreateOptions{}
	_, roleErr := l.typed.RbacV1().Roles(owners.namespace).Create(ctx, &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "patch"}},
		{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "delete"}},
	}}, create)
	_, bindingErr := l.typed.RbacV1().RoleBindings(owners.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: operatorUser}, Subjects: []rbacv1.Subject{{Kind: "User", Name: operatorUser}},
	}, create)
	secrets := l.typed.CoreV1().Secrets(owners.namespace)
	err := each(ctx, owners.names, func(ctx context.Context, name string) error {
		_, stuckErr := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name + "-stuck", Finalizers: []string{finalizer}}}, create)
		_, plainErr := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name + "-plain"}}, create)
		return errors.Join(stuckErr, plainErr)
	})
	return errors.Join(roleErr, bindingErr, err, l.rest(ctx, 2*reconciled))
}
