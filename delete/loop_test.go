package delete_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file tests the delete loop on a simulated clock, where things can happen at an exact
// moment of a long wait.

const (
	loopLimit = time.Minute
	midway    = 20*time.Second + time.Microsecond
)

// A loop is a Widget with a finalizer, and a Secret that has to wait for it.
type loop struct {
	*fakeapi.Server
	t              *testing.T
	widget, secret *apiclient.Object
}

func inLoop(t *testing.T, test func(*loop)) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.Namespaces, fakeapi.Namespace)
		test(&loop{server, t, server.Create(fakeapi.Widgets, "widget", fakeapi.Finalized), server.Create(apiclient.Secrets, "login")})
	})
}

// run deletes the Widget and the Secret. Midway it calls meanwhile, and lets the Widget go.
func (l *loop) run(opts delete.Options, meanwhile func()) (*kubegone.Result, error) {
	timer := time.AfterFunc(midway, func() {
		meanwhile()
		l.Remove(l.widget)
	})
	defer timer.Stop()
	opts.Timeout = loopLimit
	return delete.Objects(l.t.Context(), l.Client, l.targets(), opts)
}

func (l *loop) targets() []kubegone.Target {
	return lists.Map([]*apiclient.Object{l.secret, l.widget}, func(object *apiclient.Object) kubegone.Target { return refs.Of(object).Target() })
}

func (l *loop) expect(result *kubegone.Result, status kubegone.Status, deleted ...string) {
	l.t.Helper()
	if result.Status != status || !slices.Equal(l.Deleted(), deleted) {
		l.t.Errorf("the call is %s (%s) after deleting %v, want %s after %v", result.Status, result.Error, l.Deleted(), status, deleted)
	}
}

var marked = fakeapi.Annotated(wellknown.KeepAnnotation, "true")

func TestLoopSendsTheNextStageWhenTheFinalizerHasGone(t *testing.T) {
	inLoop(t, func(l *loop) {
		began := time.Now()
		result, _ := l.run(delete.Options{}, func() {
			if !slices.Equal(l.Deleted(), []string{"widget"}) {
				l.t.Errorf("while the finalizer ran, %v were deleted", l.Deleted())
			}
		})

		l.expect(result, kubegone.StatusDone, "widget", "login")
		if took := time.Since(began); took > midway+time.Second {
			l.t.Errorf("it took %s", took)
		}
	})
}

func TestLoopDeletesNothingMoreHoweverLongAFinalizerStalls(t *testing.T) {
	inLoop(t, func(l *loop) {
		began := time.Now()
		result, err := delete.Objects(l.t.Context(), l.Client, l.targets(), delete.Options{Timeout: time.Hour})

		l.expect(result, kubegone.StatusStillPresent, "widget")
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Hour {
			l.t.Errorf("it ended after %s with %v", time.Since(began), err)
		}
	})
}

func TestLoopSeesWhatHasToStayAfterAWait(t *testing.T) {
	for name, meanwhile := range map[string]func(*loop){
		"a marker on the target": func(l *loop) { l.Update(l.secret, marked) },
		"a new kept dependent":   func(l *loop) { l.Create(apiclient.ConfigMaps, "data", marked, fakeapi.OwnedBy(l.secret)) },
		"a kept dependent of a new dependent": func(l *loop) {
			l.Create(apiclient.ConfigMaps, "data", marked, fakeapi.OwnedBy(l.Create(apiclient.ConfigMaps, "between", fakeapi.OwnedBy(l.secret))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inLoop(t, func(l *loop) {
				result, _ := l.run(delete.Options{}, func() { meanwhile(l) })

				l.expect(result, kubegone.StatusStillPresent, "widget")
			})
		})
	}
}

func TestLoopDeletesNothingThatItCannotSearchAgain(t *testing.T) {
	inLoop(t, func(l *loop) {
		result, _ := l.run(delete.Options{}, func() { l.SetFaults(fakeapi.Fault{Resource: apiclient.PVCs, Delay: time.Hour}) })

		l.expect(result, kubegone.StatusUnverified, "widget")
	})
}

func TestLoopLeavesASuccessor(t *testing.T) {
	inLoop(t, func(l *loop) {
		result, _ := l.run(delete.Options{}, func() { l.Create(apiclient.Secrets, "login") })

		l.expect(result, kubegone.StatusDone, "widget")
	})
}

func TestLoopHoldsToWhatWasConfirmedAndDoesNotCountTheTimeThatTook(t *testing.T) {
	think := func(ctx context.Context, _ *kubegone.Result) error {
		time.Sleep(2 * loopLimit)
		return ctx.Err()
	}
	t.Run("unchanged", func(t *testing.T) {
		inLoop(t, func(l *loop) {
			time.AfterFunc(2*loopLimit+midway, func() { l.Remove(l.widget) })
			result, _ := delete.Objects(l.t.Context(), l.Client, l.targets(), delete.Options{Timeout: loopLimit, Confirm: think})

			l.expect(result, kubegone.StatusDone, "widget", "login")
		})
	})
	t.Run("a dependent comes while the caller thinks", func(t *testing.T) {
		inLoop(t, func(l *loop) {
			time.AfterFunc(midway, func() { l.Create(apiclient.ConfigMaps, "new", fakeapi.OwnedBy(l.secret)) })
			result, _ := delete.Objects(l.t.Context(), l.Client, l.targets(), delete.Options{Timeout: loopLimit, Confirm: think})

			l.expect(result, kubegone.StatusRefused)
		})
	})
	t.Run("a dependent comes while a finalizer runs", func(t *testing.T) {
		inLoop(t, func(l *loop) {
			agree := func(context.Context, *kubegone.Result) error { return nil }
			result, _ := l.run(delete.Options{Confirm: agree}, func() { l.Create(apiclient.ConfigMaps, "new", fakeapi.OwnedBy(l.secret)) })

			l.expect(result, kubegone.StatusStillPresent, "widget")
		})
	})
}

func TestLoopAwaitsAChildThatCameDuringTheCleanup(t *testing.T) {
	inLoop(t, func(l *loop) {
		result, _ := l.run(delete.Options{}, func() { l.Create(apiclient.ConfigMaps, "late", fakeapi.OwnedBy(l.widget), fakeapi.Stuck) })

		l.expect(result, kubegone.StatusStillPresent, "widget")
		again, _ := delete.Objects(l.t.Context(), l.Client, l.targets(), delete.Options{Timeout: loopLimit})
		l.expect(again, kubegone.StatusStillPresent, "widget")
	})
}

func TestLoopStopsAtOnceWhenCancelled(t *testing.T) {
	inLoop(t, func(l *loop) {
		ctx, cancel := context.WithCancel(l.t.Context())
		time.AfterFunc(midway, cancel)
		began := time.Now()
		result, err := delete.Objects(ctx, l.Client, l.targets(), delete.Options{})

		l.expect(result, kubegone.StatusStillPresent, "widget")
		if !errors.Is(err, context.Canceled) || time.Since(began) != midway {
			l.t.Errorf("it ended after %s with %v", time.Since(began), err)
		}
	})
}
