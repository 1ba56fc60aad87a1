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
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const defaultAPITimeout = 10 * time.Second

// subject is one call's hold on one finalizer of one object. It keeps the
// caller's copy in step with what it does to the stored object.
type subject struct {
	client    *kubegone.Client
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
	t, err := kubegone.TargetOf(object, cmp.Or(options.Scheme, (*apiclient.Client)(client).Scheme()))
	if err != nil {
		return nil, err
	}
	reader := (*apiclient.Client)(client).Open(apiclient.Hooks{})
	if options.prompt {
		reader = reader.Prompt()
	}
	return &subject{
		client:    client,
		reader:    reader,
		writer:    (*apiclient.Client)(client).Writer(reader), //nolint:forbidigo // these calls have no dry run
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
		return fmt.Errorf("finalizer %s of %s: %w", s.finalizer, diagnose.Where(s.ref), err)
	}
	return nil
}

// read fetches the object, which the other requests need. They all fail with
// ErrGone if it is gone or replaced.
func (s *subject) read(ctx context.Context) error {
	resource, err := s.resourceOf(ctx, s.ref)
	if errors.Is(err, ErrGone) {
		err = cmp.Or(s.checkKind(ctx), err)
	}
	if err != nil {
		return err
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

// checkKind returns the error that a deletion would give for a kind that is not served by mistake.
func (s *subject) checkKind(ctx context.Context) error {
	_, err := operation.Run(ctx, s.client, operation.Options{Prompt: true}, func(ctx context.Context, c *operation.Call) error {
		_, err := resolve.Objects(ctx, c, []kubegone.Target{s.ref.Target()}, false)
		return err
	})
	return err
}

// resourceOf finds an object's kind, at its version if that is served.
func (s *subject) resourceOf(ctx context.Context, ref kubegone.Ref) (*apiclient.Resource, error) {
	kind := schema.GroupVersionKind{Group: ref.Group, Version: ref.Version, Kind: ref.Kind}
	fits := func(r *apiclient.Resource) bool { return r != nil && r.Namespaced == (ref.Namespace != "") }
	kinds, err := s.reader.Kinds(ctx)
	// A CRD may have come, or come back with another scope, since an earlier call.
	if err == nil && !fits(kinds.At(kind)) {
		kinds, err = s.reader.FreshKinds(ctx, kind.Group)
	}
	if err != nil {
		return nil, err
	}
	resource := kinds.At(kind)
	switch {
	case resource == nil:
		return nil, cmp.Or(kinds.Down(kind.Group), fmt.Errorf("%w: the kind %s is not served", ErrGone, kind.GroupKind()))
	case resource.Namespaced && ref.Namespace == "":
		return nil, fmt.Errorf("%w: %s has no namespace", kubegone.ErrInvalidInput, ref)
	}
	return resource, nil
}

// has reports whether a finalizer was on the object when it was last seen.
func (s *subject) has(finalizer string) bool { return slices.Contains(s.live.Finalizers, finalizer) }

func (s *subject) add(ctx context.Context) error {
	switch {
	case s.has(s.finalizer):
		return nil
	case s.live.Terminating():
		return ErrTerminating
	}
	return s.accept(s.writer.AddFinalizers(ctx, s.live, s.finalizer))
}

func (s *subject) remove(ctx context.Context) error {
	if !s.has(s.finalizer) {
		return nil
	}
	return s.accept(s.writer.RemoveFinalizers(ctx, s.live, s.finalizer))
}

// annotate stores a finalizer's record, or erases it if record is nil.
func (s *subject) annotate(ctx context.Context, finalizer string, record *wellknown.CleanupRecord) error {
	answer, err := s.writer.Annotate(ctx, s.live, "", wellknown.CleanupKey(finalizer), encoded(record))
	if err != nil && errors.Is(s.read(ctx), ErrGone) {
		return ErrGone
	}
	return s.accept(answer, err)
}

// encoded returns a record as the value of its annotation, and nil for nil.
func encoded(record *wellknown.CleanupRecord) *string {
	if record == nil {
		return nil
	}
	data, _ := json.Marshal(record) // strings and times always encode
	return ptr.To(string(data))
}

// isCurrent reports whether the caller's copy is the object as it was last seen.
func (s *subject) isCurrent() bool {
	return s.local != nil && s.local.GetResourceVersion() == s.live.ResourceVersion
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
	if s.isCurrent() && reflect.DeepEqual(s.othersPart(s.whole), s.othersPart(answer)) {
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
	others := lists.Without(object.GetFinalizers(), func(name string) bool { return name == s.finalizer || name == s.finalizer+needsSuffix })
	object.SetFinalizers(others)
	object.SetAnnotations(s.withRecordsOf(nil, object.GetAnnotations()))
	return object.Object
}

// mirror gives the caller's copy the live finalizers and records. Its other
// annotations may be edits that the caller has yet to send.
func (s *subject) mirror() {
	if s.local != nil {
		s.local.SetFinalizers(slices.Clone(s.live.Finalizers))
		s.local.SetAnnotations(s.withRecordsOf(s.live.Annotations, s.local.GetAnnotations()))
	}
}

// withRecordsOf returns a copy of annotations that has the subject's records from source, or
// nil if that would be empty.
func (s *subject) withRecordsOf(source, annotations map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, annotations)
	for _, key := range []string{wellknown.CleanupKey(s.finalizer), wellknown.CleanupKey(s.finalizer + needsSuffix)} {
		merged[key] = source[key]
		if source[key] == "" {
			delete(merged, key)
		}
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}
