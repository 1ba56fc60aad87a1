package delete

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/jobs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/preflight"
)

// This file decides whether a deletion may go on.

// preflight runs the checks. It returns the error if they refuse the call, and halts if
// something could not be read, since that may need any of the rest.
func (d *deletion) preflight(ctx context.Context) error {
	ofJobs, err := d.checkCleanup(ctx)
	if err != nil {
		return err
	}
	if ctx.Err() != nil && d.op.Unverified() {
		d.halted = true // checks that have no time would only hide what took it
		return nil
	}
	for _, u := range d.set.Uninstalls() {
		ofJobs = append(ofJobs, d.lostClaims(hooksOf(u, u.PreDelete), remedy.NoHooks)...)
	}
	d.predictions = d.set.BeforeHooks(d.check(ctx, d.opts.Checks))
	d.learned.Denials = d.set.LapsingDenials(ctx)
	err = d.judge(slices.Concat(d.predictions, ofJobs), d.opts.Strict)
	orderUnknown := d.op.Unverified() && d.opts.Order != OrderNone
	d.halted = d.halted || d.set.Unsearched() != nil || orderUnknown
	return err
}

func (d *deletion) check(ctx context.Context, checks preflight.Checks) []kubegone.Finding {
	return slices.Concat(d.set.Violations(ctx), checks.Run(ctx, (*preflight.Set)(d.set)))
}

// rereadAndCheck reads the set again, and returns what some checks find. A cleanup outside the
// set that has begun meanwhile, and needs a controller of the set, is given time to end.
func (d *deletion) rereadAndCheck(ctx context.Context, checks preflight.Checks) []kubegone.Finding {
	needsTime := func(f kubegone.Finding) bool { return f.Reason == kubegone.ReasonControllerInUse }
	patience := time.Now().Add(time.Until(d.op.Deadline) / 2)
	findings := d.rereadAndCheckOnce(ctx, checks)
	unseen := sets.New(d.op.View.Unseen()...)
	for {
		refusals := lists.Without(operation.Refusals(findings, false), func(f kubegone.Finding) bool { return d.setAside.Has(refs.ID(f.Object)) })
		mayWait := d.waits && !d.opts.FailFast && !d.halted && time.Now().Before(patience)
		if len(refusals) == 0 || !lists.All(refusals, needsTime) || !mayWait {
			return findings
		}
		d.op.EmitOnce(kubegone.EventBlocked, refusals[0].Object, "waiting: "+refusals[0].String())
		if !apiclient.Sleep(ctx, time.Second) {
			return findings
		}
		// A look that sees less than the first does not show that the cleanup has ended.
		later := d.rereadAndCheckOnce(ctx, checks)
		if ctx.Err() == nil && !d.halted && unseen.HasAll(d.op.View.Unseen()...) {
			findings = later
		}
	}
}

func (d *deletion) rereadAndCheckOnce(ctx context.Context, checks preflight.Checks) []kubegone.Finding {
	d.set = d.set.Reread(ctx, d.waiter.IsGone)
	d.waiter.Expect(d.set)
	d.halted = d.halted || d.set.Unsearched() != nil
	isDue := func(item *affected.Item) bool { return d.attempts[item.ID] == notYet }
	if d.halted || lists.None(d.set.Targets(), isDue) {
		return nil
	}
	return d.check(ctx, checks)
}

// checkAgain reads the set again, and judges it by the protections, the controllers that are
// still needed, and the caller's own checks.
func (d *deletion) checkAgain(ctx context.Context) {
	checks := d.opts.Checks
	others := lists.Without(preflight.Builtin(), func(check preflight.Check) bool { return check.Name == "controllers" })
	checks.Skip = slices.Concat(checks.Skip, lists.Map(others, func(check preflight.Check) string { return check.Name }))
	_ = d.judge(d.rereadAndCheck(ctx, checks), false) // the rows say why it has halted
}

// checkAfterJobs repeats preflight, since cleanup Jobs and pre-delete hooks may have changed anything.
func (d *deletion) checkAfterJobs(ctx context.Context) {
	d.op.Withdraw(func(f kubegone.Finding) bool {
		return slices.ContainsFunc(d.predictions, func(predicted kubegone.Finding) bool {
			return predicted.Object == f.Object && predicted.Check == f.Check
		})
	})
	findings := d.rereadAndCheck(ctx, d.opts.Checks)
	d.learned.Denials = d.set.LapsingDenials(ctx)
	_ = d.judge(findings, false) // as above
	if !d.halted {
		d.plan(ctx)
	}
}

// judge records findings. If they refuse anything, it halts and returns the error. A call that
// keeps going sets aside what they are linked to instead, unless it has cleanup Jobs, since
// nothing says which targets those would touch.
func (d *deletion) judge(findings []kubegone.Finding, strict bool) error {
	refusals := operation.Refusals(findings, strict)
	refusedEarlier := strict && len(operation.Refusals(d.op.Findings(), true)) > 0
	if d.opts.KeepGoing && len(d.cleanup.Hooks) == 0 && !refusedEarlier {
		aside, ok := d.set.SetAside(refusals)
		if ok {
			d.op.Report(findings...)
			d.leaveAlone(aside)
			return nil
		}
	}
	d.halted = d.halted || len(refusals) > 0 || refusedEarlier
	return d.set.Judge(findings, strict)
}

// leaveAlone keeps any plan from deleting some items, unless they have had their turn.
func (d *deletion) leaveAlone(items []*affected.Item) {
	for _, item := range items {
		if d.attempts[item.ID] == notYet {
			d.attempts[item.ID] = failed
			d.setAside.Insert(item.ID)
		}
	}
}

// cleanupKeys are those under which a client remembers, for each target, that these very Jobs
// have completed with these very objects. A repeated request then does not run them again.
func (d *deletion) cleanupKeys() []requestKey {
	cleanup := sha256.New()
	_ = json.NewEncoder(cleanup).Encode(d.opts.CleanupJobs)
	for _, object := range d.opts.CleanupObjects {
		data, _ := json.Marshal(object) // one that has no JSON is bad input, so nothing is remembered
		_, _ = fmt.Fprintf(cleanup, "%T%s", object, data)
	}
	return lists.Map(d.set.Targets(), func(target *affected.Item) requestKey {
		return requestKey{d.client, sha256.Sum256(fmt.Append(nil, target.ID, cleanup.Sum(nil)))}
	})
}

// checkCleanup preflights the cleanup Jobs, and keeps them if they are to run.
func (d *deletion) checkCleanup(ctx context.Context) ([]kubegone.Finding, error) {
	if len(d.opts.CleanupJobs) == 0 || len(d.set.Targets()) == 0 {
		return nil, nil
	}
	hasRun := func(key requestKey) bool {
		_, found := d.op.Reader.Memory().Get(key)
		return found
	}
	if !d.waits && lists.All(d.cleanupKeys(), hasRun) {
		return nil, nil
	}
	cleanup, err := jobs.Cleanup(d.op, d.opts.CleanupJobs, d.opts.CleanupObjects)
	if err != nil {
		return nil, err
	}
	findings, err := jobs.Check(ctx, d.op, cleanup, nil)
	i := slices.IndexFunc(findings, func(f kubegone.Finding) bool {
		isGoing := f.Reason == kubegone.ReasonNamespaceTerminating || f.Reason == kubegone.ReasonNamespaceMissing
		return isGoing && slices.ContainsFunc(d.set.Selection().Matches, func(match resolve.Match) bool {
			return refs.IsNamespace(d.op.View.Catalog(), match.Ref) && match.Ref.Name == f.Object.Name
		})
	})
	if i >= 0 && lists.All(d.set.Targets(), (*affected.Item).Terminating) { // an earlier run got as far as deleting the Job's own namespace
		findings[i].Severity = kubegone.SeverityWarning
		findings[i].Message += ", so the cleanup is skipped; the targets are already being deleted"
		return findings[i : i+1], nil
	}
	d.cleanup = cleanup
	return append(findings, d.lostClaims(cleanup, remedy.Option{})...), err
}

// lostClaims refuses the claims that come with some Jobs, and would go with the targets.
func (d *deletion) lostClaims(s jobs.Sequence, wayPast remedy.Option) (findings []kubegone.Finding) {
	for _, claim := range lists.Map(s.Hooks, s.Ref) {
		takesIt := func(item *affected.Item) bool {
			isIt := item.Is(apiclient.PVCs) && item.Namespace == claim.Namespace && item.Name == claim.Name
			isItsNamespace := item.IsNamespace() && item.Name == claim.Namespace
			return isIt || isItsNamespace
		}
		if refs.Is(claim, apiclient.PVCs) && slices.ContainsFunc(d.set.Items(), takesIt) {
			findings = append(findings, kubegone.Finding{
				Check: "cleanup", Severity: kubegone.SeverityBlocking, Reason: kubegone.ReasonDataLoss, Object: claim,
				Message: "comes with a Job that runs first, and would go with the targets, along with what the Job saves there",
				Remedy:  wayPast.With(remedy.Look("Put the Job and its claim in a namespace that stays, or except this one.", "kubectl", "get", "pvc", "-n", claim.Namespace)),
			})
		}
	}
	return findings
}
