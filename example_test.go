package kubegone_test

import (
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
)

func ExampleParseTargets() {
	targets, err := kubegone.ParseTargets(kubegone.Target{Namespace: "shop"}, "deploy,svc", "cart")
	if err != nil {
		fmt.Println(err)
	}
	for _, target := range targets {
		fmt.Println(target.Type, target.Name, "in", target.Namespace)
	}
	// Output:
	// deploy cart in shop
	// svc cart in shop
}

func ExampleTargetOf() {
	cart := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}}
	target, err := kubegone.TargetOf(cart, nil)
	fmt.Println(target.Group, target.Kind, target.Name, err)
	// Output: apps Deployment cart <nil>
}

func ExampleStillPresentError_RootCauses() {
	// An error as delete.Objects returns it, for two pods on one dead node.
	dead := []kubegone.Blocker{{
		Reason: kubegone.ReasonNodeUnreachable, Object: kubegone.Ref{Kind: "Node", Name: "edge"}, Message: "is not ready",
		Remedy: kubegone.Remedy{Text: "Bring the node back."},
	}}
	var err error = &kubegone.StillPresentError{Objects: []kubegone.Row{
		{Object: kubegone.Ref{Kind: "Pod", Name: "relay-0"}, Blockers: dead},
		{Object: kubegone.Ref{Kind: "Pod", Name: "relay-1"}, Blockers: dead},
	}}

	var stuck *kubegone.StillPresentError
	if errors.As(err, &stuck) {
		for _, cause := range stuck.RootCauses() {
			fmt.Println(cause.Reason, cause.Object, "holds", cause.Affected, "-", cause.Remedy.Text)
		}
	}
	// Output: NodeUnreachable node/edge holds [pod/relay-0 pod/relay-1] - Bring the node back.
}

func ExampleClient_WithCatalog() {
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:6443"})
	if err != nil {
		fmt.Println(err)
		return
	}
	client, err = client.WithCatalog([]byte(`
keepMarkers:
- {label: example.com/retain, values: ["true"]}
`))
	fmt.Println(err)

	_, err = client.WithCatalog([]byte("finalizers:\n- name: example.com/cleanup\n  workload: shop-operator"))
	fmt.Println(err)
	// Output:
	// <nil>
	// invalid input: the catalog: line 3: unknown field "workload"
}
