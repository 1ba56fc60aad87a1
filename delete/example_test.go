package delete_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
)

func deleteShop(ctx context.Context, config *rest.Config) error {
	client, err := kubegone.New(config)
	if err != nil {
		return err
	}
	shop := []kubegone.Target{{Type: "namespace", Name: "shop"}}
	_, err = delete.Objects(ctx, client, shop, delete.Options{Timeout: 2 * time.Minute})
	var stuck *kubegone.StillPresentError
	if errors.As(err, &stuck) {
		for _, cause := range stuck.RootCauses() {
			fmt.Println(cause.Reason, cause.Object, cause.Remedy.Text)
		}
	}
	return err
}

// A cluster that cannot be reached is never taken for one where all is gone.
func ExampleObjects() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()

	err := deleteShop(ctx, &rest.Config{Host: "https://127.0.0.1:0"})

	fmt.Println(kubegone.StatusOf(err), errors.Is(err, context.DeadlineExceeded))
	// Output: Unverified true
}

// In a reconcile loop, ask again until all is gone.
func ExampleRequest() {
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:0"})
	if err != nil {
		fmt.Println(err)
		return
	}
	children := []kubegone.Target{
		{Type: "secret", Namespace: "tenant", Name: "credentials"},
		{Type: "clusterrolebinding", Name: "tenant-admin"},
	}

	result, err := delete.Request(context.Background(), client, children, delete.Options{Timeout: 100 * time.Millisecond})

	switch {
	case err != nil:
		fmt.Println("retry with backoff:", result.Status)
	case !result.Done():
		fmt.Println("requeue")
	default:
		fmt.Println("remove the finalizer")
	}
	// Output: retry with backoff: Unverified
}
