package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

func TestOneRefusalDoesNotStopTheOthers(t *testing.T) {
	env := kubetest.New(t)
	for name, until := range map[string]string{"expired": "2001-01-01", "in-use": "2999-01-01", "protected": "2001-01-01"} {
		env.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-%s, labels: {preview: $NS}, annotations: {%s: '%s'}}}", name, inUseUntil, until))
	}
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: ledger, namespace: $NS-protected, annotations: {kubegone/keep: 'true'}}}")

	result, err := deleteOld(t.Context(), expect.Client(t, env.Config()), "preview="+env.Namespace, 0, 90*time.Second)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"namespace/*-expired": kubegone.OutcomeDeleted, "namespace/*-protected": kubegone.OutcomeRefused})
	if env.Terminating("namespace/$NS-in-use") {
		t.Error("the namespace that is in use was deleted")
	}
}
