package wellknown_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	kustomization = "Kustomization.kustomize.toolkit.fluxcd.io"
	helmRelease   = "HelmRelease.helm.toolkit.fluxcd.io"
	application   = "Application.argoproj.io"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var fields map[string]any
	err := yaml.Unmarshal([]byte(text), &fields)
	if err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: fields}
}

func inventoryOf(kind string) *wellknown.Inventory {
	return wellknown.Builtin().Inventory(schema.ParseGroupKind(kind), nil)
}

func spelled(objects []wellknown.ObjectName) string {
	var names []string
	for _, object := range objects {
		names = append(names, fmt.Sprintf("%s %s/%s", object.GroupKind, object.Namespace, object.Name))
	}
	return strings.Join(names, ", ")
}

func TestWhatAManagerInstalled(t *testing.T) {
	const (
		entries   = `status: {inventory: {entries: [{id: shop_db__Secret}, {id: _shop__view_rbac.authorization.k8s.io_ClusterRole}, {id: junk}, 7]}}`
		resources = `status: {resources: [{group: apps, kind: Deployment, namespace: shop, name: cart}, {kind: Namespace, name: shop}]}`
	)
	for _, c := range []struct{ kind, manager, want string }{
		{kustomization, `{` + entries + `}`, "Secret shop/db, ClusterRole.rbac.authorization.k8s.io /shop:view"},
		{kustomization, `{spec: {kubeConfig: {secretRef: {name: edge}}}, ` + entries + `}`, ""},
		{kustomization, `{status: {inventory: none}}`, ""},
		{application, `{spec: {destination: {name: in-cluster}}, ` + resources + `}`, "Deployment.apps shop/cart, Namespace /shop"},
		{application, `{spec: {destination: {server: "https://edge.example.com"}}, ` + resources + `}`, ""},
		{"Subscription.operators.coreos.com", `{metadata: {namespace: ops}, status: {installedCSV: db.v1}}`, "ClusterServiceVersion.operators.coreos.com ops/db.v1"},
	} {
		entry, manager, got := inventoryOf(c.kind), decode(t, c.manager).Object, ""
		if entry.IsLocal(manager) {
			got = spelled(entry.Objects(manager))
		}
		if got != c.want {
			t.Errorf("%s lists %q, want %q", c.manager, got, c.want)
		}
	}
}

func TestWhenAManagerPrunes(t *testing.T) {
	const flux = "finalizers.fluxcd.io"
	for _, c := range []struct {
		kind, finalizer, spec string
		want                  bool
	}{
		{kustomization, flux, `prune: true`, true},
		{kustomization, flux, `prune: false`, false},
		{kustomization, "", `prune: true`, false},
		{kustomization, flux, `prune: true, suspend: true`, false},
		{kustomization, flux, `prune: true, deletionPolicy: Orphan`, false},
		{kustomization, flux, `prune: false, deletionPolicy: WaitForTermination`, true},
		{helmRelease, flux, `suspend: false`, true},
		{application, "resources-finalizer.argocd.argoproj.io/background", ``, true},
		{application, "post-delete-finalizer.argocd.argoproj.io", ``, false},
		{"Subscription.operators.coreos.com", flux, `prune: true`, false},
	} {
		manager := decode(t, fmt.Sprintf(`{metadata: {finalizers: [%s]}, spec: {%s}}`, c.finalizer, c.spec))
		if got := inventoryOf(c.kind).Prunes(manager.Object); got != c.want {
			t.Errorf("a %s with %q and {%s} prunes: %t, want %t", c.kind, c.finalizer, c.spec, got, c.want)
		}
	}
}

func TestWhatAManagerSpares(t *testing.T) {
	const owned = `labels: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: ops}`
	manager := decode(t, `{metadata: {namespace: ops, name: shop}, spec: {destination: {name: in-cluster}}}`)
	for _, c := range []struct {
		manager, kind, metadata string
		want                    bool
	}{
		{kustomization, "Secret", owned, false},
		{kustomization, "Secret", owned + `, annotations: {helm.sh/resource-policy: keep}`, false},
		{kustomization, "Secret", owned + `, annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}`, true},
		{kustomization, "Secret", strings.Replace(owned, "shop", "other", 1), true},
		{helmRelease, "Secret", `annotations: {meta.helm.sh/release-name: shop}`, false},
		{helmRelease, "CustomResourceDefinition.apiextensions.k8s.io", ``, true},
		{application, "Secret", ``, false},
		{application, "Secret", `annotations: {argocd.argoproj.io/tracking-id: "shop:/Secret:shop/a"}`, false},
		{application, "Secret", `annotations: {argocd.argoproj.io/tracking-id: "other:/Secret:shop/a"}`, true},
		{application, "Secret", `annotations: {argocd.argoproj.io/sync-options: "Prune=false, Delete=false"}`, true},
		{application, "Secret", `annotations: {argocd.argoproj.io/sync-options: "delete=false"}`, false},
		{application, "Secret", `annotations: {argocd.argoproj.io/sync-options: "Prune=false"}`, false},
		{application, "Secret", `annotations: {helm.sh/resource-policy: keep}`, true},
		{application, "CustomResourceDefinition.apiextensions.k8s.io", ``, true},
	} {
		object := decode(t, `{metadata: {`+c.metadata+`}}`)
		if got := inventoryOf(c.manager).Fate(manager.Object, schema.ParseGroupKind(c.kind), object) == wellknown.Spared; got != c.want {
			t.Errorf("a %s spares a %s with {%s}: %t, want %t", c.manager, c.kind, c.metadata, got, c.want)
		}
	}
}

func TestASharedLabelAloneDoesNotProveThatAnotherClustersManagerPrunes(t *testing.T) {
	manager := decode(t, `{metadata: {name: certs}, spec: {destination: {server: "https://other.example.com"}}}`)
	for metadata, want := range map[string]wellknown.Fate{
		`labels: {app.kubernetes.io/instance: certs}`:                        wellknown.PerhapsPruned,
		`annotations: {argocd.argoproj.io/tracking-id: "certs:/Secret:a/b"}`: wellknown.Pruned,
	} {
		if got := inventoryOf(application).Fate(manager.Object, schema.GroupKind{Kind: "Secret"}, decode(t, `{metadata: {`+metadata+`}}`)); got != want {
			t.Errorf("{%s}: got %v, want %v", metadata, got, want)
		}
	}
}

func TestReferences(t *testing.T) {
	catalog := with(t, `
references:
- {kind: Pod, path: "metadata.annotations[example.com/key]", namespacePath: spec.vault, to: {kind: Secret}}
- {group: argoproj.io, kind: Application, path: spec.project, to: {kind: Namespace}}`)
	for _, c := range []struct{ kind, referrer, want string }{
		{"ClusterQueue.kueue.x-k8s.io", `{spec: {resourceGroups: [{flavors: [{name: a}]}, {flavors: [{name: b}]}]}}`, "ResourceFlavor.kueue.x-k8s.io /a, ResourceFlavor.kueue.x-k8s.io /b"},
		{"Pod", `{metadata: {namespace: shop, annotations: {example.com/key: a}}}`, "Secret shop/a"},
		{"Pod", `{metadata: {namespace: shop, annotations: {example.com/key: a}}, spec: {vault: keys}}`, "Secret keys/a"},
		{application, `{spec: {project: shop}}`, "Namespace /shop"},
	} {
		var objects []wellknown.ObjectName
		for _, reference := range catalog.References(schema.ParseGroupKind(c.kind)) {
			objects = append(objects, reference.Objects(decode(t, c.referrer).Object)...)
		}
		if got := spelled(objects); got != c.want {
			t.Errorf("%s refers to %q, want %q", c.referrer, got, c.want)
		}
	}
	referrers := catalog.Referrers(schema.ParseGroupKind("ResourceFlavor.kueue.x-k8s.io"))
	if len(referrers) != 1 || referrers[0].Kind != "ClusterQueue" {
		t.Errorf("a ResourceFlavor is referred to by %v", referrers)
	}
}

func TestOrderPatterns(t *testing.T) {
	pair := with(t, `{order: [{first: {group: apps, kind: Deployment, namespace: shop, name: "worker-*"}, then: {kind: Secret}}]}`).Order()[0]
	deployment, secret := schema.ParseGroupKind("Deployment.apps"), schema.GroupKind{Kind: "Secret"}
	for object, want := range map[wellknown.ObjectName][2]bool{
		{GroupKind: deployment, Namespace: "shop", Name: "worker-1"}: {true, false},
		{GroupKind: deployment, Namespace: "shop", Name: "cart"}:     {false, false},
		{GroupKind: deployment, Namespace: "ops", Name: "worker-1"}:  {false, false},
		{GroupKind: secret, Namespace: "shop", Name: "worker-1"}:     {false, true},
	} {
		if got := [2]bool{pair.First.Matches(object), pair.Then.Matches(object)}; got != want {
			t.Errorf("%+v matches first and then: %v, want %v", object, got, want)
		}
	}
}
