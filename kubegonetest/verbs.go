package kubegonetest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/lists"
)

func (a address) blank() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(a.kind())
	object.SetNamespace(a.namespace)
	object.SetName(a.name)
	return object
}

// identify gives an object without a UID one that is the same every time. It is
// never stored.
func identify(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object.GetUID() == "" {
		sum := sha256.Sum256(fmt.Append(nil, object.GroupVersionKind().GroupKind(), "/", object.GetNamespace(), "/", object.GetName()))
		object.SetUID(types.UID(fmt.Sprintf("%x", sum[:16])))
	}
	return object
}

func (s *server) get(ctx context.Context, at address) (*unstructured.Unstructured, error) {
	object := at.blank()
	if err := s.store.get(ctx, object); err != nil {
		return nil, err
	}
	return identify(object), nil
}

// list answers in one page.
func (s *server) list(ctx context.Context, at address, query url.Values) (any, error) {
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(at.kind().GroupVersion().WithKind(at.resource.Kind + "List"))
	if err := s.store.list(ctx, list); err != nil {
		return nil, err
	}
	list.Items = lists.Where(list.Items, func(object unstructured.Unstructured) bool {
		inNamespace := at.namespace == "" || object.GetNamespace() == at.namespace
		return inNamespace && byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(fieldsOf(object, byField))
	})
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(at.kind())
		identify(&list.Items[i])
	}
	return list, nil
}

// fieldsOf returns the values of the fields that selector asks about.
func fieldsOf(object unstructured.Unstructured, selector fields.Selector) fields.Set {
	values := fields.Set{}
	for _, requirement := range selector.Requirements() {
		if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(requirement.Field, ".")...); found {
			values[requirement.Field] = fmt.Sprint(value)
		}
	}
	return values
}

// delete answers with the object if finalizers keep it, and else with a Status.
func (s *server) delete(ctx context.Context, at address, body []byte) (any, error) {
	var options metav1.DeleteOptions
	if err := json.Unmarshal(body, &options); err != nil {
		return nil, err
	}
	object, err := s.get(ctx, at)
	if err != nil {
		return nil, err
	}
	if pin := options.Preconditions; pin != nil && pin.UID != nil && *pin.UID != object.GetUID() {
		return nil, apierrors.NewConflict(at.resource.GroupResource(), at.name,
			fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s)", *pin.UID, object.GetUID()))
	}
	// The fake would move the deletionTimestamp of an object that has one.
	if object.GetDeletionTimestamp() == nil {
		if len(options.DryRun) == 0 {
			if err := s.store.delete(ctx, object.DeepCopy(), body); err != nil {
				return nil, err
			}
		}
		object.SetDeletionTimestamp(ptr.To(metav1.Now()))
		stored, err := s.get(ctx, at)
		if err == nil && stored.GetDeletionTimestamp() != nil {
			object = stored // it has a new resourceVersion
		}
	}
	if len(object.GetFinalizers()) > 0 {
		return object, nil
	}
	return metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusSuccess,
		Details:  &metav1.StatusDetails{Group: at.resource.Group, Kind: at.resource.Name, Name: at.name, UID: object.GetUID()},
	}, nil
}

// patch applies the patch to the object as it is shown, with its UID, and hands
// the fake the difference.
func (s *server) patch(ctx context.Context, at address, patchType string, patch []byte, dryRun bool) (any, error) {
	before, err := s.get(ctx, at)
	if err != nil {
		return nil, err
	}
	after, err := patched(before, types.PatchType(patchType), patch)
	switch {
	case err != nil:
		return nil, err
	case after.GetUID() != before.GetUID():
		return nil, apierrors.NewInvalid(at.resource.GroupKind(), at.name,
			field.ErrorList{field.Invalid(field.NewPath("metadata", "uid"), after.GetUID(), "field is immutable")})
	case dryRun:
		return after, nil
	}
	// That puts the resourceVersion in the difference, in case the test writes too.
	before.SetResourceVersion("")
	change, err := difference(before, after)
	if err != nil {
		return nil, err
	}
	stored := after.DeepCopy() // an interceptor sees what is asked for, as with a typed client
	err = s.store.merge(ctx, stored, change)
	released := after.GetDeletionTimestamp() != nil && len(after.GetFinalizers()) == 0
	switch {
	case released && err == nil, released && apierrors.IsNotFound(err):
		return after, nil
	case err != nil:
		return nil, err
	}
	return identify(stored), nil
}

func patched(object *unstructured.Unstructured, patchType types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	document, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch patchType {
	case types.MergePatchType:
		document, err = jsonpatch.MergePatch(document, patch)
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err == nil {
			document, err = operations.Apply(document)
		}
	default:
		err = fmt.Errorf("kubegonetest cannot apply %s", patchType)
	}
	if err != nil {
		// As from the API server, it is a 422 with no causes.
		failure := apierrors.NewInvalid(object.GroupVersionKind().GroupKind(), object.GetName(), nil)
		failure.ErrStatus.Message += ": " + err.Error()
		return nil, failure
	}
	result := &unstructured.Unstructured{}
	return result, result.UnmarshalJSON(document)
}

func difference(before, after *unstructured.Unstructured) ([]byte, error) {
	from, fromErr := before.MarshalJSON()
	to, toErr := after.MarshalJSON()
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}
