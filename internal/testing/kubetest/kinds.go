package kubetest

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

// A kind is a discovered resource, with its Group and Version filled in.
type kind metav1.APIResource

func (k kind) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Name}
}

func (k kind) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}
}

func (k kind) answersTo(name string) bool {
	return strings.EqualFold(name, k.Kind) || name == k.Name || slices.Contains(k.ShortNames, name)
}

// Resource returns the resource of a kind, named as in an address.
func (e *Env) Resource(kindName string) schema.GroupVersionResource {
	e.t.Helper()
	return e.kindNamed(kindName).resource()
}

func (e *Env) kindNamed(qualified string) kind {
	e.t.Helper()
	name, group, hasGroup := strings.Cut(e.Expand(qualified), ".")
	found, ok := e.findKind(func(k kind) bool {
		if hasGroup {
			return k.Group == group && k.answersTo(name)
		}
		anotherTests := strings.HasSuffix(k.Group, groupSuffix) && !e.owns(k)
		return !anotherTests && k.answersTo(name)
	})
	if !ok {
		e.t.Fatalf("the server has no kind %q", qualified)
	}
	return found
}

func (e *Env) owns(k kind) bool { return strings.Contains(k.Group, e.Namespace) }

// findKind asks the server only if no known kind matches. Kinds are never
// forgotten, so that an object can be found to be gone after its CRD is.
func (e *Env) findKind(matches func(kind) bool) (kind, bool) {
	e.t.Helper()
	if found, ok := e.knownKind(matches); ok {
		return found, true
	}
	e.discover()
	return e.knownKind(matches)
}

func (e *Env) knownKind(matches func(kind) bool) (kind, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := slices.IndexFunc(e.kinds, func(k kind) bool { return e.owns(k) && matches(k) })
	if i < 0 {
		i = slices.IndexFunc(e.kinds, matches)
	}
	if i < 0 {
		return kind{}, false
	}
	return e.kinds[i], true
}

// discover returns the kinds that are served now, preferred versions first,
// and adds them to those known.
func (e *Env) discover() []kind {
	e.t.Helper()
	_, lists, err := e.Clientset.Discovery().ServerGroupsAndResources()
	if !discovery.IsGroupDiscoveryFailedError(err) {
		e.must(err, "discovering kinds")
	}
	var served []kind
	current := map[schema.GroupVersionResource]bool{}
	for _, list := range lists {
		groupVersion, err := schema.ParseGroupVersion(list.GroupVersion)
		e.must(err, "discovering kinds")
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				resource.Group, resource.Version = groupVersion.Group, groupVersion.Version
				served = append(served, kind(resource))
				current[kind(resource).resource()] = true
			}
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.kinds = slices.Concat(served, slices.DeleteFunc(e.kinds, func(k kind) bool { return current[k.resource()] }))
	return served
}

// client returns the client for a kind, in the test's namespace unless another is given.
func (e *Env) client(k kind, namespace string) dynamic.ResourceInterface {
	if !k.Namespaced {
		return e.Dynamic.Resource(k.resource())
	}
	return e.Dynamic.Resource(k.resource()).Namespace(cmp.Or(namespace, e.Namespace))
}

// locate resolves an address.
func (e *Env) locate(address string) (client dynamic.ResourceInterface, name string) {
	e.t.Helper()
	parts := strings.Split(e.Expand(address), "/")
	if len(parts) == 2 {
		parts = slices.Insert(parts, 0, e.Namespace)
	}
	if len(parts) != 3 || slices.Contains(parts, "") {
		e.t.Fatalf("address %q is neither kind/name nor namespace/kind/name", address)
	}
	return e.client(e.kindNamed(parts[1]), parts[0]), parts[2]
}
