package plan

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// A pod is an item with its spec.
type pod struct {
	*affected.Item
	whole *corev1.Pod
}

// podsIn reads the items that are pods in some namespaces. One that cannot be read is unseen.
func (r *reader) podsIn(ctx context.Context, namespaces sets.Set[string]) []pod {
	items := lists.Where(r.ItemsOf(apiclient.Pods), func(item *affected.Item) bool { return namespaces.Has(item.Namespace) })
	return lists.Where(parallel.Map(items, func(item *affected.Item) pod {
		whole, _ := cache.Whole[corev1.Pod](ctx, r.view, item.Object)
		return pod{item, whole}
	}), func(p pod) bool { return p.whole != nil })
}

// takesTimeToStop reports whether a pod has containers that run until its kubelet stops them.
func (p pod) takesTimeToStop() bool {
	return p.whole.Spec.NodeName != "" && p.whole.Status.Phase != corev1.PodSucceeded && p.whole.Status.Phase != corev1.PodFailed
}

// readPods puts each pod before what it needs in order to stop: its identity, the agents on
// its node, and the CSI drivers that unmount its volumes.
func (r *reader) readPods(ctx context.Context) {
	identities := lists.Where(r.ItemsOf(apiclient.ServiceAccounts, apiclient.RoleBindings, apiclient.ClusterRoleBindings), (*affected.Item).IsTarget)
	agents, drivers := r.readAgents(ctx)
	if len(identities)+len(agents)+len(drivers) == 0 {
		return
	}
	pods := r.podsIn(ctx, r.namespaces)
	r.linkToDrivers(ctx, pods, drivers)
	running := lists.Where(pods, pod.takesTimeToStop)
	if len(running) == 0 {
		return
	}
	ids := func(pods []pod) []apiclient.ID { return lists.Map(pods, func(p pod) apiclient.ID { return p.ID }) }
	isAgents := func(p pod) bool {
		return slices.ContainsFunc(r.Parents(p.Item, graph.Owns), func(owner *affected.Item) bool { return slices.Contains(agents, owner.ID) })
	}
	r.link(RunsBeside, ids(lists.Without(running, isAgents)), agents...)

	grants, accounts := r.readGrants(ctx), map[controller.Account][]apiclient.ID{}
	for _, item := range identities {
		if item.Is(apiclient.ServiceAccounts) {
			accounts[controller.Account{Namespace: item.Namespace, Name: item.Name}] = []apiclient.ID{item.ID}
		}
	}
	workloadOf := func(p pod) *controller.Workload {
		return &controller.Workload{Object: p.Object, Template: corev1.PodTemplateSpec{Spec: p.whole.Spec}}
	}
	for _, alike := range lists.GroupBy(running, func(p pod) controller.Account { return workloadOf(p).Account() }) {
		w := workloadOf(alike[0])
		r.link(RunsAs, ids(alike), slices.Concat(accounts[w.Account()], grants.to(w.Account()))...)
	}
}

// readAgents returns the DaemonSets that reach into their nodes, and what each CSI driver is
// made of. A driver whose name is not known is filed under "".
func (r *reader) readAgents(ctx context.Context) (agents []apiclient.ID, drivers map[string][]apiclient.ID) {
	drivers = map[string][]apiclient.ID{}
	for _, item := range r.ItemsOf(apiclient.CSIDrivers) {
		drivers[item.Name] = append(drivers[item.Name], item.ID)
	}
	for _, item := range r.ItemsOf(apiclient.DaemonSets) {
		w, err := controller.ReadWorkload(ctx, r.view, item.Object)
		if err != nil {
			continue
		}
		spec := &w.Template.Spec
		if spec.HostNetwork || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
			agents = append(agents, item.ID)
		}
		names, isPlugin := links.CSIPlugin(spec)
		if isPlugin && len(names) == 0 {
			names = []string{""}
		}
		for _, name := range names {
			drivers[name] = append(drivers[name], item.ID)
		}
	}
	return agents, drivers
}

func (r *reader) linkToDrivers(ctx context.Context, pods []pod, parts map[string][]apiclient.ID) {
	if len(parts) == 0 {
		return
	}
	users := map[string][]apiclient.ID{}
	for i, drivers := range parallel.Map(pods, func(p pod) []string { return r.driversOf(ctx, p.whole, parts) }) {
		for _, driver := range drivers {
			users[driver], users[""] = append(users[driver], pods[i].ID), append(users[""], pods[i].ID)
		}
	}
	for driver, then := range parts {
		r.link(ServedBy, users[driver], then...)
	}
}

// driversOf returns the CSI drivers of a pod's volumes. One that cannot be read may be
// any of known.
func (r *reader) driversOf(ctx context.Context, pod *corev1.Pod, known map[string][]apiclient.ID) []string {
	drivers, claims := links.Volumes(pod)
	for _, name := range claims {
		var volume *corev1.PersistentVolume
		claim, err := cache.Get[corev1.PersistentVolumeClaim](ctx, r.view, apiclient.PVCs, pod.Namespace, name)
		if err == nil && claim.Spec.VolumeName != "" {
			volume, err = cache.Get[corev1.PersistentVolume](ctx, r.view, apiclient.PVs, "", claim.Spec.VolumeName)
		}
		switch {
		case err != nil && !cache.Absent(err):
			return slices.Collect(maps.Keys(known))
		case volume != nil && volume.Spec.CSI != nil:
			drivers = append(drivers, volume.Spec.CSI.Driver)
		}
	}
	return drivers
}
