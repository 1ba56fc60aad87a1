package wellknown

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kind is a group and kind as an entry spells them. An empty group is the core group.
type Kind struct {
	Group string `yaml:"group"`
	Kind  string `yaml:"kind"`
}

// GroupKind returns k as apimachinery's type.
func (k Kind) GroupKind() schema.GroupKind { return schema.GroupKind(k) }

// Is reports whether k stands for a kind. Capitals make no difference, since an entry that
// got one wrong would otherwise match nothing, and nobody would notice.
func (k Kind) Is(kind schema.GroupKind) bool {
	return k.Group == kind.Group && strings.EqualFold(k.Kind, kind.Kind)
}

// covers is for the entries where a group alone stands for all of its kinds, and
// nothing for every kind.
func (k Kind) covers(kind schema.GroupKind) bool {
	return k == Kind{} || k == Kind{Group: kind.Group} || k.Is(kind)
}

func (k Kind) validate() error {
	if k.Kind == "" {
		return errors.New("kind is missing")
	}
	return k.validateSpelling()
}

var kindName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// validateSpelling refuses the slips that would make an entry match nothing.
func (k Kind) validateSpelling() error {
	switch {
	case k.Group != "" && len(validation.IsDNS1123Subdomain(k.Group)) > 0:
		return fmt.Errorf("%q is not an API group; write it without a version, such as apps", k.Group)
	case k.Group == "core", k.Group == "v1":
		return fmt.Errorf("%q is not an API group; leave group out for the core group", k.Group)
	case k.Kind == "":
		return nil
	case !kindName.MatchString(k.Kind):
		return fmt.Errorf("%q is not a kind; write it as a manifest does, such as ConfigMap", k.Kind)
	case k.Group == "" && !scheme.Scheme.Recognizes(corev1.SchemeGroupVersion.WithKind(k.Kind)):
		return fmt.Errorf("group is missing, and %s is not in the core group", k.Kind)
	}
	return nil
}

// ObjectName is an object as an entry or a field names it.
type ObjectName struct {
	schema.GroupKind
	Namespace, Name string
}
