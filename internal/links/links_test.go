package links_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// cluster is what the links of a case can resolve to, as KIND[.GROUP]/NAMESPACE/NAME.
var cluster = []string{
	"Secret/shop/main", "Secret/vault/main", "ConfigMap/shop/main", "ServiceAccount/shop/main", "Service/shop/main",
	"Deployment.apps/shop/main", "PersistentVolumeClaim/shop/main",
	"Database.db.example.com/shop/main", "ProviderConfig.cloud.example.com//main", "ClusterIssuer.db.example.com//other",
	"Database.example.org/shop/main", "AppProject.argoproj.io/shop/main",
}

// resolve returns what an object's links of one type mean in the cluster.
func resolve(t *testing.T, kind, object string, linkType links.Type) string {
	t.Helper()
	decoded := map[string]any{"metadata": map[string]any{"namespace": "shop"}}
	if err := yaml.Unmarshal([]byte(object), &decoded); err != nil {
		t.Fatal(err)
	}
	var candidates []*apiclient.Object
	for _, entry := range cluster {
		parts := strings.Split(entry, "/")
		groupKind := schema.ParseGroupKind(parts[0])
		resource := &apiclient.Resource{Group: groupKind.Group, Kind: groupKind.Kind, Name: strings.ToLower(groupKind.Kind) + "s"}
		candidates = append(candidates, apiclient.NewObject(resource, metav1.ObjectMeta{Namespace: parts[1], Name: parts[2]}))
	}
	var meant []string
	for _, link := range links.Of(wellknown.Builtin(), schema.ParseGroupKind(kind), decoded) {
		for _, referent := range link.Among(candidates) {
			if link.Type == linkType {
				meant = append(meant, cluster[slices.Index(candidates, referent)])
			}
		}
	}
	return strings.Join(meant, " ")
}

func TestReferencesAreReadByShape(t *testing.T) {
	for spec, want := range map[string]string{
		`{secretRef: {name: main}}`: "Secret/shop/main",
		`{auth: {passwordSecretRef: {namespace: vault, name: main, key: k}}}`:           "Secret/vault/main",
		`{kind: Postgres, secretRef: {namespace: vault, name: main}}`:                   "Secret/vault/main",
		`{kind: Postgres, name: db, auth: {secretRef: {name: main}}}`:                   "Secret/shop/main",
		`{kind: Postgres, name: db, providerConfigRef: {name: main}}`:                   "ProviderConfig.cloud.example.com//main",
		`{kind: Postgres, providerConfigRef: {name: main}}`:                             "ProviderConfig.cloud.example.com//main",
		`{kind: Postgres, name: db, providerConfigName: main}`:                          "ProviderConfig.cloud.example.com//main",
		`{credentialsSecret: vault/main}`:                                               "Secret/vault/main",
		`{data: [{secretRef: {name: main}}]}`:                                           "Secret/shop/main",
		`{metadata: [{name: password, secretKeyRef: {name: main, key: k}}]}`:            "Secret/shop/main",
		`{secretRef: {name: vault/main}}`:                                               "Secret/vault/main",
		`{tlsSecretName: main}`:                                                         "Secret/shop/main",
		`{secretName: main, secretNamespace: vault}`:                                    "Secret/vault/main",
		`{auth: {secretName: main, namespace: vault}}`:                                  "Secret/shop/main Secret/vault/main",
		`{auth: {secretRef: {name: main}, namespace: vault}}`:                           "Secret/shop/main Secret/vault/main",
		`{adminSecretRef: {Name: main, Namespace: vault}}`:                              "Secret/vault/main",
		`{a.io/auth-secret-name: main, a.io/auth-secret-namespace: vault}`:              "Secret/vault/main",
		`{secret_name: main, secret_namespace: vault}`:                                  "Secret/vault/main",
		`{secretRef: {name: main}, secretNamespace: vault}`:                             "Secret/vault/main",
		`{secretRef: main, secretRefNamespace: vault}`:                                  "Secret/vault/main",
		`{auth: {secret: main, namespace: vault}}`:                                      "Secret/shop/main Secret/vault/main",
		`{of: {kind: Absent, name: a, namespace: vault, secretRef: {name: main}}}`:      "Secret/shop/main Secret/vault/main",
		`{credentialsSecretRef: vault/main}`:                                            "Secret/vault/main",
		`{imagePullSecrets: [{name: main}]}`:                                            "Secret/shop/main",
		`{env: [{name: X, valueFrom: {configMapKeyRef: {name: main, key: k}}}]}`:        "ConfigMap/shop/main",
		`{serviceAccountName: main}`:                                                    "ServiceAccount/shop/main",
		`{claimName: main}`:                                                             "PersistentVolumeClaim/shop/main",
		`{target: {apiVersion: apps/v1, kind: Deployment, name: main}}`:                 "Deployment.apps/shop/main",
		`{valuesFrom: [{kind: ConfigMap, name: main}]}`:                                 "ConfigMap/shop/main",
		`{source: {kind: Database, name: main}}`:                                        "Database.db.example.com/shop/main",
		`{source: {apiGroup: example.org, kind: Database, name: main}}`:                 "Database.example.org/shop/main",
		`{of: {apiVersion: example.org/v1, kind: Database, resourceRef: {name: main}}}`: "Database.example.org/shop/main Database.db.example.com/shop/main",
		`{providerConfigRef: {name: main}}`:                                             "ProviderConfig.cloud.example.com//main",
		`{databaseName: main}`:                                                          "Database.db.example.com/shop/main",
		`{database: main}`:                                                              "Database.db.example.com/shop/main",
		`{issuerRef: {name: other}}`:                                                    "ClusterIssuer.db.example.com//other",
		`{dependsOn: [{name: main}]}`:                                                   "Database.db.example.com/shop/main",

		`{name: main, branch: main}`:                      "",
		`{containers: [{name: main, image: main}]}`:       "",
		`{selector: {matchLabels: {database: main}}}`:     "",
		`{secretRef: {name: absent}}`:                     "",
		`{secretRef: {namespace: elsewhere, name: main}}`: "",
		`{secretRef: [1, null, {name: 2}], secret: {}}`:   "",
	} {
		if got := resolve(t, "Backup.db.example.com", "spec: "+spec, links.RefersTo); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestAnyFieldThatNamesAnotherNamespaceIsALink(t *testing.T) {
	spec := map[string]any{"namespace": "shop", "namespaceName": "a", "namespaceRef": map[string]any{"name": "b"}, "targetNamespace": "c", "watchNamespaces": []any{"d,e"}}

	found := links.Of(wellknown.Builtin(), schema.GroupKind{Group: "example.com", Kind: "Runner"}, map[string]any{"metadata": map[string]any{"namespace": "shop"}, "spec": spec})

	var namespaces []string
	for _, link := range found {
		if link.Type == links.LooksIn {
			namespaces = append(namespaces, link.Namespace)
		}
	}
	if !slices.Equal(namespaces, []string{"a", "b", "c", "d", "e"}) {
		t.Errorf("got %v", namespaces)
	}
}

func TestAnnotationRefersWithinTheProjectOfItsPrefix(t *testing.T) {
	got := resolve(t, "Job.batch", `metadata: {namespace: shop, annotations: {example.org/database-name: main, database-name: main}}`, links.RefersTo)

	if got != "Database.example.org/shop/main" {
		t.Errorf("got %q", got)
	}
}

func TestCatalogNamesTheReferencesThatHaveNoShape(t *testing.T) {
	if got := resolve(t, "Application.argoproj.io", `spec: {project: main}`, links.RefersTo); got != "AppProject.argoproj.io/shop/main" {
		t.Errorf("got %q", got)
	}
}

func TestAManagerManagesItsInventoryWhetherOrNotItPrunes(t *testing.T) {
	const manager = `{spec: {prune: false}, status: {inventory: {entries: [{id: shop_main_apps_Deployment}]}}}`
	if got := resolve(t, "Kustomization.kustomize.toolkit.fluxcd.io", manager, links.Manages); got != "Deployment.apps/shop/main" {
		t.Errorf("got %q", got)
	}
}

// A link that is certain is reported when its object is missing, and so has to be no secret.
func TestValueThatMayBeTheSecretItselfIsNotCertain(t *testing.T) {
	for key, want := range map[string]bool{"clientSecret": false, "clientSecretName": true} {
		found := links.Of(wellknown.Builtin(), schema.GroupKind{Group: "example.com", Kind: "Login"}, map[string]any{"spec": map[string]any{key: "abc"}})
		if len(found) != 1 || found[0].Certain != want {
			t.Errorf("%s: got %+v", key, found)
		}
	}
}

func TestCSIPlugin(t *testing.T) {
	for pod, want := range map[string]struct {
		drivers  string
		isPlugin bool
	}{
		`containers: [{args: [--kubelet-registration-path=/var/lib/kubelet/plugins/disk.example.com/csi.sock]}]`:                              {"disk.example.com", true},
		`containers: [{args: ["--kubelet-registration-path=$(SOCKET)"], env: [{name: SOCKET, value: /k/plugins/disk.example.com/csi.sock}]}]`: {"disk.example.com", true},
		`volumes: [{hostPath: {path: /var/lib/kubelet/plugins_registry}}, {hostPath: {path: /var/lib/kubelet/plugins/disk}}]`:                 {"", true},
		`volumes: [{hostPath: {path: /var/log}}]`: {"", false},
	} {
		var spec corev1.PodSpec
		if err := yaml.Unmarshal([]byte(pod), &spec); err != nil {
			t.Fatal(err)
		}
		if drivers, isPlugin := links.CSIPlugin(&spec); strings.Join(drivers, " ") != want.drivers || isPlugin != want.isPlugin {
			t.Errorf("%s: got %v, %t", pod, drivers, isPlugin)
		}
	}
}
