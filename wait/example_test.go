package wait_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/wait"
)

// What could not be read is unverified, never gone.
func ExampleGone() {
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:0"})
	if err != nil {
		fmt.Println(err)
		return
	}
	pods := []kubegone.Target{{Type: "pods", Namespace: "shop", LabelSelector: "app=cart"}}

	_, err = wait.Gone(context.Background(), client, pods, wait.Options{Timeout: 100 * time.Millisecond})

	var unverified *kubegone.UnverifiedError
	if errors.As(err, &unverified) {
		fmt.Println(unverified.RootCauses()[0].Reason)
	}
	// Output: ServerUnreachable
}

func ExampleJob() {
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:0"})
	if err != nil {
		fmt.Println(err)
		return
	}
	job := kubegone.Target{Type: "job", Namespace: "shop", Name: "drop-database"}

	result, err := wait.Job(context.Background(), client, job, wait.Options{Timeout: 100 * time.Millisecond})

	var failed *kubegone.JobFailedError
	if errors.As(err, &failed) {
		for _, cause := range failed.RootCauses() {
			fmt.Println(cause, cause.Remedy.Text)
		}
	}
	fmt.Println(result.Status)
	// Output: Unverified
}
