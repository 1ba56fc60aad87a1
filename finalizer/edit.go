package finalizer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
)

// Object is a Kubernetes object in memory, typed or unstructured, such as a
// controller-runtime client.Object. It may be a stale copy. With a UID it means
// that object alone; without one, whichever has its name.
//
// A call updates the copy's finalizers and cleanup record in place. It updates
// the resourceVersion too, so that the caller can go on to update the object or
// its status, unless somebody else has changed the object since the copy was
// read: that update then conflicts, as it should. Do not pass an object that is
// shared with an informer's cache.
type Object interface {
	metav1.Object
	runtime.Object
}

// Options are the choices of [Add] and [Remove].
type Options struct {
	// Scheme knows the kind of a typed object; nil stands for the client's.
	Scheme *runtime.Scheme
	// Timeout bounds the call, as does the context. The default is 10 seconds.
	Timeout time.Duration

	// prompt says that the caller will call again, so that errors are hardly retried.
	prompt bool
}

// ErrTerminating says that a finalizer could not be added, since the object is
// already being deleted.
var ErrTerminating = apiclient.ErrTerminating

// Add makes sure that the object has the finalizer, and leaves all others as
// they are. It fails with [ErrGone] if the object is gone or replaced, and with
// [ErrTerminating] if it is being deleted and lacks the finalizer.
func Add(ctx context.Context, client *kubegone.Client, object Object, name string, opts Options) error {
	subject, err := newSubject(client, object, name, opts)
	if err != nil {
		return err
	}
	return subject.within(ctx, subject.read, subject.add)
}

// Remove makes sure that the object does not have the finalizer, and leaves all
// others as they are. An object that is gone or replaced is a success.
func Remove(ctx context.Context, client *kubegone.Client, object Object, name string, opts Options) error {
	subject, err := newSubject(client, object, name, opts)
	if err != nil {
		return err
	}
	if err := subject.within(ctx, subject.read, subject.remove); !errors.Is(err, ErrGone) {
		return err
	}
	return nil
}

func checkFinalizerName(name string) error {
	if problems := validation.IsQualifiedName(name); len(problems) > 0 {
		return fmt.Errorf("%w: %q cannot be the name of a finalizer: %s", kubegone.ErrInvalidInput, name, strings.Join(problems, "; "))
	}
	return nil
}
