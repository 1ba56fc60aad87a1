package faultproxy_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// quiet is how long a test listens before it believes in a silence.
const quiet = 300 * time.Millisecond

// A scene is a ConfigMap named settings, and a client that sees it through a proxy.
type scene struct {
	*kubetest.Env

	t          *testing.T
	proxy      *faultproxy.Proxy
	configMaps corev1client.ConfigMapInterface
}

func newScene(t *testing.T) scene {
	t.Helper()
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
	proxy, err := faultproxy.Start(env.Account("user", kubetest.Allow("*", "configmaps")))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	return scene{env, t, proxy, kubernetes.NewForConfigOrDie(proxy.Config()).CoreV1().ConfigMaps(env.Namespace)}
}

func (s scene) get(ctx context.Context) error {
	_, err := s.configMaps.Get(ctx, "settings", metav1.GetOptions{})
	return err
}

func (s scene) mustGet() {
	s.t.Helper()
	if err := s.get(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func (s scene) mustHang() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), quiet)
	defer cancel()
	if err := s.get(ctx); !errors.Is(err, context.DeadlineExceeded) {
		s.t.Fatalf("got %v, want no answer", err)
	}
}

func (s scene) watch() <-chan watch.Event {
	s.t.Helper()
	watcher, err := s.configMaps.Watch(s.t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=settings", ResourceVersion: s.Get("cm/settings").GetResourceVersion(),
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(watcher.Stop)
	return watcher.ResultChan()
}

func TestLostReplyStillDeletes(t *testing.T) {
	s := newScene(t)
	s.proxy.Inject(faultproxy.LoseReply(), faultproxy.RealDelete())

	if err := s.configMaps.Delete(t.Context(), "settings", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		t.Errorf("dry run: %v", err)
	}
	if err := s.configMaps.Delete(t.Context(), "settings", metav1.DeleteOptions{}); err == nil || s.Exists("cm/settings") {
		t.Errorf("got %v, want an error and the object gone", err)
	}
	if got := s.proxy.Requests(faultproxy.Verb("delete")); len(got) != 2 {
		t.Errorf("recorded %v, want two deletions", got)
	}
}

func TestFaultsComeAndGo(t *testing.T) {
	s := newScene(t)
	s.proxy.Inject(faultproxy.Status(http.StatusServiceUnavailable), faultproxy.Resource("configmaps"), faultproxy.First(1))
	if err := s.get(t.Context()); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("got %v, want 503", err)
	}
	s.mustGet()

	remove := s.proxy.Inject(faultproxy.Hang())
	s.mustHang()
	remove()

	s.proxy.Inject(faultproxy.Latency(quiet))
	s.proxy.Inject(faultproxy.StatusRetryAfter(http.StatusTooManyRequests, time.Second), faultproxy.First(1))
	start := time.Now()
	s.mustGet()
	if took := time.Since(start); took < time.Second+2*quiet {
		t.Errorf("took %s, want two slow requests a second apart", took)
	}
}

func TestWatchStreamsUntilItIsCut(t *testing.T) {
	s := newScene(t)
	events := s.watch()
	s.Patch("cm/settings", `{data: {a: b}}`)
	if event := <-events; event.Type != watch.Modified {
		t.Fatalf("got %v, want the change", event)
	}
	s.proxy.CutWatches()
	for range events { //nolint:revive // it ends when the watch is cut
	}

	s.proxy.Inject(faultproxy.CutWatch(quiet), faultproxy.Watch())
	for range s.watch() { //nolint:revive // likewise
	}
}

func TestSilentWatchMissesTheDeletion(t *testing.T) {
	s := newScene(t)
	earlier := s.watch()
	s.proxy.SilenceWatches()
	s.proxy.Inject(faultproxy.SilenceWatch(0), faultproxy.Watch())
	later := s.watch()
	s.Delete("cm/settings")

	select {
	case event := <-earlier:
		t.Errorf("the open watch got %v", event)
	case event := <-later:
		t.Errorf("the new watch got %v", event)
	case <-time.After(quiet):
	}
}

func TestExpiry(t *testing.T) {
	s := newScene(t)
	s.proxy.Inject(faultproxy.ExpireWatch(), faultproxy.Watch())
	s.proxy.Inject(faultproxy.ExpireList(), faultproxy.Continuation())

	if event := <-s.watch(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("watch: got %v, want Expired", event)
	}
	if _, err := s.configMaps.List(t.Context(), metav1.ListOptions{Continue: "page"}); !apierrors.IsResourceExpired(err) {
		t.Errorf("list: got %v, want Expired", err)
	}
}

func TestRefusalEndsOnTheSamePort(t *testing.T) {
	s := newScene(t)
	s.proxy.Refuse()
	if err := s.get(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v, want a refusal", err)
	}
	if err := s.proxy.Resume(); err != nil {
		t.Fatal(err)
	}
	s.mustGet()
}

func TestBlackHoleSparesNewConnections(t *testing.T) {
	s := newScene(t)
	s.mustGet()
	s.proxy.BlackHole()
	s.mustHang()

	config := s.proxy.Config()
	config.NextProtos = []string{"http/1.1"} // so that client-go does not share the connection
	s.configMaps = kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(s.Namespace)
	s.mustGet()
}

func TestGoAwayRetiresTheConnection(t *testing.T) {
	s := newScene(t)
	s.proxy.Inject(faultproxy.GoAway(), faultproxy.First(1))
	connections := map[string]bool{}
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { connections[info.Conn.LocalAddr().String()] = true },
	})
	if err := errors.Join(s.get(ctx), s.get(ctx)); err != nil || len(connections) != 2 {
		t.Errorf("got %v over %d connections, want success over two", err, len(connections))
	}
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	arrived := make(chan string)
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- r.Proto
		<-r.Context().Done()
	}))
	upstream.EnableHTTP2 = true
	upstream.StartTLS()
	defer upstream.Close()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	proxy, err := faultproxy.Start(&rest.Config{Host: upstream.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		t.Fatal(err)
	}
	answer := make(chan error)
	go func() {
		answer <- kubernetes.NewForConfigOrDie(proxy.Config()).RESTClient().Delete().AbsPath("/held").Do(t.Context()).Error()
	}()
	if protocol := <-arrived; protocol != "HTTP/2.0" {
		t.Errorf("forwarded over %s", protocol)
	}
	proxy.Close()
	if err := <-answer; err == nil {
		t.Error("the held request succeeded")
	}
}
