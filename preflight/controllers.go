package preflight

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// controllersInUse finds the objects whose cleanup needs something of the set, and that its order
// does not cover. It refuses to cut short a cleanup that is under way, and warns of the rest.
func controllersInUse(ctx context.Context, set *affected.Set) []kubegone.Finding {
	n := &needs{Set: set}
	check := func(items []*affected.Item, applies func(*affected.Item) bool, usersOf func(context.Context, *affected.Item) []user) []kubegone.Finding {
		return each(items, applies, func(item *affected.Item) []kubegone.Finding {
			return stillNeeded(ctx, set, item, usersOf(ctx, item))
		})
	}
	mayControl := func(item *affected.Item) bool { return controller.MayBeController(item.Object) }
	mayDefine := func(item *affected.Item) bool { return controller.MayDefine(item.Object) }
	return slices.Concat(
		check(set.Workloads(), mayControl, n.usersOfWorkload),
		check(set.Items(), mayDefine, n.usersOfDefinition),
		check(lists.Without(set.Items(), set.InDeletedNamespace), ofKind(controller.SettingKinds...), n.usersOfSetting),
		check(set.Items(), ofKind(controller.GrantKinds...), n.usersOfGrant),
		check(set.Items(), ofKind(apiclient.Secrets, apiclient.StorageClasses), n.usersOfCredentials),
	)
}

// needs finds the objects whose cleanup needs an item of a set.
type needs struct {
	*affected.Set
	served parallel.Memo[apiclient.ID, []user]
	// staying holds the workloads that stay in each namespace, under the names of their settings.
	staying parallel.Memo[string, map[apiclient.ID][]*controller.Workload]

	readVolumes sync.Once
	// volumes are filed under the names of the credentials with which their disks are deleted.
	volumes map[apiclient.ID][]user
}

func (n *needs) usersOfWorkload(ctx context.Context, item *affected.Item) []user {
	w, err := controller.ReadWorkload(ctx, n.View(), item.Object)
	if err != nil {
		return nil
	}
	return n.servedBy(ctx, w)
}

func (n *needs) usersOfDefinition(ctx context.Context, item *affected.Item) []user {
	definition := controller.ReadDefinition(ctx, n.View(), item.Object)
	served := lists.Where(n.View().ListKinds(ctx, "", definition.Kinds()...).Objects, func(object *apiclient.Object) bool {
		return definition.Serves(n.View().Catalog(), object)
	})
	return lists.Map(served, func(object *apiclient.Object) user { return user{object, true} })
}

// usersOfSetting returns those of the controllers that stay, and would lose their account, a Secret or a ConfigMap.
func (n *needs) usersOfSetting(ctx context.Context, item *affected.Item) (users []user) {
	workloads := n.staying.Get(item.Namespace, func() map[apiclient.ID][]*controller.Workload {
		bySetting := map[apiclient.ID][]*controller.Workload{}
		for _, w := range n.Explainer().Finder().WorkloadsIn(ctx, item.Namespace, n.Has) {
			for name := range w.Settings(n.View().Catalog()) {
				bySetting[name] = append(bySetting[name], w)
			}
		}
		return bySetting
	})
	for _, w := range workloads[apiclient.Named(item.Resource, item.Namespace, item.Name).ID] {
		users = append(users, n.servedBy(ctx, w)...)
	}
	return users
}

// usersOfGrant returns those of the controllers that stay, and would lose a right, in part because a role or a binding goes.
func (n *needs) usersOfGrant(ctx context.Context, grant *affected.Item) (users []user) {
	finder := n.Explainer().Finder()
	bindings := lists.Where(finder.BindingsIn(ctx, grant.Namespace), func(binding *controller.Binding) bool { return finder.GivesThrough(ctx, grant.Object, binding, nil) })
	bound := sets.New(lists.Map(bindings, (*controller.Binding).GetNamespace)...)
	for _, w := range finder.WorkloadsNamedBy(ctx, bindings, n.Has) {
		type scope struct {
			kind      *apiclient.Resource
			namespace string
		}
		var losesRight parallel.Memo[scope, bool]
		users = append(users, lists.Where(n.servedBy(ctx, w), func(u user) bool {
			losesRightIn := func(namespace string) bool {
				return losesRight.Get(scope{u.Resource, namespace}, func() bool { return n.takesRight(ctx, grant, bindings, w.Account(), u.Resource, namespace) })
			}
			return losesRightIn(u.Namespace) || slices.ContainsFunc(lists.Where(n.namespacesReferredToBy(ctx, u), bound.Has), losesRightIn)
		})...)
	}
	return users
}

// takesRight reports whether an account needs a grant, through any of its bindings, for the objects of a kind and namespace.
func (n *needs) takesRight(ctx context.Context, grant *affected.Item, bindings []*controller.Binding, account controller.Account, kind *apiclient.Resource, served string) bool {
	finder, going := n.Explainer().Finder(), n.ItemsOf(controller.GrantKinds...)
	goes := func(binding *controller.Binding) bool {
		return slices.ContainsFunc(going, func(item *affected.Item) bool { return finder.GivesThrough(ctx, item.Object, binding, kind) })
	}
	isOfGrant := func(binding *controller.Binding) bool { return finder.GivesThrough(ctx, grant.Object, binding, kind) }
	return slices.ContainsFunc(bindings, func(binding *controller.Binding) bool {
		return controller.Names(binding, account.User()) && slices.ContainsFunc(finder.NeededBindings(ctx, account, binding.Namespace, served, goes), isOfGrant)
	})
}

// namespacesReferredToBy returns those in which a user's cleanup may look, for credentials above all.
func (n *needs) namespacesReferredToBy(ctx context.Context, u user) []string {
	found, _ := n.View().Links(ctx, u.Object) // a failure is listed as unseen
	return lists.Map(found, func(link links.Link) string { return link.Namespace })
}

// usersOfCredentials returns the volumes whose disks are deleted with a Secret, or through a StorageClass.
func (n *needs) usersOfCredentials(ctx context.Context, item *affected.Item) []user {
	n.readVolumes.Do(func() {
		n.volumes = map[apiclient.ID][]user{}
		volumes, _ := n.View().VolumesDeletedWithClaim(ctx) // a failure is listed as unseen
		for i := range volumes {
			for _, needed := range n.View().DeletionCredentials(ctx, &volumes[i]) {
				n.volumes[needed.ID] = append(n.volumes[needed.ID], user{apiclient.NewObject(apiclient.PVs, volumes[i].ObjectMeta), true})
			}
		}
	})
	return n.volumes[apiclient.Named(item.Resource, item.Namespace, item.Name).ID]
}

// A user is an object whose cleanup needs a controller.
type user struct {
	*apiclient.Object
	// isCertain is false if the controller is a guess.
	isCertain bool
}

// servedBy returns the objects that a workload cleans up after.
func (n *needs) servedBy(ctx context.Context, w *controller.Workload) []user {
	return n.served.Get(w.ID, func() []user {
		finder := n.Explainer().Finder()
		served := slices.Concat(finder.ServedBy(ctx, w), finder.ProvisionedBy(ctx, w))
		users := lists.Map(served, func(s controller.Served) user { return user{s.Object, s.Certain} })
		// Where the deletion itself may release a volume, a guess is enough: naming the claim settles it.
		for _, volume := range n.ItemsOf(apiclient.PVs) {
			if !volume.Certain && n.Graph().IsLeaving(volume.ID) && finder.MayProvision(ctx, w, volume.Object) {
				users = append(users, user{volume.Object, true})
			}
		}
		return users
	})
}

func stillNeeded(ctx context.Context, set *affected.Set, item *affected.Item, users []user) []kubegone.Finding {
	users = lists.Without(users, func(u user) bool {
		if set.Graph().IsLeaving(u.ID) { // a guess that a manager prunes it does not make that this deletion's doing
			return set.Item(u.ID) != nil && set.Item(u.ID).Certain
		}
		return set.IsOrdered(u.ID)
	})
	var waiting []user
	if !set.Graph().IsLeaving(item.ID) {
		waiting = leaving(ctx, set, lists.Where(users, func(u user) bool { return u.isCertain }))
	}
	refuses := len(waiting) > 0
	if refuses {
		users = waiting
	}
	if len(users) == 0 {
		return nil
	}
	names := text.Some(sets.List(sets.New(lists.Map(users, func(u user) string { return diagnose.Where(refs.Of(u.Object)) })...)))
	b := kubegone.Blocker{
		Reason: kubegone.ReasonControllerInUse, Object: item.Ref(),
		Message: "may clean up after objects outside this deletion, which would get stuck without it: " + names,
		Remedy:  remedy.Look("Delete those objects first, or add them to this deletion.", "kubectl", "get", users[0].Resource.String(), "--all-namespaces"),
	}
	switch {
	case refuses:
		b.Message = "is needed to clean up after objects outside this deletion that are on their way out: " + names
		b.Remedy.Text = "Run this again once those objects have gone, or add them or a volume's claim to this deletion, so that it waits for them."
		b.Remedy = remedy.SkipCheck("To leave them stuck", "controllers").With(b.Remedy)
		return []kubegone.Finding{blocking(b)}
	case slices.ContainsFunc(users, func(u user) bool { return u.isCertain }):
		b.Message = "is needed to clean up after objects outside this deletion, which are likely to get stuck without it: " + names
	}
	return []kubegone.Finding{warning(b)}
}

// leaving returns the users that have been deleted, or whose owner, namespace or claim has.
func leaving(ctx context.Context, set *affected.Set, users []user) (found []user) {
	for i, isLeaving := range parallel.Map(users, func(u user) bool {
		return u.Terminating() || inventory.Above(ctx, set.View(), u.Object).IsLeaving(u.ID)
	}) {
		if isLeaving {
			found = append(found, users[i])
		}
	}
	return found
}
