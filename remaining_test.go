package kubegone_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/testing/expect"
)

func TestEveryTargetRemainsUntilTheCallIsDone(t *testing.T) {
	filter := &kubegone.Filter{OlderThan: time.Hour, Except: []kubegone.Target{{Kind: "Widget", Name: "other"}}}
	result := kubegone.Result{Status: kubegone.StatusStillPresent}
	for _, outcome := range []kubegone.Outcome{kubegone.OutcomeDeleted, kubegone.OutcomeRequested, kubegone.OutcomeHeldBack, kubegone.OutcomeKept} {
		target := kubegone.Target{Kind: "Widget", Name: string(outcome), Filter: filter}
		ref := kubegone.Ref{Kind: "Widget", Name: target.Name, UID: types.UID(outcome)}
		result.Targets = append(result.Targets, target)
		result.Objects = append(result.Objects, kubegone.Row{Object: ref, Role: kubegone.RoleTarget, Outcome: outcome, Target: &target})
	}
	found := &kubegone.Filter{OlderThan: time.Hour, Except: filter.Except, UIDs: sets.New[types.UID]("Deleted", "Requested", "HeldBack")}
	want := []kubegone.Target{
		{Kind: "Widget", Name: "Deleted", UID: "Deleted", Filter: found},
		{Kind: "Widget", Name: "Requested", UID: "Requested", Filter: found},
		{Kind: "Widget", Name: "HeldBack", UID: "HeldBack", Filter: found},
		{Kind: "Widget", Name: "Kept", Filter: &kubegone.Filter{OlderThan: time.Hour, Except: filter.Except, UIDs: sets.New[types.UID]()}},
	}

	if got := result.Remaining(); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v remain, want %+v", got, want)
	}
	result.Status, result.Objects = kubegone.StatusDone, result.Objects[:1]
	if got := result.Remaining(); got != nil {
		t.Errorf("%+v remain of a call that is done", got)
	}
}

func TestNoObjectsAreNotTakenForNoExceptions(t *testing.T) {
	client := expect.Client(t, &rest.Config{Host: "https://127.0.0.1:1"})
	prune := kubegone.Target{Type: "pods", All: true, Filter: &kubegone.Filter{Except: client.Targets([]kubegone.Target{})}}

	if err := resolve.ValidateTargets([]kubegone.Target{prune}); !errors.Is(err, kubegone.ErrInvalidInput) {
		t.Errorf("empty exceptions give %v", err)
	}
}

func TestAStoredReportGivesOnlyObjectsThatItHasSeen(t *testing.T) {
	absent := kubegone.Row{Object: kubegone.Ref{Kind: "Widget", Name: "absent"}, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeAbsent}
	left := kubegone.Row{Object: kubegone.Ref{Kind: "Pod", Name: "left", UID: "1"}, Role: kubegone.RoleDependent, Outcome: kubegone.OutcomeStillPresent}
	unread := kubegone.Row{Object: kubegone.Ref{Kind: "Release", Name: "cart"}, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeRefused}

	seen := (&kubegone.Result{Objects: []kubegone.Row{absent, left}}).Remaining()
	unseen := (&kubegone.Result{Objects: []kubegone.Row{left, unread}}).Remaining()

	if len(seen) != 1 || seen[0].UID != "1" || seen[0].KeepMarker == "" {
		t.Errorf("%+v remain, want the pod with a keep marker", seen)
	}
	if err := resolve.ValidateTargets(unseen); !errors.Is(err, kubegone.ErrInvalidInput) {
		t.Errorf("%+v remain, which gives %v", unseen, err)
	}
}
