package cascade

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

// catalog makes a manager of whatever has the finalizer.
const catalog = `
inventories:
- finalizer: example.com/prune
  path: data.entry
  format: "{namespace}_{name}_{group}_{kind}"
  prunesWhen: [{finalizer: example.com/prune}]
`

// A trial is random objects in two namespaces and outside them.
type trial struct {
	*testing.T
	*rand.Rand
	env    *kubetest.Env
	client *kubegone.Client
	// objects are in the order of their creation, and protected names those that have to stay.
	objects   []*unstructured.Unstructured
	protected sets.Set[string]
	// These say how the targets are chosen and deleted.
	bySelector, byRequests, orphans bool
}

func newTrial(t *testing.T, random *rand.Rand) *trial {
	env := kubetest.New(t)
	client, err := expect.Client(t, env.Config()).WithCatalog([]byte(catalog))
	if err != nil {
		t.Fatal(err)
	}
	tr := &trial{T: t, Rand: random, env: env, client: client, protected: sets.New[string]()}
	namespaces := []string{env.Namespace}
	if tr.oneIn(5) {
		namespaces = append(namespaces, tr.add("Namespace", "", "", nil).GetName())
	}
	for range 3 + tr.IntN(8) {
		tr.addAny(pick(tr, namespaces...))
	}
	tr.startControllers()
	return tr
}

func (tr *trial) oneIn(n int) bool { return tr.IntN(n) == 0 }

func pick[T any](tr *trial, choices ...T) T { return choices[tr.IntN(len(choices))] }

// some returns up to so many of the objects.
func (tr *trial) some(objects []*unstructured.Unstructured, most int) []*unstructured.Unstructured {
	objects = slices.Clone(objects)
	tr.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	return objects[:min(most, len(objects))]
}

// metadata is the parts of an object's, in YAML.
type metadata struct{ labels, annotations, finalizers []string }

func (tr *trial) addAny(namespace string) {
	switch tr.IntN(12) {
	case 0:
		tr.add("ClusterRole", "", "", nil)
	case 1:
		tr.add("Deployment", namespace, "spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}", nil)
	case 2, 3:
		tr.addClaim(namespace)
	case 4, 5:
		tr.addManager(namespace)
	case 6:
		tr.addApplySet(namespace)
	default:
		tr.add(pick(tr, "ConfigMap", "Secret", "ServiceAccount", "Role"), namespace, "", nil)
	}
}

var apiVersions = map[string]string{"Deployment": "apps/v1", "Role": "rbac.authorization.k8s.io/v1", "ClusterRole": "rbac.authorization.k8s.io/v1"}

func (tr *trial) nextName() string { return fmt.Sprint(tr.env.Namespace, "-", len(tr.objects)) }

// add creates an object, with random owners, markers and finalizers.
func (tr *trial) add(kind, namespace, rest string, m *metadata) *unstructured.Unstructured {
	name := tr.nextName()
	if m == nil {
		m = &metadata{}
	}
	m.labels = append(m.labels, "trial: $NS", "chosen: "+pick(tr, "$NS", "other", "other"))
	if tr.oneIn(5) && kind != "PersistentVolume" {
		m.finalizers = append(m.finalizers, slowFinalizer)
	}
	if tr.oneIn(9) {
		tr.protected.Insert(name)
		if tr.oneIn(3) {
			m.labels = append(m.labels, `kubegone/keep: "yes"`)
		} else {
			m.annotations = append(m.annotations, pick(tr, `kubegone/keep: "true"`, "helm.sh/resource-policy: keep"))
		}
	}
	mayOwn := lists.Where(tr.objects, func(owner *unstructured.Unstructured) bool {
		return kind != "PersistentVolume" && (owner.GetNamespace() == "" || owner.GetNamespace() == namespace)
	})
	owners := lists.Map(tr.some(mayOwn, pick(tr, 0, 1, 1, 1, 2)), func(owner *unstructured.Unstructured) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s}", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
	})
	apiVersion := apiVersions[kind]
	if apiVersion == "" {
		apiVersion = "v1"
	}
	join := func(parts []string) string { return strings.Join(parts, ", ") }
	manifest := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %q, labels: {%s}, annotations: {%s}, finalizers: [%s], ownerReferences: [%s]}, %s}",
		apiVersion, kind, name, namespace, join(m.labels), join(m.annotations), join(m.finalizers), join(owners), rest)
	tr.Log(manifest)
	tr.objects = append(tr.objects, tr.env.Apply(manifest)[0])
	return tr.objects[len(tr.objects)-1]
}

func (tr *trial) addClaim(namespace string) {
	const common = `storageClassName: "", accessModes: [ReadWriteOnce]`
	volume := fmt.Sprint(tr.env.Namespace, "-", len(tr.objects)+1)
	claim := tr.add("PersistentVolumeClaim", namespace, fmt.Sprintf("spec: {%s, volumeName: %s, resources: {requests: {storage: 1Gi}}}", common, volume), nil)
	tr.add("PersistentVolume", "", fmt.Sprintf(
		"spec: {%s, capacity: {storage: 1Gi}, csi: {driver: disk.example.com, volumeHandle: a}, persistentVolumeReclaimPolicy: %s, claimRef: {namespace: %s, name: %s, uid: %s}}",
		common, pick(tr, "Delete", "Delete", "Retain"), namespace, claim.GetName(), claim.GetUID(),
	), &metadata{annotations: []string{"pv.kubernetes.io/provisioned-by: disk.example.com"}})
}

func (tr *trial) addManager(namespace string) {
	// One that prunes its own namespace would wait for itself.
	entries := lists.Where(tr.objects, func(object *unstructured.Unstructured) bool {
		return object.GetName() != namespace && object.GetKind() != "PersistentVolume"
	})
	for _, entry := range tr.some(entries, 1) {
		id := strings.Join([]string{entry.GetNamespace(), entry.GetName(), entry.GroupVersionKind().Group, entry.GetKind()}, "_")
		tr.add("ConfigMap", namespace, "data: {entry: "+id+"}", &metadata{finalizers: []string{pruneFinalizer}})
	}
}

func (tr *trial) addApplySet(namespace string) {
	id := "set-" + tr.nextName()
	for range 1 + tr.IntN(2) {
		tr.add("Secret", namespace, "", &metadata{labels: []string{applySetPartOf + ": " + id}})
	}
	tr.add("ConfigMap", namespace, "", &metadata{
		labels: []string{applySetID + ": " + id}, annotations: []string{"applyset.kubernetes.io/contains-group-kinds: Secret"}, finalizers: []string{applySetFinalizer},
	})
}

func targetOf(object *unstructured.Unstructured) kubegone.Target {
	return kubegone.Target{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// drawTargets chooses names, a manifest or a selector. Most marked objects are not among them.
func (tr *trial) drawTargets() (targets []kubegone.Target) {
	// A volume by itself would wait for its claim.
	candidates := lists.Without(tr.objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == "PersistentVolume" })
	if len(candidates) == 0 {
		candidates = append(candidates, tr.add("Secret", tr.env.Namespace, "", nil))
	}
	targets = lists.Map(tr.some(candidates, 1+tr.IntN(3)), targetOf)
	fromManifest := tr.oneIn(2)
	tr.bySelector = !fromManifest && tr.oneIn(2)
	if tr.bySelector {
		targets = lists.Map([]string{"configmaps", "secrets", "pvc", "deployments"}, func(resource string) kubegone.Target {
			return kubegone.Target{Type: resource, Namespace: tr.env.Namespace, LabelSelector: "chosen=" + tr.env.Namespace}
		})
	}
	var filter *kubegone.Filter
	if tr.oneIn(4) {
		exception := pick(tr, tr.objects...)
		tr.protected.Insert(exception.GetName())
		filter = &kubegone.Filter{Except: []kubegone.Target{targetOf(exception)}}
		tr.Log("except", exception.GetName())
	}
	for i := range targets {
		targets[i].FromManifest, targets[i].Filter = fromManifest, filter
		tr.Logf("target %s%s %s, from a manifest: %t", targets[i].Type, targets[i].Kind, targets[i].Name, fromManifest)
	}
	return targets
}

func (tr *trial) drawOptions() delete.Options {
	opts := delete.Options{
		Timeout:     2 * time.Minute,
		Propagation: pick(tr, "", "", "", kubegone.PropagationForeground, kubegone.PropagationOrphan),
		Order:       pick(tr, delete.OrderSafe, delete.OrderSafe, delete.OrderNone),
		Dependents:  pick(tr, "", "", "", "", kubegone.DependentsNone),
		KeepGoing:   tr.oneIn(6),
	}
	tr.byRequests, tr.orphans = !opts.KeepGoing && tr.oneIn(5), opts.Propagation == kubegone.PropagationOrphan
	tr.Logf("%+v, by requests: %t", opts, tr.byRequests)
	return opts
}
