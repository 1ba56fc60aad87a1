package controller

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// A definition is a cluster-scoped custom object without which an operator does not serve a
// kind. This file finds that link from evidence.

// MayDefine reports whether an object is of a kind that can be a definition.
func MayDefine(object *apiclient.Object) bool {
	return object.Resource.Custom() && object.Namespace == ""
}

// Definition is such an object, with the kinds that it may define.
type Definition struct {
	*apiclient.Object
	// Labelled are the kinds whose CRDs have its UID in a label, and Named those that its spec names.
	Labelled, Named []*apiclient.Resource
	// Services are those that its spec names, which answer its hooks.
	Services []types.NamespacedName
}

// ReadDefinition reads what an object may define. What cannot be read is left out.
func ReadDefinition(ctx context.Context, view *cache.View, object *apiclient.Object) Definition {
	d := Definition{Object: object}
	kinds, err := view.Kinds(ctx)
	if err != nil {
		return d
	}
	crds, _ := view.ListMetadata(ctx, apiclient.CRDs, apiclient.Query{})
	for _, crd := range crds {
		if crd.HasLabelValue(string(object.UID)) {
			d.Labelled = append(d.Labelled, lists.Where(kinds.Preferred(), func(r *apiclient.Resource) bool { return r.String() == crd.Name })...)
		}
	}
	whole, err := cache.Whole[cache.Untyped](ctx, view, object)
	if err == nil {
		d.readSpec(kinds, "", whole.Fields["spec"])
	}
	return d
}

// serviceURL matches the address of a Service inside the cluster.
var serviceURL = regexp.MustCompile(`^https?://([a-z0-9-]+)\.([a-z0-9-]+)(\.svc[a-z.]*)?(:\d+)?(/|$)`)

func (d *Definition) readSpec(kinds *apiclient.Kinds, key string, value any) {
	switch value := value.(type) {
	case string:
		if parts := serviceURL.FindStringSubmatch(value); parts != nil {
			d.Services = append(d.Services, types.NamespacedName{Name: parts[1], Namespace: parts[2]})
		}
	case []any:
		for _, item := range value {
			d.readSpec(kinds, key, item)
		}
	case map[string]any:
		field := func(path wellknown.Path) string { return path.First(value) }
		if key == "service" {
			d.Services = append(d.Services, types.NamespacedName{Name: field("name"), Namespace: field("namespace")})
		}
		// A kind with a name is one object, and no kind to serve.
		if field("apiVersion") != "" && field("name") == "" {
			group := schema.FromAPIVersionAndKind(field("apiVersion"), "").Group
			d.Named = append(d.Named, lists.Where(kinds.Preferred(), func(r *apiclient.Resource) bool {
				named := r.Name == field("resource") || r.Kind == field("kind")
				return r.Group == group && named
			})...)
		}
		for inner, item := range value {
			d.readSpec(kinds, inner, item)
		}
	}
}

// Kinds returns those that the definition may define.
func (d Definition) Kinds() []*apiclient.Resource {
	return sets.New(d.Labelled...).Insert(d.Named...).UnsortedList()
}

// Serves reports whether an object has a finalizer that is removed only while the definition exists.
func (d Definition) Serves(catalog *wellknown.Catalog, object *apiclient.Object) bool {
	return !object.Is(d.Resource) && slices.ContainsFunc(Foreign(catalog, object), func(finalizer string) bool {
		name, namesOne := definitionIn(finalizer, d.Resource)
		ofItsProject := Hint{Finalizer: finalizer}.inProject([]string{d.Resource.Group})
		switch {
		case namesOne:
			return name == d.Name
		case ofItsProject && strings.HasSuffix(finalizer, "/"+d.Name):
			return true
		}
		linked := object.Is(d.Named...) || object.HasLabelValue(string(d.UID))
		servedByName := ofItsProject && linked
		return object.Is(d.Labelled...) || servedByName
	})
}

// definitionIn reads a finalizer that ends in a kind of its own project, and an object's name.
func definitionIn(finalizer string, kind *apiclient.Resource) (name string, found bool) {
	_, name, found = strings.Cut(finalizer, "/"+strings.ToLower(kind.Kind)+"-")
	return name, found && Hint{Finalizer: finalizer}.inProject([]string{kind.Group})
}

// DefinitionOf returns the definition that an object's finalizer or labels name, if any.
func DefinitionOf(ctx context.Context, view *cache.View, object *apiclient.Object, finalizer string) (*apiclient.Resource, string) {
	kinds, err := view.Kinds(ctx)
	if err != nil {
		return nil, ""
	}
	for _, kind := range kinds.Preferred() {
		if !kind.Custom() || kind.Namespaced || object.Is(kind) {
			continue
		}
		// A word such as "protection" after the kind is no name.
		name, found := definitionIn(finalizer, kind)
		if found && !slices.Contains([]string{"finalizer", "protection", "cleanup"}, name) {
			return kind, name
		}
		for key, value := range object.Labels {
			prefix, label, _ := strings.Cut(key, "/")
			if prefix == kind.Group && nameOf(label).equals(nameOf(kind.Kind+"name")) && (Hint{Finalizer: finalizer}).inProject([]string{kind.Group}) {
				return kind, value
			}
		}
	}
	return nil, ""
}
