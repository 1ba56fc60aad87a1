package explain_test

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// logNode returns a node that answers the API server's requests for logs, on loopback.
func (s scene) logNode(log func(previous bool) string) string {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, log(r.URL.Query().Get("previous") == "true"))
	}))
	s.t.Cleanup(kubelet.Close)
	node := s.Node("logs", true)
	s.PatchStatus("node/"+node, fmt.Sprintf(`{status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}`,
		kubelet.Listener.Addr().(*net.TCPAddr).Port))
	return node
}

func TestControllersLogIsReadOnlyWhenAskedFor(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	node := s.logNode(func(previous bool) string {
		now := time.Now().UTC().Format(time.RFC3339Nano)
		if previous {
			return now + ` {"level":"error","name":"settings","error":"postgres://admin:hunter2@db refused to drop the schema"}` + "\n"
		}
		return `2020-01-01T00:00:00Z {"level":"error","name":"settings","error":"an old error"}` + "\n" +
			now + ` {"level":"error","name":"other-settings","error":"another object's error"}` + "\n" +
			now + ` {"level":"info","name":"settings","msg":"Failed to find a cached copy"}` + "\n"
	})
	s.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: burin-operator}, spec: {selector: {matchLabels: {app: burin}},
  template: {metadata: {labels: {app: burin}}, spec: {nodeName: ` + node + `, containers: [{name: main, image: app}]}}}}`)
	s.Await("its pod", func() bool { return len(s.Pods("app=burin")) > 0 })
	s.PatchStatus("pod/"+s.Pods("app=burin")[0].Name, `{status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, restartCount: 1}]}}`)
	s.held("settings", "burin-operator")
	s.Delete("configmap/settings")

	config, requests := s.Audited()
	result := s.as(config).explains("configmap/settings", `FinalizerPending configmap/settings: is running`)
	if read := requests().Where(func(entry testcluster.AuditEntry) bool { return strings.Contains(entry.RequestURI, "/log?") }); len(read) > 0 {
		t.Errorf("it read a log unasked: %+v", read)
	}
	if output := s.Paste(result.RootCauses()[0].Remedy.Command + " || true"); !strings.Contains(output, "refused to drop") {
		t.Errorf("the next step printed\n%s", output)
	}
	s.logs = true
	result = s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  CleanupFailing configmap/settings: log says: postgres://admin:*@db refused to drop the schema`)
	if strings.Contains(expect.Text(result), "hunter2") {
		t.Error("the password is not masked")
	}
	if output := s.Paste(result.RootCauses()[0].Remedy.Command); !strings.Contains(output, "an old error") {
		t.Errorf("the command for the log printed\n%s", output)
	}
}

func TestAContainersLastWordsAreALogUnlessItWroteThem(t *testing.T) {
	s := newScene(t)
	node := s.logNode(func(bool) string { return "+ login --password hunter2\nthe log's last line\n" })
	for name, c := range map[string]struct{ policy, message, unasked, asked string }{
		"written":  {"File", "its own words", "its own words", "its own words"},
		"fallback": {"FallbackToLogsOnError", "TOKEN=hunter2 a copied line", "", "a copied line"},
		"silent":   {"File", "", "", "the log's last line"},
	} {
		s.held(name, "mallet-operator")
		s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s-cleanup, %s}, spec: {nodeName: %s, restartPolicy: Never,
  containers: [{name: main, image: app, terminationMessagePolicy: %s}]}}`, name, s.ownedBy("configmap/"+name), node, c.policy))
		s.PatchStatus("pod/"+name+"-cleanup", fmt.Sprintf(`{status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 1, reason: Error, message: %q}}}]}}`, c.message))
		s.Delete("configmap/" + name)
		for logs, want := range map[bool]string{false: c.unasked, true: c.asked} {
			s.logs = logs
			result, _ := s.why("configmap/" + name)
			got := result.RootCauses()[0].Message
			if !strings.HasSuffix(got, cmp.Or(want, "(Error)")) || strings.Contains(got, "hunter2") {
				t.Errorf("%s, with logs %t: got %q, want it to end in %q", name, logs, got, want)
			}
		}
	}
}
