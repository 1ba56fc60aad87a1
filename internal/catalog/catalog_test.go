package catalog_test

import (
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/catalog"
)

func TestLookup(t *testing.T) {
	for finalizer, want := range map[string]string{
		"kubernetes":                                        catalog.Namespace,
		"kubernetes.io/pvc-protection":                      catalog.ClaimProtection,
		"external-attacher/disk-example-com":                catalog.AttacherPrefix,
		"resources-finalizer.argocd.argoproj.io/background": "resources-finalizer.argocd.argoproj.io",
		"kubernetes.io/made-up":                             "",
		"orphanage.example.com/adopt":                       "",
		"":                                                  "",
	} {
		if entry, ok := catalog.Lookup(finalizer); entry.Name != want || ok != (want != "") {
			t.Errorf("Lookup(%q) = %q, %t; want %q", finalizer, entry.Name, ok, want)
		}
	}
}

func TestSidecarsAndStrangersAreNotTheControlPlane(t *testing.T) {
	for finalizer, want := range map[string]bool{
		catalog.Foreground:     true,
		catalog.LoadBalancer:   true,
		catalog.Provisioner:    false,
		catalog.SnapshotSource: false,
		"example.com/cleanup":  false,
	} {
		if got := catalog.ControlPlane(finalizer); got != want {
			t.Errorf("ControlPlane(%q) = %t, want %t", finalizer, got, want)
		}
	}
}

func TestEveryEntryIsReachableAndFitsItsSentences(t *testing.T) {
	generic := catalog.IfForced("example.com/cleanup")
	if !isSentence(generic) {
		t.Errorf("the text for an unknown finalizer is not a sentence: %q", generic)
	}
	for _, entry := range catalog.All() {
		if found, _ := catalog.Lookup(entry.Name); found.Name != entry.Name {
			t.Errorf("%s is hidden by %s", entry.Name, found.Name)
		}
		if forced := catalog.IfForced(entry.Name); !isSentence(forced) || forced == generic {
			t.Errorf("%s: IfForced is not a sentence of its own: %q", entry.Name, forced)
		}
		for _, phrase := range []string{entry.Remover, entry.WaitsFor} {
			if phrase == "" || strings.HasSuffix(phrase, ".") {
				t.Errorf("%s: %q is not a noun phrase", entry.Name, phrase)
			}
		}
	}
}

func TestCallersCannotChangeTheCatalog(t *testing.T) {
	entry, _ := catalog.Lookup(catalog.SnapshotSource)
	entry.Workloads[0] = "changed"
	if again, _ := catalog.Lookup(catalog.SnapshotSource); again.Workloads[0] == "changed" {
		t.Error("the entry shares its Workloads with the catalog")
	}
}

func isSentence(text string) bool {
	return strings.HasSuffix(text, ".") && text[:1] != strings.ToLower(text[:1])
}
