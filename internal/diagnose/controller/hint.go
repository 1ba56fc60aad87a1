// Package controller finds the controller behind a finalizer. Kubernetes
// records no such link, so it is pieced together from the field manager that
// added the finalizer, the finalizer's domain, the catalog, and the accounts
// that RBAC lets update the object.
package controller

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Hint is what an object says about one finalizer's controller. Objects with
// equal clues have the same controller.
type Hint struct {
	Finalizer string
	// Manager is the field manager that added the finalizer. Clients choose
	// their own name, so it is a hint.
	Manager   string
	Resource  *apiclient.Resource
	Namespace string
}

// HintOf returns the clue for one of object's finalizers.
func HintOf(object *apiclient.Object, finalizer string) Hint {
	hint := Hint{Finalizer: finalizer, Resource: object.Resource, Namespace: object.Namespace}
	// The field set's key is v: and the value as JSON, itself a JSON string.
	value, _ := json.Marshal(finalizer)
	key, _ := json.Marshal("v:" + string(value))
	for _, entry := range object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, key) && !hint.Named() {
			hint.Manager = entry.Manager
		}
	}
	return hint
}

// Foreign returns the object's finalizers that the control plane does not
// remove, and that therefore need some workload to stay alive.
func Foreign(object *apiclient.Object) []string {
	return slices.DeleteFunc(slices.Clone(object.Finalizers), wellknown.ControlPlane)
}

// Hints returns the clue for each of the object's foreign finalizers.
func Hints(object *apiclient.Object) []Hint {
	var hints []Hint
	for _, finalizer := range Foreign(object) {
		hints = append(hints, HintOf(object, finalizer))
	}
	return hints
}

var (
	// tools apply manifests, finalizers included, and remove none of them.
	tools = []string{"kubectl", "helm", "terraform", "pulumi", "kapp", "argocd-controller", "kustomize-controller", "helm-controller", "before-first-apply", wellknown.FieldManager}
	// libraries are the names that clients get when they choose none.
	libraries = []string{"go-http-client", "openapi-generator", "okhttp", "fabric8-kubernetes-client", "kopf", "python", "unknown", "main", "app"}
	// roles say that a workload is a controller, and not which one.
	roles = []string{"controller", "operator", "manager", "provisioner", "attacher", "provider", "broker"}
	// filler is what else many unrelated names have in common.
	filler = []string{"finalizer", "k8", "kubernete", "io", "com", "org", "net", "dev", "sh", "example", "system", "x", "api", "cluster"}
)

func isTool(manager string) bool {
	manager = strings.ToLower(manager)
	return slices.Contains(tools, manager) || strings.HasPrefix(manager, "kubectl-")
}

// Named reports whether the manager's name says anything about the controller.
func (c Hint) Named() bool {
	if entry, known := wellknown.LookupFinalizer(c.Finalizer); known && slices.Contains(entry.Workloads, c.Manager) {
		return true
	}
	return !isTool(c.Manager) && !slices.Contains(libraries, strings.ToLower(c.Manager)) && len(distinctive(c.Manager)) > 0
}

func (c Hint) domain() string {
	domain, _, _ := strings.Cut(c.Finalizer, "/")
	return domain
}

// guest reports whether a named controller has put a finalizer of its own domain
// on another project's kind.
func (c Hint) guest() bool {
	domain, group := distinctive(c.domain()), distinctive(c.Resource.Group)
	return c.Resource.Custom() && c.Named() && strings.Contains(c.Finalizer, "/") && len(domain) > 0 &&
		!slices.ContainsFunc(domain, func(word string) bool { return slices.Contains(group, word) })
}

// likeness is how strongly a name points at a clue's controller.
type likeness int

const (
	unlike  likeness = 0
	akin    likeness = 2 // a controller that is named for the finalizer's domain or the kind
	similar likeness = 3 // the catalog's name for it, or a controller named like the manager
	same    likeness = 4 // the manager's own name
)

func (c Hint) likeness(name string) likeness {
	have := words(name)
	isController := slices.ContainsFunc(have, func(word string) bool { return slices.Contains(roles, word) })
	hasAll := func(wanted []string) bool {
		return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(word string) bool { return !slices.Contains(have, word) })
	}
	entry, _ := wellknown.LookupFinalizer(c.Finalizer)
	domain := distinctive(c.domain())
	switch {
	case c.Named() && (containsRun(have, words(c.Manager)) || isController && len(distinctive(name)) > 0 && containsRun(words(c.Manager), have)):
		return same
	case slices.ContainsFunc(entry.Workloads, func(usual string) bool { return containsRun(have, words(usual)) }),
		c.Named() && isController && hasAll(distinctive(c.Manager)):
		return similar
	case isController && (hasAll(domain[:min(1, len(domain))]) || c.Resource.Custom() && !c.guest() && hasAll(words(c.Resource.Kind))):
		return akin
	}
	return unlike
}

// words splits a name, and makes each word singular in the crudest way, which
// is enough to compare two names treated alike.
func words(name string) []string {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, part := range parts {
		parts[i] = strings.TrimSuffix(part, "s")
	}
	return parts
}

func distinctive(name string) []string {
	return slices.DeleteFunc(words(name), func(word string) bool { return slices.Contains(roles, word) || slices.Contains(filler, word) })
}

func containsRun(words, run []string) bool {
	for i := 0; len(run) > 0 && i+len(run) <= len(words); i++ {
		if slices.Equal(words[i:i+len(run)], run) {
			return true
		}
	}
	return false
}
