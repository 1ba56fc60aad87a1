// Package wellknown holds what kubegone knows about Kubernetes and other
// projects by name: their finalizers, markers, inventories and references. It is
// data, in catalog.yaml, and a caller can add to it. docs/catalog.md describes
// the format.
package wellknown

import (
	_ "embed"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Catalog is a set of entries. It is never changed once made, and neither is
// anything that its methods return. The zero value knows nothing.
type Catalog struct{ entries sections }

// sections is the format of a catalog file. In each, the first entry that
// matches wins.
type sections struct {
	Finalizers       []*Finalizer       `yaml:"finalizers"`
	FieldManagers    []*FieldManagers   `yaml:"fieldManagers"`
	KeepMarkers      []*Marker          `yaml:"keepMarkers"`
	PauseMarkers     []*pauseMarker     `yaml:"pauseMarkers"`
	PauseFields      []*PauseField      `yaml:"pauseFields"`
	GitOpsMarkers    []*gitOpsMarker    `yaml:"gitOpsMarkers"`
	NamespaceKinds   []*Kind            `yaml:"namespaceKinds"`
	ComputedGroups   []*group           `yaml:"computedGroups"`
	Inventories      []*Inventory       `yaml:"inventories"`
	References       []*Reference       `yaml:"references"`
	Order            []*Order           `yaml:"order"`
	OrderAnnotations []*OrderAnnotation `yaml:"orderAnnotations"`
}

//go:embed catalog.yaml
var builtinFile []byte

var builtin = sync.OnceValue(func() *Catalog {
	catalog, err := new(Catalog).With(builtinFile)
	if err != nil {
		panic("the built-in catalog: " + err.Error())
	}
	return catalog
})

// Builtin returns the catalog that comes with kubegone.
func Builtin() *Catalog { return builtin() }

// With returns a catalog that has the entries of a file ahead of c's. An error
// names the line at fault.
func (c *Catalog) With(file []byte) (*Catalog, error) {
	added, err := parse(file)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(added.Finalizers, narrowerFirst)
	added.add(c.entries)
	return &Catalog{added}, nil
}

// add puts the entries of next after those of s.
func (s *sections) add(next sections) {
	s.Finalizers = append(s.Finalizers, next.Finalizers...)
	s.FieldManagers = append(s.FieldManagers, next.FieldManagers...)
	s.KeepMarkers = append(s.KeepMarkers, next.KeepMarkers...)
	s.PauseMarkers = append(s.PauseMarkers, next.PauseMarkers...)
	s.PauseFields = append(s.PauseFields, next.PauseFields...)
	s.GitOpsMarkers = append(s.GitOpsMarkers, next.GitOpsMarkers...)
	s.NamespaceKinds = append(s.NamespaceKinds, next.NamespaceKinds...)
	s.ComputedGroups = append(s.ComputedGroups, next.ComputedGroups...)
	s.Inventories = append(s.Inventories, next.Inventories...)
	s.References = append(s.References, next.References...)
	s.Order = append(s.Order, next.Order...)
	s.OrderAnnotations = append(s.OrderAnnotations, next.OrderAnnotations...)
}

// IsNamespace reports whether deleting an object of this kind deletes the
// namespace of the same name.
func (c *Catalog) IsNamespace(kind schema.GroupKind) bool {
	return slices.ContainsFunc(c.entries.NamespaceKinds, func(entry *Kind) bool { return entry.Is(kind) })
}

// group is an API group.
type group string

func (g *group) validate() error { return Kind{Group: string(*g)}.validateSpelling() }

// StoresNothing reports whether an API group computes its answers, as metrics do, so that
// it has nothing that a deletion could destroy.
func (c *Catalog) StoresNothing(name string) bool {
	return slices.ContainsFunc(c.entries.ComputedGroups, func(entry *group) bool { return string(*entry) == name })
}

// first returns the first entry that matches, or nil.
func first[T any](entries []*T, matches func(*T) bool) *T {
	i := slices.IndexFunc(entries, matches)
	if i < 0 {
		return nil
	}
	return entries[i]
}
