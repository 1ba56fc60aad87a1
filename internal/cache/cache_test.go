package cache_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
)

// bubble runs a test with an empty server and a view of it.
func bubble(t *testing.T, test func(*testing.T, *fakeapi.Server, *cache.View)) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		view := cache.New((*apiclient.Client)(server.Client).Open(apiclient.Hooks{}))
		t.Cleanup(view.Close)
		test(t, server, view)
	})
}

func read(ctx context.Context, view *cache.View, name string) (*apiclient.Object, error) {
	return view.Metadata(ctx, apiclient.Pods, fakeapi.Namespace, name)
}

func TestManyAskersShareOneRead(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		server.Create(apiclient.Pods, "cart")
		server.SetFaults(fakeapi.Fault{Delay: time.Second})
		var askers sync.WaitGroup
		for range 20 {
			askers.Go(func() {
				_, err := read(t.Context(), view, "cart")
				if err != nil {
					t.Error(err)
				}
			})
		}
		askers.Wait()
		if server.Requests(nil) != 1 {
			t.Errorf("they made %d requests", server.Requests(nil))
		}
	})
}

func TestAnAskerInAHurryDoesNotFailTheOthers(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		server.Create(apiclient.Pods, "cart")
		server.SetFaults(fakeapi.Fault{Delay: time.Second})
		hurried, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		go func() { _, _ = read(hurried, view, "cart") }()
		synctest.Wait()
		_, err := read(t.Context(), view, "cart")
		if err != nil {
			t.Errorf("the asker who had time got %v", err)
		}
	})
}

func TestAnAskerLeavesAtItsOwnDeadline(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		server.SetFaults(fakeapi.Fault{Delay: 2 * time.Second})
		go func() { _, _ = read(t.Context(), view, "cart") }()
		synctest.Wait()
		began := time.Now()
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := read(hurried, view, "cart")
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("it got %v after %s", err, time.Since(began))
		}
	})
}

func TestExpiry(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		expect := func(when string, want int) {
			t.Helper()
			got := len(view.ListKinds(t.Context(), fakeapi.Namespace, apiclient.Pods, apiclient.Secrets).Objects)
			if got != want {
				t.Errorf("%s, the view has %d objects, want %d", when, got, want)
			}
		}
		server.Create(apiclient.Pods, "cart")
		expect("at first", 1)
		server.Create(apiclient.Pods, "till")
		server.Create(apiclient.Secrets, "key")
		expect("before anything expires", 1)
		view.Expire()
		expect("once the kinds that had objects expire", 2)
		view.ExpireListings()
		expect("once all kinds expire", 3)
	})
}

func TestAChangeIsReadInTheNextRound(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		pod := server.Create(apiclient.Pods, "cart")
		for range 5 {
			_, _ = read(t.Context(), view, "cart")
			view.Advance(t.Context(), 10)
			time.Sleep(time.Second)
		}
		if server.Requests(nil) != 2 {
			t.Errorf("an object at rest cost %d requests, want a get and a watch", server.Requests(nil))
		}
		_, _ = read(t.Context(), view, "cart")
		server.Remove(pod)
		<-view.Changed()
		view.Advance(t.Context(), 10)
		_, err := read(t.Context(), view, "cart")
		if !cache.Absent(err) {
			t.Errorf("the removed pod is read with %v", err)
		}
	})
}

func TestARoundKeepsToItsBudget(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		const pods, budget = 40, 3
		readAll := func() {
			for i := range pods {
				_, _ = read(t.Context(), view, strconv.Itoa(i))
			}
		}
		readAll()
		for round := range 20 {
			before := server.Requests(nil)
			for i := range pods {
				server.Create(apiclient.Pods, strconv.Itoa(i))
			}
			time.Sleep(time.Second)
			view.Advance(t.Context(), budget)
			readAll()
			synctest.Wait()
			spent := server.Requests(nil) - before
			if spent == 0 || spent > budget {
				t.Fatalf("round %d made %d requests, with a budget of %d", round, spent, budget)
			}
		}
	})
}

func TestASlowReadFallsBackOnWhatWasLastKnown(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		pod := server.Create(apiclient.Pods, "cart")
		_, _ = read(t.Context(), view, "cart")
		server.SetFaults(fakeapi.Fault{Delay: time.Hour})
		view.Expire()
		got, err := read(t.Context(), view, "cart")
		if err != nil || got.ID != pod.ID {
			t.Errorf("the evidence is %v with %v, want the pod as it was", got, err)
		}
		unseen := view.Unseen()
		if len(unseen) != 1 || unseen[0].Reason != kubegone.ReasonServerUnreachable {
			t.Errorf("the slow read is reported as %v", unseen)
		}

		view.Expire()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = read(ctx, view.Thorough(), "cart")
		if err == nil {
			t.Error("a read that decides what is safe to delete made do with old evidence")
		}

		server.SetFaults()
		view.Expire()
		_, _ = read(t.Context(), view, "cart")
		if len(view.Unseen()) > 0 {
			t.Errorf("after a good read, %v is still unseen", view.Unseen())
		}
	})
}

func TestARefusalIsNotCoveredByOldEvidence(t *testing.T) {
	bubble(t, func(t *testing.T, server *fakeapi.Server, view *cache.View) {
		server.Create(apiclient.Pods, "cart")
		_, _ = read(t.Context(), view, "cart")
		server.SetFaults(fakeapi.Fault{Err: fakeapi.Forbidden})
		view.Expire()
		_, err := read(t.Context(), view, "cart")
		if apiclient.KindOf(err) != apiclient.Forbidden || len(view.Unseen()) != 1 {
			t.Errorf("the read gave %v, and %v is unseen", err, view.Unseen())
		}
	})
}
