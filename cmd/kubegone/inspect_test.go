//go:build unix

package main_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
)

func TestWaitForDeletion(t *testing.T) {
	s := online(t)
	s.stuck("a")
	p := s.command("wait cm/a --for=delete --dependents=none").start()
	s.Await("the cause to be logged", func() bool { return strings.Contains(p.stderr.String(), "waiting:") })
	s.RemoveFinalizers("cm/a")
	p.exits(0).prints("Done", "configmap/a", "is gone")
}

func TestWaitForAJob(t *testing.T) {
	s := online(t)
	s.Apply(job("good", 0) + "---" + job("bad", 1))
	s.run(0, "wait job/good --for=complete").prints("job/good", "completed")
	s.run(6, "wait job/bad --for=condition=Complete -o json").prints(string(kubegone.StatusJobFailed))
}

func TestWhy(t *testing.T) {
	s := online(t)
	s.stuck("a")
	s.run(4, "why cm a").prints("is still present", hold)
	s.run(4, "why cm a -o json").prints(string(kubegone.ReasonFinalizerPending))
	s.run(0, "why cm never").prints("was not there")
}

func TestPreflightOfADeletion(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	s.run(0, "preflight cm a").prints("This would delete configmap/a", "Nothing was changed.")
	s.run(3, "preflight namespace $NS --cascade=orphan -o json").prints(string(kubegone.ReasonPolicyConflict))
	s.DenyByPolicy("configmap", "DELETE", "under legal hold")
	s.run(3, "preflight cm a").prints("Refused.", "under legal hold")
	s.untouched("cm/a")
}

// privateRegistry serves one image, app:1, to one login. It returns the
// registry's address, and writes its certificate to ca.pem.
func (s *shell) privateRegistry(start func(http.Handler) *httptest.Server) string {
	const manifest = `{"schemaVersion":2,"mediaType":"application/vnd.oci.image.index.v1+json","manifests":[]}`
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ci" || password != "right-password" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, `{"errors":[{"code":"UNAUTHORIZED"}]}`, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
		fmt.Fprint(w, manifest)
	}))
	s.t.Cleanup(server.Close)
	if server.TLS != nil {
		s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	}
	return server.Listener.Addr().String()
}

func dockerConfig(host, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"username": "ci", "password": %q}}}`, host, password)
}

func pullSecret(host, password string) string {
	return `{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, metadata: {name: login}, data: {.dockerconfigjson: ` +
		base64.StdEncoding.EncodeToString([]byte(dockerConfig(host, password))) + `}}`
}

func TestPreflightOfAPullSecretNeedsNoCluster(t *testing.T) {
	t.Parallel()
	s := offline(t)
	host := s.privateRegistry(httptest.NewTLSServer)
	s.write("right.yaml", pullSecret(host, "right-password"))
	s.write("wrong.json", dockerConfig(host, "wrong-password"))
	line := "preflight --image " + host + "/app:1 --registry-ca ca.pem --pull-secret "

	s.run(0, line+"right.yaml").prints("Preflight found nothing")
	p := s.run(3, line+"wrong.json -o json").prints(string(kubegone.ReasonPullSecretInvalid))
	lacks(t, p.stdout.String()+p.stderr.String(), "wrong-password")
}

func TestPreflightOfAWorkload(t *testing.T) {
	s := online(t)
	host := s.privateRegistry(httptest.NewServer)
	s.write("pod.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: wipe}, spec: {imagePullSecrets: [{name: login}], containers: [{name: main, image: "`+host+`/app:1"}]}}`)
	line := "preflight --workload pod.yaml"

	s.run(0, line).prints("warning:", "login")
	s.run(3, line+" --strict -o json").prints(string(kubegone.ReasonPullSecretMissing))
	s.Apply(pullSecret(host, "wrong-password"))
	s.run(0, line+" --strict").prints("Preflight found nothing")
	line += " --strict --check-registry --registry-plain-http -o json"
	s.run(3, line).prints(string(kubegone.ReasonPullSecretInvalid))
	s.Apply(pullSecret(host, "right-password"))
	s.run(0, line)
}

func TestAPullSecretGivenInPlaceOfItsPathIsNotPrinted(t *testing.T) {
	p := offline(t).run(2, "preflight --image registry.example.com/app --pull-secret hunter2")
	contains(t, p.stdout.String()+p.stderr.String(), "the path of a file")
	lacks(t, p.stdout.String()+p.stderr.String(), "hunter2")
}

func TestPreflightDoesNotVouchForAnEmptyWorkloadFile(t *testing.T) {
	s := online(t)
	s.write("empty.yaml", "# nothing was rendered\n")
	s.run(0, "preflight --workload empty.yaml").prints("nothing was checked")
	s.run(3, "preflight --workload empty.yaml --strict").prints("nothing was checked")
}
