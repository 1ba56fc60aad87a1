package finalizer

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

func TestWhatATasksErrorMeans(t *testing.T) {
	notFound, broken := apierrors.NewNotFound(corev1.Resource("secrets"), "login"), errors.New("503")
	for name, c := range map[string]struct {
		err  error
		want State
	}{
		"Permanent(nil)":          {Permanent(nil), ""},
		"gone, with its words":    {fmt.Errorf("%w: %s", ErrGone, broken.Error()), ""},
		"a failure in a sentence": {fmt.Errorf("a: %w; b: %w", ErrGone, broken), StateFailed},
		"a list of not-founds":    {errors.Join(notFound, ErrGone), ""},
		"a failure in a list":     {fmt.Errorf("deleting: %w", errors.Join(notFound, broken)), StateFailed},
		"a list in a sentence":    {fmt.Errorf("%w: %w", errors.New("deleting"), errors.Join(notFound, broken)), StateFailed},
		"a failure in aggregate":  {utilerrors.NewAggregate([]error{ErrGone, broken}), StateFailed},
		"a failure in a chain":    {chainedErrors{ErrGone, broken}, StateFailed},
		"a wait in a list":        {errors.Join(notFound, ErrNotYet), StateWaiting},
		"a failure beside a wait": {errors.Join(ErrNotYet, broken), StateFailed},
		"a permanent not-found":   {Permanent(notFound), StatePermanent},
	} {
		if got := stateOf(c.err, apierrors.IsNotFound); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// chainedErrors is a list in the style of libraries older than errors.Join, for which errors.Is
// holds if it does for any member.
type chainedErrors []error

func (e chainedErrors) Error() string          { return errors.Join(e...).Error() }
func (e chainedErrors) Is(target error) bool   { return errors.Is(errors.Join(e...), target) }
func (e chainedErrors) WrappedErrors() []error { return e }
