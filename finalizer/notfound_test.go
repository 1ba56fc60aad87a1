package finalizer_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubegone/kubegone/finalizer"
)

func TestANotFoundIsAFailureOrIsReported(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	tasks := []finalizer.Task{
		returning("snapshots", finalizer.ErrGone),
		returning("bucket", apierrors.NewNotFound(corev1.Resource("secrets"), "login")),
	}

	cleanup.RequireGone = true
	step := reconcileSettings(t, env, cleanup, tasks...)
	expectHeld(t, env, step, finalizer.StateFailed, `bucket: secrets "login" not found`)
	if step.NotFound != nil {
		t.Errorf("%v was taken for done", step.NotFound)
	}

	cleanup.RequireGone = false
	step = reconcileSettings(t, env, cleanup, tasks...)
	if env.Exists(settings) || !apierrors.IsNotFound(step.NotFound) || !strings.HasPrefix(step.NotFound.Error(), "bucket: ") {
		t.Errorf("the step is %+v, want the object gone and the bucket's not-found", step)
	}
}
