package plan

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Stall is a set whose objects with finalizers have stopped going.
type Stall struct {
	*inventory.Proposal
	Graph Graph
	// Remaining are the objects with finalizers that have not gone, as they are now.
	Remaining []*apiclient.Object
}

// Candidates returns the workloads and claims that Unblockers could choose, by their
// metadata alone: those beside an object that is stuck, which no link protects.
func (s Stall) Candidates() []*inventory.Item {
	stuck, needed := sets.New[string](), s.needed()
	for _, object := range s.Remaining {
		if object.Terminating() && object.Namespace != "" {
			stuck.Insert(object.Namespace)
		}
	}
	if slices.ContainsFunc(s.Graph.Nodes, func(n Node) bool { return n.NeedsAll }) {
		return nil // what a cleanup refers to could not be read
	}
	var candidates []*inventory.Item
	for i, item := range s.Items {
		if s.Graph.Nodes[i].Deletable && stuck.Has(item.Namespace) && !needed.Has(item.ID) && !item.Terminating() && s.standsAlone(item) {
			candidates = append(candidates, item)
		}
	}
	return candidates
}

// needed returns the items that a link protects.
func (s Stall) needed() sets.Set[apiclient.ID] {
	needed, remaining := sets.New[apiclient.ID](), sets.New[apiclient.ID]()
	for _, object := range s.Remaining {
		remaining.Insert(object.ID)
	}
	for _, link := range s.Graph.Links {
		if link.Type == Ordered || link.Type == ServedBy || slices.ContainsFunc(link.First, remaining.Has) {
			needed.Insert(link.Then...)
		}
	}
	return needed
}

// standsAlone reports whether an item is a workload or claim that no cleanup owns. An
// owner with a finalizer may need it, and nothing is known of an owner outside the set.
func (s Stall) standsAlone(item *inventory.Item) bool {
	if !controller.IsWorkload(item.Object) {
		return item.Is(apiclient.PVCs) && len(item.OwnerReferences) == 0
	}
	for line, i := []*inventory.Item{item}, 0; i < len(line); i++ {
		for _, reference := range line[i].OwnerReferences {
			owner := s.Owner(reference)
			if owner == nil || controller.IsWorkload(owner.Object) || len(controller.Foreign(s.Call.View.Catalog(), owner.Object)) > 0 {
				return false
			}
			if !slices.Contains(line, owner) {
				line = append(line, owner)
			}
		}
	}
	return true
}

// Unblockers returns the workloads and claims that a finalizer may be waiting to see
// go, and that no cleanup can need. Deleting them stops running software on a guess, so it
// is done only where every controller is seen to be healthy, and when unsure not at all.
func (s Stall) Unblockers(ctx context.Context) (chosen []*inventory.Item) {
	candidates := s.Candidates()
	if len(candidates) == 0 {
		return nil
	}
	cleanups := s.readCleanups(ctx)
	candidates = lists.Where(candidates, func(item *inventory.Item) bool { return !cleanups.unhealthy.Has(item.Namespace) })
	workloads := lists.Where(candidates, func(item *inventory.Item) bool { return !item.Is(apiclient.PVCs) })
	for i, needed := range parallel.Map(workloads, func(item *inventory.Item) bool { return s.mayBeNeeded(ctx, item, cleanups) }) {
		if !needed {
			chosen = append(chosen, workloads[i])
		}
	}

	deleted := sets.New(idsOf(chosen)...)
	going := newFamily(s.Graph.Nodes).willCascade(deleted.Has)
	for _, item := range candidates {
		if item.Is(apiclient.PVCs) && !s.stillMounted(ctx, item, going) {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

// cleanups is what is known of the cleanups that have yet to end.
type cleanups struct {
	hints       []controller.Hint
	controllers []*controller.Workload
	needed      sets.Set[apiclient.ID]
	// unhealthy are the namespaces with a finalizer whose controller is not seen to be healthy.
	unhealthy sets.Set[string]
	// since is when the first began, of those that began before the set was read.
	since time.Time
}

func (s Stall) readCleanups(ctx context.Context) cleanups {
	c := cleanups{needed: s.needed(), unhealthy: sets.New[string]()}
	explainer := diagnose.New(s.Call.View, nil) // the proposal's knows the controllers as they were
	for _, object := range s.Remaining {
		if !explainer.ControllersHealthy(ctx, object) {
			c.unhealthy.Insert(object.Namespace)
		}
		for _, hint := range controller.Hints(s.Call.View.Catalog(), object) {
			if !slices.Contains(c.hints, hint) {
				c.hints = append(c.hints, hint)
				c.controllers = append(c.controllers, explainer.Finder().Find(ctx, hint).Found...)
			}
		}
		if item := s.Item(object.ID); item.Terminating() && (c.since.IsZero() || item.DeletedAt().Before(c.since)) {
			c.since = item.DeletedAt()
		}
	}
	return c
}

func (s Stall) mayBeNeeded(ctx context.Context, item *inventory.Item, c cleanups) bool {
	view := s.Call.View
	// Timestamps are in whole seconds, so a cleanup may be as old as the delete.
	mayBeCleanup := item.Is(apiclient.Jobs, apiclient.Pods) && !c.since.IsZero() && !item.CreationTimestamp.Time.Before(c.since)
	w, err := controller.ReadWorkload(ctx, view, item.Object)
	if mayBeCleanup || err != nil {
		return true
	}
	services, err := ServicesOf(ctx, view, w)
	referredTo := slices.ContainsFunc(services, func(service corev1.Service) bool {
		return c.needed.Has(apiclient.NewObject(apiclient.Services, service.ObjectMeta).ID)
	})
	caller, _ := view.Caller(ctx)
	return err != nil || referredTo || w.Account().User().Username == caller.Username || s.calledByAPIServer(ctx, services) ||
		slices.ContainsFunc(c.controllers, func(other *controller.Workload) bool { return s.installedBeside(w, other, len(services) > 0) }) ||
		slices.ContainsFunc(c.hints, func(hint controller.Hint) bool {
			return len(mayControl(ctx, s.Proposal, []*inventory.Item{item}, hint)) > 0
		})
}

func (s Stall) calledByAPIServer(ctx context.Context, services []corev1.Service) bool {
	if len(services) == 0 {
		return false
	}
	backends, err := s.Call.View.Backends(ctx)
	return slices.ContainsFunc(services, func(service corev1.Service) bool {
		name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
		return err != nil && servesHTTPS(&service) || slices.ContainsFunc(backends, func(backend cache.Backend) bool { return backend.Service == name })
	})
}

// installedBeside reports whether a workload may be part of a controller's install. It
// is, in the controller's namespace, if the controller could call it, if the two share
// a label or a ServiceAccount, or if both were asked for by name or manifest.
func (s Stall) installedBeside(w, controller *controller.Workload, hasService bool) bool {
	if w.Namespace != controller.Namespace {
		return false
	}
	isTarget := func(id apiclient.ID) bool { return s.Item(id) != nil && s.Item(id).Role == kubegone.RoleTarget }
	sharesLabel := false
	for key, value := range controller.Labels {
		sharesLabel = sharesLabel || w.Labels[key] == value
	}
	return hasService || sharesLabel || w.Account() == controller.Account() || isTarget(w.ID) && isTarget(controller.ID)
}

// stillMounted reports whether a claim is, or may be, used by a pod or workload
// that stays.
func (s Stall) stillMounted(ctx context.Context, claim *inventory.Item, going sets.Set[apiclient.ID]) bool {
	pods, err := cache.List[corev1.Pod](ctx, s.Call.View, apiclient.Pods, apiclient.Query{Namespace: claim.Namespace})
	if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		stays := !going.Has(apiclient.NewObject(apiclient.Pods, pod.ObjectMeta).ID) && pod.DeletionTimestamp == nil
		return stays && diagnose.Mounts(pod.Name, &pod.Spec, claim.Name)
	}) {
		return true
	}
	return slices.ContainsFunc(Workloads(s.Proposal), func(item *inventory.Item) bool {
		if going.Has(item.ID) || item.Namespace != claim.Namespace {
			return false
		}
		w, err := controller.ReadWorkload(ctx, s.Call.View, item.Object)
		return err != nil || diagnose.Mounts("", &w.Template.Spec, claim.Name)
	})
}
