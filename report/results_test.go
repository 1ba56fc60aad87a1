package report_test

import (
	"fmt"

	. "github.com/kubegone/kubegone" //nolint:revive // the fixtures are all vocabulary
)

func ref(kind, namespace, name string) Ref { return Ref{Kind: kind, Namespace: namespace, Name: name} }

func link(reason Reason, object Ref, message string, causes ...Blocker) Blocker {
	return Blocker{Reason: reason, Object: object, Message: message, Outlook: OutlookUnknown, Causes: causes}
}

func leaf(reason Reason, object Ref, message string, remedy Remedy) Blocker {
	return Blocker{Reason: reason, Object: object, Message: message, Outlook: OutlookNeedsAction, Remedy: remedy}
}

func remedyOn(object Ref, verb, text, risk string, args ...string) *Remedy {
	action := Action{Program: []string{"kubegone"}, Verb: verb, Objects: []Ref{object}, Args: args}
	return &Remedy{Text: text, Command: action.String(), Risk: risk, Action: &action}
}

func target(object Ref, outcome Outcome, blockers ...Blocker) Row {
	return Row{Object: object, Role: RoleTarget, Outcome: outcome, Blockers: blockers, DeleteSent: outcome == OutcomeDeleted}
}

func child(role Role, parent Ref, row Row) Row {
	row.Role, row.Parent = role, parent
	return row
}

func staged(stage int, row Row) Row {
	row.Stage = stage
	return row
}

func result(status Status, rows ...Row) *Result { return &Result{Status: status, Objects: rows} }

// cleanupCannotPull is a namespace whose one custom object waits for a Job.
func cleanupCannotPull() *Result {
	namespace, ensemble := ref("Namespace", "", "quorum"), ref("Ensemble", "quorum", "main")
	chain := link(ReasonFinalizerPending, ensemble, "has finalizer quorum.example.com/wipe-data, added by ensemble-operator, pending for 29s",
		link(ReasonJobPending, ref("Job", "quorum", "main-wipe"), "has not finished",
			link(ReasonImagePullFailing, ref("Pod", "quorum", "main-wipe-x7k2p"), "cannot pull registry.example.com/wipe:1.0 (ImagePullBackOff)",
				leaf(ReasonPullSecretMissing, ref("Secret", "quorum", "registry-login"), "does not exist", Remedy{
					Text:    "Create that pull secret in namespace quorum, then run this again.",
					Command: "kubectl create secret docker-registry registry-login -n quorum --from-file=.dockerconfigjson=config.json",
					Risk:    "None: it only creates the secret.",
				}))))
	return result(StatusStillPresent,
		target(namespace, OutcomeHeldBack, link(ReasonContentRemaining, namespace, "is still needed by its contents", chain)),
		child(RoleContent, namespace, target(ensemble, OutcomeStillPresent, chain)))
}

// deadOperator is an uninstall whose n widgets wait for one controller.
func deadOperator(n int) *Result {
	operator := ref("Deployment", "ops", "widget-operator")
	r := result(StatusStillPresent)
	var chains []Blocker
	for i := range n {
		widget := ref("Widget", "shop", fmt.Sprint("widget-", i))
		dead := leaf(ReasonControllerNotReady, operator, "is scaled to zero", Remedy{
			Text: "Start it again.", Command: "kubectl scale deployment/widget-operator -n ops --replicas=1", Risk: "It also acts on its other objects.",
			LastResort: remedyOn(widget, "release", "If the cleanup can never run, release the finalizer.",
				"Whatever the finalizer would have cleaned up is left behind.", "--finalizer=example.com/cleanup"),
		})
		dead.Inferred = true
		chains = append(chains, link(ReasonFinalizerPending, widget, fmt.Sprintf("has finalizer example.com/cleanup, pending for %ds", 29+i%3), dead))
		r.Objects = append(r.Objects, target(widget, OutcomeStillPresent, chains[i]))
	}
	for _, needed := range []Ref{operator, ref("ServiceAccount", "ops", "widget-operator"), ref("CustomResourceDefinition", "", "widgets.example.com")} {
		held := link(ReasonStillNeeded, needed, "may be needed by objects that have to go first", chains[:min(n, 5)]...)
		held.Omitted = n - len(held.Causes)
		r.Objects = append(r.Objects, target(needed, OutcomeHeldBack, held))
	}
	r.Objects = append(r.Objects, target(ref("Widget", "shop", "quick"), OutcomeDeleted))
	return r
}

// slowNamespaces are ten namespaces that only wait for the control plane.
func slowNamespaces() *Result {
	r := result(StatusStillPresent)
	for i := range 10 {
		namespace := ref("Namespace", "", fmt.Sprint("preview-", i))
		pending := func(object Ref, message string) Blocker {
			b := leaf(ReasonControlPlanePending, object, message, *remedyOn(namespace, "wait", "Wait.", ""))
			b.Outlook = OutlookProgressing
			return b
		}
		if i%2 == 0 {
			r.Objects = append(r.Objects, target(namespace, OutcomeStillPresent, pending(namespace, "waits for the namespace controller")))
			continue
		}
		account := ref("ServiceAccount", namespace.Name, "default")
		due := pending(account, "has yet to be deleted by the namespace controller")
		r.Objects = append(r.Objects,
			target(namespace, OutcomeStillPresent, link(ReasonContentRemaining, namespace, "still holds 1 serviceaccount", due)),
			child(RoleContent, namespace, target(account, OutcomeStillPresent, due)))
	}
	return r
}

// stuckSnapshots are three snapshots in three namespaces, whose contents fail alike.
func stuckSnapshots() *Result {
	r := result(StatusStillPresent)
	for i := range 3 {
		snapshot, content := ref("VolumeSnapshot", fmt.Sprint("team-", i), "nightly"), ref("VolumeSnapshotContent", "", fmt.Sprint("snapcontent-", i))
		failing := leaf(ReasonCleanupFailing, content, fmt.Sprintf("has a failing cleanup; its status says: may not delete snap-0a%d5519f3", i), Remedy{
			Text: "Fix what the controller complains of.", Command: "kubectl logs deployment/disk-csi -n disk-csi --tail=100",
			LastResort: remedyOn(content, "release", "Release the finalizer.", "The stored snapshot stays.", "--finalizer=example.com/bound"),
		})
		r.Objects = append(r.Objects, target(snapshot, OutcomeStillPresent,
			link(ReasonFinalizerPending, snapshot, "waits for finalizer example.com/content",
				link(ReasonFinalizerPending, content, "waits for finalizer example.com/bound", failing))))
	}
	return r
}

// partlyEmptied is a namespace that is held back after its workloads were deleted.
func partlyEmptied() *Result {
	namespace, widget := ref("Namespace", "", "shop"), ref("Widget", "shop", "main")
	stuck := leaf(ReasonFinalizerPending, widget, "waits for finalizer example.com/cleanup", Remedy{Text: "Read the controller's logs."})
	r := result(StatusStillPresent,
		target(namespace, OutcomeHeldBack, link(ReasonContentRemaining, namespace, "has contents that still need it", stuck)),
		child(RoleContent, namespace, target(widget, OutcomeStillPresent, stuck)))
	for _, object := range []Ref{ref("Deployment", "shop", "cart"), ref("Deployment", "shop", "web"), ref("PersistentVolumeClaim", "shop", "orders"), ref("Pod", "shop", "cart-1")} {
		row := child(RoleContent, namespace, target(object, OutcomeDeleted))
		row.DeleteSent = object.Kind != "Pod"
		r.Objects = append(r.Objects, row)
	}
	return r
}

func dependentRemains() *Result {
	deployment, pod := ref("Deployment", "edge", "relay"), ref("Pod", "edge", "relay-6d4f-abcde")
	r := result(StatusStillPresent,
		target(deployment, OutcomeDeleted),
		child(RoleDependent, deployment, target(ref("ReplicaSet", "edge", "relay-6d4f"), OutcomeDeleted)),
		child(RoleDependent, deployment, target(pod, OutcomeStillPresent,
			leaf(ReasonNodeUnreachable, ref("Node", "", "edge-node"), "has not reported for 3h", Remedy{Text: "Bring the node back."}))))
	r.Unseen = []Unseen{
		{Reason: ReasonForbidden, Verb: "list", Resource: "events", Namespace: "edge"},
		{Reason: ReasonForbidden, Verb: "list", Group: "coordination.k8s.io", Resource: "leases", Namespace: "edge"},
		{Reason: ReasonAPIUnavailable, Verb: "list", Group: "metrics.k8s.io", Resource: "pods"},
	}
	return r
}

func success() *Result {
	return result(StatusDone,
		target(ref("Deployment", "shop", "cart"), OutcomeDeleted),
		child(RoleDependent, ref("Deployment", "shop", "cart"), target(ref("Pod", "shop", "cart-1"), OutcomeDeleted)),
		target(ref("ConfigMap", "shop", "never"), OutcomeAbsent),
		target(ref("PersistentVolumeClaim", "shop", "data"), OutcomeKept),
		target(ref("Pod", "shop", "broker-0"), OutcomeReplaced))
}

func largeSuccess() *Result {
	r := result(StatusDone)
	for i := range 300 {
		r.Objects = append(r.Objects, target(ref([]string{"Ingress", "NetworkPolicy", "Pod"}[i%3], "shop", fmt.Sprint("item-", i)), OutcomeDeleted))
	}
	return r
}

func dryRun() *Result {
	namespace := ref("Namespace", "", "shop")
	r := result(StatusDone,
		Row{Object: ref("Job", "shop", "wipe"), Role: RoleJob, Outcome: OutcomePlanned},
		staged(2, target(namespace, OutcomePlanned)),
		staged(1, child(RoleContent, namespace, target(ref("Widget", "shop", "main"), OutcomePlanned))))
	for i, kind := range []string{"Pod", "Secret", "Pod", "Endpoints", "Pod", "Endpoints"} {
		r.Objects = append(r.Objects, child(RoleContent, namespace, target(ref(kind, "shop", fmt.Sprint("item-", i)), OutcomePlanned)))
	}
	r.DryRun = true
	r.Stages = []Stage{{Number: 1, Why: "objects with finalizers, while their controllers still run"}, {Number: 2, Why: "the rest"}}
	r.Findings = []Finding{{
		Severity: SeverityWarning, Reason: ReasonDataLoss, Object: ref("PersistentVolume", "", "disk-1"),
		Message: "will be deleted with its claim, and its data with it", Remedy: Remedy{Text: "Set its reclaim policy to Retain to keep the data."},
	}}
	return r
}

func refused() *Result {
	r := result(StatusRefused, target(ref("Secret", "records", "token"), OutcomePlanned))
	for i := range 5 {
		object := ref("ConfigMap", "records", fmt.Sprint("ledger-", i))
		message := fmt.Sprintf("may not be deleted: policy retention says %q", object.Name+" is under legal hold")
		remedy := Remedy{Text: "Ask whoever owns the policy."}
		r.Objects = append(r.Objects, target(object, OutcomeRefused, leaf(ReasonAdmissionDenied, object, message, remedy)))
		r.Findings = append(r.Findings, Finding{Severity: SeverityBlocking, Reason: ReasonAdmissionDenied, Object: object, Message: message, Remedy: remedy})
	}
	return r
}

func unreachable() *Result {
	down := leaf(ReasonServerUnreachable, Ref{}, "the server at 127.0.0.1:6443 refused the connection", Remedy{Text: "Check the address and the network."})
	return result(StatusUnverified,
		target(ref("deploy", "shop", "cart"), OutcomeUnverified, down),
		target(ref("cm", "billing", "rates"), OutcomeUnverified, down))
}

func badInput() *Result {
	return &Result{Status: StatusInvalid, Error: `invalid input: the server has no type "deploymnet"; did you mean "deployment"?`}
}

const hostileText = "\x1b[2J\r\n<b>&amp;]]>\u202e$(reboot)\x00\xff"

// hostile has the same text in every place that a cluster can write to.
func hostile() *Result {
	object := ref("Role", "ns"+hostileText, "name"+hostileText)
	remedy := Remedy{Text: hostileText, Command: "kubectl " + hostileText, Risk: hostileText}
	r := result(StatusStillPresent,
		target(object, OutcomeStillPresent, leaf(ReasonCleanupFailing, object, "says "+hostileText, remedy)),
		target(ref("Role", hostileText, hostileText), OutcomeDeleted))
	r.Error = hostileText
	r.Findings = []Finding{{Severity: SeverityWarning, Object: object, Message: hostileText, Remedy: remedy}}
	r.Unseen = []Unseen{{Reason: ReasonForbidden, Verb: "list", Resource: hostileText, Namespace: hostileText}}
	return r
}

func examples() map[string]*Result {
	return map[string]*Result{
		"cleanup-cannot-pull": cleanupCannotPull(),
		"dependents-unread":   dependentsUnread(),
		"dead-operator":       deadOperator(5000),
		"dependent-remains":   dependentRemains(),
		"slow-namespaces":     slowNamespaces(),
		"stuck-snapshots":     stuckSnapshots(),
		"partly-emptied":      partlyEmptied(),
		"success":             success(),
		"large-success":       largeSuccess(),
		"nothing-found":       result(StatusDone),
		"dry-run":             dryRun(),
		"refused":             refused(),
		"unreachable":         unreachable(),
		"bad-input":           badInput(),
		"hostile":             hostile(),
		"release-plan":        release(OutcomePlanned),
		"release-gone":        release(OutcomeDeleted),
		"release-refused":     refusedRelease(),
	}
}

// dependentsUnread has two owners that are gone, and whose dependents could not be listed.
func dependentsUnread() *Result {
	r := result(StatusUnverified)
	for _, name := range []string{"cart", "till"} {
		owner := ref("Widget", "shop", name)
		cause := leaf(ReasonServerUnreachable, owner, "was not reached in time", Remedy{Text: "Run this again with more time."})
		r.Objects = append(r.Objects, target(owner, OutcomeDeleted), child(RoleDependent, owner, target(Ref{}, OutcomeUnverified, cause)))
	}
	return r
}

// release is a chart with a hook before and after its objects, as a plan or as uninstalled.
func release(outcome Outcome) *Result {
	r := result(StatusDone)
	r.DryRun, r.Stages = outcome == OutcomePlanned, []Stage{{Number: 1}, {Number: 2}}
	add := func(stage int, kind string, names ...string) {
		for _, name := range names {
			row := staged(stage, target(ref(kind, "shop", name), outcome))
			row.Target = &Target{HelmRelease: "cart", Namespace: "shop"}
			r.Objects = append(r.Objects, row)
		}
	}
	add(2, "Secret", "sh.helm.release.v1.cart.v1", "sh.helm.release.v1.cart.v2")
	for _, kind := range []string{"ServiceAccount", "Role", "RoleBinding", "Service", "Deployment"} {
		add(1, kind, "api", "web", "worker")
	}
	add(1, "StatefulSet", "db")
	for i := range 30 {
		r.Objects = append(r.Objects, child(RoleDependent, ref("Deployment", "shop", "web"), target(ref("Pod", "shop", fmt.Sprint("web-", i)), outcome)))
	}
	hookOutcome := outcome
	if outcome == OutcomeDeleted {
		hookOutcome = OutcomeCompleted
		r.Findings = []Finding{
			{Severity: SeverityWarning, Reason: ReasonControllerMissing, Object: ref("StatefulSet", "shop", "db"), Message: "is likely to get stuck"},
			{Severity: SeverityWarning, Reason: ReasonLeftBehind, Object: ref("PersistentVolumeClaim", "shop", "data-db-0"), Message: "stays", Remedy: Remedy{
				Text: "If it is no longer needed, delete it.", Command: "kubegone delete persistentvolumeclaim/data-db-0 -n shop", Risk: "Its data goes with it.",
			}},
		}
	}
	r.Objects = append(r.Objects,
		Row{Object: ref("Job", "shop", "sweep"), Role: RoleJob, Outcome: hookOutcome, Stage: 2},
		Row{Object: ref("Job", "shop", "backup"), Role: RoleJob, Outcome: hookOutcome})
	return r
}

// refusedRelease has a refusal, a warning, and rows that were never reached.
func refusedRelease() *Result {
	r := release(OutcomeHeldBack)
	r.Status = StatusRefused
	for i, row := range r.Objects {
		r.Objects[i].Blockers = []Blocker{leaf(ReasonStillNeeded, row.Object, "has to outlive others", Remedy{})}
	}
	r.Findings = []Finding{
		{Severity: SeverityWarning, Reason: ReasonDataLoss, Object: ref("PersistentVolume", "", "disk-1"), Message: "will be deleted with its claim"},
		{Severity: SeverityBlocking, Reason: ReasonInstancesRemaining, Object: ref("CustomResourceDefinition", "", "carts.example.com"),
			Message: "has 1 instance outside this deletion", Remedy: Remedy{Text: "Delete it first."}},
	}
	return r
}
