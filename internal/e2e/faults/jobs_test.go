package faults

import (
	"context"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/wait"
)

// longJob runs until its trial finishes it.
var longJob = subject{name: "Job", targets: []string{"job/wipe"}, manifest: `{apiVersion: batch/v1, kind: Job, metadata: {name: wipe}, spec: {template: {
  metadata: {annotations: {` + simulate.RunTimeAnnotation + `: 1h}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`}

var (
	inTheJobsRehearsal = moment{"in the Job's rehearsal", faultproxy.All(faultproxy.Resource("jobs"), faultproxy.DryRun())}
	atTheJobsCreation  = moment{"at the Job's creation", faultproxy.All(faultproxy.Resource("jobs"), faultproxy.Verb("create"))}.past(faultproxy.DryRun())
)

func (tr *trial) waitForJob(timeout time.Duration) *run {
	tr.doomed = nil // a Job that completes stays
	return tr.start(timeout, func(ctx context.Context, client *kubegone.Client) (*kubegone.Result, error) {
		return wait.Job(ctx, client, tr.targets[0], wait.Options{Timeout: timeout})
	})
}

func (tr *trial) finishJob() {
	pod := tr.env.AwaitRunning("job-name=wipe", 1)[0]
	tr.env.Patch("pod/"+pod.Name, `{metadata: {annotations: {`+simulate.RunTimeAnnotation+`: 0s}}}`)
}

// cleanupJobs returns longJob for a deletion to run.
func (tr *trial) cleanupJobs() []*batchv1.Job {
	tr.Helper()
	job := &batchv1.Job{}
	if err := yaml.Unmarshal([]byte(longJob.manifest), job); err != nil {
		tr.Fatal(err)
	}
	job.Namespace = tr.env.Namespace
	return []*batchv1.Job{job}
}

func TestAJobThatCompletesDuringAnOutageIsSeenAfterIt(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{{inTheWait, longJob}}, func(t *testing.T, o outage, when occasion) {
		tr := newTrial(t, when.subject)
		tr.config.Timeout = 2 * time.Second
		begun := tr.suffer(o, when.moment, 1500*time.Millisecond)
		r := tr.waitForJob(ample).until("the outage", begun)
		tr.finishJob()
		r.ends(kubegone.StatusDone).early()
	})
}

func TestAJobThatCannotBeSeenHasNeitherFailedNorVanished(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{{inTheWait, longJob}}, func(t *testing.T, o outage, when occasion) {
		runOutIn(t, o, when, (*trial).waitForJob).ends(kubegone.StatusUnverified).atDeadline()
	})
}

func TestACleanupJobWhoseCreationIsInDoubtRunsOnce(t *testing.T) {
	tr := newTrial(t, one)
	tr.proxy.Inject(faultproxy.LoseReply(), atTheJobsCreation.trigger, faultproxy.First(1))
	tr.proxy.Inject(faultproxy.Before(func(request faultproxy.Request) {
		tr.doomed[*request.DeleteOptions().Preconditions.UID] = stored{} // the call's own Job
	}), faultproxy.RealDelete(), faultproxy.Resource("jobs"))

	r := tr.deleteWith(delete.Options{Timeout: ample, CleanupJobs: tr.cleanupJobs()}).until("the Job to be joined", tr.watching)
	tr.finishJob()

	r.ends(kubegone.StatusDone)
	if created := tr.proxy.Accepted(atTheJobsCreation.trigger); len(created) != 1 {
		t.Errorf("the Job was created %d times", len(created))
	}
}

func TestACleanupJobThatTheServerDoesNotAnswerAboutLeavesTheTargetsAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		at     moment
		dryRun delete.DryRun
	}{
		"rehearsal": {inTheJobsRehearsal, delete.DryRunNone}, "dry run": {inTheJobsRehearsal, delete.DryRunServer}, "creation": {atTheJobsCreation, delete.DryRunNone},
	} {
		t.Run(name, func(t *testing.T) {
			r := runOut(t, one, func(tr *trial, timeout time.Duration) (*run, func() bool) {
				tr.proxy.Inject(faultproxy.Hang(), c.at.trigger)
				return tr.deleteWith(delete.Options{Timeout: timeout, DryRun: c.dryRun, CleanupJobs: tr.cleanupJobs()}), tr.saw(c.at.trigger)
			}).ends(kubegone.StatusUnverified)
			expect.Outcomes(t, r.result, map[string]kubegone.Outcome{"job/wipe": kubegone.OutcomeUnverified, "configmap/doomed-0": kubegone.OutcomeHeldBack})
		})
	}
}
