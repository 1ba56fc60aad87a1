package controller

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
)

// Lease is a leader election's Lease, judged at the moment that it was read.
type Lease struct {
	*apiclient.Object
	Holder  string
	Renewed time.Time
	Live    bool
}

func (f *Finder) leases(ctx context.Context, namespace string) ([]Lease, error) {
	return f.Leases(ctx, apiclient.Query{Namespace: namespace, Fields: "metadata.namespace!=" + corev1.NamespaceNodeLease})
}

// Leases returns those that match a query and have ever been held.
func (f *Finder) Leases(ctx context.Context, query apiclient.Query) ([]Lease, error) {
	return cache.Memo(ctx, f.view, fmt.Sprint("leases ", query), func(reader *apiclient.Reader) ([]Lease, error) {
		page, err := apiclient.List[coordinationv1.Lease](ctx, reader, apiclient.Leases, query)
		f.view.RecordUnseen(ctx, "list", apiclient.Leases, query.Namespace, err)
		var leases []Lease
		for _, lease := range page.Items {
			if spec := lease.Spec; spec.RenewTime != nil {
				// Twice the duration allows for a slow renewal and for the holder's clock.
				term := 2 * time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 15)) * time.Second
				holder := ptr.Deref(spec.HolderIdentity, "") // a leader that resigns clears it
				leases = append(leases, Lease{
					Object: apiclient.NewObject(apiclient.Leases, lease.ObjectMeta), Holder: holder,
					Renewed: spec.RenewTime.Time, Live: holder != "" && reader.Now().Sub(spec.RenewTime.Time) < term,
				})
			}
		}
		return leases, err
	})
}

// generated is the alphabet of the suffixes that Kubernetes makes up.
const generated = `[bcdfghjklmnpqrstvwxz2456789]`

// podSuffixes match what follows a workload's name in its pod's, and then the end
// of that name. The second form of a Deployment's is for a name that was cut short.
var podSuffixes = map[string]*regexp.Regexp{
	apiclient.Deployments.Kind:  regexp.MustCompile(`^-(` + generated + `{1,10}-` + generated + `{5}|` + generated + `{6,15})($|[^a-z0-9])`),
	apiclient.StatefulSets.Kind: regexp.MustCompile(`^-\d+($|[^a-z0-9])`),
	apiclient.DaemonSets.Kind:   regexp.MustCompile(`^-` + generated + `{5}($|[^a-z0-9])`),
	apiclient.Pods.Kind:         regexp.MustCompile(`^($|[^a-z0-9-])`),
}

// heldBy reports whether one of the workload's pods holds the Lease, or held it
// last. A holder's identity begins with its pod's name.
func (l Lease) heldBy(workload *apiclient.Object) bool {
	const longestBase = 57 // of a generated name, without its dash
	if len(workload.Name) >= longestBase {
		return strings.HasPrefix(l.Holder, workload.Name[:longestBase])
	}
	rest, begins := strings.CutPrefix(l.Holder, workload.Name)
	if !begins {
		return false
	}
	suffix := podSuffixes[workload.Resource.Kind]
	return suffix != nil && suffix.MatchString(rest)
}

func unheld(leases []Lease, workloads []*apiclient.Object) []Lease {
	return lists.Where(leases, func(lease Lease) bool { return lists.None(workloads, lease.heldBy) })
}

// preferLive returns a live one of the Leases, or else any, or nil.
func preferLive(leases []Lease) *Lease {
	if len(leases) == 0 {
		return nil
	}
	return &leases[max(0, slices.IndexFunc(leases, func(lease Lease) bool { return lease.Live }))]
}

// LeaseOf returns the Lease that one of pods holds or held, preferring a live
// one, or nil. It may be in another namespace than theirs.
func (f *Finder) LeaseOf(ctx context.Context, pods []corev1.Pod) *Lease {
	if len(pods) == 0 {
		return nil
	}
	leases, err := f.leases(ctx, "")
	if err != nil {
		leases, _ = f.leases(ctx, pods[0].Namespace)
	}
	return preferLive(lists.Where(leases, func(lease Lease) bool {
		return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			// The pods of a StatefulSet have the same names in every namespace.
			nearby := lease.Namespace == pod.Namespace || pod.Labels[appsv1.StatefulSetPodNameLabel] == ""
			return nearby && strings.HasPrefix(lease.Holder, pod.Name)
		})
	}))
}

// OutsideLease returns a Lease that is named like the hint's controller and that
// no workload holds, preferring a live one; or nil. It shows that the controller
// runs outside the cluster, or once ran. A workload's Lease vouches for that
// workload alone.
func (f *Finder) OutsideLease(ctx context.Context, hint Hint) *Lease {
	leases, _ := f.leases(ctx, "")
	workloads, _ := f.workloads(ctx, hint.Namespace)
	return preferLive(unheld(lists.Where(leases, hint.namesLease), workloads))
}

func (h Hint) namesLease(lease Lease) bool {
	if h.Driver != "" {
		return nameOf(lease.Name).has(nameOf(h.Driver)...)
	}
	known := h.usualNames()
	if h.Named() {
		known = append(known, nameOf(h.Manager))
	}
	names := namesOf(lease.Name, lease.Holder, Creator(lease.Object))
	// Scaffolded operators name their Lease within their domain.
	return within(lease.Name, h.domain()) || slices.ContainsFunc(known, func(n name) bool { return anyHas(names, n...) })
}
