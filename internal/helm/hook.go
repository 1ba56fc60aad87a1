package helm

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Hook is an object that is created before or after a release's objects are deleted.
type Hook struct {
	Object *unstructured.Unstructured
	// These are its delete policies.
	DeleteBeforeCreation, DeleteOnSuccess, DeleteOnFailure bool
}

// IsHook reports whether a live object was created as a hook.
func IsHook(object *metav1.ObjectMeta) bool { return object.Annotations["helm.sh/hook"] != "" }

type event string

const (
	preDelete  event = "pre-delete"
	postDelete event = "post-delete"
)

type storedHook struct {
	Name           string   `json:"name"`
	Manifest       string   `json:"manifest"`
	Events         []event  `json:"events"`
	Weight         int      `json:"weight"`
	DeletePolicies []string `json:"delete_policies"`
	LastRun        struct {
		Phase string `json:"phase"`
	} `json:"last_run"`
}

// precedesDelete reports whether it is a pre-delete hook that has yet to succeed.
func (h storedHook) precedesDelete() bool {
	return slices.Contains(h.Events, preDelete) && h.LastRun.Phase != "Succeeded"
}

// hooks returns the hooks of an event by weight, then by name, then as stored,
// which is by kind.
func (p *parser) hooks(all []storedHook, when event) ([]Hook, error) {
	chosen := slices.DeleteFunc(slices.Clone(all), func(h storedHook) bool { return !slices.Contains(h.Events, when) })
	slices.SortStableFunc(chosen, func(a, b storedHook) int { return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name)) })
	var hooks []Hook
	for _, hook := range chosen {
		objects, err := p.parse(hook.Manifest)
		if err != nil {
			return nil, fmt.Errorf("is damaged: in a %s hook, %w", when, err)
		}
		for _, object := range objects {
			hooks = append(hooks, Hook{
				Object:               object,
				DeleteBeforeCreation: len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, "before-hook-creation"),
				DeleteOnSuccess:      slices.Contains(hook.DeletePolicies, "hook-succeeded"),
				DeleteOnFailure:      slices.Contains(hook.DeletePolicies, "hook-failed"),
			})
		}
	}
	return hooks, nil
}
