package finalizer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// awaitingError carries the objects that a task waits for into the cleanup's record.
type awaitingError struct {
	error
	objects []wellknown.AwaitedObject
}

func (e *awaitingError) Unwrap() error { return e.error }

// awaitedIn returns the first few objects of a result that are on their way out.
func awaitedIn(result *kubegone.Result) []wellknown.AwaitedObject {
	const most = 5
	var objects []wellknown.AwaitedObject
	for _, row := range result.Objects {
		if row.Outcome == kubegone.OutcomeRequested || row.Outcome == kubegone.OutcomeStillPresent {
			ref := row.Object
			objects = append(objects, wellknown.AwaitedObject{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	slices.SortFunc(objects, func(a, b wellknown.AwaitedObject) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return objects[:min(most, len(objects))]
}

// awaitedBy returns the objects that a task's error says it waits for.
func awaitedBy(err error) []wellknown.AwaitedObject {
	var awaiting *awaitingError
	if errors.As(err, &awaiting) {
		return awaiting.objects
	}
	return nil
}
