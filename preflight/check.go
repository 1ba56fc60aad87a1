package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Check is one question about a deletion.
type Check struct {
	// Name is what the check is skipped by, and what its findings carry.
	Name string
	// Doc is one sentence on what it looks for.
	Doc string
	// Run returns what it found. It runs beside the other checks, must change
	// nothing, and must honour ctx. An error means that it could not look: that is
	// reported, and refuses nothing unless FailClosed is set. A panic always refuses.
	//
	// A deletion runs it again whenever it has read the cluster again, such as after
	// a confirmation or a stage of finalizers, and stops at a blocking finding.
	Run func(ctx context.Context, set *Set) ([]kubegone.Finding, error)
	// FailClosed refuses the deletion if the check could not look.
	FailClosed bool
}

// Builtin returns the checks that run by default. Keep markers, exceptions and the other
// protections are no checks, and apply whichever are chosen.
func Builtin() []Check {
	return []Check{
		deciding("rights", "The caller may delete each target, and may see it go.", rights),
		{Name: "admission", Doc: "Webhooks and policies would accept each DELETE.", Run: admitted},
		deciding("keep", "Every kind that could hide something which has to stay can be listed.", keep),
		deciding("instances", "The caller may list the instances of each CRD.", instances),
		deciding("pruning", "No manager prunes its own controller.", pruning),
		deciding("policy", "The propagation policy can be honoured.", policy),
		deciding("namespaces", "No target is a namespace that can never be deleted.", protectedNamespaces),
		deciding("scope", "No namespace is given for a selector on cluster-scoped kinds.", scope),
		deciding("release", "A Helm release has its records, its hooks could start, and no manifest leaves those out.", releases),
		deciding("backends", "No webhook, aggregated API or conversion outside the set is served from inside it.", backends),
		deciding("manifest", "A manifest is not empty, and is given the namespace that its objects are in.", manifestMismatch),
		predicting("finalizers", "Each finalizer has a healthy controller, and could be removed.", finalizers),
		deciding("controllers", "No controller, nor its rights or definition, nor a deletion Secret goes that objects outside the set still need.", controllersInUse),
		predicting("apis", "No aggregated API or conversion webhook holds up a namespace or CRD.", apis),
		predicting("volumes", "No claim or volume is used from outside the set.", volumes),
		predicting("pods", "Each pod's node is alive, and its grace period fits the deadline.", pods),
		predicting("deadline", "The deadline leaves a namespace the time that it takes.", deadline),
		predicting("recreated", "No owner or manager puts back what is deleted.", recreated),
		deciding("data", "No volume's data goes with its claim.", data),
		predicting("order", "The order that annotations give can be followed.", order),
		deciding("suspended", "No object is paused or suspended, and so skips or stalls its cleanup.", suspended),
	}
}

// A rule is a built-in check. What it may not read ends up in the result's Unseen.
type rule func(ctx context.Context, set *affected.Set) []kubegone.Finding

// deciding makes a check that always runs to its end.
func deciding(name, doc string, run rule) Check {
	return Check{Name: name, Doc: doc, Run: func(ctx context.Context, set *Set) ([]kubegone.Finding, error) {
		return run(ctx, set.open()), nil
	}}
}

// predicting makes a check that only warns of a stall, and so may not use up the deadline.
func predicting(name, doc string, run rule) Check {
	return Check{Name: name, Doc: doc, Run: func(ctx context.Context, set *Set) ([]kubegone.Finding, error) {
		return predict(ctx, set.open(), run)
	}}
}

func data(ctx context.Context, set *affected.Set) []kubegone.Finding { return set.VolumeWarnings(ctx) }

var errOutOfTime = errors.New("it ran out of its share of the time")

func predict(ctx context.Context, set *affected.Set, run rule) ([]kubegone.Finding, error) {
	if set.Intent().NoPredictions {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, set.Call().StepTimeout())
	defer cancel()
	findings := run(ctx, set)
	if ctx.Err() != nil {
		return findings, errOutOfTime
	}
	return findings, nil
}

// Checks chooses which checks run. The zero value is all the built-in ones.
type Checks struct {
	// Extra are the caller's own.
	Extra []Check
	// Only, if it is not empty, names the checks to run.
	Only []string
	// Skip names checks to leave out.
	Skip []string
}

// Validate returns [kubegone.ErrInvalidInput] for a name that is no check's, or
// a check that is incomplete.
func (c Checks) Validate() error {
	var names []string
	for _, check := range slices.Concat(Builtin(), c.Extra) {
		if check.Name == "" || check.Run == nil || slices.Contains(names, check.Name) {
			return operation.Invalid("the check %q needs a name of its own and a Run function", check.Name)
		}
		names = append(names, check.Name)
	}
	for _, name := range slices.Concat(c.Only, c.Skip) {
		if !slices.Contains(names, name) {
			return operation.Invalid("there is no check %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

// has reports whether a check is chosen.
func (c Checks) has(name string) bool {
	included := len(c.Only) == 0 || slices.Contains(c.Only, name)
	return !slices.Contains(c.Skip, name) && included
}

// Run runs the chosen checks at once, and returns their findings in the checks'
// order. A check can call it to build on others.
func (c Checks) Run(ctx context.Context, set *Set) []kubegone.Finding {
	chosen := lists.Where(slices.Concat(Builtin(), c.Extra), func(check Check) bool { return c.has(check.Name) })
	return slices.Concat(parallel.Map(chosen, func(check Check) []kubegone.Finding {
		var findings []kubegone.Finding
		err := operation.Recover(func() (err error) {
			findings, err = check.Run(ctx, set)
			return err
		})
		findings = slices.Clone(findings)
		if err != nil {
			severity := kubegone.SeverityWarning
			if check.FailClosed || errors.Is(err, operation.ErrPanicked) {
				severity = kubegone.SeverityBlocking
			}
			findings = append(findings, kubegone.Finding{
				Severity: severity, Reason: kubegone.ReasonCheckFailed, Message: fmt.Sprintf("the check %q could not look: %v", check.Name, err),
				Remedy: kubegone.Remedy{Text: "Make sure yourself of what it looks for."},
			})
		}
		for i := range findings {
			findings[i].Check = check.Name
			if findings[i].Severity != kubegone.SeverityBlocking {
				findings[i].Severity = kubegone.SeverityWarning
			}
		}
		return findings
	})...)
}

func blocking(b kubegone.Blocker) kubegone.Finding {
	return operation.Finding(kubegone.SeverityBlocking, b)
}
func warning(b kubegone.Blocker) kubegone.Finding {
	return operation.Finding(kubegone.SeverityWarning, b)
}

// each applies a rule to the items that it concerns, several at a time.
func each(items []*affected.Item, concerns func(*affected.Item) bool, judge func(*affected.Item) []kubegone.Finding) []kubegone.Finding {
	return slices.Concat(parallel.Map(lists.Where(items, concerns), judge)...)
}
