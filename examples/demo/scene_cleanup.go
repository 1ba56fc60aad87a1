package main

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
)

const (
	buildNamespace = `{apiVersion: v1, kind: Namespace, metadata: {name: build}}`
	// The first of the release's objects, and one whose kind is never served.
	deployed    = `{apiVersion: v1, kind: ConfigMap, metadata: {name: ledger-settings, namespace: build}}`
	notDeployed = `{apiVersion: ledger.example.com/v1, kind: Ledger, metadata: {name: main, namespace: build}}`

	wipeJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: wipe, namespace: build}
spec:
  template:
    spec:
      restartPolicy: Never
      imagePullSecrets: [{name: registry-login}]
      containers: [{name: wipe, image: "registry.example.com/private/wipe:1.0"}]
`
)

func cleanupThatCannotStart(ctx context.Context, s *stage) error {
	s.say("In the field: a deployment failed early. Its teardown ran a Job whose pull",
		"secret had never been created, waited for ever, and blocked every later build.")
	if err := s.create(ctx, "kubectl", buildNamespace); err != nil {
		return err
	}
	release, err := read(deployed + "\n---\n" + notDeployed)
	if err != nil {
		return err
	}
	jobs, err := read(wipeJob)
	if err != nil {
		return err
	}
	var wipe batchv1.Job
	if err := jobs[0].Decode(&wipe); err != nil {
		return err
	}
	teardown := step{
		shown: "delete.Objects(install.yaml, CleanupJobs: job/wipe)",
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, release.Targets(), kdelete.Options{Timeout: ample, CleanupJobs: []*batchv1.Job{&wipe}})
		},
		want: done,
	}

	s.say("If nothing was deployed, that is a success, and no Job runs.")
	if err := s.show(teardown); err != nil {
		return err
	}

	s.say("If half was deployed, the call ends as soon as the Job clearly cannot start.")
	if err := s.create(ctx, "kubectl", deployed); err != nil {
		return err
	}
	teardown.want = ending{kubegone.StatusJobFailed, kubegone.ReasonPullSecretMissing}
	return s.show(teardown)
}
