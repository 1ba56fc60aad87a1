package delete_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file tests that every part of a controller or a provisioner outlives what it cleans up after.

const (
	operatorAccount = "{kind: ServiceAccount, namespace: $NS-system, name: widget-operator}"
	leaseRule       = "rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [update]}]"
)

func rbacObject(kind, metadata, rest string) string {
	return "{" + rbacV1 + ", kind: " + kind + ", metadata: {" + metadata + "}, " + rest + "}"
}

func bindingOf(kind, metadata, roleKind, role, subject string) string {
	return rbacObject(kind, metadata, "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: "+roleKind+", name: "+role+"}, subjects: ["+subject+"]")
}

// A cleanupCase is an object, and the right by which a workload is known to clean up after it.
type cleanupCase struct {
	address, row, rule string
	// create makes it, and begin deletes it, so that its cleanup is pending.
	create, begin func(*kubetest.Env)
}

var (
	instanceCase = cleanupCase{
		address: "widgets.$GROUP/main", row: "widget/main", rule: "{apiGroups: [$GROUP], resources: [widgets], verbs: [get, list, watch, update]}",
		create: func(env *kubetest.Env) {
			env.CRD("Widget", kubetest.Namespaced)
			env.ApplyAs("widget-operator", widget("main"))
		},
		begin: func(env *kubetest.Env) { env.Delete("widget/main") },
	}
	claimCase = cleanupCase{
		address: "pvc/data", row: "persistentvolumeclaim/data", rule: "{apiGroups: [''], resources: [persistentvolumes], verbs: [delete]}",
		create: func(env *kubetest.Env) {
			provisioned(env, "data")
			env.Patch("pv/$NS", "{metadata: {annotations: {pv.kubernetes.io/provisioned-by: example.com/$NS}}}")
		},
		begin: func(env *kubetest.Env) {
			env.Delete("pvc/data")
			awaitPhase(env, "Released")
		},
	}
)

// install makes the object, a controller for it in $NS-system with some further objects, and a ClusterRole
// $NS-owner that owns the object.
func (c cleanupCase) install(env *kubetest.Env, workload string, objects ...string) {
	c.create(env)
	pod := deploymentIn("$NS-system", workload, "serviceAccountName: widget-operator", "volumes: [{name: settings, configMap: {name: mounted}}]", "imagePullSecrets: [{name: login}]")
	pod = strings.Replace(pod, "name: main,", "name: main, args: [--provisioner=example.com/$NS],", 1)
	env.Apply(stream(append([]string{
		namespace("$NS-system"), namespace("$NS-lock"), serviceAccount("widget-operator", "namespace: $NS-system"),
		pod,
		rbacObject("ClusterRole", "name: $NS-owner", "rules: []"),
	}, objects...)...))
	env.Patch(c.address, "{metadata: {"+ownedBy(env, "clusterrole/$NS-owner")+"}}")
}

func (c cleanupCase) rights(subject string) string {
	return stream(rbacObject("ClusterRole", "name: $NS", "rules: ["+c.rule+"]"), bindingOf("ClusterRoleBinding", "name: $NS", "ClusterRole", "$NS", subject))
}

// plansOneStage checks that nothing goes ahead of an owner, whose controller would put it back.
func plansOneStage(t *testing.T, env *kubetest.Env, owner string) {
	t.Helper()
	result, err := run(t, env, delete.Options{DryRun: delete.DryRunClient}, owner)
	expect.Status(t, result, err, kubegone.StatusDone)
	if len(result.Stages) > 1 {
		t.Errorf("something goes ahead of its owner:\n%s", expect.Text(result))
	}
}

// deploymentIn is like deployment, for another namespace.
func deploymentIn(namespace, name string, podSpec ...string) string {
	return strings.Replace(deployment(name, podSpec...), "metadata: {", "metadata: {namespace: "+namespace+", ", 1)
}

// targetAt returns the target for an address such as namespace/type/name.
func targetAt(env *kubetest.Env, address string) kubegone.Target {
	fields := strings.Split(env.Expand(address), "/")
	if len(fields) == 2 {
		return kubegone.Target{Type: fields[0], Name: fields[1]}
	}
	return kubegone.Target{Namespace: fields[0], Type: fields[1], Name: fields[2]}
}

func TestEveryPartOfAControllerOutlivesItsCleanup(t *testing.T) {
	t.Parallel()
	lock := func(subject string) string {
		return stream(rbacObject("Role", "namespace: $NS-lock, name: lock", leaseRule), bindingOf("RoleBinding", "namespace: $NS-lock, name: lock", "Role", "lock", subject))
	}
	feeder := func(bound string) string {
		return stream(rbacObject("ClusterRole", "name: $NS-lock, labels: {feeds: $NS-all}", leaseRule),
			rbacObject("ClusterRole", "name: $NS-all, labels: {feeds: $NS-top}", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {feeds: $NS-all}}]}"),
			rbacObject("ClusterRole", "name: $NS-top", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {feeds: $NS-top}}]}"),
			bindingOf("RoleBinding", "namespace: $NS-lock, name: lock", "ClusterRole", bound, operatorAccount))
	}
	parts := map[string]struct{ address, objects string }{
		"its account":                    {"$NS-system/serviceaccount/widget-operator", configMap("other")},
		"a ConfigMap":                    {"$NS-system/configmap/mounted", configMap("mounted", "namespace: $NS-system")},
		"a Secret":                       {"$NS-system/secret/login", "{apiVersion: v1, kind: Secret, metadata: {namespace: $NS-system, name: login}}"},
		"its ClusterRoleBinding":         {"clusterrolebinding/$NS", configMap("other")},
		"a Role elsewhere":               {"$NS-lock/role/lock", lock(operatorAccount)},
		"a binding for it as a user":     {"$NS-lock/rolebinding/lock", lock("{kind: User, name: 'system:serviceaccount:$NS-system:widget-operator'}")},
		"a binding for its namespace":    {"$NS-lock/rolebinding/lock", lock("{kind: Group, name: 'system:serviceaccounts:$NS-system'}")},
		"a ClusterRole bound elsewhere":  {"clusterrole/$NS-lock", feeder("$NS-lock")},
		"a ClusterRole aggregated twice": {"clusterrole/$NS-lock", feeder("$NS-top")},
	}
	for name, part := range parts {
		for _, c := range []cleanupCase{instanceCase, claimCase} {
			t.Run(c.row+" and "+name, func(t *testing.T) {
				env := kubetest.New(t)
				c.install(env, "widget-operator", c.rights(operatorAccount), part.objects)
				target := targetAt(env, part.address)

				env.AddFinalizer(part.address, "example.com/hold", "kubetest")
				plansInOrder(t, env, append(targets(t, env, c.address), target), c.row, target.Type+"/"+target.Name)

				env.RemoveFinalizers(part.address, "example.com/hold")
				env.Patch(part.address, "{metadata: {"+ownedBy(env, "clusterrole/$NS-owner")+"}}")
				plansInOrder(t, env, targets(t, env, "clusterrole/$NS-owner"), c.row, "clusterrole/$NS-owner")

				// A second run no longer finds a claim through its owner, and has to know the part by itself.
				c.begin(env)
				result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, []kubegone.Target{target})
				expect.Status(t, result, err, kubegone.StatusRefused)
			})
		}
	}
}

func TestABindingForEveryAccountIsAPartOfEveryController(t *testing.T) {
	env := kubetest.Dedicated(t) // it would be a part of other tests' controllers too
	instanceCase.install(env, "widget-operator", instanceCase.rights(operatorAccount), rbacObject("Role", "namespace: $NS-lock, name: lock", leaseRule),
		bindingOf("RoleBinding", "namespace: $NS-lock, name: lock", "Role", "lock", "{kind: Group, name: 'system:serviceaccounts'}"))
	binding := targetAt(env, "$NS-lock/rolebinding/lock")

	plansInOrder(t, env, append(targets(t, env, instanceCase.address), binding), instanceCase.row, "rolebinding/lock")

	instanceCase.begin(env)
	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{binding})
	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestAProvisionerIsFoundThroughAnySubject(t *testing.T) {
	env := kubetest.New(t)
	claimCase.install(env, "disks", configMap("mounted", "namespace: $NS-system"))
	env.Patch("$NS-system/configmap/mounted", "{metadata: {"+ownedBy(env, "clusterrole/$NS-owner")+"}}")

	for _, subject := range []string{"{kind: User, name: 'system:serviceaccount:$NS-system:widget-operator'}", "{kind: Group, name: 'system:serviceaccounts:$NS-system'}"} {
		env.Apply(claimCase.rights(subject))

		plansInOrder(t, env, targets(t, env, "clusterrole/$NS-owner"), claimCase.row, "clusterrole/$NS-owner")
	}
}

func TestTheRightsOfAControllerOutsideTheClusterOutliveItsCleanup(t *testing.T) {
	env := kubetest.New(t)
	instanceCase.install(env, "shop", instanceCase.rights("{kind: User, name: laptop}"))
	env.Patch("clusterrolebinding/$NS", "{metadata: {"+ownedBy(env, "clusterrole/$NS-owner")+"}}")

	plansInOrder(t, env, targets(t, env, "clusterrole/$NS-owner"), instanceCase.row, "clusterrole/$NS-owner")
}

func TestAWorkloadThatMayUpdateACustomKindStandsInForItsUnknownController(t *testing.T) {
	env := kubetest.New(t)
	instanceCase.install(env, "shop", serviceAccount("shop", "namespace: $NS-system"),
		bindingOf("RoleBinding", "name: shop", "ClusterRole", "cluster-admin", "{kind: ServiceAccount, namespace: $NS-system, name: shop}"))
	env.Patch("$NS-system/deployment/shop", "{metadata: {"+ownedBy(env, "clusterrole/$NS-owner")+"}, spec: {template: {spec: {serviceAccountName: shop}}}}")

	plansInOrder(t, env, targets(t, env, "clusterrole/$NS-owner"), instanceCase.row, "clusterrole/$NS-owner")
}

func TestAnObjectGoesWithAnOwnerThatOwnsNoPartOfItsController(t *testing.T) {
	t.Parallel()
	for _, c := range []cleanupCase{instanceCase, claimCase} {
		t.Run(c.row, func(t *testing.T) {
			env := kubetest.New(t)
			c.install(env, "widget-operator", c.rights(operatorAccount))
			owned := ownedBy(env, "clusterrole/$NS-owner")
			env.Apply(stream(configMap("other", "namespace: $NS-system", owned), serviceAccount("db", owned), rbacObject("Role", "name: db, "+owned, leaseRule),
				bindingOf("RoleBinding", "name: db, "+owned, "Role", "db", "{kind: ServiceAccount, name: db}, {kind: Group, name: 'system:authenticated'}")))

			plansOneStage(t, env, "clusterrole/$NS-owner")
		})
	}
}

func TestAClaimGoesBeforeASecretWithAFinalizerThatItsProvisionerMayRead(t *testing.T) {
	env := kubetest.New(t)
	claimCase.install(env, "disks", claimCase.rights(operatorAccount), "{apiVersion: v1, kind: Secret, metadata: {name: cloud, "+held+"}}")

	plansInOrder(t, env, targets(t, env, "pvc/data secret/cloud"), claimCase.row, "secret/cloud")
}

func TestAControllerKeepsItsRightsInANamespaceThatAnObjectNames(t *testing.T) {
	env := kubetest.New(t)
	reader := func(namespace string) string {
		return stream(rbacObject("Role", "name: secrets, namespace: "+namespace, "rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]"),
			bindingOf("RoleBinding", "name: secrets, namespace: "+namespace, "Role", "secrets", operatorAccount))
	}
	instanceCase.install(env, "widget-operator", instanceCase.rights(operatorAccount), reader("$NS"), reader("$NS-lock"))
	binding, third := targetAt(env, "$NS-lock/rolebinding/secrets"), targetAt(env, "namespace/$NS-lock")
	plansInOrder(t, env, append(targets(t, env, instanceCase.address), binding), instanceCase.row, "rolebinding/secrets")
	env.Patch("widget/main", "{spec: {targetNamespaces: [$NS-lock]}}")
	plansInOrder(t, env, append(targets(t, env, instanceCase.address), third), instanceCase.row, "namespace/$NS-lock")
	instanceCase.begin(env)

	for _, spec := range []string{"targetNamespaces: null, workNamespace: $NS-lock", "workNamespace: null, credentialsSecretRef: $NS-lock/cloud"} {
		env.Patch("widget/main", "{spec: {"+spec+"}}")
		result, err := runOn(t, env, delete.Options{}, []kubegone.Target{binding})

		expect.Status(t, result, err, kubegone.StatusRefused)
	}
}

func TestAControllerIsGuardedHoweverItHasItsRights(t *testing.T) {
	t.Parallel()
	const account = "{kind: ServiceAccount, namespace: $NS-system, name: default}"
	role := rbacObject("ClusterRole", "name: $NS", "rules: ["+instanceCase.rule+"]")
	for name, rights := range map[string]string{
		"by a wildcard": bindingOf("RoleBinding", "name: sync", "ClusterRole", "cluster-admin", account),
		"by a group":    stream(role, bindingOf("RoleBinding", "name: sync", "ClusterRole", "$NS", "{kind: Group, name: 'system:serviceaccounts:$NS-system'}")),
		"everywhere":    instanceCase.rights(account),
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.CRD("Widget", kubetest.Namespaced)
			env.Apply(stream(namespace("$NS-system"), rights, deploymentIn("$NS-system", "gizmo-sync")))
			env.ApplyAs("gizmo-sync", widget("main"))
			instanceCase.begin(env)

			result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, []kubegone.Target{targetAt(env, "$NS-system/deployment/gizmo-sync")})

			expect.Status(t, result, err, kubegone.StatusRefused)
		})
	}
}

func TestAControllerWithAWildcardIsGuardedForABuiltinKind(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(serviceAccount("chisel-operator", ""), deployment("chisel-operator", "serviceAccountName: chisel-operator"),
		bindingOf("RoleBinding", "name: all", "ClusterRole", "cluster-admin", "{kind: ServiceAccount, name: chisel-operator}")))
	env.ApplyAs("chisel-operator", configMap("lease", "finalizers: [example.com/revoke]"))
	env.Delete("configmap/lease")

	result, err := run(t, env, delete.Options{}, "deploy/chisel-operator")

	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestWhatFeedsARoleForPeopleIsGuardedOnlyIfItAllowsTheCleanup(t *testing.T) {
	env := kubetest.Dedicated(t) // it changes the role admin
	const feeds = ", labels: {rbac.authorization.k8s.io/aggregate-to-admin: 'true'}"
	instanceCase.install(env, "widget-operator", rbacObject("ClusterRole", "name: widgets"+feeds, "rules: ["+instanceCase.rule+"]"),
		rbacObject("ClusterRole", "name: leases"+feeds, leaseRule), bindingOf("RoleBinding", "name: admin", "ClusterRole", "admin", operatorAccount))
	env.Await("the aggregate", func() bool {
		return strings.Contains(fmt.Sprint(env.Get("clusterrole/admin").Object["rules"]), "widgets")
	})
	instanceCase.begin(env)

	for role, want := range map[string]kubegone.Status{"widgets": kubegone.StatusRefused, "leases": kubegone.StatusDone} {
		result, err := run(t, env, delete.Options{}, "clusterrole/"+role)

		expect.Status(t, result, err, want)
	}
}

func TestAControllerThatAnotherWorkloadOwnsIsOneInItsOwnRight(t *testing.T) {
	t.Parallel()
	for _, c := range []cleanupCase{instanceCase, claimCase} {
		t.Run(c.row, func(t *testing.T) {
			env := kubetest.New(t)
			c.install(env, "widget-operator", c.rights(operatorAccount), deploymentIn("$NS-system", "installer"))
			env.Patch("$NS-system/deployment/widget-operator", "{metadata: {"+ownedBy(env, "$NS-system/deployment/installer")+"}}")
			installer := targetAt(env, "$NS-system/deployment/installer")

			plansInOrder(t, env, append(targets(t, env, c.address), installer), c.row, "deployment/installer")

			c.begin(env)
			result, err := runOn(t, env, delete.Options{}, []kubegone.Target{installer})
			expect.Status(t, result, err, kubegone.StatusRefused)
		})
	}
}

func TestAControllerThatIsABarePodIsGuardedWithItsParts(t *testing.T) {
	env := kubetest.New(t)
	claimCase.install(env, "disks", claimCase.rights("{kind: ServiceAccount, name: bare, namespace: $NS}"), serviceAccount("bare", ""),
		"{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {serviceAccountName: bare, containers: [{name: main, image: app, args: [example.com/$NS]}]}}")
	claimCase.begin(env)

	for _, target := range []string{"pod/bare", "sa/bare", "clusterrolebinding/$NS"} {
		result, err := run(t, env, delete.Options{}, target)

		expect.Status(t, result, err, kubegone.StatusRefused)
	}
}

func TestANamespaceThatHoldsItsOwnFinalizersControllerIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(namespace("$NS-team"), rbacObject("ClusterRole", "name: $NS", "rules: [{apiGroups: [''], resources: [namespaces], verbs: [get, list, watch, update]}]"),
		deploymentIn("$NS-team", "team-operator"),
		bindingOf("ClusterRoleBinding", "name: $NS", "ClusterRole", "$NS", "{kind: ServiceAccount, namespace: $NS-team, name: default}")))
	env.AwaitRunningIn(env.Expand("$NS-team"), "app=team-operator", 2)
	env.ApplyAs("team-operator", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-team, finalizers: [example.com/team]}}")

	result, err := run(t, env, delete.Options{Strict: true}, "namespace/$NS-team")

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, env.Expand("Warning StillNeeded namespace/$NS-team: which goes with it at once"))
}

func TestAGuessAtAProvisionerGivesWayToTheOneThatIsNamedAsSuch(t *testing.T) {
	env := kubetest.New(t)
	mounts := func(claim string) string {
		return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
	}
	claimCase.create(env)
	env.Apply(stream(serviceAccount("admin", ""), claimCase.rights("{kind: ServiceAccount, namespace: $NS, name: admin}"), claim("export"),
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS-export, annotations: {pv.kubernetes.io/provisioned-by: example.com/hosted}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: hosted.example.com, volumeHandle: b}, claimRef: {namespace: $NS, name: export}}}`,
		deployment("console", "serviceAccountName: admin", mounts("data")), deployment("export-provisioner", "serviceAccountName: admin", mounts("export"))))
	env.Await("the claim to be bound", func() bool { return env.Get("pvc/export").GetAnnotations()["pv.kubernetes.io/bind-completed"] != "" })
	env.AwaitRunning("app in (console, export-provisioner)", 4)

	plansInOrder(t, env, targets(t, env, "deploy/console deploy/export-provisioner pvc/data pvc/export"), claimCase.row, "deployment/export-provisioner")
}

func TestNothingGoesAheadOfAnOwnerWhoseFinalizerMayNeedIt(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(provisioner, widget("stack")))
	env.Apply(configMap("between", ownedBy(env, "widget/stack")))

	for owner, isWarnedOf := range map[string]bool{"widget/stack": false, "configmap/between": true} {
		env.Apply(provisionersLock(ownedBy(env, owner)))
		env.Patch("pvc/data", "{metadata: {"+ownedBy(env, owner)+"}}")

		plansInOrder(t, env, targets(t, env, "widgets.$GROUP/stack pvc/data"), "widget/stack", claimCase.row)
		result, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "namespace/$NS")
		if first := fmt.Sprint(stagesOf(result)[0]); first != "[widget/stack]" {
			t.Errorf("the first stage has %s", first)
		}
		if strings.Contains(expect.Text(result), "may need role/disks") != isWarnedOf {
			t.Errorf("below %s, the plan is:\n%s", owner, expect.Text(result))
		}
	}
}

func TestWhatAnInstanceOwnsAndNeedsIsNoConflictInANamespaceThatGoesLater(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.ApplyAs("widget-operator", widget("main"))
	env.Patch("widget/main", "{spec: {secretRef: {name: login}}}")
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, " + ownedBy(env, "widget/main") + "}}")

	result, err := run(t, env, delete.Options{DryRun: delete.DryRunClient, Strict: true}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAnAdministratorsWorkloadIsNoProvisionerBesideOneThatIsNamedAsSuch(t *testing.T) {
	env := kubetest.New(t)
	claimCase.install(env, "disks", claimCase.rights(operatorAccount+", {kind: ServiceAccount, namespace: $NS, name: default}"), deployment("console"))
	env.Patch("deploy/console", "{metadata: {"+ownedBy(env, "clusterrole/$NS-owner")+"}}")

	plansOneStage(t, env, "clusterrole/$NS-owner")
	plansInOrder(t, env, targets(t, env, "pvc/data deploy/console"), claimCase.row, "deployment/console") // it may be one all the same
}

func TestAProvisionerIsNotTakenForTheUserOfAClaimThatIsNamedLikeIt(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data-web-disks-0")
	env.Apply(strings.Replace(provisioner, "kind: Deployment", "kind: StatefulSet", 1))

	plansInOrder(t, env, targets(t, env, "pvc/data-web-disks-0 statefulset/disks"), "persistentvolumeclaim/data-web-disks-0", "statefulset/disks")
}

func TestAWorkloadThatIsNamedAfterADriverCountsBesideTheOneThatWasFound(t *testing.T) {
	env := kubetest.Dedicated(t) // the search has to be certain
	claimCase.install(env, "disks", claimCase.rights(operatorAccount), serviceAccount("sidecar", ""),
		strings.Replace(deployment("csi-provisioner", "serviceAccountName: sidecar"), "name: main,", "name: csi-provisioner, args: [--drivername=other.block.example.com],", 1),
		rbacObject("ClusterRole", "name: sidecar", "rules: [{apiGroups: [''], resources: [persistentvolumes], verbs: [get, list, watch, patch, update, delete]}]"),
		bindingOf("ClusterRoleBinding", "name: sidecar", "ClusterRole", "sidecar", "{kind: ServiceAccount, namespace: $NS, name: sidecar}"))
	env.AddFinalizer("pv/$NS", wellknown.ProvisionerFinalizer, "csi-provisioner")

	plansInOrder(t, env, append(targets(t, env, "pvc/data"), targetAt(env, "$NS-system/deployment/disks")), claimCase.row, "deployment/disks")
}

func TestAManagerThatPrunesAPartOfItsOwnControllerIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	instanceCase.install(env, "widget-operator", instanceCase.rights(operatorAccount))
	env.Patch("widget/main", "{spec: {prune: true, applied: [/$NS/rbac.authorization.k8s.io/ClusterRoleBinding]}}")

	result := planOf(t, env, widgetsPrune, instanceCase.address)

	expect.Findings(t, result.Findings, "Warning StillNeeded widget/main: which it prunes itself")
}

func TestAWorkloadIsNotTheProvisionerOfTheClaimThatItMounts(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(stream(provisioner, configMap("stack")))
	owned := "metadata: {" + ownedBy(env, "configmap/stack") + "}"
	env.Patch("pvc/data", "{"+owned+"}")
	env.Patch("deploy/disks", "{"+owned+", spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}}}")

	plansOneStage(t, env, "configmap/stack")
}

func TestAProvisionerIsKnownByItsNameWhereRBACCannotBeRead(t *testing.T) {
	env := kubetest.New(t)
	claimCase.install(env, "disks", claimCase.rights(operatorAccount))
	client := expect.Client(t, env.ClusterAccount("tenant",
		kubetest.Allow("get,list,watch", "persistentvolumes"), kubetest.Allow("*", "persistentvolumeclaims"), kubetest.Allow("*", "deployments.apps")))
	provisioner := targetAt(env, "$NS-system/deployment/disks")

	result, err := delete.Objects(t.Context(), client, append(targets(t, env, "pvc/data"), provisioner), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

	expect.Status(t, result, err, kubegone.StatusDone)
	if expect.Row(t, result, "deployment/disks").Stage != 2 {
		t.Errorf("the provisioner does not wait:\n%s", expect.Text(result))
	}
	claimCase.begin(env)
	result, err = delete.Objects(t.Context(), client, []kubegone.Target{provisioner}, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)
}
