package explain_test

import (
	"fmt"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
)

// job creates a Job that the ConfigMap "owner" owns. Template is that of its pods.
func (s scene) job(name, template string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, %s}, spec: {backoffLimit: 0, template: %s}}`,
		name, s.ownedBy("configmap/owner"), template))
}

func (s scene) awaitFailed(job string) {
	s.t.Helper()
	s.Await(job+" to fail", func() bool {
		job, err := s.Clientset.BatchV1().Jobs(s.Namespace).Get(s.t.Context(), job, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailed })
	})
}

const failingPod = `{metadata: {annotations: {simulate.kubegone/exit-code: "7"}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}`

func TestCleanupWork(t *testing.T) {
	for name, c := range map[string]struct{ arrange, template, chain string }{
		"pull secret missing": {
			template: `{spec: {restartPolicy: Never, imagePullSecrets: [{name: login}], containers: [{name: main, image: registry.example.com/private/wipe}]}}`,
			chain: `
				  JobPending job/step
				    ImagePullFailing pod/step-*: cannot pull registry.example.com/private/wipe
				      PullSecretMissing secret/login`,
		},
		"pull secret of the wrong type": {
			arrange:  `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: x}}`,
			template: `{spec: {restartPolicy: Never, imagePullSecrets: [{name: login}], containers: [{name: main, image: registry.example.com/missing/wipe}]}}`,
			chain: `
				  JobPending job/step
				    ImagePullFailing pod/step-*: not found
				      PullSecretInvalid secret/login`,
		},
		"pull secret for another registry": {
			arrange:  `{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, metadata: {name: login}, stringData: {.dockerconfigjson: '{"auths": {"other.example.com": {"username": "a", "password": "b"}}}'}}`,
			template: `{spec: {restartPolicy: Never, imagePullSecrets: [{name: login}], containers: [{name: main, image: registry.example.com/missing/wipe}]}}`,
			chain: `
				  JobPending job/step
				    ImagePullFailing pod/step-*: not found`,
		},
		"no such image": {
			template: `{spec: {restartPolicy: Never, containers: [{name: main, image: registry.example.com/missing/wipe}]}}`,
			chain: `
				  JobPending job/step
				    ImagePullFailing pod/step-*: not found`,
		},
		"unschedulable": {
			template: `{spec: {restartPolicy: Never, nodeSelector: {gpu: "yes"}, containers: [{name: main, image: app}]}}`,
			chain: `
				  JobPending job/step
				    Unschedulable pod/step-*: fits no node`,
		},
		"failed": {
			template: failingPod,
			chain: `
				  JobFailed job/step: BackoffLimitExceeded
				    ContainerFailing pod/step-*: exited with code 7`,
		},
		"settings missing": {
			template: `{spec: {restartPolicy: Never, containers: [{name: main, image: app, envFrom: [{secretRef: {name: cloud}}]}]}}`,
			chain: `
				  JobPending job/step
				    ContainerFailing pod/step-*: cannot start container main
				      ReferenceMissing secret/cloud`,
		},
		"account missing": {
			template: `{spec: {restartPolicy: Never, serviceAccountName: janitor, containers: [{name: main, image: app}]}}`,
			chain: `
				  JobFailed job/step: cannot create its pod*janitor`,
		},
		"merely slow": {
			template: `{metadata: {annotations: {simulate.kubegone/run-time: 1h}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}`,
			chain: `
				  JobPending job/step: has not finished`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if c.arrange != "" {
				s.Apply(c.arrange)
			}
			s.held("owner", "mallet-operator")
			s.Delete("configmap/owner")
			s.tick()
			s.job("step", c.template)

			// The new Job shows that its controller is alive, though it is nowhere to be found.
			s.explains("configmap/owner", "FinalizerPending configmap/owner"+c.chain)
		})
	}
}

func TestCleanupPodThatCrashes(t *testing.T) {
	s := newScene(t)
	s.held("owner", "mallet-operator")
	s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: owner-cleanup, annotations: {simulate.kubegone/exit-code: "1"}, ` +
		s.ownedBy("configmap/owner") + `}, spec: {containers: [{name: main, image: app}]}}`)
	s.Delete("configmap/owner")

	result := s.explains("configmap/owner", `
		FinalizerPending configmap/owner
		  ContainerFailing pod/owner-cleanup: keeps crashing
		  ControllerMissing (inferred)`)
	s.names(result, "pod/owner-cleanup keeps crashing")
	s.suggests(result, "kubectl logs pod/owner-cleanup -n $NS --container=main --previous --tail=100")
}

func TestJobThatFailedBeforeTheDelete(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.held("owner", "nailer-operator")
	s.job("nightly-report", failingPod)
	s.awaitFailed("nightly-report")
	s.tick()
	s.Delete("configmap/owner")

	s.explains("configmap/owner", `
		FinalizerPending configmap/owner
		  ControllerMissing (inferred)`)

	s.deploy("nailer-operator", 1, "app")
	s.blameless(s.explains("configmap/owner", `FinalizerPending configmap/owner: is running`))
}

func TestCleanupWhoseSidecarRunsOn(t *testing.T) {
	s := newScene(t)
	s.held("owner", "mallet-operator")
	s.Delete("configmap/owner")
	s.job("step", `{spec: {nodeName: `+s.Node("meshed", true)+`, restartPolicy: Never, containers: [{name: main, image: app}]}}`)
	s.Await("its pod", func() bool { return len(s.Pods("job-name=step")) > 0 })
	s.PatchStatus("pod/"+s.Pods("job-name=step")[0].Name, `{status: {phase: Running, containerStatuses: [
  {name: main, state: {terminated: {exitCode: 0, finishedAt: `+longAgo+`}}}, {name: proxy, state: {running: {}}}]}}`)

	s.lease("1a2b.$GROUP", "laptop_1", 0)
	s.outlook(s.explains("configmap/owner", `
		FinalizerPending configmap/owner
		  JobPending job/step
		    JobPending pod/step-*: main has finished, but proxy runs on`), kubegone.OutlookNeedsAction)
}
