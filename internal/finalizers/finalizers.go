// Package finalizers is the one safe edit of metadata.finalizers.
//
// An edit is a JSON patch that tests the object's UID and the entries that it
// relies on. So it cannot create an object, touch a successor, or drop or
// restore another's entry; and, unlike a lock on the resourceVersion, it does
// not lose to a stream of status updates.
package finalizers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/kube"
)

// ErrTerminating says that it is too late to add a finalizer.
var ErrTerminating = errors.New("the object is being deleted, and takes no new finalizer")

var errUndone = errors.New("the server accepted the change of finalizers and did not make it; is a mutating webhook undoing it?")

const listPath = "/metadata/finalizers"

// Add appends those of names that the object lacks. It answers as [Remove]
// does, or with [ErrTerminating].
func Add(ctx context.Context, conn *kube.Conn, object *kube.Object, dryRun bool, names ...string) (json.RawMessage, error) {
	return edit(ctx, conn, object, dryRun, func(object *kube.Object) ([]operation, error) {
		wanted := slices.Clone(object.Finalizers)
		for _, name := range names {
			if !slices.Contains(wanted, name) {
				wanted = append(wanted, name)
			}
		}
		switch {
		case len(wanted) == len(object.Finalizers):
			return nil, nil
		case object.Terminating():
			return nil, ErrTerminating
		}
		// Only a test of the whole list shows that a name is still not in it.
		var present any // null matches a list that is absent
		if len(object.Finalizers) > 0 {
			present = object.Finalizers
		}
		return []operation{{"test", listPath, present}, {"add", listPath, wanted}}, nil
	})
}

// Remove removes every entry for names from the object with this UID, of which
// object may be a stale copy. It returns the whole object as the edit left it,
// or as it is if there was nothing to do, or nil if it was already gone or
// replaced. It tries again after a lost race until ctx ends.
func Remove(ctx context.Context, conn *kube.Conn, object *kube.Object, dryRun bool, names ...string) (json.RawMessage, error) {
	return edit(ctx, conn, object, dryRun, func(object *kube.Object) ([]operation, error) {
		var operations []operation
		for i, name := range slices.Backward(object.Finalizers) {
			if slices.Contains(names, name) {
				path := listPath + "/" + strconv.Itoa(i)
				operations = append(operations, operation{"test", path, name}, operation{Op: "remove", Path: path})
			}
		}
		return operations, nil
	})
}

// operation is one operation of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// A plan returns the operations that an object needs; none if it is as wanted.
type plan func(*kube.Object) ([]operation, error)

// patch returns the plan's patch for object, or nil if it needs none.
func (p plan) patch(object *kube.Object) ([]byte, error) {
	operations, err := p(object)
	if len(operations) == 0 {
		return nil, err
	}
	return json.Marshal(slices.Insert(operations, 0, operation{"test", "/metadata/uid", object.UID}))
}

func edit(ctx context.Context, conn *kube.Conn, object *kube.Object, dryRun bool, plan plan) (json.RawMessage, error) {
	if object.UID == "" {
		return nil, &kube.Failure{Kind: kube.Invalid, Err: errors.New("the object has no UID to pin a change of finalizers to")}
	}
	// The caller's copy is good for a guess, and never for a conclusion.
	patch, _ := plan.patch(object)
	pauses := kube.Backoff()
	for lost := 0; ; lost++ {
		var failure error
		if patch != nil {
			var answer json.RawMessage
			if answer, failure = send(ctx, conn, object, dryRun, patch, plan); !mayBeStale(failure) {
				return answer, failure
			}
		}
		if lost > 0 && !kube.Sleep(ctx, pauses.NextBackOff()) {
			return nil, &kube.Failure{Kind: kube.Conflict, Err: errors.Join(errors.New("other writers kept changing the finalizers"), ctx.Err())}
		}
		live, whole, err := Read(ctx, conn, object)
		if live == nil {
			return nil, err
		}
		next, err := plan.patch(live)
		switch {
		case err != nil:
			return nil, err
		case next == nil:
			return whole, nil
		case bytes.Equal(next, patch) && live.Resource == object.Resource:
			// The same patch can do better only if the list has changed and changed back.
			if live.ResourceVersion == object.ResourceVersion || !mayBeRace(failure) {
				return nil, failure
			}
		}
		object, patch = live, next
	}
}

// send patches the object, and checks that the answer is as planned.
func send(ctx context.Context, conn *kube.Conn, object *kube.Object, dryRun bool, patch []byte, plan plan) (json.RawMessage, error) {
	write := kube.At(object)
	write.DryRun = dryRun
	answer, err := conn.Patch(ctx, write, types.JSONPatchType, patch)
	if kube.KindOf(err) == kube.Missing {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	patched, err := Decode(object.Resource, answer)
	if err != nil {
		return nil, err
	}
	if left, err := plan(patched); len(left) > 0 || err != nil {
		return nil, &kube.Failure{Kind: kube.Denied, Err: errUndone}
	}
	return answer, nil
}

// mayBeStale reports whether a fresh copy might explain a patch's failure.
func mayBeStale(err error) bool {
	kind := kube.KindOf(err)
	return kind == kube.Invalid || kind == kube.Conflict || kind == kube.Replaced || kind == kube.NoRoute || errors.Is(err, errUndone)
}

// mayBeRace reports whether err looks like a failed test, which is a 422 that,
// unlike a failed validation, names no cause.
func mayBeRace(err error) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) {
		return false
	}
	details := status.ErrStatus.Details
	return apierrors.IsConflict(status) || apierrors.IsInvalid(status) && (details == nil || len(details.Causes) == 0)
}

// Read returns the object as it is now, as metadata and whole, or nil if it is
// gone or replaced. An object without a UID stands for whichever has its name.
func Read(ctx context.Context, conn *kube.Conn, object *kube.Object) (*kube.Object, json.RawMessage, error) {
	var live *kube.Object
	var whole *json.RawMessage
	err := conn.Routed(ctx, object.Resource, func(resource *kube.Resource) (err error) {
		if whole, err = kube.Get[json.RawMessage](ctx, conn, resource, object.Namespace, object.Name); err == nil {
			live, err = Decode(resource, *whole)
		}
		return err
	})
	switch {
	case kube.KindOf(err) == kube.Missing, kube.KindOf(err) == kube.NotServed:
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case object.UID != "" && live.UID != object.UID:
		return nil, nil, nil
	}
	return live, *whole, nil
}

// Decode returns the metadata of a whole object.
func Decode(resource *kube.Resource, whole json.RawMessage) (*kube.Object, error) {
	var object metav1.PartialObjectMetadata
	if err := json.Unmarshal(whole, &object); err != nil {
		return nil, &kube.Failure{Kind: kube.Unreadable, Err: err}
	}
	return kube.NewObject(resource, object.ObjectMeta), nil
}
