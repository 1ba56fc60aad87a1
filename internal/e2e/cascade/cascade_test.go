package cascade

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

func setting(t *testing.T, name string, fallback uint64) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fmt.Sprint(fallback)), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

func TestDryRunShowsWhatGoes(t *testing.T) {
	seed := setting(t, "KUBEGONE_SEED", 1)
	t.Logf("KUBEGONE_SEED=%d", seed)
	for i := range setting(t, "KUBEGONE_TRIALS", 24) {
		t.Run(fmt.Sprint("trial ", i), func(t *testing.T) {
			newTrial(t, rand.New(rand.NewPCG(seed, i))).judge()
		})
	}
}

// judge makes a dry run and then the deletion, and takes a census before and after.
func (tr *trial) judge() {
	targets, opts := tr.drawTargets(), tr.drawOptions()
	before := tr.census()
	dry := opts
	dry.DryRun = delete.DryRunServer
	plan, _ := delete.Objects(tr.Context(), tr.client, targets, dry)
	planned := sets.New[types.UID]()
	for _, row := range plan.Objects {
		if row.Outcome == kubegone.OutcomePlanned {
			planned.Insert(row.Object.UID)
		}
	}
	if changed := before.without(tr.census().live()); len(changed) > 0 {
		tr.Fatalf("the dry run deleted %v", changed)
	}

	interrupted := tr.IntN(3) == 0
	if interrupted {
		tr.interrupt(targets, opts)
	}
	result := tr.delete(targets, opts)
	atReturn := tr.census()
	tr.Logf("the dry run:\n%s\nthe deletion:\n%s", expect.Text(plan), expect.Text(result))
	partlyRefused := opts.KeepGoing && plan.Status != kubegone.StatusDone
	if result.Status != plan.Status && !partlyRefused {
		tr.Errorf("the dry run ended as %s, and the deletion as %s", plan.Status, result.Status)
	}
	if result.Status == kubegone.StatusDone && opts.Dependents != kubegone.DependentsNone {
		tr.expectGone(atReturn, plan, planned, interrupted || tr.byRequests)
	}

	after := tr.awaitRest()
	went := before.without(after.live())
	for uid, object := range went {
		if tr.protected.Has(object.GetName()) {
			tr.Errorf("%s had to stay, and went", object)
		}
		if !planned.Has(uid) {
			tr.Errorf("%s went, and the dry run did not show it", object)
		}
	}
	for uid, object := range after {
		// An object with two owners stays or goes by which of them is orphaning it first.
		if planned.Has(uid) && opts.Propagation != kubegone.PropagationOrphan {
			tr.Errorf("the dry run showed %s, and it stays", object)
		}
	}
}

// expectGone checks a success against the census. Once an object's owner has gone, and that
// one's owner too, nothing in the cluster links it to a target for a second run to find.
func (tr *trial) expectGone(now census, plan *kubegone.Result, planned sets.Set[types.UID], interrupted bool) {
	targets := sets.New[types.UID]()
	for _, row := range lists.Where(plan.Objects, func(row kubegone.Row) bool { return row.Role == kubegone.RoleTarget }) {
		targets.Insert(row.Object.UID)
	}
	for uid, object := range now {
		owners := object.owners()
		linked := targets.Has(uid) || len(owners) > 0 && targets.HasAll(owners...) && !tr.bySelector
		spared := len(owners) == 0 && !targets.Has(uid) && tr.orphans
		if planned.Has(uid) && !spared && (linked || !interrupted) {
			tr.Errorf("the call succeeded while %s was there", object)
		}
	}
}

// interrupt makes a call that is killed, or runs out of time, at a random moment.
func (tr *trial) interrupt(targets []kubegone.Target, opts delete.Options) {
	ctx, kill := context.WithCancel(tr.Context())
	defer kill()
	after := time.Millisecond + time.Duration(tr.Int64N(int64(time.Second)))
	if tr.IntN(2) == 0 {
		opts.Timeout = after
	} else {
		events := 1 + tr.IntN(4)
		opts.Progress = func(context.Context, kubegone.Event) {
			if events--; events == 0 {
				kill()
			}
		}
	}
	result, _ := delete.Objects(ctx, tr.client, targets, opts)
	tr.Logf("the first run:\n%s", expect.Text(result))
}

// delete deletes by one call that waits, or as a reconciler does.
func (tr *trial) delete(targets []kubegone.Target, opts delete.Options) (result *kubegone.Result) {
	if !tr.byRequests {
		result, _ = delete.Objects(tr.Context(), tr.client, targets, opts)
		return result
	}
	tr.env.Await("the requests to end", func() bool {
		var err error
		result, err = delete.Request(tr.Context(), tr.client, targets, opts)
		return err != nil || result.Done()
	})
	return result
}
