package kubegone_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/manifest"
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

// A deploy tool deletes what a folder of manifests names, and says what to fix if it cannot.
func Example_deployTool() {
	ctx := context.Background()
	var client *kubegone.Client // from kubegone.New

	release, err := manifest.Load([]string{"deploy/"}, manifest.Options{Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = delete.Objects(ctx, client, release.Targets(), delete.Options{Timeout: 2 * time.Minute})
	for _, cause := range kubegone.RootCauses(err) {
		fmt.Println(cause, "-", cause.Remedy.Text)
	}
	os.Exit(kubegone.StatusOf(err).ExitCode())
}

// A pipeline makes a plan, has it approved, and destroys no more than that.
func Example_approval() {
	ctx := context.Background()
	var client *kubegone.Client // from kubegone.New
	var approve func(*kubegone.Result) bool

	staging := []kubegone.Target{{Kind: "Namespace", Name: "staging"}}
	plan, err := delete.Objects(ctx, client, staging, delete.Options{DryRun: delete.DryRunServer})
	if err == nil && approve(plan) {
		_, err = delete.Objects(ctx, client, staging, delete.Options{Plan: plan})
	}
	fmt.Println(err)
}

// A Job cannot be changed, so its name has to be free before the next one is created.
func ExampleClient_Targets() {
	ctx := context.Background()
	var client *kubegone.Client // from kubegone.New

	migration := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "migrate"}}
	_, err := delete.FreeNames(ctx, client, client.Targets(migration), delete.Options{})
	fmt.Println(err)
}

// Only a finalizer's author knows what it waits for outside the cluster.
func ExampleClient_WithExplainer() {
	var client *kubegone.Client // from kubegone.New

	client = client.WithExplainer("example.com/bucket", func(_ context.Context, object *metav1.PartialObjectMetadata) ([]kubegone.Blocker, error) {
		return []kubegone.Blocker{{
			Message: "has a legal hold on bucket " + object.Name,
			Outlook: kubegone.OutlookNeedsAction,
			Remedy:  kubegone.Remedy{Text: "Ask the records team to lift the hold."},
		}}, nil
	})
	defer client.Close()
}
