package preflight_test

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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/preflight"
)

func ExampleRun() {
	ctx, client := context.Background(), cannedCluster()

	targets := []kubegone.Target{{Type: "secret", Namespace: "shop", Name: "keys"}}
	_, err := preflight.Run(ctx, client, targets, preflight.Options{})
	var refused *kubegone.RefusedError
	if errors.As(err, &refused) {
		for _, finding := range refused.Findings {
			fmt.Println(finding.Check, finding.Reason, finding)
		}
	}
	// Output: keep Protected secret/keys is marked to be kept (helm.sh/resource-policy: keep)
}

// A check of your own has the same form as the built-in ones.
func ExampleCheck() {
	ctx, client := context.Background(), cannedCluster()
	targets := []kubegone.Target{{Type: "secret", Namespace: "shop", Name: "keys"}}

	production := preflight.Check{
		Name: "production",
		Doc:  "Nothing that would be destroyed is in production.",
		Run: func(_ context.Context, set *preflight.Set) ([]kubegone.Finding, error) {
			var findings []kubegone.Finding
			for _, object := range set.Objects() {
				if object.Metadata.Labels["stage"] == "production" {
					findings = append(findings, kubegone.Finding{
						Severity: kubegone.SeverityBlocking,
						Reason:   kubegone.ReasonProtected,
						Object:   object.Ref,
						Message:  "is in production",
						Remedy:   kubegone.Remedy{Text: "Move it to another stage first."},
					})
				}
			}
			return findings, nil
		},
	}
	checks := preflight.Checks{Extra: []preflight.Check{production}}
	result, _ := preflight.Run(ctx, client, targets, preflight.Options{Checks: checks, IgnoreKeep: true})

	fmt.Println(result.Status, result.Findings)
	// Output: Refused [secret/keys is in production]
}

func ExampleWorkload() {
	ctx, client := context.Background(), cannedCluster()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "wipe"}, Spec: corev1.PodSpec{
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: "registry-login"}},
		Containers:       []corev1.Container{{Name: "wipe", Image: "registry.example.com/wipe:1.0"}},
	}}

	result, err := preflight.Workload(ctx, client, []runtime.Object{pod}, preflight.WorkloadOptions{Namespace: "shop", Timeout: 30 * time.Second})
	for _, finding := range result.Findings {
		fmt.Println(finding.Severity, finding)
	}
	fmt.Println(err)
	// Output:
	// Warning secret/registry-login does not exist
	// <nil>
}

// cannedCluster returns a client whose canned answers stand for a cluster with
// one Secret, which accepts every dry run.
func cannedCluster() *kubegone.Client {
	const (
		discovery = `{"kind": "APIGroupDiscoveryList", "items": [{"versions": [{"version": "v1", "resources": [
			{"resource": "pods", "scope": "Namespaced", "verbs": ["create"], "responseKind": {"kind": "Pod"}},
			{"resource": "secrets", "scope": "Namespaced", "verbs": ["get", "delete"], "responseKind": {"kind": "Secret"}}]}]}]}`
		keys = `{"metadata": {"namespace": "shop", "name": "keys", "uid": "1",
			"labels": {"stage": "production"}, "annotations": {"helm.sh/resource-policy": "keep"}}}`
		notFound = `{"kind": "Status", "reason": "NotFound", "details": {"name": %q}}`
	)
	client, err := kubegone.New(&rest.Config{Host: "http://127.0.0.1", Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		status, answer := http.StatusOK, keys
		switch name := req.URL.Path[strings.LastIndex(req.URL.Path, "/")+1:]; {
		case name == "api" || name == "apis":
			answer = discovery
		case req.Method == http.MethodPost:
			status, answer = http.StatusCreated, `{"kind": "Pod", "metadata": {"name": "wipe", "uid": "2"}}`
		case name != "keys" && req.Method == http.MethodGet:
			status, answer = http.StatusNotFound, fmt.Sprintf(notFound, name)
		}
		return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(answer))}, nil
	})})
	if err != nil {
		log.Fatal(err)
	}
	return client
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }
