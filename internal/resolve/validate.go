package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
)

// ValidateTargets checks what can be checked without a cluster.
func ValidateTargets(targets []kubegone.Target) error {
	for _, target := range targets {
		if err := validate(target); err != nil {
			return invalid(target, err)
		}
	}
	return nil
}

func validateFilter(f *kubegone.Filter) error {
	switch {
	case f == nil:
	case f.OlderThan < 0:
		return fmt.Errorf("the age %s is negative", f.OlderThan)
	case f.Except != nil && len(f.Except) == 0:
		return errors.New("its exceptions are empty; to except nothing, leave them out")
	}
	return nil
}

// validateWide checks a target that is not about one type.
func validateWide(t kubegone.Target) error {
	namespaced := t.Namespace != "" || t.DefaultNamespace != ""
	narrowed := t.Type+t.Group+t.Version+t.Kind+t.Name+t.FieldSelector != "" || t.All
	unfitForRelease := narrowed || t.AllKinds || t.AllNamespaces || t.LabelSelector != ""
	unfitForAllKinds := narrowed || strings.TrimSpace(t.LabelSelector) == ""
	switch {
	case t.HelmRelease != "" && unfitForRelease:
		return errors.New("a Helm release takes a namespace, and no type, name or selector")
	case t.AllKinds && unfitForAllKinds:
		return errors.New("all kinds take a label selector, and no type, name or field selector")
	case !namespaced && !t.AllNamespaces:
		return errors.New("no namespace was given")
	case t.HelmRelease != "":
		return helm.CheckName(t.HelmRelease)
	}
	return nil
}

func isWide(t kubegone.Target) bool { return t.AllKinds || t.HelmRelease != "" }

func validate(t kubegone.Target) error {
	err := validateFilter(t.Filter)
	if err == nil && isWide(t) {
		err = validateWide(t)
	}
	selects := t.All || t.LabelSelector != "" || t.FieldSelector != ""
	switch {
	case err != nil:
		return err
	case t.Type == "" && t.Kind == "" && !isWide(t):
		return errors.New("it has neither a type nor a kind")
	case t.Type != "" && t.Kind+t.Group+t.Version != "":
		return errors.New("it has both a type and a kind; give one of them")
	case t.Group != "" && len(content.IsDNS1123Subdomain(t.Group)) > 0:
		return fmt.Errorf("%q cannot be an API group", t.Group)
	case t.Name != "" && selects:
		return errors.New("it has both a name and a selector")
	case t.Name != "" && t.AllNamespaces:
		return errors.New("a name cannot be looked for in all namespaces")
	case t.Name == "" && t.UID != "":
		return errors.New("it has a UID but no name")
	}
	for _, namespace := range []string{t.Namespace, t.DefaultNamespace} {
		if namespace != "" && len(content.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q cannot be the name of a namespace", namespace)
		}
	}
	if t.HelmRelease != "" {
		return nil
	}
	if t.Name != "" {
		return apiclient.CheckName(t.Name)
	}
	byLabel, err := labels.Parse(t.LabelSelector)
	if err != nil {
		return fmt.Errorf("label selector: %w", err)
	}
	byField, err := fields.ParseSelector(t.FieldSelector)
	switch empty := err == nil && byLabel.Empty() && byField.Empty(); {
	case err != nil:
		return fmt.Errorf("field selector: %w", err)
	case empty && !t.All:
		return errors.New("its name and selectors are empty; to mean every object, ask for all")
	case !empty && t.All:
		return errors.New("it has a selector and also asks for all")
	}
	return nil
}

func invalid(t kubegone.Target, err error) error {
	what := cmp.Or(t.Type, strings.ToLower(t.Kind), "a target")
	if t.Name != "" {
		what += "/" + t.Name
	}
	if t.HelmRelease != "" {
		what = "Helm release " + t.HelmRelease
	}
	if t.Source != "" {
		what = t.Source + ": " + what
	}
	return operation.Invalid("%s", text.Printable(what+": "+err.Error()))
}
