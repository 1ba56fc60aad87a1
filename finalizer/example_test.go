package finalizer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
)

func ExampleCleanup_Reconcile() {
	client, volume := deletedVolume()
	cleanup := finalizer.Cleanup{Client: client, Finalizer: "example.com/disk"}

	step, err := cleanup.Reconcile(context.Background(), volume,
		finalizer.Task{Name: "snapshots", Run: func(context.Context) error { return finalizer.ErrGone }},
		finalizer.Task{Name: "disk", Run: func(context.Context) error { return fmt.Errorf("%w detached", finalizer.ErrNotYet) }},
	)
	fmt.Println(step.Stop, step.RequeueAfter > 0, err)
	fmt.Println(step.State, "-", step.Message)
	// Output:
	// true true <nil>
	// Waiting - disk: not yet detached
}

// A cleanup holds its object for ever, unless it is told how to let go.
func ExampleCleanup_letGo() {
	client, volume := deletedVolume()
	cleanup := finalizer.Cleanup{
		Client:    client,
		Finalizer: "example.com/disk",
		Limit:     24 * time.Hour,
		LetGo: func(_ context.Context, object finalizer.Object, leak finalizer.Leak) error {
			_, err := fmt.Println(object.GetName(), leak)
			return err
		},
	}

	step, err := cleanup.Reconcile(context.Background(), volume, finalizer.Task{Name: "disk", Run: func(context.Context) error {
		return finalizer.Permanent(errors.New("the account is closed"))
	}})
	fmt.Println(step.State, err)
	// Output:
	// data may have leaked disk (disk: the account is closed)
	// Abandoned <nil>
}

func ExampleAdd() {
	client, volume := deletedVolume()
	err := finalizer.Add(context.Background(), client, volume, "example.com/backup", finalizer.Options{})
	if errors.Is(err, finalizer.ErrTerminating) {
		fmt.Println("too late to start a backup")
	}
	// Output: too late to start a backup
}

func ExampleRemove() {
	client, volume := deletedVolume()
	err := finalizer.Remove(context.Background(), client, volume, "example.com/disk", finalizer.Options{})
	fmt.Println(volume.Finalizers, err)
	// Output: [] <nil>
}

// deletedVolume returns a volume that was deleted long ago, and a client whose
// canned answers stand for its cluster.
func deletedVolume() (*kubegone.Client, *corev1.PersistentVolume) {
	const metadata = `"name": "data", "uid": "1", "deletionTimestamp": "2020-01-01T00:00:00Z"`
	client, err := kubegone.New(&rest.Config{Host: "http://127.0.0.1", Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		answer := `{"metadata": {` + metadata + `, "finalizers": ["example.com/disk"]}}`
		switch {
		case req.URL.Path == "/api" || req.URL.Path == "/apis":
			answer = `{"kind": "APIGroupDiscoveryList", "items": [{"versions": [{"version": "v1",
				"resources": [{"resource": "persistentvolumes", "responseKind": {"kind": "PersistentVolume"}}]}]}]}`
		case req.Header.Get("Content-Type") == "application/json-patch+json":
			answer = `{"metadata": {` + metadata + `}}`
		}
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(answer))}, nil
	})})
	if err != nil {
		log.Fatal(err)
	}
	return client, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{
		Name: "data", Finalizers: []string{"example.com/disk"}, DeletionTimestamp: &metav1.Time{Time: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)},
	}}
}
