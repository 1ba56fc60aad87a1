package simulate

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// retryDelay is the pause after any failure. Tests break things on purpose and
// expect quick recovery, so it does not grow.
const retryDelay = 250 * time.Millisecond

// A source is the reading half of a typed or dynamic client.
type source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// mirror reports every object of a source, and then each change, until ctx
// ends. Unlike an informer it neither logs nor backs off while its kind, its
// rights or the server are missing.
func mirror[Object metav1.Object, List runtime.Object](ctx context.Context, from source[List], changed func(Object), gone func(types.UID)) {
	known := map[types.UID]bool{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list, err := from.List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		items, err := meta.ExtractList(list)
		if err != nil {
			return
		}
		before := known
		known = map[types.UID]bool{}
		for _, item := range items {
			object := item.(Object)
			known[object.GetUID()] = true
			changed(object)
		}
		for uid := range before {
			if !known[uid] {
				gone(uid)
			}
		}

		since := any(list).(metav1.ListInterface).GetResourceVersion()
		watcher, err := from.Watch(ctx, metav1.ListOptions{ResourceVersion: since})
		if err != nil {
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			object, ok := event.Object.(Object)
			if !ok || event.Type == watch.Error {
				return
			}
			if event.Type == watch.Deleted {
				delete(known, object.GetUID())
				gone(object.GetUID())
				continue
			}
			known[object.GetUID()] = true
			changed(object)
		}
	}, retryDelay)
}

// goroutines are started one by one, and stop together.
type goroutines struct {
	ctx     context.Context
	cancel  context.CancelFunc
	members sync.WaitGroup
}

func newGoroutines() *goroutines {
	ctx, cancel := context.WithCancel(context.Background())
	return &goroutines{ctx: ctx, cancel: cancel}
}

func (g *goroutines) run(work func(context.Context)) { g.members.Go(func() { work(g.ctx) }) }

func (g *goroutines) stop() {
	g.cancel()
	g.members.Wait()
}
