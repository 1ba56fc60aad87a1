package controller

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Search is the result of looking for a controller.
type Search struct {
	// Found are the workloads that fit best; there are several only in a tie.
	Found []*Workload
	// Certain says that its name and its rights both point at what was found.
	Certain bool
	// Complete says that every namespace could be searched.
	Complete bool
}

// Finder looks for controllers, and remembers what it found. It is safe for
// concurrent use.
type Finder struct {
	view     *cache.View
	searches parallel.Memo[Hint, Search]
	rules    parallel.Memo[string, *Rules] // by namespace
}

// NewFinder returns a finder that reads through v.
func NewFinder(v *cache.View) *Finder { return &Finder{view: v} }

// Rules returns the RBAC rules that apply in a namespace.
func (f *Finder) Rules(ctx context.Context, namespace string) *Rules {
	return f.rules.Get(namespace, func() *Rules { return Read(ctx, f.view, namespace) })
}

// Find returns the workloads that most likely remove the clue's finalizer.
func (f *Finder) Find(ctx context.Context, hint Hint) Search {
	return f.searches.Get(hint, func() Search { return f.search(ctx, hint) })
}

func (f *Finder) search(ctx context.Context, hint Hint) Search {
	var (
		rules     *Rules
		workloads []*apiclient.Object
		search    Search
	)
	parallel.Do(
		func() { rules = f.Rules(ctx, hint.Namespace) },
		func() { workloads, search.Complete = f.workloads(ctx, hint.Namespace) },
	)
	specialists := specialistsFor(hint, rules)
	workloads = slices.DeleteFunc(workloads, func(object *apiclient.Object) bool {
		return hint.bestLikeness(namesOf(object)) == unlike &&
			!slices.ContainsFunc(specialists, func(account Account) bool { return account.Namespace == object.Namespace })
	})

	best := int(akin)
	consider := func(objects []*apiclient.Object) {
		for _, w := range parallel.Map(objects, func(object *apiclient.Object) *Workload {
			w, _ := ReadWorkload(ctx, f.view, object)
			return w
		}) {
			if w == nil {
				search.Complete = false
				continue
			}
			likeness := hint.bestLikeness(w.names())
			specialist, allowed := slices.Contains(specialists, w.Account()), rules.Allow(w.Account(), hint.Resource, "update", "patch")
			if score := score(hint, likeness, specialist, allowed); score > best {
				best, search.Found = score, []*Workload{w}
				search.Certain = likeness >= similar && allowed || likeness == akin && specialist
			} else if score == best {
				search.Found = append(search.Found, w)
			}
		}
	}
	consider(workloads)
	if len(search.Found) == 0 {
		consider(f.barePods(ctx, specialists))
	}
	return search
}

// score weighs the evidence for one workload. It takes at least akin to count.
func score(hint Hint, likeness likeness, specialist, allowed bool) int {
	switch {
	case likeness == unlike && hint.guest():
		return 0 // this is the kind's own operator, and the finalizer is somebody else's
	case specialist:
		return int(likeness) + 4
	case allowed:
		return int(likeness) + 1
	case likeness == akin && hint.Named():
		return 0 // the controller has told us its name, and this is not it
	}
	return int(likeness)
}

func (c Hint) bestLikeness(names []string) likeness {
	best := unlike
	for _, name := range names {
		best = max(best, c.likeness(name))
	}
	return best
}

// specialistsFor returns the accounts whose rights single them out: those that
// may write this custom kind, or both this built-in kind and the API group that
// the finalizer is named after.
func specialistsFor(hint Hint, rules *Rules) []Account {
	if hint.Resource.Custom() {
		return rules.Specialists(hint.Resource.Group, hint.Resource)
	}
	return slices.DeleteFunc(rules.Specialists(hint.domain(), nil), func(account Account) bool {
		return !rules.Allow(account, hint.Resource, "update", "patch")
	})
}

// workloads lists the long-running workloads of the cluster or, failing that,
// of one namespace.
func (f *Finder) workloads(ctx context.Context, namespace string) (all []*apiclient.Object, complete bool) {
	type part struct {
		objects []*apiclient.Object
		err     error
	}
	complete = true
	for _, p := range parallel.Map([]*apiclient.Resource{apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets}, func(resource *apiclient.Resource) part {
		objects, err := f.view.ListMetadata(ctx, resource, apiclient.Query{})
		if err != nil && namespace != "" {
			objects, _ = f.view.ListMetadata(ctx, resource, apiclient.Query{Namespace: namespace})
		}
		return part{objects, err}
	}) {
		all, complete = append(all, p.objects...), complete && p.err == nil
	}
	return all, complete
}

func (f *Finder) barePods(ctx context.Context, accounts []Account) []*apiclient.Object {
	const most = 10
	pods := slices.Concat(parallel.Map(accounts[:min(most, len(accounts))], func(account Account) []*apiclient.Object {
		pods, _ := f.view.ListMetadata(ctx, apiclient.Pods, apiclient.Query{Namespace: account.Namespace, Fields: "spec.serviceAccountName=" + account.Name})
		return pods
	})...)
	return slices.DeleteFunc(pods, func(pod *apiclient.Object) bool { return len(pod.OwnerReferences) > 0 })
}

// Right is what is known about an account's right to do something.
type Right int

// What can be known about a right.
const (
	RightUnknown Right = iota
	RightGranted
	RightLacking         // the server says so
	RightProbablyLacking // no RBAC rule grants it, but another authorizer might
)

// Right returns whether account has any of the verbs on the clue's kind.
func (f *Finder) Right(ctx context.Context, account Account, hint Hint, verbs ...string) Right {
	rules := f.Rules(ctx, hint.Namespace)
	if rules.Allow(account, hint.Resource, verbs...) {
		return RightGranted
	}
	for _, verb := range verbs {
		allowed, err := f.view.UserMay(ctx, account.User(), cache.Access{Verb: verb, Resource: hint.Resource, Namespace: hint.Namespace})
		switch {
		case allowed:
			return RightGranted
		case err != nil && rules.Complete:
			return RightProbablyLacking
		case err != nil:
			return RightUnknown
		}
	}
	return RightLacking
}

// MayBe reports whether a workload could be the clue's controller. When unsure,
// it says yes.
func (f *Finder) MayBe(ctx context.Context, object *apiclient.Object, hint Hint) bool {
	w, err := ReadWorkload(ctx, f.view, object)
	if err != nil {
		return !cache.Absent(err)
	}
	if hint.bestLikeness(w.names()) != unlike {
		return true
	}
	right := f.Right(ctx, w.Account(), hint, "update", "patch")
	return right == RightGranted || right == RightUnknown
}
