package finalizer_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestAMarkedChildFailsTheTaskWhileItWouldGoWithItsParent(t *testing.T) {
	env := kubetest.New(t)
	parent := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: site, finalizers: [example.com/hold]}}`)[0]
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: data, labels: {site: a, kubegone/keep: "true"},
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: site, controller: true, uid: ` + string(parent.GetUID()) + `}]}}`)
	env.Delete("configmap/site")
	task := func() error {
		children := []kubegone.Target{{Type: "secrets", Namespace: env.Namespace, LabelSelector: "site=a"}}
		return finalizer.UntilGone(delete.Request(t.Context(), expect.Client(t, env.Config()), children, delete.Options{}))
	}

	err := task()
	if err == nil || errors.Is(err, finalizer.ErrNotYet) || !strings.Contains(err.Error(), "will go with its owner") {
		t.Errorf("the task returned %v", err)
	}

	env.Patch("secret/data", "{metadata: {ownerReferences: null}}")
	err = task()
	if err != nil {
		t.Errorf("without the owner reference, the task returned %v", err)
	}
}
