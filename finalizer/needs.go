package finalizer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file holds the objects that a cleanup needs, for as long as they have users.
//
// A needed object has one finalizer for all its users, and a record that lists them. One patch,
// locked to the resourceVersion, changes both, so users cannot miss each other. A user records
// a need before it holds it, and has a second finalizer until it has let go of them all. So
// whenever the program stops, the next reconcile finds all that is left to do.
const (
	inUseSuffix = wellknown.InUseSuffix
	needsSuffix = wellknown.NeedsSuffix
)

var errNeedMissing = errors.New("that does not exist, or is being deleted")

// objectName identifies an object in a record. It has no UID, so it survives a restore.
type objectName = wellknown.AwaitedObject

func nameOf(ref kubegone.Ref) objectName {
	return objectName{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

func refOf(name objectName) kubegone.Ref {
	return kubegone.Ref{Group: name.Group, Kind: name.Kind, Namespace: name.Namespace, Name: name.Name}
}

func describe(names ...objectName) string {
	return text.Some(lists.Map(names, func(name objectName) string { return diagnose.Where(refOf(name)) }))
}

// union returns the names of both lists, sorted and each once.
func union(names []objectName, more ...objectName) []objectName {
	all := slices.Concat(names, more)
	slices.SortFunc(all, func(a, b objectName) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(all)
}

func needsOf(tasks []Task) (needs []objectName) {
	for _, task := range tasks {
		needs = union(needs, lists.Map(task.Needs, nameOf)...)
	}
	return needs
}

// holdNeeds holds as many of some needs as it can. If that is all, it then lets go of any others.
func (s *subject) holdNeeds(ctx context.Context, needs []objectName) (failure error) {
	for _, need := range needs {
		exists, err := s.editUsers(ctx, need, func(users []objectName) ([]objectName, error) {
			return union(users, nameOf(s.ref)), s.recordNeeds(ctx, union(s.recordedNeeds(), need))
		})
		if err == nil && !exists {
			err = errNeedMissing
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("its cleanup needs %s: %w", describe(need), err)
		}
	}
	if failure != nil {
		return failure
	}
	if !s.isCurrent() {
		return nil // the needs may be those of an older spec
	}
	return s.dropNeeds(ctx, needs)
}

// dropNeeds lets go of the recorded needs, except for some.
func (s *subject) dropNeeds(ctx context.Context, except []objectName) error {
	for _, need := range lists.Without(s.recordedNeeds(), func(need objectName) bool { return slices.Contains(except, need) }) {
		_, err := s.editUsers(ctx, need, func(users []objectName) ([]objectName, error) {
			others := lists.Without(users, func(user objectName) bool { return user == nameOf(s.ref) })
			for len(others) > 0 && s.willNeverLetGo(ctx, others[0], need) {
				others = others[1:]
			}
			return others, nil
		})
		if err != nil {
			return fmt.Errorf("letting go of %s: %w", describe(need), err)
		}
	}
	return s.recordNeeds(ctx, except)
}

func (s *subject) recordedNeeds() []objectName {
	record, _ := wellknown.ReadCleanup(s.live.Annotations, s.finalizer+needsSuffix)
	return record.Needs
}

// recordNeeds stores the needs on their user, which has its second finalizer while there are any.
func (s *subject) recordNeeds(ctx context.Context, needs []objectName) (err error) {
	finalizer := s.finalizer + needsSuffix
	var record *wellknown.CleanupRecord
	if len(needs) > 0 {
		record = s.waiting(finalizer, "holds "+describe(needs...)+" until "+s.finalizer+" is removed")
		record.Needs = needs
	}
	if record != nil && !s.has(finalizer) {
		err = s.accept(s.writer.AddFinalizers(ctx, s.live, finalizer))
	}
	if err == nil && !slices.Equal(needs, s.recordedNeeds()) {
		err = s.annotate(ctx, finalizer, record)
	}
	if err == nil && record == nil && s.has(finalizer) {
		err = s.accept(s.writer.RemoveFinalizers(ctx, s.live, finalizer))
	}
	return err
}

func (s *subject) waiting(finalizer, message string) *wellknown.CleanupRecord {
	return &wellknown.CleanupRecord{Finalizer: finalizer, State: wellknown.CleanupWaiting, Message: message, Since: metav1.NewTime(s.reader.Now())}
}

// editUsers changes the users of a need, which has its finalizer while there are any. It
// reports false, and does not call edit, if the need is gone or can no longer be held.
func (s *subject) editUsers(ctx context.Context, need objectName, edit func([]objectName) ([]objectName, error)) (exists bool, err error) {
	finalizer := s.finalizer + inUseSuffix
	for pauses := apiclient.Backoff(); ; apiclient.Sleep(ctx, pauses.NextBackOff()) {
		object, err := s.lookup(ctx, need)
		if object == nil {
			return false, err
		}
		var before wellknown.CleanupRecord
		isHeld := slices.Contains(object.Finalizers, finalizer)
		switch {
		case isHeld:
			before, _ = wellknown.ReadCleanup(object.Annotations, finalizer)
		case object.Terminating():
			return false, nil
		}
		users, err := edit(before.Awaits)
		isAsWanted := slices.Equal(users, before.Awaits) && isHeld == (len(users) > 0)
		if err != nil || isAsWanted {
			return true, err
		}
		err = s.writeUsers(ctx, object, finalizer, users)
		if kind := apiclient.KindOf(err); kind != apiclient.Conflict && kind != apiclient.Missing {
			return true, err
		}
	}
}

func (s *subject) writeUsers(ctx context.Context, need *apiclient.Object, finalizer string, users []objectName) error {
	finalizers := lists.Without(need.Finalizers, func(name string) bool { return name == finalizer })
	var record *wellknown.CleanupRecord
	if len(users) > 0 {
		finalizers, record = append(finalizers, finalizer), s.waiting(finalizer, "stays for the cleanup of "+describe(users...))
		record.Awaits = users
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // strings always encode
		"resourceVersion": need.ResourceVersion, "finalizers": finalizers,
		"annotations": map[string]*string{wellknown.CleanupKey(finalizer): encoded(record)},
	}})
	_, err := s.writer.Patch(ctx, apiclient.At(need), types.MergePatchType, patch)
	return err
}

// lookup reads an object's metadata. It returns nil, and no error, if there is no such object.
func (s *subject) lookup(ctx context.Context, name objectName) (*apiclient.Object, error) {
	resource, err := s.resourceOf(ctx, refOf(name))
	var object *apiclient.Object
	if err == nil {
		err = s.reader.Routed(ctx, resource, func(resource *apiclient.Resource) (err error) {
			object, err = s.reader.Metadata(ctx, resource, name.Namespace, name.Name)
			return err
		})
	}
	if kind := apiclient.KindOf(err); kind == apiclient.Missing || kind == apiclient.NotServed || errors.Is(err, ErrGone) {
		return nil, nil
	}
	return object, err
}

// willNeverLetGo reports whether a listed user has gone, or does not know of a need: its finalizers were removed by
// hand, or the list is a copy of another object's. One whose cleanup is pending without a record may still need it.
func (s *subject) willNeverLetGo(ctx context.Context, name, need objectName) bool {
	user, err := s.lookup(ctx, name)
	if user == nil {
		return err == nil
	}
	record, _ := wellknown.ReadCleanup(user.Annotations, s.finalizer+needsSuffix)
	if len(record.Needs) == 0 {
		return !slices.Contains(user.Finalizers, s.finalizer)
	}
	resource, err := s.resourceOf(ctx, refOf(need))
	return err == nil && lists.None(record.Needs, func(other objectName) bool {
		isInPlace := other.Namespace == need.Namespace || !resource.Namespaced
		return other.Kind == need.Kind && other.Name == need.Name && isInPlace
	})
}
