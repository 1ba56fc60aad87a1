package finalizer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const defaultAPITimeout = 10 * time.Second

// subject is one call's hold on one finalizer of one object. It keeps the
// caller's copy in step with what it does to the stored object.
type subject struct {
	reader    *apiclient.Reader
	writer    *apiclient.Writer
	ref       kubegone.Ref
	finalizer string
	timeout   time.Duration

	// local is the caller's copy. It is nil once it is no longer safe to write to.
	local Object
	// live and whole are the server's last answer.
	live  *apiclient.Object
	whole json.RawMessage
	// children is what the attempt found, if there has been one and it found any.
	children *children
}

func newSubject(client *kubegone.Client, object Object, finalizer string, options Options) (*subject, error) {
	if client == nil {
		return nil, fmt.Errorf("%w: the client is nil", kubegone.ErrInvalidInput)
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("%w: the timeout is negative", kubegone.ErrInvalidInput)
	}
	if err := checkFinalizerName(finalizer); err != nil {
		return nil, err
	}
	t, err := kubegone.TargetOf(object, options.Scheme)
	if err != nil {
		return nil, err
	}
	reader := (*apiclient.Client)(client).Open(apiclient.Hooks{})
	if options.prompt {
		reader = reader.Prompt()
	}
	return &subject{
		reader:    reader,
		writer:    (*apiclient.Client)(client).Writer(reader),
		ref:       kubegone.Ref{Group: t.Group, Version: t.Version, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, UID: t.UID},
		finalizer: finalizer,
		timeout:   cmp.Or(options.Timeout, defaultAPITimeout),
		local:     object,
	}, nil
}

// within runs requests in order under one time limit, until one fails.
func (s *subject) within(ctx context.Context, requests ...func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	for _, request := range requests {
		err := request(ctx)
		if err == nil {
			continue
		}
		if apierrors.IsNotFound(err) {
			// The object's own absence is ErrGone. Any other 404 must get past IgnoreNotFound.
			err = errors.New(err.Error())
		}
		if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
			err = fmt.Errorf("%w (%w)", err, ended)
		}
		return fmt.Errorf("finalizer %s of %s: %w", s.finalizer, s.ref, err)
	}
	return nil
}

// read fetches the object, which the other requests need. They all fail with
// ErrGone if it is gone or replaced.
func (s *subject) read(ctx context.Context) error {
	resource, err := s.resource(ctx)
	if err != nil {
		return err
	}
	if resource.Namespaced && s.ref.Namespace == "" {
		return fmt.Errorf("%w: the object has no namespace", kubegone.ErrInvalidInput)
	}
	wanted := apiclient.NewObject(resource, metav1.ObjectMeta{Namespace: s.ref.Namespace, Name: s.ref.Name, UID: s.ref.UID})
	live, whole, err := apiclient.ReadWhole(ctx, s.reader, wanted)
	if live == nil {
		return cmp.Or(err, ErrGone)
	}
	s.live, s.whole, s.ref.UID = live, whole, live.UID
	s.mirror()
	return nil
}

// resource finds the object's kind, at the caller's version if that is served.
func (s *subject) resource(ctx context.Context) (*apiclient.Resource, error) {
	kind := schema.GroupVersionKind{Group: s.ref.Group, Version: s.ref.Version, Kind: s.ref.Kind}
	kinds, err := s.reader.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	// A CRD may have come, or come back with another scope, since an earlier call.
	if known := kinds.At(kind); known != nil && known.Namespaced == (s.ref.Namespace != "") {
		return known, nil
	}
	if kinds, err = s.reader.FreshKinds(ctx, kind.Group); err != nil {
		return nil, err
	}
	if resource := kinds.At(kind); resource != nil {
		return resource, nil
	}
	return nil, cmp.Or(kinds.Down(kind.Group), fmt.Errorf("%w: the kind %s is not served", ErrGone, kind.GroupKind()))
}

// held reports whether the finalizer was on the object when it was last seen.
func (s *subject) held() bool { return slices.Contains(s.live.Finalizers, s.finalizer) }

func (s *subject) add(ctx context.Context) error {
	switch {
	case s.held():
		return nil
	case s.live.Terminating():
		return ErrTerminating
	}
	return s.accept(s.writer.AddFinalizers(ctx, s.live, s.finalizer))
}

func (s *subject) remove(ctx context.Context) error {
	if !s.held() {
		return nil
	}
	return s.accept(s.writer.RemoveFinalizers(ctx, s.live, s.finalizer))
}

// annotate stores the finalizer's record, or erases it if record is nil.
func (s *subject) annotate(ctx context.Context, record *wellknown.CleanupRecord) error {
	var value *string
	if record != nil {
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		value = ptr.To(string(encoded))
	}
	answer, err := s.writer.Annotate(ctx, s.live, "", wellknown.CleanupKey(s.finalizer), value)
	if err != nil && errors.Is(s.read(ctx), ErrGone) {
		return ErrGone
	}
	return s.accept(answer, err)
}

// accept takes in the answer to a write.
func (s *subject) accept(answer json.RawMessage, err error) error {
	if err != nil || answer == nil {
		return cmp.Or(err, ErrGone)
	}
	live, err := apiclient.DecodeMetadata(s.live.Resource, answer)
	if err != nil {
		return err
	}
	// The copy moves on to the new version only if it was current, and the write
	// is all that has happened since.
	if s.local != nil && s.local.GetResourceVersion() == s.live.ResourceVersion && reflect.DeepEqual(s.othersPart(s.whole), s.othersPart(answer)) {
		s.local.SetResourceVersion(live.ResourceVersion)
		s.local.SetGeneration(live.Generation)
		if len(s.local.GetManagedFields()) > 0 {
			s.local.SetManagedFields(live.ManagedFields)
		}
	}
	s.live, s.whole = live, answer
	s.mirror()
	return nil
}

// othersPart returns a whole object without what this package's writes change.
func (s *subject) othersPart(whole json.RawMessage) map[string]any {
	var object unstructured.Unstructured
	_ = utiljson.Unmarshal(whole, &object.Object) // it has been decoded before
	object.SetResourceVersion("")
	object.SetGeneration(0)
	object.SetManagedFields(nil)
	object.SetFinalizers(append([]string{}, slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return name == s.finalizer })...))
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	delete(annotations, wellknown.CleanupKey(s.finalizer))
	object.SetAnnotations(annotations)
	return object.Object
}

// mirror gives the caller's copy the live finalizers and record. Its other
// annotations may be edits that the caller has yet to send.
func (s *subject) mirror() {
	if s.local == nil {
		return
	}
	s.local.SetFinalizers(slices.Clone(s.live.Finalizers))
	key := wellknown.CleanupKey(s.finalizer)
	record := s.live.Annotations[key]
	if s.local.GetAnnotations()[key] == record {
		return
	}
	annotations := map[string]string{}
	maps.Copy(annotations, s.local.GetAnnotations())
	if annotations[key] = record; record == "" {
		delete(annotations, key)
	}
	s.local.SetAnnotations(annotations)
}
