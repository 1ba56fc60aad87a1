package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	serializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// Manifest is the objects that were read, in order, with lists taken apart.
type Manifest []Document

// Targets returns a target for each object. One that is listed twice, even under
// two versions, appears once, with its first Source and its first keep marker.
func (m Manifest) Targets() []kubegone.Target {
	type identity struct{ group, kind, namespace, name string }
	index := make(map[identity]int, len(m))
	targets := make([]kubegone.Target, 0, len(m))
	for _, target := range append(lists.Map(m, Document.Target), m.passedOver()...) {
		id := identity{target.Group, target.Kind, cmp.Or(target.Namespace, target.DefaultNamespace), target.Name}
		i, seen := index[id]
		if seen {
			targets[i].KeepMarker = cmp.Or(targets[i].KeepMarker, target.KeepMarker)
			continue
		}
		index[id], targets = len(targets), append(targets, target)
	}
	return targets
}

// Objects returns a new [*unstructured.Unstructured] for each document, as it was
// written, but for the keep marker that an item has from its list. [Options.Namespace] is not filled in,
// since only a cluster knows which kinds have a namespace. To delete them, use [Manifest.Targets],
// which also knows the markers of documents that a selection has passed over.
func (m Manifest) Objects() []runtime.Object {
	objects := make([]runtime.Object, len(m))
	for i, document := range m {
		object := &unstructured.Unstructured{}
		_ = utiljson.Unmarshal([]byte(ptr.Deref(document.body, "")), &object.Object) // this package wrote it
		objects[i] = object
	}
	return objects
}

// Document is one object of a manifest.
type Document struct {
	target kubegone.Target
	// body is the object as compact JSON, a fraction of the size of a tree. It is
	// behind a pointer so that printing a Document does not print a Secret.
	body   *string
	labels *scalars
	// loss says what body lacks of that which was written, such as the first of two values for a key.
	loss string
	// protected are the targets for the marked documents that a selection has passed over.
	protected *[]kubegone.Target
}

// Target returns the object's identity, with a Source such as "app.yaml:12". It
// has no UID even if the document has one: a manifest means whichever object
// now has the name.
func (d Document) Target() kubegone.Target { return d.target }

// Decode fills into, which may be typed or unstructured, and ignores fields that
// it has no place for; [Document.DecodeStrict] does not. It refuses a built-in
// type of another kind. Errors wrap [kubegone.ErrInvalidInput].
func (d Document) Decode(into runtime.Object) error {
	if value := reflect.ValueOf(into); value.Kind() != reflect.Pointer || value.IsNil() {
		return invalid(d.target.Source, "cannot be decoded into %T; pass a pointer to an object", into)
	}
	if _, generic := into.(runtime.Unstructured); !generic {
		if kinds, _, err := builtin.Scheme.ObjectKinds(into); err == nil && kinds[0].Kind != d.target.Kind {
			return invalid(d.target.Source, "the kind is %s, not %s", d.target.Kind, kinds[0].Kind)
		}
	}
	err := utiljson.Unmarshal([]byte(ptr.Deref(d.body, "")), into)
	if err == nil {
		return nil
	}
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) {
		return invalid(d.target.Source, "the %s's field %s is not of type %s", d.target.Kind, mismatch.Field, mismatch.Type)
	}
	if d.target.Kind == "Secret" {
		return invalid(d.target.Source, "the Secret is malformed; is every value under data in base64?")
	}
	return invalid(d.target.Source, "the %s is malformed: %s", d.target.Kind, text.Clip(err.Error()))
}

// DecodeStrict is like [Document.Decode], but refuses to lose anything: a field
// that into has no place for, a key that is written twice, a value that a comma cuts
// short, or an apiVersion that is not that of a built-in type. Use it for an object that is to be created.
func (d Document) DecodeStrict(into runtime.Object) error {
	if err := d.Decode(into); err != nil {
		return err
	}
	if d.loss != "" {
		return invalid(d.target.Source, "%s", d.loss)
	}
	if _, generic := into.(runtime.Unstructured); generic {
		return nil
	}
	written := schema.GroupVersion{Group: d.target.Group, Version: d.target.Version}
	kinds, _, err := builtin.Scheme.ObjectKinds(into)
	if err == nil && kinds[0].GroupVersion() != written {
		return invalid(d.target.Source, "the %s's apiVersion is %s, not %s", d.target.Kind, written, kinds[0].GroupVersion())
	}
	// With an empty scheme, the serializer fills into as it is.
	strict := serializer.NewSerializerWithOptions(serializer.DefaultMetaFactory, nil, runtime.NewScheme(), serializer.SerializerOptions{Strict: true})
	if _, _, err := strict.Decode([]byte(ptr.Deref(d.body, "")), nil, into); err != nil {
		return invalid(d.target.Source, "the %s cannot be read as written: %s", d.target.Kind, text.Clip(text.WithoutJoinedValues(strings.TrimPrefix(err.Error(), "strict decoding error: "))))
	}
	return nil
}

// invalid returns the error for a fault in the input at the given place.
func invalid(place, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kubegone.ErrInvalidInput, text.Printable(place+": "+fmt.Sprintf(format, args...)))
}
