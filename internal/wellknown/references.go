package wellknown

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Reference is a field that names another object, where its shape does not show that.
type Reference struct {
	From Kind `yaml:",inline"`
	Path Path `yaml:"path"`
	To   Kind `yaml:"to"`
	// NamespacePath leads to the other object's namespace, if that can differ.
	NamespacePath Path `yaml:"namespacePath"`
	// AwaitedBy is the referrer's finalizer that waits for the other object to go.
	// An explanation of that finalizer follows the reference.
	AwaitedBy string `yaml:"awaitedBy"`
}

// References returns the entries for a kind of referrer, one for each path.
func (c *Catalog) References(from schema.GroupKind) []*Reference {
	var found []*Reference
	for _, entry := range c.entries.References {
		replaced := slices.ContainsFunc(found, func(earlier *Reference) bool { return earlier.Path == entry.Path })
		if entry.From.Is(from) && !replaced {
			found = append(found, entry)
		}
	}
	return found
}

// Referrers returns the kinds that have an entry which leads to a kind.
func (c *Catalog) Referrers(to schema.GroupKind) []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, entry := range c.entries.References {
		if entry.To.Is(to) && !slices.Contains(kinds, entry.From.GroupKind()) {
			kinds = append(kinds, entry.From.GroupKind())
		}
	}
	return kinds
}

// Objects returns what a referrer, as decoded JSON, names in the field. The
// namespace of a cluster-scoped object may be set, and means nothing.
func (r *Reference) Objects(referrer map[string]any) []ObjectName {
	namespace := Path("metadata.namespace").First(referrer)
	if r.NamespacePath != "" {
		namespace = cmp.Or(r.NamespacePath.First(referrer), namespace)
	}
	var objects []ObjectName
	for _, name := range r.Path.Strings(referrer) {
		objects = append(objects, ObjectName{r.To.GroupKind(), namespace, name})
	}
	return objects
}

func (r *Reference) validate() error {
	if r.To == (Kind{}) {
		return errors.New("to is missing")
	}
	return cmp.Or(r.From.validate(), r.Path.validate(), r.To.validate(), cmp.Or(r.NamespacePath, r.Path).validate())
}

// Order says that the objects that match First go before those that match Then.
type Order struct {
	First Pattern `yaml:"first"`
	Then  Pattern `yaml:"then"`
}

// Order returns every pair.
func (c *Catalog) Order() []*Order { return c.entries.Order }

func (o *Order) validate() error {
	switch {
	case o.First == Pattern{}, o.Then == Pattern{}:
		return errors.New("a pair needs both first and then")
	case o.First == o.Then:
		return errors.New("first and then are the same")
	}
	return cmp.Or(o.First.validate(), o.Then.validate())
}

// Pattern stands for the objects of a kind, narrowed by what else is set. In the
// namespace and the name, one * stands for anything.
type Pattern struct {
	Of        Kind   `yaml:",inline"`
	Namespace string `yaml:"namespace"`
	Name      string `yaml:"name"`
}

func (p Pattern) validate() error {
	if strings.Count(p.Namespace, "*") > 1 || strings.Count(p.Name, "*") > 1 {
		return errors.New("a name or a namespace can have only one *")
	}
	return p.Of.validate()
}

// Matches reports whether the pattern stands for an object.
func (p Pattern) Matches(object ObjectName) bool {
	return p.Of.Is(object.GroupKind) && matches(cmp.Or(p.Namespace, "*"), object.Namespace) && matches(cmp.Or(p.Name, "*"), object.Name)
}
