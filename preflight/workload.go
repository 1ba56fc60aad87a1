package preflight

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/podcheck"
	"github.com/kubegone/kubegone/internal/resolve"
)

// WorkloadOptions are the choices of [Workload].
type WorkloadOptions struct {
	// Timeout bounds the whole call, as does the context's deadline. With neither,
	// the limit is [kubegone.DefaultTimeout].
	Timeout time.Duration
	// Namespace is used for objects that name none.
	Namespace string
	// CheckImage, if set, is asked about each image, with the logins of the pod's
	// pull secrets; its findings join the others. Pass a function that calls
	// registry.Check. Without one, no registry is contacted.
	CheckImage func(ctx context.Context, image string, dockerConfig []byte) (*kubegone.Result, error)
	// Strict refuses on warnings too.
	Strict bool
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Workload judges whether objects could be created and their pods could start:
// their kinds are served, their namespace accepts them, and their accounts,
// Secrets, ConfigMaps and pull secrets are in the cluster or among the objects.
// Objects are built-in typed ones, or carry their kind.
//
// Trouble with a pull secret is a warning, since nodes may have credentials of
// their own. So is an empty list. Anything else fails with
// [*kubegone.RefusedError], as does a registry that rejects the pod's login or does
// not have the image. A registry that gives no answer refuses nothing, even if the
// call is strict.
func Workload(ctx context.Context, client *kubegone.Client, objects []runtime.Object, opts WorkloadOptions) (*kubegone.Result, error) {
	frame := operation.Options{Timeout: opts.Timeout, DryRun: true, Progress: opts.Progress}
	return operation.Run(ctx, client, frame, func(ctx context.Context, c *operation.Call) error {
		if reached, err := resolve.Reach(ctx, c, nil); !reached {
			return err
		}
		workloads, err := podcheck.Check(ctx, c, objects, opts.Namespace, opts.CheckImage)
		if err != nil {
			return err
		}
		if len(workloads) == 0 {
			c.Report(kubegone.Finding{
				Check: "manifest", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonManifestMismatch, Message: "there are no workloads, so nothing was checked",
				Remedy: kubegone.Remedy{Text: "If the manifest should have some, check the command that produced it."},
			})
		}
		for _, w := range workloads {
			row := kubegone.Row{Object: w.Ref, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomePlanned, Err: w.Err}
			for _, refusal := range opts.refusals(w.Findings) {
				row.Outcome, row.Blockers = kubegone.OutcomeRefused, append(row.Blockers, operation.Blocker(refusal))
			}
			if w.Err != nil {
				row.Outcome, row.Blockers = kubegone.OutcomeUnverified, []kubegone.Blocker{diagnose.Failure(w.Ref, w.Err, c.Reader.Server())}
			}
			c.Add(row)
			c.Report(w.Findings...)
		}
		if refusals := opts.refusals(c.Findings()); len(refusals) > 0 {
			return &kubegone.RefusedError{Findings: refusals}
		}
		return nil
	})
}

// refusals returns the findings that refuse the call. A registry that did not
// answer is a check that could not look.
func (o WorkloadOptions) refusals(findings []kubegone.Finding) []kubegone.Finding {
	return slices.DeleteFunc(operation.Refusals(findings, o.Strict), func(f kubegone.Finding) bool {
		return f.Reason == kubegone.ReasonRegistryUnreachable || f.Reason == kubegone.ReasonRegistryRateLimited
	})
}
