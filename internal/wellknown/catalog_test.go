package wellknown_test

import (
	"encoding/binary"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/wellknown"
)

func with(t *testing.T, file string) *wellknown.Catalog {
	t.Helper()
	catalog, err := wellknown.Builtin().With([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

func TestNarrowestFinalizerEntryIsUsed(t *testing.T) {
	for _, c := range []struct{ kind, finalizer, workload string }{
		{"Application.argoproj.io", "resources-finalizer.argocd.argoproj.io/background", "argocd-application-controller"},
		{"ApplicationSet.argoproj.io", "resources-finalizer.argocd.argoproj.io", "argocd-applicationset-controller"},
		{"ImagePolicy.image.toolkit.fluxcd.io", "finalizers.fluxcd.io", "image-reflector-controller"},
		{"ImageUpdateAutomation.image.toolkit.fluxcd.io", "finalizers.fluxcd.io", "image-automation-controller"},
		{"Node", "karpenter.sh/termination", "karpenter"},
		{"ConfigMap", "finalizers.fluxcd.io", ""},
		{"Node", "karpenter.sh/termination-later", ""},
		{"Node", "", ""},
	} {
		entry := wellknown.Builtin().Finalizer(schema.ParseGroupKind(c.kind), c.finalizer)
		if got := strings.Join(entry.Workloads, ","); got != c.workload {
			t.Errorf("%s on a %s is removed by %q, want %q", c.finalizer, c.kind, got, c.workload)
		}
	}
}

func TestOnlyKubernetesOwnControllersAreTheControlPlane(t *testing.T) {
	for finalizer, want := range map[string]bool{
		wellknown.ForegroundFinalizer:                 true,
		wellknown.ProvisionerFinalizer:                false,
		"service.kubernetes.io/load-balancer-cleanup": false,
		"orphanage.example.com/adopt":                 false,
	} {
		if got := wellknown.Builtin().Finalizer(schema.GroupKind{Kind: "Service"}, finalizer).ControlPlane; got != want {
			t.Errorf("%s: ControlPlane is %t, want %t", finalizer, got, want)
		}
	}
}

func TestEveryFinalizerIsReachableAndFitsItsSentences(t *testing.T) {
	for _, entry := range wellknown.Builtin().Finalizers() {
		found := wellknown.Builtin().Finalizer(entry.On.GroupKind(), entry.Name)
		if found.Name != entry.Name || found.On != entry.On || found.Description() != entry.Description() {
			t.Errorf("%s on %v is hidden by %s on %v", entry.Name, entry.On, found.Name, found.On)
		}
		risk := entry.Risk()
		if !strings.HasSuffix(risk, ".") || risk[:1] == strings.ToLower(risk[:1]) {
			t.Errorf("%s: %q is not a sentence", entry.Name, risk)
		}
		if entry.Remover == "" || strings.HasSuffix(entry.Description(), ".") {
			t.Errorf("%s: %q is not a clause on who removes it", entry.Name, entry.Description())
		}
	}
}

func TestUnconfirmedTextIsShownAsAGuess(t *testing.T) {
	entry := wellknown.Finalizer{WaitsFor: "a backup", IfForced: "The data stays.", Unconfirmed: true}
	if !strings.Contains(entry.Description(), "probably waits for a backup") || !strings.Contains(entry.Risk(), "guess") {
		t.Errorf("%q and %q read as facts", entry.Description(), entry.Risk())
	}
}

func TestCallersEntriesWinAndChangeNoOtherCatalog(t *testing.T) {
	node := schema.GroupKind{Kind: "Node"}
	catalog := with(t, `{finalizers: [{name: karpenter.sh/, prefix: true, remover: our fork}]}`)
	if got := catalog.Finalizer(node, "karpenter.sh/termination").Remover; got != "our fork" {
		t.Errorf("it is removed by %q, want the caller's entry", got)
	}
	if got := wellknown.Builtin().Finalizer(node, "karpenter.sh/termination").Remover; got != "Karpenter" {
		t.Errorf("the built-in catalog now says %q", got)
	}
	if !catalog.Finalizer(node, wellknown.OrphanFinalizer).ControlPlane {
		t.Error("the built-in entries are lost")
	}
}

func TestMarkers(t *testing.T) {
	catalog := with(t, `{keepMarkers: [{label: "*.example.com/retain"}]}`)
	for _, c := range []struct {
		annotation, label, value string
		keep, pause, gitOps      string
	}{
		{annotation: "argocd.argoproj.io/sync-options", value: "Prune=false, delete = FALSE", keep: "argocd.argoproj.io/sync-options: Delete=false"},
		{annotation: "helm.sh/resource-policy", value: "keeper", keep: "helm.sh/resource-policy: keeper"},
		{label: "kubegone/keep", value: "yes", keep: "kubegone/keep: yes"},
		{label: "kubegone/keep", value: "false"},
		{label: "helm.sh/resource-policy", value: "keep"},
		{label: "db.example.com/retain", keep: "db.example.com/retain"},
		{annotation: "crossplane.io/paused", value: "true", pause: "crossplane.io/paused"},
		{annotation: "crossplane.io/paused", value: "false"},
		{annotation: "cluster.x-k8s.io/paused", value: "false", pause: "cluster.x-k8s.io/paused"},
		{annotation: "argocd.argoproj.io/tracking-id", value: "shop:/ConfigMap:shop/a", gitOps: "the Argo CD application shop"},
		{label: "kustomize.toolkit.fluxcd.io/name"},
	} {
		object := &metav1.ObjectMeta{Annotations: map[string]string{c.annotation: c.value}, Labels: map[string]string{c.label: c.value}}
		got := []string{catalog.KeepMarker(object).String(), catalog.PauseMarker(object).Key, catalog.GitOps(object)}
		if want := []string{c.keep, c.pause, c.gitOps}; !slices.Equal(got, want) {
			t.Errorf("%s%s=%s reads as %q, want %q", c.annotation, c.label, c.value, got, want)
		}
	}
}

func TestBadFileNamesItsLine(t *testing.T) {
	const inventory = "inventories:\n- group: example.com\n  kind: Bundle\n  path: status.applied\n"
	for _, c := range []struct{ file, want string }{
		{"finalizer: []", `line 1: unknown field "finalizer"`},
		{"finalizers:\n- name: a\n  in-use: true", `line 3: unknown field "in-use"`},
		{"order: []\n---\norder:\n- first: {kind: Pod, title: a}", `line 4: unknown field "title"`},
		{"order: []\norder: []", `line 2: mapping key "order" already defined`},
		{"- name: a", "line 1: expected a mapping"},
		{"finalizers:\n- name: a\n  workloads: hunter2", "line 3: expected a list"},
		{"finalizers:\n- name: a\n  inUse: maybe", "line 3: expected true or false"},
		{"finalizers:\n- name: a\n-\n- name: b", "line 3: the entry is empty"},
		{"finalizers:\n- name: a\n- remover: b", "line 3: name is missing"},
		{"finalizers:\n- name: a b", "line 2: \"a b\" is not a finalizer's name"},
		{"finalizers:\n- {name: a, addedByOthers: true}", "line 2: addedByOthers needs"},
		{"finalizers:\n\t- name: a", "line 2: not valid YAML"},
		{"```yaml\norder: []\n```", "remove the Markdown fence"},
		{"fieldManagers:\n- {names: [a], are: bots}", "line 2: are must be"},
		{"keepMarkers:\n- values: [keep]", "line 2: a marker needs either"},
		{"keepMarkers:\n- label: retain=true", "line 2: \"retain=true\" is not the key"},
		{"keepMarkers:\n- label: Example.com/retain", "line 2: \"Example.com/retain\" is not the key"},
		{"keepMarkers:\n- {label: retain, values: ['*']}", "line 2: a marker's values are no patterns"},
		{"namespaceKinds:\n- {group: core, kind: Secret}", "line 2: \"core\" is not an API group"},
		{"order:\n- {first: {kind: Pod, name: '*a*'}, then: {kind: Secret}}", "line 2: a name or a namespace can have only one *"},
		{"namespaceKinds:\n- kind: Workspace", "line 2: group is missing"},
		{"namespaceKinds:\n- {group: example.com/v1, kind: Workspace}", "line 2: \"example.com/v1\" is not an API group"},
		{"namespaceKinds:\n- {group: example.com, kind: workspaces}", "line 2: \"workspaces\" is not a kind"},
		{"references:\n- {kind: Pod, path: spec.a}", "line 2: to is missing"},
		{"references:\n- {kind: Pod, path: 'spec.a[0]', to: {kind: Node}}", "line 2: \"spec.a[0]\" is not a path"},
		{"order:\n- first: {kind: Pod}", "line 2: a pair needs both"},
		{inventory, "line 2: an inventory needs exactly one"},
		{inventory + "  format: {name}", "line 5: expected a string; quote"},
		{inventory + "  format: '{name}'", "line 2: format \"{name}\" needs {kind}"},
		{inventory + "  format: '{ns}/{kind}/{name}'", "has something other than"},
		{inventory + "  of: {kind: Pod}\n  prunesWhen: [{}]", "line 2: a condition needs"},
		{inventory + "  of: {kind: Pod}\n  prunesUnless:\n  -", "line 2: a condition needs"},
		{inventory + "  of: {kind: Pod}\n  sparesMarked: [~]", "line 2: a list of markers has an empty entry"},
		{"# caf\xe9\n", "save it as UTF-8"},
		{strings.Repeat("#", 1<<20+1), "limit of 1 MiB"},
	} {
		_, err := wellknown.Builtin().With([]byte(c.file))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %s", c.file, err, c.want)
		}
	}
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	const file = "# Ours\nnamespaceKinds:\n- group: example.com\n  kind: Workspace\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + file)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for form, text := range map[string]string{
		"with a byte-order mark": "\uFEFF" + file,
		"with CRLF":              strings.ReplaceAll(file, "\n", "\r\n"),
		"in UTF-16":              string(wide),
		"as a later document":    "---\n---\norder: []\n---\n" + file + "---\n",
		"as JSON":                `{"namespaceKinds": [{"group": "example.com", "kind": "Workspace"}]}`,
	} {
		if !with(t, text).IsNamespace(schema.GroupKind{Group: "example.com", Kind: "Workspace"}) {
			t.Errorf("the entry is lost in a file %s", form)
		}
	}
}

func TestExamplesInTheManualAreValid(t *testing.T) {
	page, err := os.ReadFile("../../docs/catalog.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if err != nil || len(examples) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, example := range examples {
		with(t, string(example[1]))
	}
}

func TestAKindMatchesWhateverItsCapitals(t *testing.T) {
	catalog := with(t, `{inventories: [{group: example.com, kind: Appbundle, path: spec.a, of: {kind: Secret}}], finalizers: [{name: a/b, group: example.com, kind: Appbundle, remover: us}]}`)
	kind := schema.ParseGroupKind("AppBundle.example.com")
	if catalog.Inventory(kind, nil) == nil || catalog.Finalizer(kind, "a/b").Remover != "us" {
		t.Error("the entries match nothing")
	}
}
