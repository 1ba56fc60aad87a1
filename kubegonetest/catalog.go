package kubegonetest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// catalog knows the kinds that a fake can hold.
type catalog struct {
	scheme *runtime.Scheme
	mapper meta.RESTMapper
	// namespaced has the built-in kinds, and the custom ones that were declared.
	namespaced map[schema.GroupKind]bool
}

func newCatalog(scheme *runtime.Scheme, mapper meta.RESTMapper, clusterScoped []runtime.Object) catalog {
	c := catalog{scheme: scheme, mapper: mapper, namespaced: builtinScopes()}
	for _, object := range clusterScoped {
		kinds, _, err := scheme.ObjectKinds(object)
		if err != nil {
			panic(fmt.Sprintf("kubegonetest: the kind of a cluster-scoped %T is unknown: %v", object, err))
		}
		c.namespaced[kinds[0].GroupKind()] = false
	}
	return c
}

// builtinScopes reads the scopes off client-go's clientset, in which the way to a
// namespaced kind takes an argument: CoreV1().Pods(namespace), but CoreV1().Nodes().
func builtinScopes() map[schema.GroupKind]bool {
	namespaced := map[schema.GroupKind]bool{apiclient.CRDs.GroupKind(): false, apiclient.APIServices.GroupKind(): false}
	clientset := reflect.TypeFor[kubernetes.Interface]()
	for i := range clientset.NumMethod() {
		group := clientset.Method(i).Type.Out(0)
		for j := range group.NumMethod() {
			resource := group.Method(j)
			get, ok := resource.Type.Out(0).MethodByName("Get")
			if !ok || get.Type.Out(0).Kind() != reflect.Pointer {
				continue
			}
			if object, ok := reflect.New(get.Type.Out(0).Elem()).Interface().(runtime.Object); ok {
				kinds, _, _ := builtin.Scheme.ObjectKinds(object)
				for _, kind := range kinds {
					namespaced[kind.GroupKind()] = resource.Type.NumIn() == 1
				}
			}
		}
	}
	return namespaced
}

// kinds returns what is served, by group and with preferred versions first. It
// looks afresh, since the fake adds unstructured kinds to its scheme as it goes.
func (c catalog) kinds() []*apiclient.Resource {
	var kinds []*apiclient.Resource
	for kind, goType := range c.scheme.AllKnownTypes() {
		if kind.Version == runtime.APIVersionInternal || !reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.Object]()) {
			continue
		}
		plural, singular := meta.UnsafeGuessKindToResource(kind)
		namespaced, known := c.namespaced[kind.GroupKind()]
		resource := &apiclient.Resource{
			Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
			Name: plural.Resource, Singular: singular.Resource, Namespaced: namespaced || !known,
			Verbs: apiclient.CRDVerbs,
		}
		if mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err == nil {
			resource.Name = mapping.Resource.Resource
			resource.Namespaced = resource.Namespaced && mapping.Scope.Name() == meta.RESTScopeNameNamespace
		}
		// A scheme also has kinds that nothing stores, such as Scale, and groups that
		// no server has any more.
		isStored := known || resource.Custom()
		if isStored && kind.Group != "extensions" {
			kinds = append(kinds, resource)
		}
	}
	slices.SortFunc(kinds, func(a, b *apiclient.Resource) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version), strings.Compare(a.Name, b.Name))
	})
	return kinds
}

// discovery returns the aggregated document of the core group, or of all others.
func (c catalog) discovery(core bool) *discoveryv2.APIGroupDiscoveryList {
	list := &discoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"}}
	for _, kind := range c.kinds() {
		if core != (kind.Group == "") {
			continue
		}
		if n := len(list.Items); n == 0 || list.Items[n-1].Name != kind.Group {
			list.Items = append(list.Items, discoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: kind.Group}})
		}
		group := &list.Items[len(list.Items)-1]
		if n := len(group.Versions); n == 0 || group.Versions[n-1].Version != kind.Version {
			group.Versions = append(group.Versions, discoveryv2.APIVersionDiscovery{Version: kind.Version})
		}
		scope := discoveryv2.ScopeCluster
		if kind.Namespaced {
			scope = discoveryv2.ScopeNamespace
		}
		served := &group.Versions[len(group.Versions)-1]
		served.Resources = append(served.Resources, discoveryv2.APIResourceDiscovery{
			Resource: kind.Name, SingularResource: kind.Singular, Scope: scope, Verbs: kind.Verbs,
			ResponseKind: &metav1.GroupVersionKind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind},
		})
	}
	return list
}
