package explain_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/report"
)

func ExampleWhy() {
	client := connect()
	defer client.Close()

	targets := []kubegone.Target{{Type: "pod", Namespace: "edge", Name: "relay"}}
	_, err := explain.Why(context.Background(), client, targets, explain.Options{Timeout: time.Minute})

	var stuck *kubegone.StillPresentError
	if !errors.As(err, &stuck) {
		fmt.Println("the pod is gone, or the cluster could not be read:", err)
		return
	}
	for _, cause := range stuck.RootCauses() {
		fmt.Println(cause.Reason, cause.Object, cause.Outlook)
		fmt.Println(cause.Remedy.Command)
	}
	// Output:
	// NodeUnreachable node/edge-1 NeedsAction
	// kubectl describe node/edge-1
}

// The result comes back beside the error, and package report prints it as the
// command does.
func ExampleWhy_report() {
	client := connect()
	defer client.Close()

	targets := []kubegone.Target{{Type: "pod", Namespace: "edge", Name: "relay"}}
	result, _ := explain.Why(context.Background(), client, targets, explain.Options{})
	if err := report.Text(os.Stdout, result, report.Options{Width: 120}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// Not gone: pod/relay in namespace edge is still present
	// cause: node/edge-1 has stopped reporting, so nothing confirms whether its pods run or have stopped
	//   fix: Bring the node back. If it is switched off for good, delete the Node object, and its pods go with it.
	//        $ kubectl describe node/edge-1
	//   last resort: If you know that its containers have stopped, remove the pod's record. Risk: If they still run, a
	//                replacement runs beside them, and both may write to the same data.
	//        $ kubegone delete pod/relay -n edge --force
}
