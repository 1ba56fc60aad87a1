package cache

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// Untyped is a whole object of any kind, as decoded JSON.
type Untyped struct {
	metav1.ObjectMeta
	Fields map[string]any
}

// UnmarshalJSON keeps the metadata in both forms.
func (u *Untyped) UnmarshalJSON(data []byte) error {
	var typed metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &typed); err != nil {
		return err
	}
	u.ObjectMeta = typed.ObjectMeta
	err := json.Unmarshal(data, &u.Fields)
	unstructured.RemoveNestedField(u.Fields, "metadata", "managedFields")
	return err
}

// Links returns how an object points at others. A Secret or ConfigMap can do so
// only by its annotations, so its data is never read.
func (v *View) Links(ctx context.Context, object *apiclient.Object) ([]links.Link, error) {
	if object.Is(apiclient.Secrets, apiclient.ConfigMaps, apiclient.CRDs) || object.IsNamespace() {
		var metadata unstructured.Unstructured
		metadata.SetNamespace(object.Namespace)
		metadata.SetAnnotations(object.Annotations)
		return links.Of(v.Catalog(), object.Resource.GroupKind(), metadata.Object), nil
	}
	whole, err := Whole[Untyped](ctx, v, object)
	if err != nil {
		return nil, err
	}
	return links.Of(v.Catalog(), object.Resource.GroupKind(), whole.Fields), nil
}

// KindsFor returns the served kinds that fit a link best.
func (v *View) KindsFor(ctx context.Context, link links.Link) (resources []*apiclient.Resource) {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return nil
	}
	best := links.FitsGroup
	for _, resource := range kinds.Preferred() {
		fit := link.Fit(resource.GroupKind())
		lacksNamespace := resource.Namespaced && link.Namespace == ""
		if !resource.Can("get") || lacksNamespace || fit < best {
			continue
		}
		if fit > best {
			best, resources = fit, nil
		}
		resources = append(resources, resource)
	}
	return resources
}

var errAmbiguous = errors.New("too many kinds may be meant")

// Referents reads the objects that a link may name. The error is [Absent] if the link is certain and its one
// kind has no such object. Any other says that there may be more.
func (v *View) Referents(ctx context.Context, link links.Link) (referents []*apiclient.Object, err error) {
	const mostKinds = 3
	resources := v.KindsFor(ctx, link)
	mustExist := link.Certain && len(resources) == 1
	if len(resources) > mostKinds { // a project may have the kind in many of its groups
		resources = lists.Where(resources, func(r *apiclient.Resource) bool { return strings.HasSuffix("."+link.Group(), "."+r.Group) })
		if len(resources) == 0 || len(resources) > mostKinds {
			return nil, errAmbiguous
		}
	}
	// An uncertain name may be the secret itself, which must not go into a URL.
	if !link.Certain && slices.ContainsFunc(resources, func(r *apiclient.Resource) bool { return r.Is(apiclient.Secrets) }) {
		return nil, nil
	}
	for _, resource := range resources {
		referent, err := v.Metadata(ctx, resource, link.Namespace, link.Name)
		switch {
		case err == nil:
			referents = append(referents, referent)
		case !Absent(err), mustExist:
			return referents, err
		}
	}
	return referents, nil
}
