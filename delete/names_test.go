package delete_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestDeletesWhatAProgramHoldsThroughItsClientset(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {app: cart}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {app: cart}}}`)
	client, err := kubegone.NewForClientset(kubernetes.NewForConfigOrDie(env.Config()))
	if err != nil {
		t.Fatal(err)
	}
	list, err := env.Clientset.CoreV1().ConfigMaps(env.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=cart"})
	if err != nil {
		t.Fatal(err)
	}

	type unknown struct{ corev1.Secret }
	result, err := delete.Objects(t.Context(), client, client.Targets(list, &unknown{}), delete.Options{})
	expect.Status(t, result, err, kubegone.StatusInvalid)
	if !strings.Contains(err.Error(), "give the client a scheme") || !env.Exists("cm/a") {
		t.Fatalf("got %v", err)
	}

	result, err = delete.Objects(t.Context(), client, client.Targets(list, env.Get("secret/login")), delete.Options{})
	expect.Status(t, result, err, kubegone.StatusDone)
	if env.Exists("cm/a") || env.Exists("cm/b") || env.Exists("secret/login") {
		t.Error("something remains")
	}
}

func TestFreeNamesSucceedsOnlyIfTheNamesAreFree(t *testing.T) {
	env := kubetest.New(t)
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {kubegone/keep: "true"}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`
	env.Apply(job)
	client, listed := expect.Client(t, env.Config()), expect.Manifest(t, env.Namespace, job)
	predecessor, tooYoung := listed[0], listed[0]
	predecessor.UID, tooYoung.Filter = "a-predecessor", &kubegone.Filter{OlderThan: time.Hour}

	for _, c := range []struct {
		target kubegone.Target
		want   kubegone.Status
	}{
		{listed[0], kubegone.StatusRefused},
		{predecessor, kubegone.StatusStillPresent},
		{tooYoung, kubegone.StatusStillPresent},
		{kubegone.Target{Type: "jobs", Namespace: env.Namespace, All: true}, kubegone.StatusInvalid},
	} {
		result, err := delete.FreeNames(t.Context(), client, []kubegone.Target{c.target}, delete.Options{})
		expect.Status(t, result, err, c.want)
		if again := result.Remaining(); c.want == kubegone.StatusStillPresent && (again[0].UID != c.target.UID || again[0].Filter != c.target.Filter) {
			t.Errorf("%+v remains as %+v", c.target, again[0])
		}
	}

	for _, want := range []kubegone.Outcome{kubegone.OutcomeDeleted, kubegone.OutcomeAbsent} {
		result, err := delete.FreeNames(t.Context(), client, listed, delete.Options{IgnoreKeep: true})
		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, map[string]kubegone.Outcome{"job/migrate": want})
	}
}
