package controller

import (
	"cmp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// installed is a Deployment with its RBAC. It may update what writes lists, as
// resource.group, and holds a Lease if a leaseWriter is given.
type installed struct{ name, image, command, writes, leaseWriter string }

func (i installed) addTo(read *facts) {
	object := apiclient.NewObject(apiclient.Deployments, metav1.ObjectMeta{Namespace: "system", Name: i.name})
	container := corev1.Container{Name: "main", Image: "registry.example.com/" + cmp.Or(i.image, "app") + ":1", Command: strings.Fields(i.command)}
	spec := corev1.PodSpec{ServiceAccountName: i.name, Containers: []corev1.Container{container}}
	read.workloads = append(read.workloads, &Workload{Object: object, Template: corev1.PodTemplateSpec{Spec: spec}})

	var rules []rbacv1.PolicyRule
	for written := range strings.FieldsSeq(i.writes) {
		resource, group, _ := strings.Cut(written, ".")
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{"update"}})
	}
	binding := &Binding{Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "system", Name: i.name}}}
	read.rules.grants = append(read.rules.grants, grant{binding, rules})

	if i.leaseWriter != "" {
		written := []metav1.ManagedFieldsEntry{{Manager: i.leaseWriter, Time: &metav1.Time{Time: time.Now()}}}
		lease := apiclient.NewObject(apiclient.Leases, metav1.ObjectMeta{Name: "leader", ManagedFields: written})
		read.leases = append(read.leases, Lease{Object: lease, Holder: i.name + "-5d8f7c9b4d-x2x4z_1"})
	}
}

func TestWeigh(t *testing.T) {
	const (
		own      = "widgets.shop.example.com"
		group    = "*.shop.example.com"
		anything = "*.*"
	)
	catalog, err := wellknown.Builtin().With([]byte(`
finalizers:
- {name: shop.example.com/prune, workloads: [pruner], addedByOthers: true}
- {name: shop.example.com/balance, workloads: [cloud-controller], hosted: true}`))
	if err != nil {
		t.Fatal(err)
	}
	// In want, a question mark follows a guess.
	for title, c := range map[string]struct {
		finalizer, manager string
		kind               *apiclient.Resource
		crdLabel           string
		cluster            []installed
		want               string
	}{
		"the manager's name, with a release's prefix": {
			manager: "stock-operator", want: "prod-stock-operator",
			cluster: []installed{{name: "prod-stock-operator", writes: own}, {name: "restock-operator", writes: own}},
		},
		"a name that the manager adds a suffix to": {
			manager: "stock-server", want: "stock",
			cluster: []installed{{name: "stock", writes: anything}, {name: "gitops-controller", writes: anything}},
		},
		"the command, among siblings of one image": {
			manager: "stock", want: "first-operator?",
			cluster: []installed{
				{name: "first-operator", image: "stock", command: "/bin/stock", writes: anything},
				{name: "second-operator", image: "stock", command: "/bin/index", writes: anything},
			},
		},
		"the writer of its Lease": {
			manager: "ledger", want: "second",
			cluster: []installed{{name: "first", writes: group}, {name: "second", writes: group, leaseWriter: "ledger"}},
		},
		"the right to write the status": {
			manager: "manager", want: "second?",
			cluster: []installed{{name: "first", writes: own}, {name: "second", writes: own + " widgets/status.shop.example.com"}},
		},
		"the CRD's label, where siblings share a role": {
			manager: "kubectl", crdLabel: "second-controller", want: "second-controller",
			cluster: []installed{{name: "first-controller", writes: group}, {name: "second-controller", writes: group}},
		},
		"a tie": {
			manager: "manager", want: "first second?",
			cluster: []installed{{name: "first", writes: own}, {name: "second", writes: own}},
		},
		"not what applied the manifest": {
			manager: "syncer", want: "shop-operator?",
			cluster: []installed{{name: "syncer", writes: anything}, {name: "shop-operator", writes: own}},
		},
		"not who added it, if the catalog says so": {
			finalizer: "shop.example.com/prune", manager: "stock-operator", want: "pruner",
			cluster: []installed{{name: "stock-operator", writes: own}, {name: "pruner", writes: own}},
		},
		"one that has lost its RBAC": {
			manager: "stock-operator", want: "stock-operator?",
			cluster: []installed{{name: "stock-operator"}, {name: "stock-database"}, {name: "other-operator", writes: own}},
		},
		"a guest that is known by its project's RBAC": {
			kind: apiclient.Services, manager: "manager", want: "second?",
			cluster: []installed{{name: "first", writes: "services"}, {name: "second", writes: "services " + group}},
		},
		"the only one with RBAC, though a script added it": {
			manager: "curl", want: "first?",
			cluster: []installed{{name: "first", writes: own}},
		},
		"not another project's that integrates with the kind": {
			manager: "manager",
			cluster: []installed{{name: "batch-controller", writes: own + " queues.batch.example.org"}},
		},
		"not a stranger with a wildcard": {
			manager: "manager",
			cluster: []installed{{name: "gitops-controller", writes: anything}},
		},
		"not the webhook beside it": {
			manager: "shop",
			cluster: []installed{{name: "shop-webhook", image: "shop", writes: own}},
		},
		"not the project's other controller": {
			finalizer: "audit.shop.example.com/sign", manager: "shop-audit-controller",
			cluster: []installed{{name: "shop-controller", writes: own}},
		},
		"not one that has other kinds to look after": {
			manager: "manager",
			cluster: []installed{{name: "shop-operator", writes: "gadgets.shop.example.com"}},
		},
		"not one that calls itself something else": {
			manager: "provider",
			cluster: []installed{{name: "shop", writes: own, leaseWriter: "shop"}},
		},
		"not a neighbour of a hosted controller": {
			finalizer: "shop.example.com/balance", manager: "manager",
			cluster: []installed{{name: "shop-operator", writes: own}},
		},
	} {
		read := facts{rules: &Rules{Complete: true}, crdLabels: map[string]string{"app.kubernetes.io/component": c.crdLabel}}
		for _, workload := range c.cluster {
			workload.addTo(&read)
		}
		hint := Hint{Finalizer: cmp.Or(c.finalizer, "shop.example.com/cleanup"), Manager: c.manager, Resource: cmp.Or(c.kind, widgets), catalog: catalog}
		search := weigh(hint, read)
		var names []string
		for _, w := range search.Found {
			names = append(names, w.Name)
		}
		got := strings.Join(names, " ")
		if got != "" && !search.Certain {
			got += "?"
		}
		if got != c.want {
			t.Errorf("%s: found %q by %v, want %q", title, got, search.Evidence, c.want)
		}
	}
}
