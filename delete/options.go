package delete

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/preflight"
)

// Options are the choices of a deletion. The zero value is the safe default.
type Options struct {
	// Timeout bounds the whole call, as does the context's deadline. With neither,
	// [Objects] has [kubegone.DefaultTimeout]. For [Request] zero means 10 seconds.
	Timeout time.Duration
	// Propagation says what happens to dependents; the default is Background.
	Propagation kubegone.Propagation
	// GracePeriod, if set, replaces a target pod's own, in whole seconds. Zero
	// removes the pod's record without waiting for its kubelet, so its containers
	// may go on running. It is the one thing that is sent to a terminating object,
	// and only if it is shorter than what is pending.
	GracePeriod *time.Duration
	// Dependents says where to look for what the targets own.
	Dependents kubegone.Dependents
	// Order says whether to delete in stages.
	Order Order
	// KeepGoing lets a refused target refuse only those that are linked to it. The
	// error is then a [*kubegone.RefusedError] only if nothing was changed. With
	// CleanupJobs, which are for all the targets, a refusal still refuses them all.
	KeepGoing bool
	// DryRun plans and checks, and changes nothing.
	DryRun DryRun
	// Concurrency is the most requests in flight, reads and dry runs included; the
	// default is 50. The call lowers it for as long as the server answers 429.
	Concurrency int

	// IgnoreKeep deletes objects in spite of their keep markers.
	IgnoreKeep bool
	// DeleteInstances lets a CRD take along instances that are not targets.
	DeleteInstances bool
	// Checks chooses the preflight checks; the default is all the built-in ones.
	Checks preflight.Checks
	// Strict refuses on preflight's warnings too, and fails if an object is replaced.
	Strict bool

	// CleanupJobs run one after the other before anything is deleted, unless no
	// target exists. If one does not complete, the targets are left alone. Each
	// needs a name and a namespace, must be safe to run twice, and is removed
	// afterwards.
	CleanupJobs []*batchv1.Job
	// CleanupObjects are what the CleanupJobs need, such as a ServiceAccount and its
	// RBAC. They are created first, in order, and removed after the last Job. One that
	// names no namespace gets the first Job's. One that somebody else made is used as it is,
	// unless its data differs, and stays. So does a PersistentVolumeClaim.
	CleanupObjects []runtime.Object
	// NoHooks leaves out the pre-delete and post-delete hooks of Helm releases.
	NoHooks bool
	// FailFast returns as soon as every remaining object needs someone to act.
	FailFast bool
	// Nudge annotates terminating objects now and then, so that a controller that
	// does not requeue looks at them again.
	Nudge bool
	// Logs lets an explanation quote the log of a controller or a Job. What looks like a
	// credential is masked, but a log can hold anything.
	Logs bool

	// Plan, if set, is the result of a dry run of the same targets. The call is refused
	// if it would destroy anything that the plan does not list, other than what a listed
	// workload or Service makes for itself. A claim has to be listed.
	Plan *kubegone.Result
	// Confirm, if set, is shown the result of a dry run, unless there is nothing to do. An
	// error from it ends the call; otherwise that result becomes the Plan. The time that it
	// takes is no part of Timeout.
	Confirm func(ctx context.Context, plan *kubegone.Result) error
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Order says whether a set is deleted in stages.
type Order string

const (
	// OrderSafe is the zero value. It deletes what has a finalizer before anything
	// that its controller may need.
	OrderSafe Order = ""
	// OrderNone sends everything at once, as kubectl does.
	OrderNone Order = "None"
)

// DryRun says how much of a deletion is only a dry run.
type DryRun string

const (
	// DryRunNone is the zero value. It really deletes.
	DryRunNone DryRun = ""
	// DryRunClient only reads.
	DryRunClient DryRun = "Client"
	// DryRunServer also sends every DELETE as a dry run, through admission.
	DryRunServer DryRun = "Server"
)

func (o Options) validate() error {
	switch {
	case o.Order != OrderSafe && o.Order != OrderNone:
		return operation.Invalid("order %q is not known", o.Order)
	case o.DryRun != DryRunNone && o.DryRun != DryRunClient && o.DryRun != DryRunServer:
		return operation.Invalid("dry run %q is neither Client nor Server", o.DryRun)
	case len(o.CleanupObjects) > 0 && len(o.CleanupJobs) == 0:
		return operation.Invalid("there are cleanup objects, but no cleanup Job to use them")
	}
	for i, job := range o.CleanupJobs {
		if job == nil || job.Name == "" || job.Namespace == "" {
			return operation.Invalid("cleanup Job %d needs a name and a namespace", i+1)
		}
	}
	return o.Checks.Validate()
}
