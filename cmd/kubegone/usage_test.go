//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
)

func TestBadInputIsOneDocumentAndExit2(t *testing.T) {
	s := online(t)
	config, requests := s.Audited()
	s.export("KUBECONFIG", s.Kubeconfig(config))
	s.Apply(configMaps("a"))
	s.write("a.yaml", configMaps("a"))
	s.write("deploy/a.yaml", configMaps("a"))
	s.write("placed.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}}`)
	s.write("unset.yaml", configMaps("a$NAME"))
	s.write("misspelt.yaml", strings.Replace(job("wipe", 0), "image: app", "image: app, comand: [wipe]", 1))
	s.write("catalog.yaml", "keepMarkers:\n- lable: retain")
	s.write("broken.yaml", configMaps("a")+"---\nkind: [")

	for line, complaint := range map[string]string{
		"delte cm a":                                      "Did you mean this? delete",
		"delete cm a --no-such-flag":                      "unknown flag",
		"delete cm a --timeout=soon":                      "--timeout",
		"delete cm a --timeout=-1s":                       "negative",
		"delete cm a --cascade=sideways":                  "background, foreground, orphan",
		"delete cm a --cascade orphan":                    "--cascade=orphan",
		"delete cm a --force false":                       "--force=false",
		"delete cm a --concurrency=-1":                    "oncurrency",
		"delete cm a --skip-check=no-such-check":          "no-such-check",
		"delete":                                          "say which objects",
		"delete cm":                                       "needs a name",
		"delete confgmap a":                               "configmap",
		"delete cm --selector=":                           "--selector is empty",
		"delete cm --all --namespace=":                    "--namespace is empty",
		"delete cm a --context=":                          "--context is empty",
		"delete --filename=":                              "--filename is empty",
		"delete -f a.yaml,":                               "--filename is empty",
		"delete -Rf --dry-run":                            "--filename has no value",
		"delete cm a -tokenSECRET":                        "unknown flag: -t;",
		"delete cm a --context=other":                     "other",
		"delete cm a --kubeconfig=missing":                "missing",
		"delete cm -l a=b -l c=d":                         "only once",
		"delete cm a --junit --dry-run":                   "--junit has no value",
		"delete cm a -n --token=secret":                   "--namespace has no value",
		"delete cm -l a=b --older-than 7d --older-than 0": "only once",
		"delete cm a --dry-run --dry-run=none":            "only once",
		"delete cm a --dry-run server":                    "--dry-run=server",
		"delete cm a --ignore-keep no":                    "equals sign",
		"delete -k a -k b":                                "only once",
		"delete deploy/a.yaml":                            "is a file",
		"delete cm a --except placed.yaml a.yaml":         "is a file",
		"delete cm a --catalog catalog.yaml a.yaml":       "is a file",
		"delete cm c,d":                                   "no ConfigMap can have",
		"delete cm a *":                                   "no ConfigMap can have",
		"delete -f unset.yaml":                            "unset.yaml:2",
		"delete cm a --cleanup-job misspelt.yaml":         "comand",
		"delete cm a -l name=a":                           "not both",
		"delete cm --all -l name=a":                       "cannot go together",
		"delete cm -l name=a -A -n $NS":                   "cannot go together",
		"delete cm a -f a.yaml":                           "not both",
		"delete cm a -R":                                  "-R needs -f",
		"delete -f a.yaml -k .":                           "cannot go together",
		"delete -f a.yaml --all":                          "do not apply",
		"delete -f a.yaml -l =":                           "--selector",
		"delete -f placed.yaml -n other":                  "placed.yaml:1",
		"delete -f broken.yaml":                           "broken.yaml",
		"delete cm a --catalog catalog.yaml":              "catalog.yaml: line 2: unknown field",
		"why cm a --catalog missing.yaml":                 "missing.yaml",
		"delete -f - -f -":                                "only once",
		"delete -k .":                                     "--kustomize",
		"delete cm a --now --grace-period=5":              "cannot go together",
		"delete cm a --force --grace-period=5":            "--force",
		"delete cm a -i":                                  "needs a terminal",
		"delete cm a --cleanup-job a.yaml":                "Job",
		"delete cm a --junit no/such/folder/junit.xml":    "--junit",
		"wait job/a job/b --for=complete":                 "one Job",
		"release cm a --yes":                              "--finalizer",
		"release cm a --finalizer x":                      "--yes",
		"preflight --pull-secret a.yaml":                  "needs --image",
		"preflight --image app -f a.yaml":                 "cannot go together",
		"preflight --workload a.yaml cm a":                "takes no targets",
		"preflight cm a --check-registry":                 "needs --workload",
		"preflight cm a --registry-plain-http":            "needs --image",
	} {
		result := s.run(2, line+" -o json").result()
		if result.Status != kubegone.StatusInvalid || !strings.Contains(result.Error, complaint) {
			t.Errorf("%s: got %s %q, want it to mention %q", line, result.Status, result.Error, complaint)
		}
	}
	if writes := requests().Writes(); len(writes) > 0 {
		t.Errorf("bad input changed something: %v", writes)
	}
}

func TestABadFlagStillWritesJUnit(t *testing.T) {
	t.Parallel()
	s := offline(t)
	p := s.run(2, "delete --no-such-flag -nfoo cm a --junit junit.xml").logs("unknown flag", "kubegone delete --help")
	lacks(t, p.stdout.String(), "unknown flag")
	contains(t, s.junit("junit.xml")["delete"], "unknown flag")
}

func TestASlipBeforeTheCommandDoesNotPrintTheToken(t *testing.T) {
	t.Parallel()
	for _, slip := range []string{"-n", "--context", "--dry-run", "-A"} {
		p := offline(t).run(2, slip+" --token hunter2 delete cm a")
		lacks(t, p.stdout.String()+p.stderr.String(), "hunter2")
	}
}

func TestAFlagIsNeverTakenForTheNameOfAReport(t *testing.T) {
	t.Parallel()
	s := offline(t)
	s.run(2, "delete cm a --junit --token=hunter2")
	if files := s.files("*hunter2*"); len(files) > 0 {
		t.Errorf("it wrote %q", files)
	}
}

func TestNoConfigurationIsAnError(t *testing.T) {
	t.Parallel()
	offline(t).run(2, "delete cm a").logs("no cluster is configured")
}

func TestTheTimeoutCoversStandardInput(t *testing.T) {
	s := online(t)
	p := s.command("delete -f - --timeout 500ms -o json")
	_, err := p.StdinPipe() // open until the process has ended
	s.check(err)
	started := time.Now()
	p.start().exits(2).prints("--timeout ran out while reading standard input")
	if took := time.Since(started); took > 10*time.Second {
		t.Errorf("took %s", took)
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	s := offline(t)
	s.run(0, "").prints("Exit codes", "release")
	for _, command := range []string{"delete", "wait", "why", "preflight", "release"} {
		s.run(0, command+" --help").prints("Examples:", "  kubegone "+command+" ", "--kubeconfig")
	}
	_, help, _ := strings.Cut(s.run(0, "delete --help").stdout.String(), "Targets:")
	for _, next := range []string{"--helm-release", "Safety:", "--plan", "Output:", "--logs", "Rarely needed:", "--nudge"} {
		var found bool
		if _, help, found = strings.Cut(help, next); !found {
			t.Fatalf("the help lacks %q, or has it out of order", next)
		}
	}
	s.run(0, "version").prints("kubegone devel")
	s.run(0, "version -o json").prints(`"version": "devel"`)
}

// as makes the shell call the program by another name.
func (s *shell) as(name string) {
	s.t.Helper()
	s.program = filepath.Join(s.home, name)
	s.check(os.Symlink(binary, s.program))
}

func TestAsAKubectlPlugin(t *testing.T) {
	s := online(t)
	s.stuck("a")
	s.as("kubectl-gone")
	s.run(0, "delete --help").prints("  kubectl gone delete (TYPE", "  kubectl gone delete namespace")
	lacks(t, s.run(4, "why cm a").prints("$ kubectl gone release").stdout.String(), "$ kubegone")
	s.as("kubectl_complete-gone")
	s.run(0, "rel").prints("release")
}

func TestCompletion(t *testing.T) {
	s := online(t)
	s.held("settings")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		s.run(0, "completion "+shell).prints("__complete")
	}
	for line, want := range map[string]string{
		"delete --cascade=f":                "foreground",
		"delete -o j":                       "json",
		"delete --context t":                "test",
		"delete -n $NS":                     s.Namespace,
		"delete deploym":                    "deployments.apps",
		"why cm se":                         "settings",
		"wait cm/se":                        "cm/settings",
		"release cm settings --finalizer e": hold,
	} {
		s.run(0, "__complete "+line).prints(want + "\n")
	}
	s.run(0, "__complete delete --skip-check", "").prints("\t")
}
