package simulate

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const workers = 4

// A reconciler acts on the latest state of an object, which it must not
// modify. Its memory of that object lasts from call to call. It is called again
// when the object changes, after an error, and after again if that is positive.
type reconciler[Object, Memory any] func(ctx context.Context, object Object, memory *Memory) (again time.Duration, err error)

// A controller feeds a reconciler, never with the same object twice at once.
type controller[Object metav1.Object, Memory any] struct {
	reconcile reconciler[Object, Memory]
	// accepts, if set, sees every version of every object in order. An object is
	// left alone for as long as its latest version was not accepted.
	accepts func(previous, latest Object) bool

	queue   workqueue.TypedDelayingInterface[types.UID]
	mu      sync.Mutex
	tracked map[types.UID]tracked[Object, Memory]
}

type tracked[Object, Memory any] struct {
	object  Object
	memory  *Memory
	ignored bool
}

// runController runs c on the objects of a source until the goroutines stop.
func runController[Object metav1.Object, Memory any, List runtime.Object](goroutines *goroutines, from source[List], c *controller[Object, Memory]) {
	c.queue = workqueue.NewTypedDelayingQueue[types.UID]()
	c.tracked = map[types.UID]tracked[Object, Memory]{}
	goroutines.run(func(ctx context.Context) {
		defer c.queue.ShutDown()
		mirror(ctx, from, c.changed, c.gone)
	})
	for range workers {
		goroutines.run(c.work)
	}
}

func (c *controller[Object, Memory]) changed(object Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, known := c.tracked[object.GetUID()]
	if !known {
		entry.memory = new(Memory)
	} else if entry.object.GetResourceVersion() == object.GetResourceVersion() {
		return
	}
	entry.ignored = c.accepts != nil && !c.accepts(entry.object, object)
	entry.object = object
	c.tracked[object.GetUID()] = entry
	c.queue.Add(object.GetUID())
}

func (c *controller[Object, Memory]) gone(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tracked, uid)
}

func (c *controller[Object, Memory]) work(ctx context.Context) {
	for {
		uid, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		c.mu.Lock()
		entry, known := c.tracked[uid]
		c.mu.Unlock()
		if known && !entry.ignored {
			again, err := c.reconcile(ctx, entry.object, entry.memory)
			if err != nil {
				again = retryDelay
			}
			if again > 0 {
				c.queue.AddAfter(uid, again)
			}
		}
		c.queue.Done(uid)
	}
}
