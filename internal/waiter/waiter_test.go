package waiter_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
	"github.com/kubegone/kubegone/internal/waiter"
)

const (
	limit = time.Minute
	// midway is when things happen. No read is due at that very moment.
	midway = 20*time.Second + time.Microsecond
)

// A wait is how a wait ended.
type wait struct {
	*kubegone.Result
	err  error
	took time.Duration
}

// await waits for targets, and what they contain or own, for at most the limit.
func await(t *testing.T, server *fakeapi.Server, objects ...*apiclient.Object) wait {
	var targets []kubegone.Target
	for _, object := range objects {
		targets = append(targets, refs.Of(object).Target())
	}
	began := time.Now()
	result, err := operation.Run(t.Context(), server.Client, operation.Options{Timeout: limit}, func(ctx context.Context, c *operation.Call) error {
		set, err := affected.ToAwait(ctx, c, targets, kubegone.DependentsAll)
		if err != nil {
			return err
		}
		w := waiter.Start(ctx, c, waiter.UntilDeadline)
		defer w.Close()
		w.WaitOut(ctx, set, (*affected.Set).Items)
		return nil
	})
	return wait{result, err, time.Since(began)}
}

// expect checks that the wait ended in time, and the outcomes of its rows.
func (w wait) expect(t *testing.T, within time.Duration, want ...kubegone.Outcome) {
	t.Helper()
	var got []kubegone.Outcome
	for _, row := range w.Objects {
		got = append(got, row.Outcome)
	}
	if !slices.Equal(got, want) || w.took > within {
		t.Fatalf("the outcomes are %v after %s (%v), want %v within %s", got, w.took, w.err, want, within)
	}
}

func bubble(t *testing.T, test func(*testing.T, *fakeapi.Server)) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.Namespaces, fakeapi.Namespace)
		test(t, server)
	})
}

func TestAWatchEventEndsTheWaitAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server) {
		object := server.Create(apiclient.ConfigMaps, "main", fakeapi.Stuck)
		time.AfterFunc(midway, func() { server.Remove(object) })
		await(t, server, object).expect(t, midway, kubegone.OutcomeDeleted)
	})
}

func TestAMissedEventIsMadeUpFor(t *testing.T) {
	for name, tc := range map[string]struct {
		at, within time.Duration
		faults     []fakeapi.Fault
	}{
		"by the next read":     {at: midway, within: midway + 2*time.Second},
		"by the last read":     {at: limit - 600*time.Millisecond, within: limit - time.Millisecond},
		"with no watch at all": {at: midway, within: midway + 2*time.Second, faults: []fakeapi.Fault{{Verbs: []string{"list", "watch"}, Err: fakeapi.Forbidden}}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, server *fakeapi.Server) {
				object := server.Create(apiclient.ConfigMaps, "main", fakeapi.Stuck)
				server.SetFaults(tc.faults...)
				time.AfterFunc(tc.at, func() { server.RemoveSilently(object) })
				await(t, server, object).expect(t, tc.within, kubegone.OutcomeDeleted)
			})
		})
	}
}

func TestASuccessorIsNotWaitedFor(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server) {
		object := server.Create(apiclient.ConfigMaps, "main", fakeapi.Stuck)
		time.AfterFunc(midway, func() { server.Create(apiclient.ConfigMaps, "main") })
		await(t, server, object).expect(t, midway+2*time.Second, kubegone.OutcomeReplaced)
	})
}

func TestAnAdoptedDependentIsNotWaitedForNorWhatItOwns(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server) {
		owner, heir := server.Create(apiclient.Deployments, "old", fakeapi.Stuck), server.Create(apiclient.Deployments, "new")
		child := server.Create(apiclient.ReplicaSets, "child", fakeapi.OwnedBy(owner))
		server.Create(apiclient.Pods, "grandchild", fakeapi.OwnedBy(child))
		time.AfterFunc(midway, func() {
			server.Update(child, fakeapi.OwnedBy(heir))
			server.Remove(owner)
		})
		await(t, server, owner).expect(t, midway, kubegone.OutcomeDeleted)
	})
}

func TestASurvivorIsExplainedAtTheDeadlineAndCostsLittle(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server) {
		var objects []*apiclient.Object
		for i := range 10 {
			objects = append(objects, server.Create(apiclient.ConfigMaps, strconv.Itoa(i), fakeapi.Stuck))
		}
		early := make(chan int, 1)
		time.AfterFunc(midway, func() { early <- server.Requests(nil) })
		w := await(t, server, objects...)
		w.expect(t, limit, slices.Repeat([]kubegone.Outcome{kubegone.OutcomeStillPresent}, len(objects))...)
		if !errors.Is(w.err, context.DeadlineExceeded) || w.Objects[0].Blockers[0].Finalizer != objects[0].Finalizers[0] {
			t.Errorf("the error is %v", w.err)
		}
		late := server.Requests(nil) - <-early
		if late > 2*int((limit-midway).Seconds()) {
			t.Errorf("the stalled wait made %d requests in %s", late, limit-midway)
		}
	})
}

func TestSlowReadsAtTheEnd(t *testing.T) {
	for name, tc := range map[string]struct {
		from time.Duration
		want kubegone.Outcome
	}{
		"one does not undo what was just seen": {limit - 3*time.Second, kubegone.OutcomeStillPresent},
		"a long silence does":                  {midway, kubegone.OutcomeUnverified},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, server *fakeapi.Server) {
				object := server.Create(apiclient.ConfigMaps, "main", fakeapi.Stuck)
				time.AfterFunc(tc.from, func() { server.SetFaults(fakeapi.Fault{Resource: apiclient.ConfigMaps, Delay: time.Hour}) })
				await(t, server, object).expect(t, limit, tc.want)
			})
		})
	}
}

func TestLostAccess(t *testing.T) {
	forbidden := fakeapi.Fault{Err: fakeapi.Forbidden}
	t.Run("an open watch still brings the proof", func(t *testing.T) {
		bubble(t, func(t *testing.T, server *fakeapi.Server) {
			namespace := server.Create(apiclient.Namespaces, "tenant", fakeapi.Stuck)
			time.AfterFunc(midway, func() { server.SetFaults(forbidden) })
			time.AfterFunc(2*midway, func() { server.Remove(namespace) })
			await(t, server, namespace).expect(t, 2*midway, kubegone.OutcomeDeleted)
		})
	})
	t.Run("without one, the wait says so early", func(t *testing.T) {
		bubble(t, func(t *testing.T, server *fakeapi.Server) {
			namespace := server.Create(apiclient.Namespaces, "tenant", fakeapi.Stuck)
			server.SetFaults(fakeapi.Fault{Verbs: []string{"watch"}, Err: fakeapi.Forbidden})
			time.AfterFunc(midway, func() { server.SetFaults(forbidden) })
			w := await(t, server, namespace)
			w.expect(t, midway+5*time.Second, kubegone.OutcomeUnverified)
			if w.Objects[0].Blockers[0].Reason != kubegone.ReasonAccessLost {
				t.Errorf("the cause is %v", w.Objects[0].Blockers[0])
			}
		})
	})
	t.Run("a moment of it is outlasted", func(t *testing.T) {
		bubble(t, func(t *testing.T, server *fakeapi.Server) {
			object := server.Create(apiclient.ConfigMaps, "main", fakeapi.Stuck)
			time.AfterFunc(midway, func() { server.SetFaults(forbidden) })
			time.AfterFunc(2*midway, func() { server.SetFaults() })
			await(t, server, object).expect(t, limit, kubegone.OutcomeStillPresent)
		})
	})
}
