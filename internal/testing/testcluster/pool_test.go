//go:build unix

package testcluster

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// leftovers are what one borrower must not find of another: the path of each
// collection, and an object in it that is called left.
var leftovers = [][2]string{
	{"/apis/apps/v1/namespaces/default/deployments", `{"metadata": {"name": "left", "finalizers": ["example.com/hold"]}, "spec": {
		"selector": {"matchLabels": {"app": "left"}},
		"template": {"metadata": {"labels": {"app": "left"}}, "spec": {"containers": [{"name": "left", "image": "left"}]}}}}`},
	{"/apis/rbac.authorization.k8s.io/v1/namespaces/forced/roles", `{"metadata": {"name": "left", "finalizers": ["example.com/hold"]}}`},
	{"/apis/rbac.authorization.k8s.io/v1/clusterroles", `{"metadata": {"name": "left"}}`},
	{"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `{"metadata": {"name": "left"}, "webhooks": [{
		"name": "left.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
		"clientConfig": {"service": {"namespace": "default", "name": "missing"}},
		"rules": [{"operations": ["DELETE"], "apiGroups": ["apps"], "apiVersions": ["*"], "resources": ["*"]}]}]}`},
}

func TestPoolLendsAClusterAgainWithoutItsLeftovers(t *testing.T) {
	needCluster(t)
	socket := filepath.Join(shortTempDir(t), "socket")
	var log strings.Builder
	pool, err := StartPool(socket, &log)
	must(t, err)
	stop := sync.OnceFunc(pool.Stop)
	defer stop()

	first, err := Borrow(socket)
	must(t, err)
	core := kubernetes.NewForConfigOrDie(first.Config()).CoreV1()
	client := core.RESTClient()
	forced := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "forced"}}
	_, err = core.Namespaces().Create(t.Context(), forced, metav1.CreateOptions{})
	must(t, err)
	for _, leftover := range leftovers {
		must(t, client.Post().AbsPath(leftover[0]).SetHeader("Content-Type", "application/json").Body([]byte(leftover[1])).Do(t.Context()).Error())
	}
	must(t, core.Namespaces().Delete(t.Context(), forced.Name, metav1.DeleteOptions{}))
	must(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		terminating, err := core.Namespaces().Get(t.Context(), forced.Name, metav1.GetOptions{})
		must(t, err)
		terminating.Spec.Finalizers = nil
		_, err = core.Namespaces().Finalize(t.Context(), terminating, metav1.UpdateOptions{})
		return err
	}))
	if first.RestartAPIServer(t.Context()) == nil {
		t.Error("a borrower restarted the API server")
	}
	first.Stop()

	second, err := Borrow(socket)
	must(t, err)
	for _, leftover := range leftovers {
		err := client.Get().AbsPath(leftover[0], "left").Do(t.Context()).Error()
		if !apierrors.IsNotFound(err) {
			t.Errorf("%s/left: got %v, want NotFound", leftover[0], err)
		}
	}
	must(t, client.Get().AbsPath("/apis/rbac.authorization.k8s.io/v1/clusterroles/view").Do(t.Context()).Error())
	audited, err := second.Audit()
	must(t, err)
	if len(audited) != len(leftovers)+1 {
		t.Errorf("the second borrower's audit log has %v, want its own requests", audited)
	}

	stop()
	if !strings.Contains(log.String(), "started: 1, for borrowers: 2") {
		t.Errorf("the pool says %q", &log)
	}
	if !(footprint{Dir: second.dir}).gone() {
		t.Errorf("the pool left %s", second.dir)
	}
}

// shortTempDir is like t.TempDir, whose path can be too long for a socket.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "pool")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
