package affected_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
	"github.com/kubegone/kubegone/internal/wellknown"
)

var keepMarker = fakeapi.Annotated(wellknown.KeepAnnotation, "true")

func named(object *apiclient.Object) kubegone.Target { return refs.Of(object).Target() }

// listed is an object as a manifest names it.
func listed(object *apiclient.Object) kubegone.Target {
	target := named(object)
	target.FromManifest = true
	return target
}

// toDelete reads what deleting targets would destroy, in a call of one minute.
func toDelete(t *testing.T, server *fakeapi.Server, intent affected.Intent, targets ...kubegone.Target) (set *affected.Set, result *kubegone.Result) {
	t.Helper()
	result, err := operation.Run(t.Context(), server.Client, operation.Options{Timeout: time.Minute}, func(ctx context.Context, c *operation.Call) (err error) {
		set, err = affected.ToDelete(ctx, c, targets, intent)
		return err
	})
	if set == nil {
		t.Fatal(err)
	}
	return set, result
}

func expectItems(t *testing.T, set *affected.Set, want ...string) {
	t.Helper()
	var got []string
	for _, item := range set.Items() {
		got = append(got, item.Name)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the items are %v, want %v", got, want)
	}
}

func TestDependents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		owner, other, dead := server.Create(fakeapi.Widgets, "owner"), server.Create(fakeapi.Widgets, "other"), server.Create(fakeapi.Widgets, "dead")
		server.Remove(dead)
		child := server.Create(apiclient.Deployments, "child", fakeapi.OwnedBy(owner))
		server.Create(apiclient.Pods, "grandchild", fakeapi.OwnedBy(child))
		server.Create(apiclient.Secrets, "shared", fakeapi.OwnedBy(owner, other))
		server.Create(apiclient.Secrets, "once-shared", fakeapi.OwnedBy(owner, dead))
		server.Create(apiclient.Secrets, "bystander")

		set, _ := toDelete(t, server, affected.Intent{}, named(owner))
		expectItems(t, set, "owner", "child", "grandchild", "once-shared")

		set, _ = toDelete(t, server, affected.Intent{}, named(owner), named(other))
		expectItems(t, set, "owner", "other", "child", "grandchild", "once-shared", "shared")

		set, _ = toDelete(t, server, affected.Intent{Propagation: kubegone.PropagationOrphan}, named(owner))
		expectItems(t, set, "owner")

		set, _ = toDelete(t, server, affected.Intent{Dependents: kubegone.DependentsNone}, named(owner))
		expectItems(t, set, "owner", "child", "grandchild", "once-shared")
		if awaited := lists.Where(set.Items(), set.Awaits); len(awaited) != 1 {
			t.Errorf("%d items are awaited, want the target alone", len(awaited))
		}

		server.Remove(owner)
		set, _ = toDelete(t, server, affected.Intent{}, named(owner))
		expectItems(t, set, "child", "grandchild", "once-shared")
	})
}

func TestKeptObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		owner := server.Create(apiclient.ConfigMaps, "owner")
		kept := server.Create(apiclient.Secrets, "kept", keepMarker, fakeapi.OwnedBy(owner))

		set, result := toDelete(t, server, affected.Intent{}, listed(kept))
		expectItems(t, set)
		if result.Objects[0].Outcome != kubegone.OutcomeKept {
			t.Errorf("by itself, it is %s", result.Objects[0].Outcome)
		}

		set, result = toDelete(t, server, affected.Intent{}, listed(kept), listed(owner))
		expectItems(t, set, "owner", "kept")
		if result.Objects[0].Outcome == kubegone.OutcomeKept {
			t.Error("it is said to be kept, although its owner takes it along")
		}

		set, _ = toDelete(t, server, affected.Intent{IgnoreKeep: true}, listed(kept))
		expectItems(t, set, "kept")
	})
}

func TestAListOfContentsThatFails(t *testing.T) {
	for name, tc := range map[string]struct {
		fault      fakeapi.Fault
		want       []string
		incomplete bool
	}{
		"a slow one is waited for":            {fault: fakeapi.Fault{Delay: 10 * time.Second}, want: []string{"shop", "main"}},
		"one that never ends leaves a doubt":  {fault: fakeapi.Fault{Delay: time.Hour}, want: []string{"shop"}, incomplete: true},
		"a forbidden one is only left unseen": {fault: fakeapi.Fault{Err: fakeapi.Forbidden}, want: []string{"shop"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := fakeapi.New(t)
				namespace := server.Create(apiclient.Namespaces, fakeapi.Namespace)
				server.Create(fakeapi.Widgets, "main")
				tc.fault.Resource = fakeapi.Widgets
				server.SetFaults(tc.fault)

				set, result := toDelete(t, server, affected.Intent{}, named(namespace))
				expectItems(t, set, tc.want...)
				if (set.Unsearched() != nil) != tc.incomplete || (result.Status == kubegone.StatusUnverified) != tc.incomplete {
					t.Errorf("the search ended with %v, and the call is %s", set.Unsearched(), result.Status)
				}
				unseen := slices.ContainsFunc(result.Unseen, func(u kubegone.Unseen) bool { return u.Resource == fakeapi.Widgets.Name })
				if unseen != (tc.fault.Err != nil) {
					t.Errorf("what is unseen is %v", result.Unseen)
				}
			})
		})
	}
}

func TestRereadFindsNewChildrenAndLeavesASuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		owner, replaced := server.Create(fakeapi.Widgets, "owner"), server.Create(apiclient.ConfigMaps, "replaced")
		_, err := operation.Run(t.Context(), server.Client, operation.Options{}, func(ctx context.Context, c *operation.Call) error {
			set, err := affected.ToDelete(ctx, c, []kubegone.Target{named(owner), named(replaced)}, affected.Intent{})
			if err != nil {
				return err
			}
			server.Create(apiclient.Pods, "late", fakeapi.OwnedBy(owner))
			server.Create(apiclient.ConfigMaps, "replaced")
			expectItems(t, set.Reread(ctx, func(apiclient.ID) bool { return false }), "owner", "late")
			return operation.ErrPending
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnExceptionThatCannotBeReadNeverRemainsAsATarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		exception := server.Create(apiclient.Secrets, "precious")
		server.SetFaults(fakeapi.Fault{Resource: apiclient.Secrets, Delay: time.Hour})
		prune := kubegone.Target{Type: "configmaps", Namespace: fakeapi.Namespace, All: true, Filter: &kubegone.Filter{Except: []kubegone.Target{named(exception)}}}

		_, result := toDelete(t, server, affected.Intent{}, prune)

		if result.Status != kubegone.StatusUnverified || !slices.Equal(result.Remaining(), []kubegone.Target{prune}) {
			t.Errorf("the call is %s, and what remains is %+v", result.Status, result.Remaining())
		}
	})
}
