package registry_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/testregistry"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/preflight/registry"
)

func ExampleCheck() {
	// A registry on loopback stands in for yours.
	server, err := testregistry.Start(testregistry.Options{
		Images:   []string{"shop/cart:1.0"},
		Accounts: []testregistry.Account{{Username: "ci", Password: "this-year", Repositories: []string{"shop/cart"}}},
	})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	image, dockerConfig := server.Image("shop/cart:1.0"), server.DockerConfig("ci", "last-year")

	_, err = registry.Check(context.Background(), image, dockerConfig, registry.Options{Timeout: 10 * time.Second, CA: server.CA})

	var refused *kubegone.RefusedError
	if errors.As(err, &refused) {
		fmt.Println(refused.Findings[0].Reason)
		fmt.Println(refused.Findings[0].Remedy.Text)
	}
	// Output:
	// PullSecretInvalid
	// Replace the pull secret with one that has a current password.
}

// preflight.Workload contacts no registry unless CheckImage is set.
func ExampleCheck_workload() {
	opts := preflight.WorkloadOptions{
		Namespace: "shop",
		CheckImage: func(ctx context.Context, image string, dockerConfig []byte) (*kubegone.Result, error) {
			return registry.Check(ctx, image, dockerConfig, registry.Options{})
		},
	}
	_ = opts // for preflight.Workload
}
