package controller

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Search is the result of looking for a controller.
type Search struct {
	// Found are the workloads that fit best; there are several only in a tie.
	Found []*Workload
	// Evidence is what points at the first of them, the stronger sorts first.
	Evidence []string
	// Certain says that a name and RBAC both point at one workload, and at no
	// other nearly as much.
	Certain bool
	// Siblings are the other controllers of their installation that may update the kind. The
	// one that adds a finalizer need not be the one that removes it.
	Siblings []*Workload
	// Rejected are workloads that RBAC singles out, and other evidence rules out.
	Rejected []*Workload
	// Complete says that every namespace could be searched.
	Complete bool
}

// Finder looks for controllers, and remembers what it found. It is safe for
// concurrent use.
type Finder struct {
	view     *cache.View
	searches parallel.Memo[Hint, Search]
	rules    parallel.Memo[string, *Rules] // by namespace
	bindings parallel.Memo[Account, []*Binding]
}

// NewFinder returns a finder that reads through v.
func NewFinder(v *cache.View) *Finder { return &Finder{view: v} }

// Rules returns the RBAC rules that apply in a namespace.
func (f *Finder) Rules(ctx context.Context, namespace string) *Rules {
	return f.rules.Get(namespace, func() *Rules { return readRules(ctx, f.view, namespace) })
}

// HintOf is like the function, and also reads the object's CSI driver where that
// decides. Without it, the sidecars of all drivers tie.
func (f *Finder) HintOf(ctx context.Context, object *apiclient.Object, finalizer string) Hint {
	hint := HintOf(f.view.Catalog(), object, finalizer)
	for _, path := range hint.Entry().DriverPaths {
		whole, err := cache.Whole[cache.Untyped](ctx, f.view, object)
		if err == nil && hint.Driver == "" {
			hint.Driver = path.First(whole.Fields)
		}
	}
	return hint
}

// Find returns the workloads that most likely remove the hint's finalizer.
func (f *Finder) Find(ctx context.Context, hint Hint) Search {
	return f.searches.Get(hint, func() Search { return f.search(ctx, hint) })
}

func (f *Finder) search(ctx context.Context, hint Hint) Search {
	var (
		read       facts
		all        []*apiclient.Object
		complete   bool
		search     Search
		considered = map[*apiclient.Object]bool{}
	)
	parallel.Do(
		func() { read.rules = f.Rules(ctx, hint.Namespace) },
		func() { all, complete = f.workloads(ctx, hint.Namespace) },
	)
	consider := func(objects []*apiclient.Object) {
		objects = lists.Where(objects, func(object *apiclient.Object) bool { return !considered[object] })
		if len(objects) == 0 {
			return
		}
		for _, object := range objects {
			considered[object] = true
		}
		parallel.Do(
			func() {
				workloads, readAll := readWorkloads(ctx, f.view, objects)
				read.workloads, complete = append(read.workloads, workloads...), complete && readAll
			},
			func() { read.leases, _ = f.leases(ctx, "") },
			func() { read.crdLabels = f.crdLabels(ctx, hint) },
		)
		read.unheld = unheld(read.leases, all)
		search = weigh(hint, read)
	}
	consider(shortlist(hint, read.rules, all))
	if len(search.Found) == 0 {
		consider(longlist(hint, read.rules, all))
	}
	if len(search.Found) == 0 {
		consider(f.barePods(ctx, specialists(hint, read.rules)))
	}
	search.Complete = complete
	return search
}

// longlist returns the workloads that are read before a controller is called
// missing: all those beside an account that may update the kind.
func longlist(hint Hint, rules *Rules, workloads []*apiclient.Object) []*apiclient.Object {
	if hint.Entry().Hosted {
		return nil
	}
	able := map[string]bool{}
	for _, account := range rules.accounts(hint.Resource) {
		able[account.Namespace] = true
	}
	return lists.Where(workloads, func(object *apiclient.Object) bool { return able[object.Namespace] })
}

// shortlist returns the workloads that are worth reading whole. Metadata does not
// tell a workload's ServiceAccount, so a promising one brings in its namespace.
func shortlist(hint Hint, rules *Rules, workloads []*apiclient.Object) []*apiclient.Object {
	project := projectOf(hint.domain())
	suggestive := func(n name) bool { return hint.resembles(n) || n.has(project) }
	able, promising := map[string]bool{}, map[string]bool{}
	for _, account := range rules.accounts(hint.Resource) {
		able[account.Namespace] = true
		if slices.ContainsFunc(namesOf(account.Name, account.Namespace), suggestive) {
			promising[account.Namespace] = true
		}
	}
	for _, account := range specialists(hint, rules) {
		promising[account.Namespace] = true
	}
	known := append(hint.usualNames(), nameOf(hint.Manager))
	return lists.Where(workloads, func(object *apiclient.Object) bool {
		return promising[object.Namespace] || slices.ContainsFunc(metadataNames(object), func(n name) bool {
			if len(n.distinctive()) == 0 {
				n = slices.Concat(nameOf(object.Namespace), n) // as in shop-system/controller
			}
			mayControl := able[object.Namespace] || n.hasRole() || slices.ContainsFunc(known, n.equals)
			return mayControl && suggestive(n)
		})
	})
}

// specialists returns the accounts whose RBAC singles them out: those that may
// write this custom kind, or both this built-in kind and a group of the
// finalizer's project. A sidecar's has only the first to show.
func specialists(hint Hint, rules *Rules) []Account {
	enough := hint.Resource.Custom() || hint.Entry().Container != ""
	return lists.Where(rules.accounts(hint.Resource), func(account Account) bool {
		access := rules.access(account, hint.Resource)
		telling := enough || hint.inProject(access.groups)
		return access.namesGroup && telling
	})
}

var longRunning = []*apiclient.Resource{apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets}

// workloads lists the long-running workloads of the cluster or, failing that,
// of one namespace.
func (f *Finder) workloads(ctx context.Context, namespace string) (all []*apiclient.Object, complete bool) {
	type part struct {
		objects []*apiclient.Object
		err     error
	}
	complete = true
	for _, p := range parallel.Map(longRunning, func(resource *apiclient.Resource) part {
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

func (f *Finder) crdLabels(ctx context.Context, hint Hint) map[string]string {
	if hint.guest() {
		return nil
	}
	crd, err := f.view.Metadata(ctx, apiclient.CRDs, "", hint.Resource.String())
	if err != nil {
		return nil
	}
	return crd.Labels
}

func (f *Finder) barePods(ctx context.Context, accounts []Account) []*apiclient.Object {
	const most = 10
	pods := slices.Concat(parallel.Map(accounts[:min(most, len(accounts))], func(account Account) []*apiclient.Object {
		pods, _ := f.view.ListMetadata(ctx, apiclient.Pods, apiclient.Query{Namespace: account.Namespace, Fields: "spec.serviceAccountName=" + account.Name})
		return pods
	})...)
	return lists.Where(pods, func(pod *apiclient.Object) bool { return len(pod.OwnerReferences) == 0 })
}

// Right is what is known about an account's right to do something.
type Right int

// What can be known about a permission.
const (
	RightUnknown Right = iota
	RightGranted
	RightLacking         // the server says so
	RightProbablyLacking // no RBAC rule grants it, but another authorizer might
)

// Right returns whether account has any of the verbs on the hint's kind.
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

// MayBe reports whether a workload could be the hint's controller. When unsure,
// it says yes.
func (f *Finder) MayBe(ctx context.Context, object *apiclient.Object, hint Hint) bool {
	w, err := ReadWorkload(ctx, f.view, object)
	if err != nil {
		return !cache.Absent(err)
	}
	if slices.ContainsFunc(w.names().all(), hint.resembles) {
		return true
	}
	right := f.Right(ctx, w.Account(), hint, "update", "patch")
	return right == RightGranted || right == RightUnknown
}
