package explain_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/wait"
)

func withBucketExplainer(client *kubegone.Client) *kubegone.Client {
	return client.WithExplainer("example.com/cleanup", func(_ context.Context, object *metav1.PartialObjectMetadata) ([]kubegone.Blocker, error) {
		return []kubegone.Blocker{{
			Message: "has a legal hold on bucket " + object.Name,
			Outlook: kubegone.OutlookNeedsAction,
			Remedy:  kubegone.Remedy{Text: "Ask the records team to lift the hold."},
		}}, nil
	})
}

func TestACallersExplainerReachesEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const words = "has a legal hold on bucket logs"
		server := fakeapi.New(t)
		server.Create(apiclient.Namespaces, fakeapi.Namespace)
		bucket := server.Create(fakeapi.Widgets, "logs", func(m *metav1.ObjectMeta) { m.Finalizers = []string{"example.com/cleanup"} })
		targets := []kubegone.Target{refs.Of(bucket).Target()}
		client, err := withBucketExplainer(server.Client).WithCatalog([]byte("keepMarkers:\n- label: retain"))
		if err != nil {
			t.Fatal(err)
		}

		result, _ := preflight.Run(t.Context(), client, targets, preflight.Options{})
		if !slices.ContainsFunc(result.Findings, func(f kubegone.Finding) bool { return strings.Contains(f.Message, words) }) {
			t.Errorf("preflight found %v", result.Findings)
		}

		server.Update(bucket, fakeapi.Stuck)
		var log string
		began := time.Now()
		result, _ = wait.Gone(t.Context(), client, targets, wait.Options{FailFast: true, Progress: func(_ context.Context, e kubegone.Event) { log += e.Message }})
		if time.Since(began) > 10*time.Second || !strings.Contains(log, words) || !strings.Contains(expect.Text(result), "lift the hold") {
			t.Errorf("after %s, the log is %q and the report is\n%s", time.Since(began), log, expect.Text(result))
		}

		result, _ = explain.Why(t.Context(), server.Client, targets, explain.Options{})
		if strings.Contains(result.Error, words) {
			t.Error("the first client has the explainer too")
		}
	})
}

func TestABrokenExplainerFailsNothing(t *testing.T) {
	for want, broken := range map[string]func() error{
		"no route to the store": func() error { return errors.New("no route to the store") },
		"it panicked":           func() error { panic("a bug") },
		"was left running":      func() error { time.Sleep(time.Hour); return nil },
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(time.Hour) // for the one that was left running
				server := fakeapi.New(t)
				server.Create(apiclient.Namespaces, fakeapi.Namespace)
				targets := []kubegone.Target{refs.Of(server.Create(fakeapi.Widgets, "logs", fakeapi.Stuck)).Target()}
				client := server.Client.WithExplainer("example.com/cleanup", func(context.Context, *metav1.PartialObjectMetadata) ([]kubegone.Blocker, error) {
					return nil, broken()
				})
				began := time.Now()
				result, err := explain.Why(t.Context(), client, targets, explain.Options{})
				expect.Status(t, result, err, kubegone.StatusStillPresent)
				blockers := result.Objects[0].Blockers
				if len(blockers) != 2 || !strings.Contains(blockers[1].Message, want) || time.Since(began) > 5*time.Second {
					t.Errorf("after %s, the blockers are %v", time.Since(began), blockers)
				}
			})
		})
	}
}
