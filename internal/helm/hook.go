package helm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone/internal/lists"
)

// Hook is an object that is created before or after a release's objects are deleted.
type Hook struct {
	Object *unstructured.Unstructured
	// These are its delete policies.
	DeleteBeforeCreation, DeleteOnSuccess, DeleteOnFailure bool
}

const hookAnnotation = "helm.sh/hook"

// IsHook reports whether a live object was created as a hook.
func IsHook(object *metav1.ObjectMeta) bool { return object.Annotations[hookAnnotation] != "" }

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
		Phase       string `json:"phase"`
		CompletedAt string `json:"completed_at"`
	} `json:"last_run"`
}

// preDeleteDone returns when the last pre-delete hook ended, if they have all succeeded
// since an uninstall began. A hook of several events may last have run for another.
func preDeleteDone(hooks []storedHook, began time.Time) (done time.Time) {
	for _, hook := range hooks {
		if !slices.Contains(hook.Events, preDelete) {
			continue
		}
		done, _ = time.Parse(time.RFC3339, hook.LastRun.CompletedAt)
		if hook.LastRun.Phase != "Succeeded" || done.Before(began) {
			return time.Time{}
		}
	}
	return done
}

// hooks returns the hooks of an event by weight, then by name, then as stored,
// which is by kind.
func (p *parser) hooks(all []storedHook, when event) ([]Hook, error) {
	chosen := lists.Where(all, func(h storedHook) bool { return slices.Contains(h.Events, when) })
	slices.SortStableFunc(chosen, func(a, b storedHook) int { return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name)) })
	var hooks []Hook
	for _, hook := range chosen {
		objects, err := p.parse(hook.Manifest)
		if err != nil {
			return nil, fmt.Errorf("is damaged: in a %s hook, %w", when, err)
		}
		for _, object := range objects {
			if object.GetAnnotations()[hookAnnotation] == "" { // it is an item of a list, and a retry has to know it
				object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{hookAnnotation: string(when)}))
			}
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

// Name returns the hook's name, or what a generated one begins with.
func (h Hook) Name() string { return cmp.Or(h.Object.GetName(), h.Object.GetGenerateName()) }
