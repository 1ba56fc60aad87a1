package main

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
)

func scanForWhatIsStuck(ctx context.Context, s *stage) error {
	s.say("Nobody has to know what is stuck. Three teams deleted a ConfigMap each, and",
		"the controller that held them was uninstalled long ago.")
	var namespaces, held string
	for _, team := range []string{"team-a", "team-b", "team-c"} {
		namespaces += "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + team + "}}\n"
		held += "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + team + ", name: flags, finalizers: [mirror.example.net/sync]}}\n"
	}
	err := s.create(ctx, "mirror-syncer", namespaces+held)
	if err != nil {
		return err
	}
	err = s.deleteBlindly(ctx, held)
	if err != nil {
		return err
	}
	return s.show(step{
		shown: "explain.Scan()",
		verb:  "scan",
		call: func() (*kubegone.Result, error) {
			return explain.Scan(ctx, s.client, explain.ScanOptions{Timeout: ample})
		},
		want: ending{kubegone.StatusStillPresent, kubegone.ReasonControllerMissing},
	})
}
