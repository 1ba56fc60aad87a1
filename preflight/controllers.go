package preflight

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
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
	check := func(items []*affected.Item, applies func(*affected.Item) bool, usersOf func(context.Context, *affected.Set, *affected.Item) []user) []kubegone.Finding {
		return each(items, applies, func(item *affected.Item) []kubegone.Finding {
			return stillNeeded(ctx, set, item, usersOf(ctx, set, item))
		})
	}
	mayDefine := func(item *affected.Item) bool { return controller.MayDefine(item.Object) }
	return slices.Concat(
		check(set.Workloads(), ofKind(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets), usersOfWorkload),
		check(set.Items(), mayDefine, usersOfDefinition),
		check(set.Items(), ofKind(apiclient.ServiceAccounts), usersOfAccount),
		check(set.Items(), ofKind(apiclient.ClusterRoles, apiclient.ClusterRoleBindings), usersOfGrant),
		deletionSecrets(ctx, set),
	)
}

func usersOfWorkload(ctx context.Context, set *affected.Set, item *affected.Item) []user {
	w, err := controller.ReadWorkload(ctx, set.View(), item.Object)
	if err != nil {
		return nil
	}
	return usersOf(ctx, set, w)
}

func usersOfDefinition(ctx context.Context, set *affected.Set, item *affected.Item) []user {
	definition := controller.ReadDefinition(ctx, set.View(), item.Object)
	served := lists.Where(set.View().ListKinds(ctx, "", definition.Kinds()...).Objects, func(object *apiclient.Object) bool {
		return definition.Serves(set.View().Catalog(), object)
	})
	return lists.Map(served, func(object *apiclient.Object) user { return user{object, true} })
}

// staying returns the workloads of a namespace that are not in the set.
func staying(ctx context.Context, set *affected.Set, namespace string) []*controller.Workload {
	return set.Explainer().Finder().WorkloadsIn(ctx, namespace, func(workload *apiclient.Object) bool { return set.Item(workload.ID) != nil })
}

// usersOfAccount returns those of the controllers that stay, and would lose their identity.
func usersOfAccount(ctx context.Context, set *affected.Set, account *affected.Item) (users []user) {
	if set.InDeletedNamespace(account) {
		return nil
	}
	for _, w := range staying(ctx, set, account.Namespace) {
		if w.Account().Name == account.Name {
			users = append(users, usersOf(ctx, set, w)...)
		}
	}
	return users
}

// usersOfGrant returns those of the controllers that stay, and would be left without the right to
// clean up, in part because a ClusterRole or a ClusterRoleBinding goes.
func usersOfGrant(ctx context.Context, set *affected.Set, grant *affected.Item) (users []user) {
	isOf := func(item *affected.Item, binding *controller.Binding) bool {
		isItsRole := item.Resource.Kind == binding.RoleRef.Kind && item.Name == binding.RoleRef.Name && cmp.Or(item.Namespace, binding.Namespace) == binding.Namespace
		return isItsRole || item.UID == binding.UID
	}
	rbac := set.ItemsOf(apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings)
	goes := func(binding *controller.Binding) bool {
		return slices.ContainsFunc(rbac, func(item *affected.Item) bool { return isOf(item, binding) })
	}
	isOfGrant := func(binding *controller.Binding) bool { return isOf(grant, binding) }
	for _, w := range stayingSubjects(ctx, set, isOfGrant) {
		users = append(users, lists.Where(usersOf(ctx, set, w), func(u user) bool {
			return slices.ContainsFunc(controller.CleanupRights(u.Resource), func(verbs []string) bool {
				bindings := set.Explainer().Finder().Rules(ctx, u.Namespace).Granting(w.Account(), u.Resource, verbs)
				return slices.ContainsFunc(bindings, isOfGrant) && lists.All(bindings, goes)
			})
		})...)
	}
	return users
}

// stayingSubjects returns the workloads that stay, and that some bindings name by their account or its namespace.
func stayingSubjects(ctx context.Context, set *affected.Set, chosen func(*controller.Binding) bool) (workloads []*controller.Workload) {
	namespaces, subjects := sets.New[string](), sets.New[string]()
	for _, resource := range []*apiclient.Resource{apiclient.ClusterRoleBindings, apiclient.RoleBindings} {
		if set.View().MayList(ctx, resource, "") != nil {
			continue // the search for dependents says so
		}
		bindings, _ := cache.List[controller.Binding](ctx, set.View(), resource, apiclient.Query{}) // a failure is listed as unseen
		for i := range bindings {
			if chosen(&bindings[i]) {
				subjects.Insert(controller.Subjects(&bindings[i])...)
			}
		}
	}
	for subject := range subjects {
		if parts := strings.Split(subject, ":"); len(parts) > 2 && strings.HasPrefix(subject, "system:serviceaccount") {
			namespaces.Insert(parts[2])
		}
	}
	for _, namespace := range sets.List(namespaces) {
		workloads = append(workloads, lists.Where(staying(ctx, set, namespace), func(w *controller.Workload) bool {
			return subjects.HasAny(append(w.Account().User().Groups, w.Account().User().Username)...)
		})...)
	}
	return workloads
}

// deletionSecrets judges the Secrets with which the disks of volumes are deleted.
func deletionSecrets(ctx context.Context, set *affected.Set) []kubegone.Finding {
	if len(set.ItemsOf(apiclient.Secrets)) == 0 {
		return nil
	}
	if err := set.View().MayList(ctx, apiclient.PVs, ""); err != nil {
		set.View().RecordUnseen(ctx, "list", apiclient.PVs, "", err)
		return nil
	}
	volumes, _ := cache.List[corev1.PersistentVolume](ctx, set.View(), apiclient.PVs, apiclient.Query{}) // a failure is listed as unseen
	users := map[types.NamespacedName][]user{}
	for _, volume := range lists.Where(volumes, links.IsDeletedWithClaim) {
		secret := links.DeletionSecret(&volume)
		users[secret] = append(users[secret], user{apiclient.NewObject(apiclient.PVs, volume.ObjectMeta), true})
	}
	return each(set.Items(), ofKind(apiclient.Secrets), func(secret *affected.Item) []kubegone.Finding {
		return stillNeeded(ctx, set, secret, users[types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name}])
	})
}

// A user is an object whose cleanup needs a controller.
type user struct {
	*apiclient.Object
	// isCertain is false if the controller is a guess.
	isCertain bool
}

func usersOf(ctx context.Context, set *affected.Set, w *controller.Workload) []user {
	finder := set.Explainer().Finder()
	served := slices.Concat(finder.ServedBy(ctx, w), finder.ProvisionedBy(ctx, w))
	users := lists.Map(served, func(s controller.Served) user { return user{s.Object, s.Search.Certain} })
	// Where the deletion itself may release a volume, a guess is enough: naming the claim settles it.
	for _, volume := range set.ItemsOf(apiclient.PVs) {
		if !volume.Certain && set.Graph().IsLeaving(volume.ID) && finder.MayProvision(ctx, w, volume.Object) {
			users = append(users, user{volume.Object, true})
		}
	}
	return users
}

func stillNeeded(ctx context.Context, set *affected.Set, item *affected.Item, users []user) []kubegone.Finding {
	users = lists.Where(users, func(u user) bool { return set.Item(u.ID) == nil || !set.Item(u.ID).Certain })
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
		b.Remedy.Text = "Add those objects, or a volume's claim, to this deletion, so that it waits for them."
		b.Remedy = remedy.SkipCheck("To leave them stuck", "controllers").With(b.Remedy)
		return []kubegone.Finding{blocking(b)}
	case slices.ContainsFunc(users, func(u user) bool { return u.isCertain }):
		b.Message = "is needed to clean up after objects outside this deletion, which will get stuck without it: " + names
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
