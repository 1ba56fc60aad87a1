package preflight

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// Set is everything that a deletion would destroy. A [Check] is given one, and
// must not keep it.
type Set affected.Set

func (s *Set) open() *affected.Set { return (*affected.Set)(s) }

// Object is one object of a [Set].
type Object struct {
	Ref  kubegone.Ref
	Role kubegone.Role
	// Metadata is shared with other checks, and must not be changed.
	Metadata *metav1.ObjectMeta
}

// Objects returns the targets that exist, then what they take along.
func (s *Set) Objects() []Object {
	return lists.Map(s.open().Items(), func(item *affected.Item) Object {
		return Object{Ref: item.Ref(), Role: item.Role, Metadata: &item.ObjectMeta}
	})
}

// Get reads the object that ref names, in the set or not, into a typed or an
// unstructured object. The error can be given to apierrors.IsNotFound and its like.
func (s *Set) Get(ctx context.Context, ref kubegone.Ref, into runtime.Object) error {
	reader := s.open().Call().Reader
	kinds, err := reader.FreshKinds(ctx)
	if err != nil {
		return err
	}
	resource := kinds.At(schema.GroupVersionKind{Group: ref.Group, Version: ref.Version, Kind: ref.Kind})
	if resource == nil {
		return fmt.Errorf("the kind of %s is not served", ref)
	}
	data, err := apiclient.Get[json.RawMessage](ctx, reader, resource, ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	return json.Unmarshal(*data, into)
}
