package finalizer_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	login     = "secret/login"
	inUse     = ours + "-in-use"
	holdsNeed = ours + "-needs"
)

// users are ConfigMaps whose cleanup reads the Secret that their data names.
type users struct {
	*kubetest.Env
	t       *testing.T
	config  *rest.Config
	cleanup finalizer.Cleanup
}

func newUsers(t *testing.T, names ...string) *users {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}}`)
	for _, name := range names {
		env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {secret: login}}`)
	}
	config := env.ClusterAccount("operator", kubetest.Allow("get,patch", "configmaps"), kubetest.Allow("get,patch", "secrets"))
	return &users{env, t, config, finalizer.Cleanup{Client: operatorClient(t, config), Finalizer: ours}}
}

func (u *users) attempt(user *unstructured.Unstructured) (finalizer.Step, error) {
	secret, _, _ := unstructured.NestedString(user.Object, "data", "secret")
	return u.cleanup.Reconcile(u.t.Context(), user, finalizer.Task{
		Name:  "bucket",
		Needs: []kubegone.Ref{{Kind: "Secret", Namespace: u.Namespace, Name: secret}},
		Run: func(ctx context.Context) error {
			_, err := u.Clientset.CoreV1().Secrets(u.Namespace).Get(ctx, secret, metav1.GetOptions{})
			return err
		},
	})
}

func (u *users) reconcile(name string) finalizer.Step {
	u.t.Helper()
	step, err := u.attempt(u.Get("configmap/" + name))
	succeed(u.t, err)
	return step
}

func TestANeedOutlivesItsUsersInADeletedNamespace(t *testing.T) {
	u := newUsers(t, "a", "b")
	u.reconcile("a")
	user := u.Get("configmap/b")
	if step, err := u.attempt(user); err != nil || step.Stop || user.GetResourceVersion() != u.Get("configmap/b").GetResourceVersion() {
		t.Fatalf("got %+v and %v, and a copy that cannot be updated", step, err)
	}
	writes := len(u.RequestsBy(u.config).Writes())
	if u.reconcile("b"); len(u.RequestsBy(u.config).Writes()) > writes {
		t.Error("a reconcile with nothing to do wrote something")
	}

	u.Delete("namespace/$NS")
	u.Await("the contents to be terminating", func() bool { return u.Terminating(login) && u.Terminating("cm/a") && u.Terminating("cm/b") })
	u.reconcile("a")
	if u.Exists("cm/a") || !u.Exists(login) {
		t.Fatal("want the first user gone, and the Secret held for the second")
	}
	result, _ := explain.Why(t.Context(), operatorClient(t, u.Config()), expect.Targets(t, u.Namespace, login), explain.Options{})
	if said := expect.Text(result); !strings.Contains(said, "configmap/b") {
		t.Errorf("the explanation does not name the user:\n%s", said)
	}
	u.reconcile("b")
	if u.Exists("cm/b") || u.Exists(login) {
		t.Error("the second user or the Secret remains")
	}
}

func TestADeletionTakesAUserBeforeTheOwnerThatItNeeds(t *testing.T) {
	for _, args := range [][]string{{login, "configmap/a"}, {"namespace/$NS"}} {
		t.Run(args[0], func(t *testing.T) {
			u := newUsers(t, "a")
			u.Patch("configmap/a", fmt.Sprintf("{metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: login, uid: %s}]}}", u.Get(login).GetUID()))
			u.reconcile("a")
			operator := func(_ context.Context, event kubegone.Event) {
				if event.Type == kubegone.EventRequested && event.Object.Name == "a" {
					u.reconcile("a")
				}
			}

			targets := expect.Targets(t, u.Namespace, lists.Map(args, u.Expand)...)
			result, err := kdelete.Objects(t.Context(), expect.Client(t, u.Config()), targets, kdelete.Options{Timeout: 2 * time.Minute, Progress: operator})

			expect.Status(t, result, err, kubegone.StatusDone)
		})
	}
}

func TestAHoldCannotBeReleasedWhileACleanupNeedsIt(t *testing.T) {
	u := newUsers(t, "a")
	u.reconcile("a")
	u.Delete(login)

	result, _, err := release(t, u.Env, login, inUse)
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking InUse secret/login: configmap/a")

	u.Patch("cm/a", "{metadata: {finalizers: null}}")
	result, _, err = release(t, u.Env, login, inUse)
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAPendingCleanupPutsBackAHoldThatWasRemoved(t *testing.T) {
	u := newUsers(t, "a")
	u.reconcile("a")
	u.Delete("configmap/a")
	u.Patch(login, "{metadata: {finalizers: null, annotations: null}}")

	_, err := u.cleanup.Reconcile(t.Context(), u.Get("configmap/a"), finalizer.Task{
		Name: "bucket", Needs: []kubegone.Ref{{Kind: "Secret", Namespace: u.Namespace, Name: "absent"}, {Kind: "Secret", Namespace: u.Namespace, Name: "login"}},
		Run: func(context.Context) error { return finalizer.ErrNotYet },
	})

	succeed(t, err)
	if got := u.Get(login).GetFinalizers(); !slices.Equal(got, []string{inUse}) {
		t.Errorf("the Secret has the finalizers %q", got)
	}
}

func TestAChangedReferenceMovesTheHold(t *testing.T) {
	u := newUsers(t, "a")
	u.reconcile("a")
	stale := u.Get("cm/a")
	u.Patch("cm/a", `{data: {secret: next}}`)

	step := u.reconcile("a")
	if !step.Stop || step.RequeueAfter <= 0 || !strings.Contains(fmt.Sprint(step.Err), "needs secret/next in namespace") {
		t.Errorf("without its need the step is %+v", step)
	}
	expectFinalizers(t, u.Get(login), inUse)

	u.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: next}}`)
	u.reconcile("a")
	if left := u.Get(login); len(left.GetFinalizers())+len(left.GetAnnotations()) > 0 {
		t.Errorf("the old Secret is still marked: %v", left)
	}

	_, err := u.attempt(stale)
	succeed(t, err)
	expectFinalizers(t, u.Get("secret/next"), inUse)
	u.reconcile("a")
	expectFinalizers(t, u.Get(login))
}

func TestAnObjectWhoseNeedNeverExistedGoesAtOnce(t *testing.T) {
	u := newUsers(t, "a")
	u.Delete(login)
	if step := u.reconcile("a"); !step.Stop {
		t.Errorf("the operator may go on: %+v", step)
	}
	expectFinalizers(t, u.Get("cm/a"))
}

func TestAStopAtAnyWriteLeavesNoHoldBehind(t *testing.T) {
	u := newUsers(t)
	for _, crashesWhile := range []string{"live", "terminating"} {
		for allowed, crashed := 0, true; crashed; allowed++ {
			u.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {secret: login}}`)
			if crashesWhile == "terminating" {
				u.reconcile("a")
				u.Delete("cm/a")
			}
			ctx, stop := context.WithCancel(t.Context())
			config, writes := rest.CopyConfig(u.config), 0
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(req *http.Request) (*http.Response, error) {
					if req.Method == http.MethodPatch {
						writes++
					}
					if writes > allowed {
						stop()
						return nil, ctx.Err()
					}
					return next.RoundTrip(req)
				})
			})
			task := finalizer.Task{Name: "bucket", Run: func(context.Context) error { return nil }, Needs: []kubegone.Ref{{Kind: "Secret", Namespace: u.Namespace, Name: "login"}}}
			_, _ = finalizer.Cleanup{Client: operatorClient(t, config), Finalizer: ours}.Reconcile(ctx, u.Get("cm/a"), task)
			crashed = writes > allowed
			stop()

			if u.Exists("cm/a") && slices.Contains(u.Get("cm/a").GetFinalizers(), ours) {
				expectFinalizers(t, u.Get(login), inUse)
			}
			if crashesWhile == "live" {
				u.Delete("cm/a")
			}
			if u.Exists("cm/a") {
				u.reconcile("a")
			}
			if u.Exists("cm/a") || len(u.Get(login).GetFinalizers()) > 0 {
				t.Fatalf("after a stop at write %d while %s, the user or the hold remains", allowed+1, crashesWhile)
			}
		}
	}
}

func TestUsersThatLoseTheirFinalizersByHandDoNotHoldForEver(t *testing.T) {
	u := newUsers(t, "released", "stripped")
	u.reconcile("released")
	u.reconcile("stripped")
	u.Delete("cm/released")
	u.Delete("cm/stripped")
	u.RemoveFinalizers("cm/stripped")
	u.RemoveFinalizers("cm/released", ours)
	expectFinalizers(t, u.Get("cm/released"), holdsNeed)

	u.reconcile("released")

	expectFinalizers(t, u.Get(login))
}

func TestAListedUserThatNeedsSomethingElseDoesNotHoldForEver(t *testing.T) {
	u := newUsers(t, "last", "remade")
	u.reconcile("last")
	u.reconcile("remade")
	u.RemoveFinalizers("cm/remade")
	u.Delete("cm/remade")
	u.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: next}}`)
	u.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: remade}, data: {secret: next}}`)
	u.reconcile("remade")
	u.Delete("cm/last")

	u.reconcile("last")

	expectFinalizers(t, u.Get(login))
	expectFinalizers(t, u.Get("secret/next"), inUse)
}

func TestManyUsersAtOnceLoseNoHold(t *testing.T) {
	var names []string
	for i := range 12 {
		names = append(names, fmt.Sprint("user-", i))
	}
	u := newUsers(t, names...)
	u.cleanup.Timeout = time.Minute
	all := func(names []string) {
		var workers sync.WaitGroup
		for _, name := range names {
			user := u.Get("cm/" + name)
			workers.Go(func() {
				if _, err := u.attempt(user); err != nil {
					t.Error(err)
				}
			})
		}
		workers.Wait()
	}

	all(names[:6])
	for _, name := range names[:6] {
		u.Delete("cm/" + name)
	}
	all(names)

	record, _ := wellknown.ReadCleanup(u.Get(login).GetAnnotations(), inUse)
	held := lists.Map(record.Awaits, func(user wellknown.AwaitedObject) string { return user.Name })
	if !slices.Equal(held, slices.Sorted(slices.Values(names[6:]))) {
		t.Errorf("the Secret is held for %v", held)
	}
}
