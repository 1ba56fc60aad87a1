package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// WaitsFor returns the groups of objects that have to go before an object can. Many
// objects may share a group, as one slice.
type WaitsFor func(apiclient.ID) [][]apiclient.ID

// HeldBack gives each held-back row that has no blockers the chains of the rows
// that it waits for.
func HeldBack(catalog *wellknown.Catalog, rows []kubegone.Row, waitsFor WaitsFor) {
	isHeld := func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeHeldBack && len(row.Blockers) == 0 }
	if lists.None(rows, isHeld) {
		return
	}
	var holders []survivor
	inside := map[kubegone.Ref][]survivor{}
	for _, row := range rows {
		if !row.Outcome.Succeeded() && len(row.Blockers) > 0 {
			holders = append(holders, survivor{row.Object, row.Blockers})
			inside[row.Parent] = append(inside[row.Parent], holders[len(holders)-1])
		}
	}
	message := "has to outlive objects that are not gone yet"
	if slices.ContainsFunc(rows, func(row kubegone.Row) bool { return row.Role == kubegone.RoleJob && !row.Outcome.Succeeded() }) {
		message = "is left alone until its cleanup Job has completed"
	}
	shared := gather(kubegone.Blocker{Reason: kubegone.ReasonStillNeeded, Message: message}, holders)

	linked := newLinkedSurvivors(holders, waitsFor, kubegone.Blocker{Reason: shared.Reason, Message: message})
	for i, row := range rows {
		if !isHeld(row) {
			continue
		}
		b, isLinked := linked.holding(refs.ID(row.Object))
		if !isLinked {
			b = shared
		}
		contents := inside[row.Object]
		if refs.IsNamespace(catalog, row.Object) {
			contents = lists.Where(holders, func(s survivor) bool { return s.ref.Namespace == row.Object.Name })
		}
		switch {
		case len(holders) == 0:
			b = outOfTime(row.Object)
		case len(contents) > 0 && refs.IsNamespace(catalog, row.Object):
			b = gather(kubegone.Blocker{Reason: kubegone.ReasonContentRemaining, Message: "has contents that still need it"}, contents)
		case len(contents) > 0 && refs.Is(row.Object, apiclient.CRDs):
			b = gather(kubegone.Blocker{Reason: kubegone.ReasonInstancesRemaining, Message: "has instances that still need it"}, contents)
		}
		b.Object = row.Object
		rows[i].Blockers = []kubegone.Blocker{b}
	}
}

func outOfTime(ref kubegone.Ref) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonNotRequested, Object: ref, Message: "was not deleted, since the call ended before its turn", Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.On("Run the same deletion again; it picks up where this one stopped.", remedy.Harmless, "kubectl get", ref),
	}
}

// Recreated explains an object that has the name of one that this call deleted.
func Recreated(catalog *wellknown.Catalog, object *apiclient.Object) kubegone.Blocker {
	return created(refs.Of(object), putBack, cmp.Or(managerOf(catalog, object), controller.Creator(object)))
}

// Appeared is the blocker for an object that was not there when its deletion began.
func Appeared(catalog *wellknown.Catalog, object *apiclient.Object) kubegone.Blocker {
	return created(refs.Of(object), "was absent at first, and has been created", cmp.Or(managerOf(catalog, object), controller.Creator(object)))
}

const putBack = "was deleted and has been put back"

// PutBack is the blocker for a successor that has not been read.
func PutBack(successor kubegone.Ref) kubegone.Blocker { return created(successor, putBack, "") }

func created(successor kubegone.Ref, message, manager string) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonRecreated, Object: successor, Message: message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Describe("Delete or suspend whatever manages it, then run this again.", successor),
	}
	if manager != "" {
		b.Message += " by " + manager
	}
	return b
}

// managerOf returns the owner or GitOps tool that wants an object to exist, or "".
func managerOf(catalog *wellknown.Catalog, object *apiclient.Object) string {
	for _, owner := range object.OwnerReferences {
		if owner.Controller != nil && *owner.Controller {
			return "its owner " + strings.ToLower(owner.Kind) + "/" + owner.Name
		}
	}
	return catalog.GitOps(object)
}
