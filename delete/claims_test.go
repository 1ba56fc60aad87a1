package delete_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

// statefulSet returns one without pods, and the claim that its first pod would have.
func statefulSet(name string) (set, firstClaim string) {
	labels := "labels: {app: " + name + "}"
	return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ` + name + `, ` + labels + `}, spec: {replicas: 0, selector: {matchLabels: {app: ` + name + `}},
  template: {metadata: {` + labels + `}, spec: {containers: [{name: main, image: example.com/db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, claim("data-"+name+"-0", labels)
}

func TestAClaimIsNotTakenForThatOfAStatefulSetWithAShorterName(t *testing.T) {
	env := kubetest.New(t)
	db, dbClaim := statefulSet("db")
	env.Apply(stream(db, dbClaim, stream(statefulSet("old-db")), stream(statefulSet("new-db")), stream(statefulSet("db-to-db"))))

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{AllKinds: true, Namespace: env.Namespace, LabelSelector: "app=old-db"}})
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "pvc/data-old-db-0")

	longer, _ := statefulSet("db-to-db")
	result, _ = runOn(t, env, delete.Options{}, listed(t, env, longer))
	expect.Findings(t, result.Findings, "Warning LeftBehind persistentvolumeclaim/data-db-to-db-0")
	env.Delete("pvc/data-db-to-db-0")

	result, err = runOn(t, env, delete.Options{}, listed(t, env, db))
	expect.Status(t, result, err, kubegone.StatusDone)
	if text := expect.Text(result); !strings.Contains(text, "data-db-0") || strings.Contains(text, "data-new-db-0") {
		t.Errorf("want only its own claim to be named:\n%s", text)
	}
}

func TestAnExceptedStatefulSetKeepsOnlyItsOwnClaims(t *testing.T) {
	env := kubetest.New(t)
	db, dbClaim := statefulSet("db")
	env.Apply(stream(db, dbClaim, stream(statefulSet("old-db"))))
	set := kubegone.Target{Type: "pvc", Namespace: env.Namespace, LabelSelector: "app"}

	result, err := runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Except: listed(t, env, db)}, set))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"persistentvolumeclaim/data-db-0": kubegone.OutcomeKept, "persistentvolumeclaim/data-old-db-0": kubegone.OutcomeDeleted})
}

func TestTheClaimsOfAnExceptedStatefulSetStayWhileItIsTerminating(t *testing.T) {
	env := kubetest.New(t)
	set, firstClaim := statefulSet("cart")
	env.Apply(stream(set, firstClaim))
	env.AddFinalizer("statefulset/cart", "example.com/hold", "kubetest")
	env.Delete("statefulset/cart")

	result, err := runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Except: listed(t, env, set)}, labelled(env)...))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pvc/data-cart-0")
}

func TestTheClaimsOfAMarkedStatefulSetStayWhileItsOwnerIsTerminating(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("owner", held), stream(statefulSet("cart"))))
	env.Patch("statefulset/cart", "{metadata: {"+keep+", "+ownedBy(env, "configmap/owner")+"}}")
	env.Delete("configmap/owner")

	result, err := runOn(t, env, delete.Options{}, labelled(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pvc/data-cart-0")
}

func TestAClaimThatAFilterKeepsFromItsStatefulSetIsReported(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(statefulSet("cart")))
	onlySets := func(object *metav1.PartialObjectMetadata) bool { return object.Kind == "StatefulSet" }

	result, err := runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Match: onlySets}, labelled(env)...))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"statefulset/cart": kubegone.OutcomeDeleted, "persistentvolumeclaim/data-cart-0": kubegone.OutcomeKept})
}
