package report_test

import (
	"context"
	"log"
	"os"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

func ExampleText() {
	// A result as delete.Objects returns it.
	result := &kubegone.Result{
		Status: kubegone.StatusStillPresent,
		Objects: []kubegone.Row{{
			Object:  kubegone.Ref{Kind: "Pod", Namespace: "edge", Name: "relay"},
			Role:    kubegone.RoleTarget,
			Outcome: kubegone.OutcomeStillPresent,
			Blockers: []kubegone.Blocker{{
				Reason:  kubegone.ReasonNodeUnreachable,
				Object:  kubegone.Ref{Kind: "Node", Name: "edge-node"},
				Message: "has not reported for 3h",
				Remedy:  kubegone.Remedy{Text: "Bring the node back."},
			}},
		}},
	}
	if err := report.Text(os.Stdout, result, report.Options{Width: 80}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Not gone: pod/relay in namespace edge is still present
	// cause: node/edge-node has not reported for 3h
	//   fix: Bring the node back.
}

func ExampleLog() {
	progress := report.NewLog(os.Stdout)
	defer progress.Stop()

	// Given delete.Options{Progress: progress.Progress}, a deletion does this:
	progress.Progress(context.Background(), kubegone.Event{Type: kubegone.EventStage, Message: "deleting 3 objects"})
	// Output: [0s] deleting 3 objects
}
