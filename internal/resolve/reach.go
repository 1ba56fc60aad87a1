package resolve

import (
	"context"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
)

// Reach contacts the server and gives up within seconds, leaving every target
// unverified. It is for calls that only look, where "the server cannot be
// reached" is itself the answer. The only error is bad input.
func Reach(ctx context.Context, c *operation.Call, targets []kubegone.Target) (bool, error) {
	const retrying, loggingIn = 5 * time.Second, 30 * time.Second
	if err := ValidateTargets(targets); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, loggingIn)
	defer cancel()
	_, err := c.Reader.Within(retrying).FreshKinds(ctx)
	if err == nil {
		return true, nil
	}
	b := diagnose.Failure(kubegone.Ref{}, err, c.Reader.Server())
	finding := operation.Finding(kubegone.SeverityBlocking, b)
	finding.Check = "server"
	c.Report(finding)
	row := kubegone.Row{Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeUnverified, Err: err, Blockers: []kubegone.Blocker{b}}
	if len(targets) == 0 {
		c.Add(row)
	}
	for _, target := range targets {
		row.Object, row.Target = typeArgOf(target).ref(target), &target
		c.Add(row)
	}
	return false, nil
}
