package operation_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
)

func TestTheDeadlineHoldsAgainstASilentServer(t *testing.T) {
	for name, tc := range map[string]struct{ option, context, want time.Duration }{
		"the option":                 {option: time.Minute, want: time.Minute},
		"the default":                {want: kubegone.DefaultTimeout},
		"an earlier context":         {option: time.Minute, context: time.Second, want: time.Second},
		"a later context":            {option: time.Second, context: time.Minute, want: time.Second},
		"a context past the default": {context: 2 * kubegone.DefaultTimeout, want: 2 * kubegone.DefaultTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, ctx, began := fakeapi.New(t), t.Context(), time.Now()
				server.SetFaults(fakeapi.Fault{Delay: 24 * time.Hour})
				if tc.context > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, tc.context)
					defer cancel()
				}
				result, err := operation.Run(ctx, server.Client, operation.Options{Timeout: tc.option}, func(ctx context.Context, c *operation.Call) error {
					c.Include(kubegone.Row{Object: first, Role: kubegone.RoleTarget})
					_, err := c.Reader.Metadata(ctx, apiclient.ConfigMaps, first.Namespace, first.Name)
					<-ctx.Done()
					c.Stop(refs.ID(first), kubegone.OutcomeUnverified, err, cause...)
					return nil
				})
				if time.Since(began) != tc.want || result.Status != kubegone.StatusUnverified || !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("the call ended after %s as %s with %v, want unverified after %s", time.Since(began), result.Status, err, tc.want)
				}
			})
		})
	}
}

func TestEventsComeOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const senders = 50
		var inside atomic.Int32
		var counts []int
		progress := func(_ context.Context, event kubegone.Event) {
			if inside.Add(1) > 1 {
				t.Error("two events were delivered at once")
			}
			runtime.Gosched()
			counts = append(counts, event.Gone)
			inside.Add(-1)
		}
		_, err := operation.Run(t.Context(), fakeapi.New(t).Client, operation.Options{Progress: progress}, func(_ context.Context, c *operation.Call) error {
			var all sync.WaitGroup
			for i := range senders {
				all.Go(func() {
					object := kubegone.Ref{Kind: "Pod", Name: strconv.Itoa(i), UID: "1"}
					c.Add(kubegone.Row{Object: object, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeDeleted})
					c.Emit(kubegone.EventGone, object, "gone")
				})
			}
			all.Wait()
			return nil
		})
		if err != nil || len(counts) != senders || !slices.IsSorted(counts) {
			t.Errorf("the call ended with %v, and its events counted %v", err, counts)
		}
	})
}

func TestAPanicInProgressStopsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, began := 0, time.Now()
		progress := func(context.Context, kubegone.Event) {
			events++
			panic("a bug of the caller's")
		}
		result, err := operation.Run(t.Context(), fakeapi.New(t).Client, operation.Options{Progress: progress}, func(ctx context.Context, c *operation.Call) error {
			c.Emit(kubegone.EventStage, kubegone.Ref{}, "one")
			<-ctx.Done()
			c.Emit(kubegone.EventStage, kubegone.Ref{}, "two")
			return nil
		})
		if result.Status != kubegone.StatusFailed || !strings.Contains(result.Error, "a bug of the caller's") || events != 1 || time.Since(began) > 0 {
			t.Errorf("after %d events and %s, the call ended as %s with %v", events, time.Since(began), result.Status, err)
		}
	})
}
