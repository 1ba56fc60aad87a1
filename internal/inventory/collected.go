package inventory

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
)

// This file reads what Kubernetes' controllers delete without an owner reference.

// tokensOfAccount reads the Secrets that the token controller deletes with a ServiceAccount.
func (inv *Inventory) tokensOfAccount(ctx context.Context, account *apiclient.Object) (f found) {
	if !account.Is(apiclient.ServiceAccounts) || inv.emptied.Has(account.Namespace) {
		return f
	}
	query := apiclient.Query{Namespace: account.Namespace, Fields: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	secrets, err := inv.view.ListMetadata(ctx, apiclient.Secrets, query)
	f.gap(graph.Collects, account, apiclient.Secrets, err)
	for _, secret := range secrets {
		uid := cmp.Or(types.UID(secret.Annotations[corev1.ServiceAccountUIDKey]), account.UID)
		if secret.Annotations[corev1.ServiceAccountNameKey] == account.Name && uid == account.UID {
			f.edge(graph.Edge{From: account.ID, Type: graph.Collects}, secret)
		}
	}
	return f
}

// endpointsOfService reads the Endpoints that go with a Service of their name, even if they were
// written by hand. A cluster need not run their controller, so they are not awaited.
func (inv *Inventory) endpointsOfService(ctx context.Context, service *apiclient.Object) (f found) {
	if !service.Is(apiclient.Services) || inv.emptied.Has(service.Namespace) {
		return f
	}
	all, err := inv.view.ListMetadata(ctx, apiclient.Endpoints, apiclient.Query{Namespace: service.Namespace})
	f.gap(graph.Collects, service, apiclient.Endpoints, err)
	for _, endpoints := range all {
		if endpoints.Name == service.Name {
			f.edge(graph.Edge{From: service.ID, Type: graph.Collects, Uncertain: true}, endpoints)
		}
	}
	return f
}

// podsOfNode reads the pods that go a minute after their node, unless that has registered again.
func (inv *Inventory) podsOfNode(ctx context.Context, node *apiclient.Object) (f found) {
	if !node.Is(apiclient.Nodes) {
		return f
	}
	pods, err := inv.view.ListMetadata(ctx, apiclient.Pods, apiclient.Query{Fields: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()})
	f.gap(graph.Collects, node, apiclient.Pods, err)
	for _, pod := range pods {
		f.edge(graph.Edge{From: node.ID, Type: graph.Collects, Uncertain: true}, pod)
	}
	return f
}
