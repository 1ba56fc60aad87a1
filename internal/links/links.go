// Package links reads how one object points at others. Everything here is a pure
// function of an object and the catalog.
//
// References are recognised by their shape, so that they are found for operators
// that nobody has listed. A shape only suggests: a link counts if it resolves to an
// object that exists, or if it is Certain. Owners and containers need no reading,
// since they are in an object's metadata, and package controller weighs who removes
// a finalizer.
package links

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Type is what a link means.
type Type int

const (
	// RefersTo is an object that a cleanup may need, and whose in-use finalizer waits
	// for the referrer.
	RefersTo Type = iota
	// Manages is an object in a manager's inventory, which the manager puts back.
	Manages
	// LooksIn is another namespace that a field names, in which a cleanup may have work. Such a link has no name.
	LooksIn
)

// Link points at an object by name.
type Link struct {
	Type Type
	// Field is where the link was read, such as "spec.secretRef".
	Field string
	// Namespace is where the object is, if it has a namespace. It is empty if a
	// cluster-scoped referrer does not say.
	Namespace, Name string
	// Certain says that the field is known to name an object, which ought to exist.
	Certain bool

	// kind is the object's kind, if the field says. Without one, stem is a word that
	// the kind is named after.
	kind, stem string
	// group is the object's API group if exactGroup, and otherwise one of its project's.
	group      string
	exactGroup bool
	// anyKind lets a name with no telling stem mean any kind of the group.
	anyKind bool
}

// Kind returns the kind that a link from the catalog names.
func (l Link) Kind() schema.GroupKind { return schema.GroupKind{Group: l.group, Kind: l.kind} }

// Of returns the links of an object, given as decoded JSON, in a stable order.
func Of(catalog *wellknown.Catalog, kind schema.GroupKind, object map[string]any) []Link {
	var found []Link
	add := func(linkType Type, field wellknown.Path, to wellknown.ObjectName) {
		found = append(found, Link{
			Type: linkType, Field: string(field), Namespace: to.Namespace, Name: to.Name, Certain: true,
			kind: to.Kind, group: to.Group, exactGroup: true,
		})
	}
	finalizers, _, _ := unstructured.NestedStringSlice(object, "metadata", "finalizers")
	inventory := catalog.Inventory(kind, finalizers)
	if inventory != nil && inventory.IsLocal(object) {
		for _, managed := range inventory.Objects(object) {
			add(Manages, inventory.Path, managed)
		}
	}
	known := len(found)
	for _, reference := range catalog.References(kind) {
		for _, referent := range reference.Objects(object) {
			add(RefersTo, reference.Path, referent)
		}
	}

	// What the catalog has read is not read again by its shape.
	covered := map[string]bool{}
	for _, link := range found[known:] {
		covered[link.Field] = true
	}
	if inventory != nil {
		covered[string(inventory.Path)] = true
	}
	for _, link := range byShape(kind.Group, object) {
		if !covered[link.Field] && !covered[link.Field+".name"] {
			found = append(found, link)
		}
	}
	return found
}

// Fit says how well a kind suits a link. Of the kinds that have an object of the
// link's name, those that fit best are meant.
type Fit int

// The fits, from worst to best.
const (
	NoFit       Fit = iota
	FitsGroup       // only by being of the referrer's API group
	FitsPartly      // the field is named after part of the kind, or the reverse
	FitsExactly     // the field says the kind, or is named after it
)

// Fit returns how well a kind suits the link.
func (l Link) Fit(kind schema.GroupKind) Fit {
	inProject := !l.exactGroup && SameProject(kind.Group, l.group)
	inGroup := kind.Group == l.group || inProject
	if l.kind != "" {
		// A typed reference that gives no group may mean a built-in kind.
		builtin := !l.exactGroup && apiclient.BuiltinGroup(kind.Group)
		groupFits := inGroup || builtin
		if strings.EqualFold(l.kind, kind.Kind) && groupFits {
			return FitsExactly
		}
		return NoFit
	}
	const shortestStem = 4
	name := strings.ToLower(kind.Kind)
	overlaps := strings.HasSuffix(name, l.stem) || strings.HasSuffix(l.stem, name)
	switch {
	case !inGroup:
		return NoFit
	case name == l.stem:
		return FitsExactly
	case min(len(name), len(l.stem)) >= shortestStem && overlaps:
		return FitsPartly
	case l.anyKind && kind.Group == l.group && !apiclient.BuiltinGroup(kind.Group):
		return FitsGroup
	}
	return NoFit
}

// Among returns those of the candidates that the link means.
func (l Link) Among(candidates []*apiclient.Object) (meant []*apiclient.Object) {
	best := FitsGroup
	for _, candidate := range candidates {
		inPlace := candidate.Namespace == l.Namespace || candidate.Namespace == "" || l.Namespace == ""
		if candidate.Name != l.Name || !inPlace {
			continue
		}
		fit := l.Fit(candidate.Resource.GroupKind())
		if fit > best {
			best, meant = fit, nil
		}
		if fit == best {
			meant = append(meant, candidate)
		}
	}
	return meant
}

// SameProject reports whether two API groups have one domain, as the groups of one
// project do.
func SameProject(a, b string) bool { return domainOf(a) == domainOf(b) }

func domainOf(group string) string {
	parts := strings.Split(group, ".")
	keep := 2
	if strings.HasSuffix(group, "k8s.io") || strings.HasSuffix(group, "kubernetes.io") {
		keep = 3 // many projects share these
	}
	return strings.Join(parts[max(0, len(parts)-keep):], ".")
}

// Group returns the group that a link gives, or else that of its referrer.
func (l Link) Group() string { return l.group }
