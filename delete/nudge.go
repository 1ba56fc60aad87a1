package delete

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	firstNudge   = 2 * time.Second
	slowestNudge = time.Minute
	// namespacePass is how long the namespace controller takes to come round when
	// it is not asleep.
	namespacePass = 8 * time.Second
)

// nudger decides when objects are due for a nudge.
type nudger struct {
	// last is when this call last tried to nudge each object.
	last map[apiclient.ID]time.Time
	// hadPods holds the namespaces in which a pod was seen stopping.
	hadPods sets.Set[string]
}

// isDue doubles the pause with each nudge. It goes by the annotation too, so that repeated
// requests keep the same pace.
func (n nudger) isDue(object *apiclient.Object, now time.Time) bool {
	annotated, _ := time.Parse(time.RFC3339, object.Annotations[wellknown.NudgeAnnotation])
	last := slices.MaxFunc([]time.Time{object.DeletedAt(), annotated, n.last[object.ID]}, time.Time.Compare)
	return now.Sub(last) >= min(max(last.Sub(object.DeletedAt()), firstNudge), slowestNudge)
}

// isAsleep reports whether the controller of a namespace in which nothing is happening should
// have come round. Having seen a pod, it sleeps for half of that pod's grace period, however
// soon the pod goes.
func (n nudger) isAsleep(namespace *apiclient.Object, now time.Time) bool {
	// It looks for the first time 5 s after the delete, and a timestamp is up to a
	// second early.
	const firstPass = 5 * time.Second
	age := now.Sub(namespace.DeletedAt())
	sawAPod := age > firstPass && n.hadPods.Has(namespace.Name)
	return age > namespacePass || sawAPod
}

// nudge annotates the terminating objects whose controllers may be asleep.
func (d *deletion) nudge(ctx context.Context) {
	awaitsNamespace := d.waits && slices.ContainsFunc(d.set.Items(), (*affected.Item).IsNamespace)
	if !d.opts.Nudge && !awaitsNamespace {
		return
	}
	var terminating []*apiclient.Object
	busy, now := sets.New[string](), d.op.Reader.Now()
	for _, item := range d.set.Items() {
		object := d.waiter.Latest(item.Object)
		if object != nil && object.Is(apiclient.Pods) {
			busy.Insert(object.Namespace)
			d.nudger.hadPods.Insert(object.Namespace)
		}
		if object != nil && object.Terminating() {
			terminating = append(terminating, object)
			busy.Insert(object.Namespace)
		}
	}
	sleepy := lists.Where(terminating, func(object *apiclient.Object) bool {
		isIdleNamespace := object.IsNamespace() && !busy.Has(object.Name) && d.nudger.isAsleep(object, now)
		wasAskedFor := d.opts.Nudge && len(controller.Foreign(d.op.View.Catalog(), object)) > 0
		maySleep := isIdleNamespace || wasAskedFor
		return maySleep && d.nudger.isDue(object, now)
	})
	for _, object := range sleepy {
		d.nudger.last[object.ID] = now
	}
	// A nudge is not worth holding up the wait for.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	parallel.Each(parallel.Default, sleepy, func(object *apiclient.Object) {
		_, err := d.writer.Annotate(ctx, object, wellknown.FieldManager, wellknown.NudgeAnnotation, ptr.To(now.UTC().Format(time.RFC3339Nano)))
		switch apiclient.KindOf(err) {
		case apiclient.OK:
			d.op.Emit(kubegone.EventNudged, refs.Of(object), "nudged "+refs.Of(object).String())
		case apiclient.Forbidden:
			d.op.View.RecordUnseen(ctx, "patch", object.Resource, object.Namespace, err)
		default:
		}
	})
}
