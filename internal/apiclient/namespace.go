package apiclient

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone/internal/lists"
)

// SpecFinalizers returns the finalizers in a namespace's spec.
func SpecFinalizers(namespace *unstructured.Unstructured) []string {
	names, _, _ := unstructured.NestedStringSlice(namespace.Object, "spec", "finalizers")
	return names
}

// Finalize removes finalizers from a namespace's spec, which only its finalize subresource
// can change. The resourceVersion that was read guards the write.
func (c *Writer) Finalize(ctx context.Context, namespace *Object, names ...string) error {
	for {
		whole, err := Get[unstructured.Unstructured](ctx, c.reader, Namespaces, "", namespace.Name)
		switch {
		case KindOf(err) == Missing, err == nil && whole.GetUID() != namespace.UID:
			return nil
		case err != nil:
			return err
		}
		whole.Object["spec"] = map[string]any{
			"finalizers": lists.Without(SpecFinalizers(whole), func(name string) bool { return slices.Contains(names, name) }),
		}
		body, _ := whole.MarshalJSON() // it was decoded from JSON
		_, err = c.change(ctx, http.MethodPut, Write{Resource: Namespaces, Name: namespace.Name}, "finalize", jsonType, body)
		if kind := KindOf(err); kind != Conflict && kind != Missing {
			return err
		}
	}
}
