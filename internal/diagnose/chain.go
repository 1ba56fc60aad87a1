package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	// A blocker shows a few examples of each way that its objects are stuck.
	examplesOfShape = 3
	mostCauses      = 12
)

// because makes b a link to causes, if there are any. Its outlook becomes the
// worst of theirs, and its remedy is left to the leaves.
func because(b kubegone.Blocker, causes ...kubegone.Blocker) kubegone.Blocker {
	if len(causes) == 0 {
		return b
	}
	b.Causes, b.Remedy, b.Outlook = causes, kubegone.Remedy{}, worst(causes)
	return b
}

func gravity(outlook kubegone.Outlook) int {
	return slices.Index([]kubegone.Outlook{kubegone.OutlookProgressing, kubegone.OutlookUnknown, kubegone.OutlookNeedsAction}, outlook)
}

func worst(blockers []kubegone.Blocker) kubegone.Outlook {
	return slices.MaxFunc(blockers, func(a, b kubegone.Blocker) int { return gravity(a.Outlook) - gravity(b.Outlook) }).Outlook
}

// Leaf returns the end of the chain's first branch.
func Leaf(b kubegone.Blocker) kubegone.Blocker {
	for len(b.Causes) > 0 {
		b = b.Causes[0]
	}
	return b
}

// NeedsAction reports whether some chain is certain, link by link, to stay until
// somebody acts.
func NeedsAction(blockers []kubegone.Blocker) bool {
	return slices.ContainsFunc(blockers, func(b kubegone.Blocker) bool {
		certainBelow := len(b.Causes) == 0 || NeedsAction(b.Causes)
		return certainBelow && !b.Inferred && b.Outlook == kubegone.OutlookNeedsAction
	})
}

// Shape returns a text that is equal for chains that say the same, whatever
// objects they say it of and whenever they were written.
func Shape(blockers []kubegone.Blocker) string {
	var shape strings.Builder
	var write func([]kubegone.Blocker)
	write = func(blockers []kubegone.Blocker) {
		for _, b := range blockers {
			fmt.Fprint(&shape, b.Reason, b.Object.Kind, b.Finalizer, b.Outlook, text.Timeless(b.Message), "(")
			write(b.Causes)
			shape.WriteString(")")
		}
	}
	write(blockers)
	return shape.String()
}

// survivor is an object with its blockers.
type survivor struct {
	ref      kubegone.Ref
	blockers []kubegone.Blocker
}

// secondary reports whether the survivor only waits for another, whose chain
// says all there is to say.
func (s survivor) secondary() bool {
	waits := []kubegone.Reason{kubegone.ReasonOwnerRemaining, kubegone.ReasonControlPlanePending}
	return len(s.blockers) == 1 && hasCauses(s.blockers[0]) && slices.Contains(waits, s.blockers[0].Reason)
}

// heldBy makes b a link to the chains of objects.
func (e *Explainer) heldBy(ctx context.Context, b kubegone.Blocker, objects []*apiclient.Object, from trail) kubegone.Blocker {
	return gather(b, e.survivors(ctx, objects, from))
}

func (e *Explainer) survivors(ctx context.Context, objects []*apiclient.Object, from trail) []survivor {
	return parallel.Map(slices.SortedFunc(slices.Values(objects), apiclient.Compare), func(object *apiclient.Object) survivor {
		return survivor{refs.Of(object), e.explain(ctx, object, from)}
	})
}

// gather makes b a link to a sample of the survivors: the gravest first, and a
// few of each shape, so that thousands stuck alike do not crowd out the one
// that is stuck differently.
func gather(b kubegone.Blocker, survivors []survivor) kubegone.Blocker {
	if primary := lists.Without(survivors, survivor.secondary); len(primary) > 0 {
		survivors = primary
	}
	type example struct {
		survivor
		nth int
	}
	var examples []example
	seen := map[string]int{}
	for _, s := range survivors {
		shape := Shape(s.blockers)
		if seen[shape] < examplesOfShape {
			examples = append(examples, example{s, seen[shape]})
		}
		seen[shape]++
	}
	byGravity := func(a, b example) int { return gravity(worst(b.blockers)) - gravity(worst(a.blockers)) }
	if len(examples) > mostCauses {
		slices.SortStableFunc(examples, func(a, b example) int { return cmp.Or(a.nth-b.nth, byGravity(a, b)) })
		examples = examples[:mostCauses]
	}
	slices.SortStableFunc(examples, byGravity)

	var causes []kubegone.Blocker
	for _, example := range examples {
		if slices.ContainsFunc(example.blockers, func(b kubegone.Blocker) bool { return b.Object != example.ref }) {
			causes = append(causes, because(kubegone.Blocker{Reason: b.Reason, Object: example.ref, Message: "is still there"}, example.blockers...))
		} else {
			causes = append(causes, example.blockers...)
		}
	}
	b.Omitted = len(survivors) - len(examples)
	return because(b, causes...)
}

// CountByKind returns "2 pods and 1 widget".
func CountByKind(objects []*apiclient.Object) string {
	type noun struct{ one, many string }
	counts := map[noun]int{}
	for _, object := range objects {
		counts[noun{object.Resource.Kind, object.Resource.Name}]++
	}
	var parts []string
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b noun) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.many, b.many))
	}) {
		if counts[kind] == 1 {
			parts = append(parts, "1 "+strings.ToLower(kind.one))
		} else {
			parts = append(parts, fmt.Sprint(counts[kind], " ", kind.many))
		}
	}
	if len(parts) > 3 {
		return text.Count(len(objects), "object") + ", among them " + text.Some(parts[:3])
	}
	return text.Some(parts)
}

// Where returns ref with its namespace, for a sentence about another object.
func Where(ref kubegone.Ref) string {
	if ref.Namespace == "" {
		return ref.String()
	}
	return ref.String() + " in namespace " + ref.Namespace
}

// Sentence returns b with its object's namespace, to be quoted in a message
// about another object.
func Sentence(b kubegone.Blocker) string { return strings.TrimSpace(Where(b.Object) + " " + b.Message) }

// About restates b as something that is said of ref, unless it already is.
func About(ref kubegone.Ref, predicate string, b kubegone.Blocker) kubegone.Blocker {
	if b.Object != ref {
		b.Object, b.Message = ref, predicate+": "+Sentence(b)
	}
	return b
}

// Outdated returns those chains that named a cause, as what was last known.
func Outdated(blockers []kubegone.Blocker) []kubegone.Blocker {
	var known []kubegone.Blocker
	for _, b := range blockers {
		if b.Outlook == kubegone.OutlookNeedsAction {
			b.Inferred, b.Message = true, b.Message+" (when last seen)"
			known = append(known, b)
		}
	}
	return known
}

// WithOption returns chains whose remedies name an option too.
func WithOption(blockers []kubegone.Blocker, option remedy.Option) []kubegone.Blocker {
	return mapLeaves(blockers, func(b *kubegone.Blocker) { b.Remedy = option.With(b.Remedy) })
}

// mapLeaves returns a copy of some chains, with each leaf changed.
func mapLeaves(blockers []kubegone.Blocker, change func(*kubegone.Blocker)) []kubegone.Blocker {
	if blockers == nil {
		return nil
	}
	return lists.Map(blockers, func(b kubegone.Blocker) kubegone.Blocker {
		if len(b.Causes) > 0 {
			b.Causes = mapLeaves(b.Causes, change)
		} else {
			change(&b)
		}
		return b
	})
}

func nameOfObject(b kubegone.Blocker) string { return Where(b.Object) }
