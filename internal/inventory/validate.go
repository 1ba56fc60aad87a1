package inventory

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

func validate(t kubegone.Target) error {
	switch {
	case t.Type == "" && t.Kind == "":
		return errors.New("it has neither a type nor a kind")
	case t.Type != "" && t.Kind+t.Group+t.Version != "":
		return errors.New("it has both a type and a kind; give one of them")
	case t.Group != "" && len(content.IsDNS1123Subdomain(t.Group)) > 0:
		return fmt.Errorf("%q cannot be an API group", t.Group)
	case t.Name != "" && (t.All || t.LabelSelector != "" || t.FieldSelector != ""):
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
	if t.Source != "" {
		what = t.Source + ": " + what
	}
	return operation.Invalid("%s", text.Printable(what+": "+err.Error()))
}
