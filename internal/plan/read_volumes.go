package plan

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readVolumes puts each PersistentVolumeClaim before its volume, which otherwise can go
// without its disk being deleted. A claim that a finalizer waits for follows its pods.
func (r *reader) readVolumes(ctx context.Context) {
	claims := r.itemsOf(apiclient.PVCs)
	if len(claims) == 0 {
		return
	}
	byName, awaited := map[types.NamespacedName]*inventory.Item{}, sets.New[apiclient.ID]()
	for _, claim := range claims {
		byName[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	volumes := r.itemsOf(apiclient.PVs)
	var unread []apiclient.ID
	for i, volume := range parallel.Map(volumes, func(item *inventory.Item) *corev1.PersistentVolume {
		volume, _ := cache.Whole[corev1.PersistentVolume](ctx, r.view, item.Object)
		return volume
	}) {
		if volume == nil {
			unread = append(unread, volumes[i].ID)
			continue
		}
		named := ptr.Deref(volume.Spec.ClaimRef, corev1.ObjectReference{})
		claim := byName[types.NamespacedName{Namespace: named.Namespace, Name: named.Name}]
		if claim == nil {
			continue
		}
		r.link(Uses, []apiclient.ID{claim.ID}, volumes[i].ID)
		r.edit(volumes[i].ID, func(n *Node) { n.Namespace = claim.Namespace })
		if r.hasFinalizer(volumes[i].ID) {
			awaited.Insert(claim.ID)
		}
	}
	r.link(Uses, idsOf(claims), unread...)

	anyMayBe := slices.ContainsFunc(unread, r.hasFinalizer)
	namespaces := sets.New[string]()
	for _, claim := range claims {
		if anyMayBe || r.hasFinalizer(claim.ID) || awaited.Has(claim.ID) {
			awaited.Insert(claim.ID)
			namespaces.Insert(claim.Namespace)
		}
	}
	for item, pod := range r.podsIn(ctx, namespaces) {
		_, mounted := links.Volumes(pod)
		for _, name := range mounted {
			if claim := byName[types.NamespacedName{Namespace: pod.Namespace, Name: name}]; claim != nil && awaited.Has(claim.ID) {
				r.link(Uses, []apiclient.ID{item.ID}, claim.ID)
			}
		}
	}
}

// podsIn reads the items that are pods in some namespaces.
func (r *reader) podsIn(ctx context.Context, namespaces sets.Set[string]) map[*inventory.Item]*corev1.Pod {
	items := lists.Where(r.itemsOf(apiclient.Pods), func(item *inventory.Item) bool { return namespaces.Has(item.Namespace) })
	pods := map[*inventory.Item]*corev1.Pod{}
	for i, pod := range parallel.Map(items, func(item *inventory.Item) *corev1.Pod {
		pod, _ := cache.Whole[corev1.Pod](ctx, r.view, item.Object) // a failure is listed as unseen
		return pod
	}) {
		if pod != nil {
			pods[items[i]] = pod
		}
	}
	return pods
}

// readCSIDrivers puts each pod before the CSI driver that has to unmount its volumes.
func (r *reader) readCSIDrivers(ctx context.Context) {
	// parts holds what each driver is made of; "" is a driver whose name is not known.
	parts := map[string][]apiclient.ID{}
	for _, item := range r.Items {
		if item.Resource.GroupKind() == (schema.GroupKind{Group: "storage.k8s.io", Kind: "CSIDriver"}) {
			parts[item.Name] = append(parts[item.Name], item.ID)
		}
	}
	for _, item := range r.itemsOf(apiclient.DaemonSets) {
		w, err := controller.ReadWorkload(ctx, r.view, item.Object)
		if err != nil {
			continue
		}
		drivers, isPlugin := links.CSIPlugin(&w.Template.Spec)
		if isPlugin && len(drivers) == 0 {
			drivers = []string{""}
		}
		account := lists.Where(r.itemsOf(apiclient.ServiceAccounts), func(account *inventory.Item) bool {
			return account.Namespace == item.Namespace && account.Name == w.Account().Name
		})
		for _, driver := range drivers {
			parts[driver] = append(append(parts[driver], item.ID), idsOf(account)...)
		}
	}
	if len(parts) == 0 {
		return
	}
	pods := r.podsIn(ctx, r.namespaces)
	items := slices.Collect(maps.Keys(pods))
	users := map[string][]apiclient.ID{}
	for i, drivers := range parallel.Map(items, func(item *inventory.Item) []string { return r.driversOf(ctx, pods[item], parts) }) {
		for _, driver := range drivers {
			users[driver], users[""] = append(users[driver], items[i].ID), append(users[""], items[i].ID)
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
