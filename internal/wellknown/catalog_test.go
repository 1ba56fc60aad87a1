package wellknown_test

import (
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/wellknown"
)

func TestLookup(t *testing.T) {
	for finalizer, want := range map[string]string{
		"kubernetes":                                        wellknown.NamespaceFinalizer,
		"kubernetes.io/pvc-protection":                      wellknown.PVCProtectionFinalizer,
		"external-attacher/disk-example-com":                wellknown.AttacherFinalizer,
		"resources-finalizer.argocd.argoproj.io/background": "resources-finalizer.argocd.argoproj.io",
		"kubernetes.io/made-up":                             "",
		"orphanage.example.com/adopt":                       "",
		"":                                                  "",
	} {
		if entry, ok := wellknown.LookupFinalizer(finalizer); entry.Name != want || ok != (want != "") {
			t.Errorf("Lookup(%q) = %q, %t; want %q", finalizer, entry.Name, ok, want)
		}
	}
}

func TestSidecarsAndStrangersAreNotTheControlPlane(t *testing.T) {
	for finalizer, want := range map[string]bool{
		wellknown.ForegroundFinalizer:     true,
		wellknown.LoadBalancerFinalizer:   true,
		wellknown.ProvisionerFinalizer:    false,
		wellknown.SnapshotSourceFinalizer: false,
		"example.com/cleanup":             false,
	} {
		if got := wellknown.ControlPlane(finalizer); got != want {
			t.Errorf("ControlPlane(%q) = %t, want %t", finalizer, got, want)
		}
	}
}

func TestEveryEntryIsReachableAndFitsItsSentences(t *testing.T) {
	generic := wellknown.IfForced("example.com/cleanup")
	if !isSentence(generic) {
		t.Errorf("the text for an unknown finalizer is not a sentence: %q", generic)
	}
	for _, entry := range wellknown.Finalizers() {
		if found, _ := wellknown.LookupFinalizer(entry.Name); found.Name != entry.Name {
			t.Errorf("%s is hidden by %s", entry.Name, found.Name)
		}
		if forced := wellknown.IfForced(entry.Name); !isSentence(forced) || forced == generic {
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
	entry, _ := wellknown.LookupFinalizer(wellknown.SnapshotSourceFinalizer)
	entry.Workloads[0] = "changed"
	if again, _ := wellknown.LookupFinalizer(wellknown.SnapshotSourceFinalizer); again.Workloads[0] == "changed" {
		t.Error("the entry shares its Workloads with the catalog")
	}
}

func isSentence(text string) bool {
	return strings.HasSuffix(text, ".") && text[:1] != strings.ToLower(text[:1])
}
