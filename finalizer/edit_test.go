package finalizer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

const (
	ours     = "example.com/ours"
	theirs   = "example.com/theirs"
	settings = "configmap/settings"
)

func operatorClient(t *testing.T, config *rest.Config) *kubegone.Client {
	t.Helper()
	client, err := kubegone.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// createSettings creates the object at the address settings.
func createSettings(env *kubetest.Env, finalizers ...string) *unstructured.Unstructured {
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {by: us}}`)
	return env.Patch(settings, fmt.Sprintf(`{metadata: {finalizers: [%s]}}`, strings.Join(finalizers, ",")))
}

func expectFinalizers(t *testing.T, object metav1.Object, want ...string) {
	t.Helper()
	if got := object.GetFinalizers(); !slices.Equal(got, want) {
		t.Fatalf("finalizers are %q, want %q", got, want)
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// roundTripper lets a test act between a call's requests.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func beforeFirstPatch(config *rest.Config, act func()) *rest.Config {
	var once sync.Once
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPatch {
				once.Do(act)
			}
			return next.RoundTrip(req)
		})
	})
	return config
}

func TestAddAndRemoveAreIdempotentWithOnlyGetAndPatch(t *testing.T) {
	env := kubetest.New(t)
	createSettings(env, theirs)
	account := env.Account("operator", kubetest.Allow("get,patch", "configmaps"))
	client := operatorClient(t, account)
	typed, err := env.Clientset.CoreV1().ConfigMaps(env.Namespace).Get(t.Context(), "settings", metav1.GetOptions{})
	succeed(t, err)

	for range 2 {
		succeed(t, finalizer.Add(t.Context(), client, typed, ours, finalizer.Options{}))
		expectFinalizers(t, typed, theirs, ours)
		expectFinalizers(t, env.Get(settings), theirs, ours)
	}
	if managers := fmt.Sprint(env.Get(settings).GetManagedFields()); !strings.Contains(managers, "finalizer.test") {
		t.Errorf("the finalizer is not attributed to this program: %s", managers)
	}
	for range 2 {
		succeed(t, finalizer.Remove(t.Context(), client, typed, ours, finalizer.Options{}))
		expectFinalizers(t, typed, theirs)
		expectFinalizers(t, env.Get(settings), theirs)
	}
	if writes := env.RequestsBy(account).Writes(); len(writes) != 2 {
		t.Errorf("made %d writes, want 2", len(writes))
	}
}

func TestAStaleCopyNeitherDropsNorRestoresAnEntry(t *testing.T) {
	env := kubetest.New(t)
	client := operatorClient(t, env.Config())
	stale := createSettings(env, "example.com/removed", ours)
	env.Patch(settings, `{metadata: {finalizers: [example.com/theirs]}}`)
	succeed(t, finalizer.Add(t.Context(), client, stale, ours, finalizer.Options{}))
	expectFinalizers(t, env.Get(settings), theirs, ours)

	stale.SetFinalizers([]string{"example.com/removed"})
	succeed(t, finalizer.Remove(t.Context(), client, stale, ours, finalizer.Options{}))
	expectFinalizers(t, env.Get(settings), theirs)
}

func TestAGoneOrReplacedObjectIsLeftAlone(t *testing.T) {
	env := kubetest.New(t)
	client := operatorClient(t, env.Config())
	old := createSettings(env)
	env.Delete(settings)
	edit := func() {
		t.Helper()
		if err := finalizer.Add(t.Context(), client, old, theirs, finalizer.Options{}); !errors.Is(err, finalizer.ErrGone) {
			t.Errorf("Add returned %v, want ErrGone", err)
		}
		succeed(t, finalizer.Remove(t.Context(), client, old, ours, finalizer.Options{}))
	}
	if edit(); env.Exists(settings) {
		t.Fatal("the object was created")
	}
	createSettings(env, ours)
	edit()
	expectFinalizers(t, env.Get(settings), ours)
}

func TestAnObjectReplacedJustBeforeThePatchIsLeftAlone(t *testing.T) {
	env := kubetest.New(t)
	old := createSettings(env, ours)
	client := operatorClient(t, beforeFirstPatch(env.Config(), func() {
		env.RemoveFinalizers(settings)
		env.Delete(settings)
		createSettings(env, ours)
	}))
	succeed(t, finalizer.Remove(t.Context(), client, old, ours, finalizer.Options{}))
	expectFinalizers(t, env.Get(settings), ours)
}

func TestAddLosesTheRaceWithADeletion(t *testing.T) {
	env := kubetest.New(t)
	object := createSettings(env, theirs)
	client := operatorClient(t, beforeFirstPatch(env.Config(), func() { env.Delete(settings) }))
	if err := finalizer.Add(t.Context(), client, object, ours, finalizer.Options{}); !errors.Is(err, finalizer.ErrTerminating) {
		t.Errorf("got %v, want ErrTerminating", err)
	}
}

func TestAnUpdateAfterAddConflictsOnlyIfSomebodyElseWrote(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"never", "before the call", "during the call"} {
		t.Run(when, func(t *testing.T) {
			env := kubetest.New(t)
			object, config := createSettings(env), env.Config()
			switch write := func() { env.Patch(settings, `{data: {by: another}}`) }; when {
			case "before the call":
				write()
			case "during the call":
				beforeFirstPatch(config, write)
			}
			object.SetAnnotations(map[string]string{"unsent": "edit"})
			succeed(t, finalizer.Add(t.Context(), operatorClient(t, config), object, ours, finalizer.Options{}))

			updated, err := env.Dynamic.Resource(env.Resource("configmap")).Namespace(env.Namespace).Update(t.Context(), object, metav1.UpdateOptions{})
			if when != "never" {
				if !apierrors.IsConflict(err) {
					t.Fatalf("the update returned %v, want a conflict", err)
				}
				return
			}
			succeed(t, err)
			expectFinalizers(t, updated, ours)
			if updated.GetAnnotations()["unsent"] != "edit" {
				t.Error("the caller's own edit was lost")
			}
		})
	}
}

func TestARefusalIsNotTakenForARace(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(*kubetest.Env){
		"a policy's 422": func(env *kubetest.Env) { env.DenyByPolicy("configmap", "UPDATE", "frozen") },
		"a webhook": func(env *kubetest.Env) {
			env.Webhook("configmap", "UPDATE", func(*admissionv1.AdmissionRequest) error { return errors.New("frozen") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			object := createSettings(env, ours)
			refuse(env)
			config, requests := env.Audited()
			err := finalizer.Remove(t.Context(), operatorClient(t, config), object, ours, finalizer.Options{})
			if err == nil || !strings.Contains(err.Error(), "frozen") {
				t.Errorf("got %v, want the refusal", err)
			}
			if writes := requests().Writes(); len(writes) != 1 {
				t.Errorf("made %d writes, want 1", len(writes))
			}
		})
	}
}

func TestFiftyWritersBesideStatusUpdatesLoseAndRestoreNothing(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	stale := env.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: busy}}`)[0]
	widgets := env.Dynamic.Resource(env.Resource("widget")).Namespace(env.Namespace)
	client := operatorClient(t, env.Config())

	streaming, stop := context.WithCancel(t.Context())
	var stream, writers sync.WaitGroup
	var updates atomic.Int64
	stream.Go(func() {
		for n := 0; streaming.Err() == nil; n++ {
			if _, err := widgets.Patch(streaming, "busy", types.MergePatchType, fmt.Appendf(nil, `{"status":{"n":%d}}`, n), metav1.PatchOptions{}, "status"); err == nil {
				updates.Add(1)
			}
		}
	})
	var want []string
	for writer := range 50 {
		name := fmt.Sprint("example.com/writer-", writer)
		edits := 2 + writer%2 // add, remove, and for half of them add again
		if edits == 3 {
			want = append(want, name)
		}
		writers.Go(func() {
			for i := range edits {
				edit, wanted := finalizer.Add, i%2 == 0
				if !wanted {
					edit = finalizer.Remove
				}
				err := edit(t.Context(), client, stale.DeepCopy(), name, finalizer.Options{Timeout: 2 * time.Minute})
				live, getErr := widgets.Get(t.Context(), "busy", metav1.GetOptions{})
				if err = errors.Join(err, getErr); err != nil || slices.Contains(live.GetFinalizers(), name) != wanted {
					t.Errorf("edit %d of %s did not hold: %v", i, name, err)
				}
			}
		})
	}
	writers.Wait()
	stop()
	stream.Wait()

	got := env.Get("widget/busy").GetFinalizers()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || updates.Load() == 0 {
		t.Errorf("after %d status updates the finalizers are %q, want %q", updates.Load(), got, want)
	}
}

func TestAddEndsInTimeWhenTheServerNeverAnswers(t *testing.T) {
	silent := roundTripper(func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	})
	client := operatorClient(t, &rest.Config{Host: "http://127.0.0.1", Transport: silent})
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}}
	err := finalizer.Add(t.Context(), client, object, ours, finalizer.Options{Timeout: 50 * time.Millisecond})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a deadline", err)
	}
}

func TestAWrongKindIsNotTakenForAnObjectThatHasGone(t *testing.T) {
	env := kubetest.New(t)
	client := operatorClient(t, env.Config())
	held := createSettings(env, ours)
	name := metav1.ObjectMeta{Namespace: held.GetNamespace(), Name: held.GetName(), UID: held.GetUID()}
	scheme := runtime.NewScheme()
	succeed(t, metav1.AddMetaToScheme(scheme))

	for _, kind := range []metav1.TypeMeta{{}, {APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, {APIVersion: "apps/v1", Kind: "ConfigMap"}} {
		err := finalizer.Remove(t.Context(), client, &metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: name}, ours, finalizer.Options{Scheme: scheme})
		if !errors.Is(err, kubegone.ErrInvalidInput) {
			t.Errorf("with %+v, Remove returned %v", kind, err)
		}
	}
}
