package kubegone_test

import (
	"slices"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

func TestANameThatHasGoneRemainsUnlessTheCallHasSeenAll(t *testing.T) {
	gone, slow := kubegone.Target{Kind: "Widget", Name: "gone"}, kubegone.Target{Kind: "Widget", Name: "slow"}
	goneRow := kubegone.Row{Object: kubegone.Ref{Kind: "Widget", Name: "gone"}, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeAbsent, Target: &gone}
	slowRow := kubegone.Row{Object: kubegone.Ref{Kind: "Widget", Name: "slow", UID: "1"}, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeRequested, Target: &slow}
	stray := kubegone.Row{Role: kubegone.RoleDependent, Outcome: kubegone.OutcomeStillPresent, Parent: kubegone.Ref{Kind: "Namespace", Name: "other"}}
	both, cutShort := []kubegone.Row{goneRow, slowRow}, []kubegone.Unseen{{Reason: kubegone.ReasonDeadlineTooShort}}

	for name, test := range map[string]struct {
		result kubegone.Result
		want   []string
	}{
		"all was seen":              {kubegone.Result{Status: kubegone.StatusPending, Objects: both}, []string{"slow"}},
		"a search was cut short":    {kubegone.Result{Status: kubegone.StatusPending, Objects: both, Unseen: cutShort}, []string{"gone", "slow"}},
		"no row says what is left":  {kubegone.Result{Status: kubegone.StatusPending, Objects: both[:1]}, []string{"gone"}},
		"a leftover has no target":  {kubegone.Result{Status: kubegone.StatusStillPresent, Objects: append(both, stray)}, []string{"gone", "slow"}},
		"the call was refused":      {kubegone.Result{Status: kubegone.StatusRefused, Objects: both}, []string{"gone", "slow"}},
		"the call has read nothing": {kubegone.Result{Status: kubegone.StatusFailed}, []string{"gone", "slow"}},
		"the call is done":          {kubegone.Result{Status: kubegone.StatusDone, Objects: both[:1]}, nil},
	} {
		test.result.Targets = []kubegone.Target{gone, slow}
		got := lists.Map(test.result.Remaining(), func(target kubegone.Target) string { return target.Name })
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: %v remain, want %v", name, got, test.want)
		}
	}
}
