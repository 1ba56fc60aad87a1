package delete_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

const cartLabel = "labels: {app: cart}"

func labelled(env *kubetest.Env) []kubegone.Target {
	return []kubegone.Target{{AllKinds: true, Namespace: env.Namespace, LabelSelector: "app=cart"}}
}

func TestAllKindsLeavesWhatOnlyInheritsTheLabel(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(deployment("cart"), configMap("settings", cartLabel), configMap("other"),
		"{apiVersion: v1, kind: Service, metadata: {name: kept, annotations: {kubegone/keep: 'true'}, "+cartLabel+"}, spec: {clusterIP: None, selector: {app: cart}}}",
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: cart, part: db}},
  template: {metadata: {labels: {app: cart, part: db}}, spec: {containers: [{name: main, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, "+cartLabel+"}}"))
	pod := "pod/" + env.AwaitRunning("app=cart,!part", 2)[0].Name
	env.Await("the controllers", func() bool { return env.Exists("endpoints/kept") && env.Exists("persistentvolumeclaim/data-db-0") })

	result, err := runOn(t, env, delete.Options{}, labelled(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/settings": kubegone.OutcomeDeleted, pod: kubegone.OutcomeKept, "endpoints/kept": kubegone.OutcomeKept})
	untouched(t, env, pod, "configmap/other", "persistentvolumeclaim/data-db-0", "clusterrole/$NS")

	env.Patch("deployment/cart", `{"metadata": {"labels": {"app": "cart"}}}`)
	result, err = runOn(t, env, delete.Options{}, labelled(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	row := expect.Row(t, result, pod)
	if row.Role != kubegone.RoleDependent || row.Outcome != kubegone.OutcomeDeleted {
		t.Errorf("the pod is a %s, and %s", row.Role, row.Outcome)
	}
}

func TestAllKindsChoosesTheChildOfAControllerThatIsBeingDeleted(t *testing.T) {
	env := kubetest.New(t)
	controlledBy := func(owner string) string {
		return strings.Replace(ownedBy(env, owner), "}]", ", controller: true}]", 1)
	}
	env.Apply(configMap("parent", held))
	env.Apply(stream(configMap("child", cartLabel, controlledBy("configmap/parent")), configMap("marked", "annotations: {kubegone/keep: 'true'}", controlledBy("configmap/parent"))))
	env.Apply(configMap("data", cartLabel, controlledBy("configmap/marked")))
	env.Delete("configmap/parent")

	result, err := runOn(t, env, delete.Options{}, labelled(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/child": kubegone.OutcomeDeleted, "configmap/data": kubegone.OutcomeKept})
	untouched(t, env, "configmap/data")
}

func TestAllKindsSaysWhatItCouldNotSee(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings", cartLabel))

	result, err := delete.Objects(t.Context(), expect.Client(t, env.Account("nobody")), labelled(env), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)

	account := env.Account("narrow", kubetest.Allow("get,list,delete", "configmaps"))
	result, err = delete.Objects(t.Context(), expect.Client(t, account), labelled(env), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/settings")
	if !slices.Contains(result.Unseen, kubegone.Unseen{Reason: kubegone.ReasonForbidden, Verb: "list", Resource: "secrets", Namespace: env.Namespace}) {
		t.Errorf("unseen: %v", result.Unseen)
	}
}

func TestExceptionsAreSafeFromNamespaceCRDAndOwner(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	const instance = "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}"
	env.Apply(stream(instance, configMap("retired"), configMap("grandparent")))
	env.Apply(configMap("parent", ownedBy(env, "configmap/grandparent")))
	env.Apply(configMap("child", ownedBy(env, "configmap/parent")))
	prune := kubegone.Filter{Except: listed(t, env, instance, configMap("child"), configMap("not-yet"))}

	result, err := runOn(t, env, delete.Options{IgnoreKeep: true, DeleteInstances: true},
		filtered(prune, targets(t, env, "namespace/$NS crd/widgets.$GROUP cm/grandparent cm/child cm/retired")...))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/retired": kubegone.OutcomeDeleted, "configmap/grandparent": kubegone.OutcomeKept, "configmap/child": kubegone.OutcomeKept})
	untouched(t, env, "namespace/$NS", "crd/widgets.$GROUP", "configmap/grandparent", "configmap/child")
}

func TestExceptedObjectThatGetsAnOwnerMeanwhileStopsTheDeletion(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("owner"), configMap("precious")))
	adopt := expect.Once(kubegone.EventJob, func() { env.Apply(configMap("precious", ownedBy(env, "configmap/owner"))) })
	prune := kubegone.Filter{Except: listed(t, env, configMap("precious"))}

	result, err := runOn(t, env, delete.Options{IgnoreKeep: true, CleanupJobs: jobs(env, "wipe"), Progress: adopt}, filtered(prune, targets(t, env, "configmaps owner precious")...))

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "configmap/owner", "configmap/precious")
}

func TestFilterChoosesByAgeAndByFunction(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("a", cartLabel), configMap("b", cartLabel)))
	onlyA := func(object *metav1.PartialObjectMetadata) bool {
		return object.Kind == "ConfigMap" && object.Name == "a"
	}

	result, err := runOn(t, env, delete.Options{}, filtered(kubegone.Filter{OlderThan: time.Hour}, targets(t, env, "configmap/a")...))
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/a": kubegone.OutcomeKept})
	result, err = runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Match: func(*metav1.PartialObjectMetadata) bool { panic("a bug") }}, labelled(env)...))
	expect.Status(t, result, err, kubegone.StatusFailed)
	untouched(t, env, "configmap/a", "configmap/b")

	env.Await("the old one to go", func() bool {
		result, err = runOn(t, env, delete.Options{}, filtered(kubegone.Filter{OlderThan: time.Second, Match: onlyA}, labelled(env)...))
		return err != nil || len(result.Objects) > 0
	})
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/a")
	untouched(t, env, "configmap/b")
}

func TestMalformedSelectionsAreInvalid(t *testing.T) {
	env := kubetest.New(t)
	named := kubegone.Target{Type: "configmap", Namespace: env.Namespace, Name: "a"}
	for _, bad := range slices.Concat(
		[]kubegone.Target{
			{AllKinds: true, Namespace: env.Namespace}, {AllKinds: true, Namespace: env.Namespace, All: true}, {AllKinds: true, LabelSelector: "a=b"},
			{HelmRelease: "cart"}, {HelmRelease: "a,name=b", Namespace: env.Namespace}, {HelmRelease: "cart", Namespace: env.Namespace, Type: "pods"},
		},
		filtered(kubegone.Filter{OlderThan: -1}, named), filtered(kubegone.Filter{Except: listed(t, env)}, named), filtered(kubegone.Filter{Except: cart(env)}, named),
	) {
		result, err := runOn(t, env, delete.Options{}, []kubegone.Target{bad})
		expect.Status(t, result, err, kubegone.StatusInvalid)
	}
}

func TestManyNamespacesShareTheirLists(t *testing.T) {
	env := kubetest.New(t)
	const namespaces = 4
	for i := range namespaces {
		env.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-%d, labels: {test: $NS}}}", i))
	}
	env.Apply(stream(configMap("inside", "namespace: $NS-2"), configMap("outside")))
	config, requests := env.Audited()
	previews := []kubegone.Target{{Type: "namespaces", LabelSelector: "test=" + env.Namespace}}

	result, err := delete.Objects(t.Context(), expect.Client(t, config), previews, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/inside": kubegone.OutcomePlanned})
	if slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Object.Name == "outside" }) {
		t.Error("an object of another namespace is planned")
	}
	lists := requests().Verb("list").Resource("limitranges")
	if len(lists) > 2 { // for their contents, and for what they own
		t.Errorf("one kind took %d lists", len(lists))
	}
}

func TestCleanupJobBringsItsServiceAccount(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("settings"), configMap("existing")))
	result, err := run(t, env, delete.Options{
		CleanupJobs: jobs(env, "wipe", func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = "wiper" }),
		CleanupObjects: []runtime.Object{
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "wiper"}}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "existing"}},
		},
	}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/settings", "serviceaccount/wiper")
	untouched(t, env, "configmap/existing")
}

func TestCleanupNamespaceStaysWhileItHoldsSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	backups := env.Expand("$NS-backups")

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "save", func(*corev1.PodTemplateSpec) {}), CleanupObjects: []runtime.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: backups}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: backups, Name: "saved", Annotations: map[string]string{"kubegone/keep": "true"}}},
	}}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "namespace/$NS-backups")
}

func filtered(filter kubegone.Filter, targets ...kubegone.Target) []kubegone.Target {
	for i := range targets {
		targets[i].Filter = &filter
	}
	return targets
}

func TestAllKindsLeavesTheClaimsOfAStatefulSetThatItCannotDelete(t *testing.T) {
	env := kubetest.New(t)
	claim := `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, ` + cartLabel + `}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	env.Apply(stream(fmt.Sprintf(claim, "data-db-0"), fmt.Sprintf(claim, "scratch"),
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, `+cartLabel+`}, spec: {replicas: 0, selector: {matchLabels: {app: cart}},
  template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: main, image: db}]}}}}`))

	blind := env.Account("blind", kubetest.Allow("get,list,watch,delete", "persistentvolumeclaims"))
	result, err := delete.Objects(t.Context(), expect.Client(t, blind), labelled(env), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"persistentvolumeclaim/data-db-0": kubegone.OutcomeKept, "persistentvolumeclaim/scratch": kubegone.OutcomeDeleted})

	env.DenyByPolicy("statefulset", "DELETE", "there is a change freeze")
	result, err = runOn(t, env, delete.Options{KeepGoing: true}, labelled(env))
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "persistentvolumeclaim/data-db-0")
}

func TestObjectThatAFilterLeavesIsNotCalledKeptIfItsOwnerGoes(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("old"))
	env.Apply(configMap("young", ownedBy(env, "configmap/old")))
	onlyOld := kubegone.Filter{Match: func(object *metav1.PartialObjectMetadata) bool { return object.Name == "old" }}

	result, err := runOn(t, env, delete.Options{}, filtered(onlyOld, targets(t, env, "configmap old young")...))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/young": kubegone.OutcomeDeleted})
}

func TestExceptionWithoutANamespaceProtectsItsNamesake(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("settings"), configMap("retired")))
	prune := kubegone.Filter{Except: expect.Manifest(t, metav1.NamespaceDefault, configMap("settings"))}

	result, err := runOn(t, env, delete.Options{}, filtered(prune, targets(t, env, "configmap settings retired")...))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/settings": kubegone.OutcomeKept, "configmap/retired": kubegone.OutcomeDeleted})
}

func TestWhatHasItsLabelFromAKeptOwnerStaysWhetherOrNotThatControlsIt(t *testing.T) {
	env := kubetest.New(t)
	const label = "labels: {app: cart}"
	env.Apply(configMap("cluster", label, `annotations: {kubegone/keep: "true"}`))
	env.ApplyAs("operator", configMap("authority", label, ownedBy(env, "configmap/cluster")))
	env.Apply(stream(configMap("other", label, ownedBy(env, "configmap/cluster")),
		configMap("stale", label, "ownerReferences: [{apiVersion: removed.example.com/v1, kind: Gadget, name: a, uid: 0b5e3c1a-0000-4000-8000-000000000000, controller: true}]")))
	env.Apply(configMap("unlabelled", ownedBy(env, "configmap/cluster")))
	env.Apply(configMap("below", label, ownedBy(env, "configmap/unlabelled")))

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{AllKinds: true, Namespace: env.Namespace, LabelSelector: "app=cart"}})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/cluster", "configmap/authority")
	gone(t, env, "configmap/other", "configmap/stale", "configmap/below")
}

func TestALabelFromTheOnlyAuthorOfAKeptOwnerIsNotInherited(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("plain", keep), configMap("operated", keep)))
	env.ApplyAs("operator", "{apiVersion: v1, kind: ConfigMap, metadata: {name: operated}, data: {seen: 'true'}}")
	env.Apply(configMap("chosen", cartLabel, ownedBy(env, "configmap/plain")))
	env.ApplyAs("operator", stream(configMap("first", cartLabel, ownedBy(env, "configmap/plain")), configMap("second", cartLabel, ownedBy(env, "configmap/operated"))))

	result, err := runOn(t, env, delete.Options{}, labelled(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/first", "configmap/second")
	gone(t, env, "configmap/chosen")
}

func TestOneInheritedLabelOfASelectorIsEnoughToStay(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("database", keep, cartLabel))
	env.ApplyAs("operator", configMap("database", "labels: {by: operator}"))
	env.ApplyAs("operator", configMap("data", "labels: {app: cart, by: operator}", ownedBy(env, "configmap/database")))

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=cart,by=operator"}})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/data")
}

func TestTheClaimsOfAStatefulSetThatStaysForItsOwnerStayToo(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("database", keep, "labels: {app: db}"))
	env.ApplyAs("db-operator", `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, labels: {app: db}, `+ownedBy(env, "configmap/database")+`},
  spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
	env.Await("the claim", func() bool { return env.Exists("pvc/data-db-0") })
	byLabel := func(kind string) kubegone.Target {
		return kubegone.Target{Type: kind, AllKinds: kind == "", Namespace: env.Namespace, LabelSelector: "app=db"}
	}

	for _, set := range [][]kubegone.Target{{byLabel("")}, {byLabel("sts"), byLabel("pvc")}, {byLabel("pvc")}} {
		result, err := runOn(t, env, delete.Options{}, set)

		expect.Status(t, result, err, kubegone.StatusDone)
		untouched(t, env, "sts/db", "pvc/data-db-0")
	}

	env.AddFinalizer("sts/db", "example.com/hold", "kubetest")
	env.Delete("sts/db")
	result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, []kubegone.Target{byLabel("pvc")})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"persistentvolumeclaim/data-db-0": kubegone.OutcomeKept})
}

func TestTheClaimsOfAnExceptedStatefulSetStayWhileItIsAbsent(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(claim("data-db-0", "labels: {app: db}"), configMap("settings")))
	claims := kubegone.Target{Type: "pvc", Namespace: env.Namespace, LabelSelector: "app=db", Filter: &kubegone.Filter{Except: targets(t, env, "sts/db configmap/settings")}}

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{claims})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pvc/data-db-0")
}

func TestWhatHasItsLabelFromAPartOfAKeptOwnerStays(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("platform", keep))
	env.ApplyAs("platform-operator", configMap("queue", "labels: {app: queue}", strings.Replace(ownedBy(env, "configmap/platform"), "blockOwnerDeletion", "controller", 1)))
	env.ApplyAs("queue-operator", "{apiVersion: v1, kind: ConfigMap, metadata: {name: queue}, data: {app: no-label}}")
	env.ApplyAs("queue-operator", "{apiVersion: v1, kind: Secret, metadata: {name: authority, labels: {app: queue}, "+ownedBy(env, "configmap/queue")+"}}")

	for _, target := range []kubegone.Target{{AllKinds: true}, {Type: "secrets"}} {
		target.Namespace, target.LabelSelector = env.Namespace, "app=queue"

		result, err := runOn(t, env, delete.Options{}, []kubegone.Target{target})

		expect.Status(t, result, err, kubegone.StatusDone)
		untouched(t, env, "secret/authority")
	}
}
