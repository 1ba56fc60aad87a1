package wellknown

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OrderAnnotation is an annotation by which users have told another tool their order.
type OrderAnnotation struct {
	// Annotation is its key, in which one * stands for anything.
	Annotation string      `yaml:"annotation"`
	Syntax     OrderSyntax `yaml:"syntax"`
	// GroupAnnotation is the key that puts an object in a group, for [GroupRules].
	GroupAnnotation string `yaml:"groupAnnotation"`
}

// OrderSyntax is how the value of an [OrderAnnotation] is written.
type OrderSyntax string

const (
	// Needs lists GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME, which go after the object.
	Needs OrderSyntax = "needs"
	// AbsentFirst is state=absent,kind=…,name=…, which names what goes before the object.
	AbsentFirst OrderSyntax = "absentFirst"
	// Wave is a number. Objects with a higher one go first.
	Wave OrderSyntax = "wave"
	// GroupRules is "delete before deleting GROUP" or "delete after deleting GROUP".
	GroupRules OrderSyntax = "groupRules"
)

// OrderAnnotations returns every entry.
func (c *Catalog) OrderAnnotations() []*OrderAnnotation { return c.entries.OrderAnnotations }

// Keys returns the keys of an object's annotations that match a pattern, in order.
func Keys(object metav1.Object, pattern string) (keys []string) {
	for key := range object.GetAnnotations() {
		if matches(pattern, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (o *OrderAnnotation) validate() error {
	switch {
	case !slices.Contains([]OrderSyntax{Needs, AbsentFirst, Wave, GroupRules}, o.Syntax):
		return fmt.Errorf("syntax must be %s, %s, %s or %s", Needs, AbsentFirst, Wave, GroupRules)
	case (o.Syntax == GroupRules) != (o.GroupAnnotation != ""):
		return fmt.Errorf("groupAnnotation and the syntax %s go together", GroupRules)
	}
	return (&Marker{Annotation: o.Annotation}).validate()
}
