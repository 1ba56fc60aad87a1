package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestStartingTheControllerFinishesTheDeletion(t *testing.T) {
	s := newScene(t)
	operator := s.Operator(simulate.Operator{Kind: "Pawl"})
	s.Patch(operator.Namespace+"/deployment/"+operator.Name, `{spec: {replicas: 0}}`)
	s.Await("the operator to stop", func() bool { return len(s.PodsIn(operator.Namespace, "app="+operator.Name)) == 0 })
	pawl := s.instance("Pawl", "main", operator.Name)
	s.Delete(pawl)

	result := s.explains(pawl, `
		FinalizerPending pawl/main
		  ControllerNotReady deployment/pawl-operator: is scaled to zero`)
	if risk := result.RootCauses()[0].Remedy.Risk; !strings.Contains(risk, "destroys what those objects stand for") {
		t.Errorf("the risk of starting it is %q", risk)
	}
	s.fix(result)
	s.AwaitGone(pawl)
}

func TestSilentControllerIsNotGivenTimeForEver(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Kind: "Ratchet", Sleepy: true})
	ratchets := []string{s.instance("Ratchet", "first", "ratchet-operator"), s.instance("Ratchet", "second", "ratchet-operator")}
	s.tick() // for the operator to see them alive
	for _, ratchet := range ratchets {
		s.Delete(ratchet)
	}

	var result *kubegone.Result
	s.Await("the advice to change", func() bool {
		s.tick()
		result, _ = s.why(strings.Join(ratchets, " "))
		return !strings.Contains(expect.Text(result), "Give it time") && len(result.RootCauses()) == 1
	})
	s.outlook(result, kubegone.OutlookUnknown)
	s.fix(result)
	for _, ratchet := range ratchets {
		s.AwaitGone(ratchet)
	}
}

func TestOneReleaseForSeveralSecrets(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"a", "b", "bystander"} {
		s.ApplyAs("sprag-operator", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, finalizers: [$GROUP/cleanup]}}`, name))
		s.Delete("secret/" + name)
	}
	s.lastResort(s.explains("secret/a secret/b", `
		FinalizerPending secret/a
		  ControllerMissing (inferred)
		FinalizerPending secret/b
		  ControllerMissing (inferred)`))
	s.AwaitGone("secret/a")
	s.AwaitGone("secret/b")
	if !s.Exists("secret/bystander") {
		t.Error("the release went beyond the objects that it was said for")
	}
}

func TestRemedyForAnObjectThatIsGoneNamesTheLeak(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Kind: "Tappet"})
	s.ApplyAs("tappet-operator", `{apiVersion: $GROUP/v1, kind: Tappet, metadata: {name: main, finalizers: [$GROUP/cleanup]}, spec: {suspend: true}}`)

	result, err := delete.Objects(t.Context(), s.client, s.targets("tappet.$GROUP/main"), delete.Options{Timeout: patience})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, `Warning CleanupSkipped tappet/main`)
	if remedy := result.Findings[0].Remedy; remedy.Command != "" || !strings.Contains(remedy.Text, "remove that by hand") {
		t.Errorf("the remedy is %+v", remedy)
	}
}
