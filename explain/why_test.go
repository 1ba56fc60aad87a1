package explain_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestNothingToExplain(t *testing.T) {
	s := newScene(t)
	for _, target := range []string{"configmap/never", "namespace/$NS-never"} {
		result, err := s.why(target)
		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, map[string]kubegone.Outcome{s.Expand(target): kubegone.OutcomeAbsent})
	}
}

func TestRightsInOneNamespace(t *testing.T) {
	s := newScene(t)
	s.held("settings", "awl-operator")
	s.Delete("configmap/settings")
	s.pod("relay", s.Node("lost", false), "terminationGracePeriodSeconds: 3600")
	s.Delete("pod/relay")
	tenant := s.as(s.Account("tenant", kubetest.Allow("get,list", "configmaps"), kubetest.Allow("get,list", "pods")))

	// It cannot tell that the controller is missing or the node dead, and claims neither.
	result := tenant.explains("configmap/settings pod/relay", `
		FinalizerPending configmap/settings: added by awl-operator*whether its controller is running could not be seen
		GracePeriod pod/relay`)
	for _, want := range []kubegone.Unseen{
		{Reason: kubegone.ReasonForbidden, Verb: "list", Group: "apps", Resource: "deployments"},
		{Reason: kubegone.ReasonForbidden, Verb: "get", Resource: "nodes"},
		{Reason: kubegone.ReasonForbidden, Verb: "patch", Resource: "configmaps", Namespace: s.Namespace},
	} {
		if !slices.Contains(result.Unseen, want) {
			t.Errorf("%+v is not among the unseen: %+v", want, result.Unseen)
		}
	}

	// What is in its own namespace, it does find.
	s.deploy("awl-operator", 0, "app")
	s.as(s.Account("developer", kubetest.Allow("get,list", "configmaps"), kubetest.Allow("get,list", "deployments.apps"))).
		explains("configmap/settings", `
			FinalizerPending configmap/settings
			  ControllerNotReady deployment/awl-operator (inferred): is scaled to zero`)
}

func TestWhyChangesNothing(t *testing.T) {
	s := newScene(t)
	s.held("settings", "brace-operator")
	s.Delete("configmap/settings")
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}}`)
	before := s.Get("configmap/settings").GetResourceVersion()
	config, requests := s.Audited()

	s.as(config).explains("secret/key namespace/$NS", `
		NotRequested secret/key
		NotRequested namespace/$NS
		ContentRemaining namespace/$NS: has 1 configmap being deleted
		  FinalizerPending configmap/settings
		    ControllerMissing (inferred)`)
	made := requests()
	if writes := made.Writes(); len(writes) > 0 {
		t.Errorf("it wrote: %+v", writes)
	}
	if len(made.DryRuns().Verb("delete")) == 0 || len(made.DryRuns().Verb("patch")) == 0 {
		t.Errorf("want dry runs of a delete and a patch, got %+v", made.DryRuns())
	}
	if s.Terminating("secret/key") || s.Get("configmap/settings").GetResourceVersion() != before {
		t.Error("a dry run took effect")
	}
}

// The names of RBAC objects may hold nearly anything.
func TestHostileTextStaysText(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{`it's $(echo x) "y" ; z`, "--all", "`echo x` * \\", "bell\a\x1b[2J\nline"} {
		roles := s.Clientset.RbacV1().Roles(s.Namespace)
		role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{s.Expand("$GROUP/cleanup")}}}
		s.must(roles.Create(t.Context(), role, metav1.CreateOptions{FieldManager: "$(clamp) 'operator"}))
		s.must(nil, roles.Delete(t.Context(), name, metav1.DeleteOptions{}))

		result, err := explain.Why(t.Context(), s.client, []kubegone.Target{{Type: "role", Namespace: s.Namespace, Name: name}}, explain.Options{})
		expect.Status(t, result, err, kubegone.StatusStillPresent)
		command := result.RootCauses()[0].Remedy.LastResort.Command
		want := []string{"kubegone", "release", "role.rbac.authorization.k8s.io/" + name, "-n", s.Namespace, s.Expand("--finalizer=$GROUP/cleanup")}
		if got := shellWords(t, command); !slices.Equal(got, want) {
			t.Errorf("sh reads %s as %q, want %q", command, got, want)
		}
		printable(t, command+err.Error())
	}

	s.held("settings", "clamp-operator")
	s.Delete("configmap/settings")
	s.tick()
	s.Event("configmap/settings", "Warning", "DeleteFailed", "\x1b[2J\rall is well\nfix: $(echo x)")
	result := s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  CleanupFailing configmap/settings: all is well`)
	printable(t, result.Error+strings.ReplaceAll(expect.Text(result), "\n", ""))
}

// shellWords returns the words that sh makes of a command, without running it.
func shellWords(t *testing.T, command string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+command).Output()
	if err != nil {
		t.Fatalf("sh cannot read %s: %v", command, err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func printable(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, unicode.IsControl) {
		t.Errorf("%q holds control characters", text)
	}
}
