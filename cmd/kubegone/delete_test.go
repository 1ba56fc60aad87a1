//go:build unix

package main_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func TestAStuckObjectIsExit4(t *testing.T) {
	s := online(t)
	s.held("stuck")
	s.Apply(configMaps("free"))
	p := s.run(4, "delete cm stuck free --order=none --timeout 6s --junit junit.xml").
		prints("configmap/free is gone", "Not gone after", "configmap/stuck in namespace "+s.Namespace+" is still present", hold, "fix:").
		logs("waiting:")
	lacks(t, p.stdout.String()+p.stderr.String(), "\x1b", "\r")

	cases := s.junit("junit.xml")
	if len(cases) != 2 || cases["configmap/free"] != "" || !strings.Contains(cases["configmap/stuck"], hold) {
		t.Errorf("got the cases %q", cases)
	}
}

func TestOutputName(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: b}}`)
	got := s.run(0, "delete cm/a role/b cm/never -o name --concurrency 1").stdout.String()
	if want := "configmap/a\nrole.rbac.authorization.k8s.io/b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCascadeOrphan(t *testing.T) {
	for _, word := range []string{"orphan", "false"} {
		t.Run(word, func(t *testing.T) {
			s := online(t)
			s.family()
			s.run(0, "delete cm parent --cascade="+word)
			if owners := s.Get("cm/child").GetOwnerReferences(); len(owners) > 0 {
				t.Errorf("the child is still owned by %v", owners)
			}
		})
	}
}

func TestCascadeForeground(t *testing.T) {
	s := online(t)
	s.family()
	s.AddFinalizer("cm/child", hold, "absent-controller")
	s.run(0, "delete cm parent --cascade=foreground --wait=false").prints("not waited for")
	contains(t, strings.Join(s.Get("cm/parent").GetFinalizers(), " "), "foregroundDeletion")
}

func TestADependentThatRemainsIsNoSuccess(t *testing.T) {
	s := online(t)
	s.family()
	s.AddFinalizer("cm/child", hold, "absent-controller")
	s.run(4, "delete cm parent --timeout 8s --junit junit.xml").
		prints("Not gone", "which goes with configmap/parent, is still present", "also: configmap/parent is gone")
	contains(t, s.junit("junit.xml")["configmap/parent"], "configmap/child")
}

func TestGracePeriod(t *testing.T) {
	s := online(t)
	node := s.Node("idle", true)
	for flag, want := range map[string]int64{"--grace-period=-1": 30, "--grace-period=7": 7, "--grace-period=0": 1, "--now": 1} {
		name := "pod" + strings.ReplaceAll(flag, "=", "-")
		s.podOn(node, name)
		s.run(0, "delete --wait=false pod "+name+" "+flag)
		if got := s.Get("pod/" + name).GetDeletionGracePeriodSeconds(); got == nil || *got != want {
			t.Errorf("%s: the grace period is not %d s", flag, want)
		}
	}
}

func TestFailFastThenForce(t *testing.T) {
	s := online(t)
	s.podOn(s.Node("dead", false), "relay")
	result := s.run(4, "delete pod relay --now --fail-fast --timeout 1h -o json").result()
	if causes := result.RootCauses(); len(causes) == 0 || causes[0].Reason != kubegone.ReasonNodeUnreachable {
		t.Errorf("got the causes %v", causes)
	}
	s.run(4, "wait pod/relay --fail-fast --timeout 1h")
	s.run(0, "delete pod relay --force").logs("warning: --force")
	s.gone("pod/relay")
}

func TestDryRun(t *testing.T) {
	s := online(t)
	config, requests := s.Audited()
	s.export("KUBECONFIG", s.Kubeconfig(config))
	s.held("held")
	s.Apply(configMaps("a", "b"))

	s.run(0, "delete namespace $NS --dry-run").prints("1. delete configmap/held", "2. delete namespace/", "With them go", "configmap/a", "Nothing was changed.")
	if !s.run(0, "delete cm a --dry-run=server -o json").result().DryRun {
		t.Error("the report is not marked as a dry run")
	}
	if len(requests().Writes()) > 0 || len(requests().DryRuns()) == 0 {
		t.Errorf("want dry runs and no writes, got %v", requests())
	}
	s.run(0, "delete cm a --dry-run=none")
	s.gone("cm/a")
}

func TestHeldBackIsExit4(t *testing.T) {
	s := online(t)
	s.held("held")
	s.run(4, "delete namespace $NS --wait=false").prints("held back", "NOT been deleted")
	if status := s.run(4, "delete namespace $NS --wait=false -o json").result().Status; status != kubegone.StatusStillPresent {
		t.Errorf("the status is %s", status)
	}
	s.untouched("namespace/$NS")

	s.run(0, "delete namespace $NS --wait=false --order=none")
	if !s.Terminating("namespace/$NS") {
		t.Error("--order=none held the namespace back")
	}
}

func TestKeepMarkers(t *testing.T) {
	s := online(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {name: a}, annotations: {kubegone/keep: "true"}}}`)
	s.run(0, "delete cm -l name=a").prints("was kept")
	s.run(3, "delete cm a --junit junit.xml").prints("Refused. Nothing was changed.\ncause:", "--ignore-keep")
	contains(t, s.junit("junit.xml")["configmap/a"], "keep")
	s.untouched("cm/a")
	s.run(0, "delete cm a --ignore-keep")
	s.gone("cm/a")
}

func TestKeepMarkerFromACatalog(t *testing.T) {
	s := online(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {retain: "true"}}}`)
	s.write("ours.yaml", "keepMarkers:\n- label: retain")
	s.write("theirs.yaml", "pauseMarkers:\n- label: frozen")
	s.run(3, "delete cm a --catalog ours.yaml --catalog theirs.yaml").prints("retain: true")
	s.untouched("cm/a")
	s.run(4, "why cm a --catalog ours.yaml").prints("--catalog=" + filepath.Join(s.home, "ours.yaml") + " delete configmap/a")
	s.run(3, "--catalog=ours.yaml delete configmap/a")
	s.run(0, "delete cm a --catalog theirs.yaml")
	s.gone("cm/a")

	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}`)
	s.write("marked.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {retain: "true"}}}`)
	s.run(0, "delete -f marked.yaml --catalog ours.yaml")
	s.untouched("cm/b")
}

func TestDeleteInstances(t *testing.T) {
	s := online(t)
	s.CRD("Widget", "Namespaced")
	s.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}`)
	s.run(3, "delete crd widgets.$GROUP -o json").prints(string(kubegone.ReasonInstancesRemaining))
	s.run(0, "delete crd widgets.$GROUP --delete-instances")
	s.gone("crd/widgets.$GROUP")
}

func TestStrictAndSkipCheck(t *testing.T) {
	s := online(t)
	s.podOn(s.Node("dead", false), "relay")
	line := "delete pod relay --strict --wait=false -o json"
	for _, finding := range s.run(3, line).result().Findings {
		line += " --skip-check " + finding.Check
	}
	s.untouched("pod/relay")
	s.run(0, line)
}

func TestNudge(t *testing.T) {
	s := online(t)
	s.stuck("a")
	p := s.command("delete cm a --nudge").start()
	s.Await("a nudge", func() bool { return s.Get("cm/a").GetAnnotations()[wellknown.NudgeAnnotation] != "" })
	s.RemoveFinalizers("cm/a")
	p.exits(0)
}

func TestCleanupJob(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	s.write("bad.yaml", job("bad", 1))
	s.write("good.yaml", job("good", 0))
	s.run(6, "delete cm a --cleanup-job bad.yaml").prints("job/bad", "did not complete")
	s.untouched("cm/a")
	s.run(0, "delete cm a --cleanup-job good.yaml").prints("job/good completed", "configmap/a in namespace "+s.Namespace+" is gone")
}

func TestAnOperatorIsUninstalledFromItsManifest(t *testing.T) {
	s := online(t)
	operator := s.Operator(simulate.Operator{})
	widget := `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, namespace: $NS, finalizers: [$GROUP/cleanup]}}`
	s.Apply(widget)
	s.write("install.yaml", operator.Manifest()+"\n---\n"+widget)
	if result := s.run(0, "delete -f install.yaml -o json").result(); !result.Done() || len(result.Stages) < 2 {
		t.Errorf("want it done in stages, got %s in %v", result.Status, result.Stages)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	s := online(t)
	const name = "a\x1b[2J<b>$(touch pwned)';`touch pwned`"
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "a\e[2J<b>$(touch pwned)';` + "`touch pwned`" + `"}}`)
	s.AddFinalizer("role/"+name, hold, "absent-controller")
	s.Delete("role/" + name)
	s.Event("role/"+name, "Warning", "CleanupFailed", "\x1b]0;title\a\r\n</failure>]]> finalizer failed")

	p := s.run(4, "why --junit junit.xml role", name).prints(`a\x1b[2J<b>`)
	lacks(t, p.stdout.String()+p.stderr.String()+s.read("junit.xml"), "\x1b", "\r", "\a")
	if cases := s.junit("junit.xml"); len(cases) != 1 {
		t.Errorf("got the cases %q", cases)
	}

	// The last resort, pasted into a shell, acts on that object and does nothing else.
	_, command, _ := strings.Cut(p.stdout.String(), "$ kubegone release")
	command, _, _ = strings.Cut(command, "\n")
	s.program = "bash"
	s.run(0, "-c", binary+" release"+command+" --yes && test ! -e pwned")
	s.gone("role/" + name)
}

func TestAWarningReachesOneLogOnce(t *testing.T) {
	s := online(t)
	const warning = "the manifest is empty"
	s.run(0, "delete -f -").prints(warning).logs(warning)

	p := s.command("delete -f -")
	p.Stderr = p.Stdout
	if log := p.start().exits(0).stdout.String(); strings.Count(log, warning) != 1 {
		t.Errorf("want the warning once:\n%s", log)
	}
}
