package cascade

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/kubegone/kubegone/internal/lists"
)

// This file looks at a trial's objects without the product's help, and plays their controllers.

const (
	slowFinalizer     = "example.com/slow"
	pruneFinalizer    = "example.com/prune"
	applySetFinalizer = "example.com/applyset"
	applySetID        = "applyset.kubernetes.io/id"
	applySetPartOf    = "applyset.kubernetes.io/part-of"
)

// stored is an object with its client.
type stored struct {
	*unstructured.Unstructured
	client dynamic.ResourceInterface
}

func (s stored) String() string { return s.GetKind() + " " + s.GetName() }

func (s stored) owners() []types.UID {
	return lists.Map(s.GetOwnerReferences(), func(owner metav1.OwnerReference) types.UID { return owner.UID })
}

func (s stored) field(path ...string) string {
	value, _, _ := unstructured.NestedString(s.Object, path...)
	return value
}

// A census is those of a trial's objects that exist.
type census map[types.UID]stored

func (tr *trial) census() census {
	now, err := tr.read(tr.Context())
	if err != nil {
		tr.Fatal(err)
	}
	return now
}

func (tr *trial) read(ctx context.Context) (census, error) {
	now := census{}
	for _, made := range tr.objects {
		client := tr.env.Dynamic.Resource(tr.env.Resource(made.GetKind())).Namespace(made.GetNamespace())
		object, err := client.Get(ctx, made.GetName(), metav1.GetOptions{})
		switch {
		case err == nil:
			now[object.GetUID()] = stored{object, client}
		case !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	return now, nil
}

func (c census) where(keep func(stored) bool) census {
	kept := maps.Clone(c)
	maps.DeleteFunc(kept, func(_ types.UID, object stored) bool { return !keep(object) })
	return kept
}

func (c census) has(uid types.UID) bool { return c[uid].Unstructured != nil }

func (c census) live() census {
	return c.where(func(object stored) bool { return object.GetDeletionTimestamp() == nil })
}

func (c census) without(other census) census {
	return c.where(func(object stored) bool { return !other.has(object.GetUID()) })
}

// isReleased reports whether an object is a volume that its provisioner has to delete.
func (c census) isReleased(object stored) bool {
	return object.field("spec", "persistentVolumeReclaimPolicy") == "Delete" && !c.has(types.UID(object.field("spec", "claimRef", "uid")))
}

// awaitRest returns the census once no controller has anything left to do.
func (tr *trial) awaitRest() (now census) {
	tr.env.Await("the controllers to finish", func() bool {
		now = tr.census()
		return len(now.where(func(object stored) bool {
			ownerless := len(object.owners()) > 0 && !slices.ContainsFunc(object.owners(), now.has)
			return ownerless || object.GetDeletionTimestamp() != nil || now.isReleased(object)
		})) == 0
	})
	return now
}

// startControllers runs the provisioner and the controllers of the finalizers.
func (tr *trial) startControllers() {
	var running sync.WaitGroup
	tr.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(tr.Context(), func(ctx context.Context) {
			now, _ := tr.read(ctx) // as with every request here, the next round tries again
			for _, object := range now {
				now.reconcile(ctx, object)
			}
		}, 300*time.Millisecond)
	})
}

func (c census) reconcile(ctx context.Context, object stored) {
	if c.isReleased(object) {
		_ = object.client.Delete(ctx, object.GetName(), metav1.DeleteOptions{})
	}
	ours := func(finalizer string) bool { return strings.HasPrefix(finalizer, "example.com/") }
	if object.GetDeletionTimestamp() == nil || !slices.ContainsFunc(object.GetFinalizers(), ours) {
		return
	}
	pruned := c.live().where(func(other stored) bool {
		isMember := other.GetLabels()[applySetPartOf] != "" && other.GetLabels()[applySetPartOf] == object.GetLabels()[applySetID]
		return isMember || strings.Contains(object.field("data", "entry"), "_"+other.GetName()+"_")
	})
	for _, other := range pruned {
		_ = other.client.Delete(ctx, other.GetName(), metav1.DeleteOptions{})
	}
	if len(pruned) == 0 {
		edited := object.DeepCopy()
		edited.SetFinalizers(lists.Without(object.GetFinalizers(), ours))
		_, _ = object.client.Update(ctx, edited, metav1.UpdateOptions{})
	}
}
