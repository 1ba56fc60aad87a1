//go:build unix

package main_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestANumberAmongTheLabelsHidesNoOther(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("db", "web"))
	s.write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: db, labels: {name: db, version: 1.2}}}\n"+configMaps("web"))
	s.run(0, "delete -f app.yaml -l name!=db")
	s.untouched("cm/db")
	s.gone("cm/web")
}

func TestStrictRefusesAnEmptyManifest(t *testing.T) {
	online(t).run(3, "delete -f - --strict").prints("the manifest is empty")
}

func TestReleaseOfAManifestHonoursTheNamespace(t *testing.T) {
	s := online(t)
	const other = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`
	s.Apply(other + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-other, finalizers: [" + hold + "]}}")
	s.Delete("$NS-other/cm/a")
	s.write("other.yaml", other)
	s.run(3, "release -f other.yaml -n $NS --yes --finalizer "+hold).prints("is outside namespace")
	if !s.Exists("$NS-other/cm/a") {
		t.Error("the other namespace's object was released")
	}
}

func TestNotWaitingHasTheWholeTimeout(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	started := time.Now()
	offline(t).run(5, "delete cm a --wait=false --timeout 12s --server "+server.URL)
	if took := time.Since(started); took < 11*time.Second {
		t.Errorf("gave up after %s", took)
	}
}

func TestAURLGivenInPlaceOfAFileIsNotPrinted(t *testing.T) {
	s := online(t)
	for _, line := range []string{
		"delete cm a --plan", "delete cm a --catalog", "delete cm a --except", "delete cm a --cleanup-job", "delete -f",
		"preflight --workload", "preflight --image 127.0.0.1:1/app --registry-ca",
	} {
		p := s.run(2, line+" https://ci:hunter2@127.0.0.1:1/file?signature=hunter2 --junit junit.xml").logs("URLs are not fetched")
		lacks(t, p.stdout.String()+p.stderr.String()+s.read("junit.xml"), "hunter2")
	}
}

func TestATokenAmongOtherWordsIsNotPrinted(t *testing.T) {
	s := online(t)
	for _, args := range [][]string{
		{"--token hunter2"}, {" --token=hunter2"}, {"-n default --token=hunter2"}, {"--server=https://127.0.0.1:1 --token=hunter2"},
		{"--token", "Bearer", "hunter2"}, {"-f", "https://ci:hunter2'x@127.0.0.1:1/file"},
		{"-f", "https://ci:hunter2,x@127.0.0.1:1/file"}, {"–token=hunter2"}, {"--token:hunter2"}, {"--tokenhunter2"},
		{"--helm-release", "oci://ci:hunter2@127.0.0.1:1/chart"}, {"--", "--token=hunter2"},
	} {
		p := s.run(2, "delete cm a", args...)
		lacks(t, p.stdout.String()+p.stderr.String(), "hunter2")
	}
}

func TestASecretsValueThatHasBecomeAKeyIsNotPrinted(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	for _, entry := range []string{"password:hunter2 x", "password:hunter2: x", "password: my,hunter2"} {
		s.write("job.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {"+entry+"}}\n---\n"+job("wipe", 0))
		p := s.run(2, "delete cm a --cleanup-job job.yaml")
		if output := p.stdout.String() + p.stderr.String(); !strings.Contains(output, "is a space missing") || strings.Contains(output, "hunter2") {
			t.Errorf("%s gave:\n%s", entry, output)
		}
	}

	s.write("job.yaml", strings.Replace(job("wipe", 0), "image: app", "image: app, env: [{name: PASSWORD=hunter2}]", 1))
	p := s.run(3, "delete cm a --cleanup-job job.yaml").prints("PASSWORD=")
	lacks(t, p.stdout.String()+p.stderr.String(), "hunter2")
}

func TestAMistypedFlagDestroysNothing(t *testing.T) {
	s := online(t)
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}}"
	s.Apply(role)
	s.write("app.yaml", role)

	for _, mistyped := range []string{"–dry-run", "\u2011\u2011dry-run", "\u00a0--dry-run", "\u200b--dry-run", `\--dry-run`} {
		s.run(2, "delete role a", mistyped).logs("two plain hyphens")
	}
	s.run(2, "delete role a,b").logs("give each name by itself")
	s.run(2, "delete role", "b a")
	s.run(2, "delete role", "\uFEFFa")
	s.run(2, "delete -- role a --dry-run")
	s.run(2, "delete -f app.yaml --junit app.yaml")

	s.untouched("role/a")
	contains(t, s.read("app.yaml"), role)
}
