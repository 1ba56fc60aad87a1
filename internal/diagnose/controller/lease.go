package controller

import (
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
)

// Lease is a leader election's Lease, judged at the moment that it was read.
type Lease struct {
	*apiclient.Object
	Holder  string
	Renewed time.Time
	Live    bool
}

func (f *Finder) leases(ctx context.Context, namespace string) []Lease {
	leases, _ := cache.Memo(ctx, f.view, "leases in "+namespace, func(conn *apiclient.Session) ([]Lease, error) {
		query := apiclient.Query{Namespace: namespace, Fields: "metadata.namespace!=" + corev1.NamespaceNodeLease}
		page, err := apiclient.List[coordinationv1.Lease](ctx, conn, apiclient.Leases, query)
		f.view.RecordUnseen(ctx, "list", apiclient.Leases, namespace, err)
		var leases []Lease
		for _, lease := range page.Items {
			if spec := lease.Spec; spec.RenewTime != nil {
				// Twice the duration allows for a slow renewal and for the holder's clock.
				term := 2 * time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 15)) * time.Second
				holder := ptr.Deref(spec.HolderIdentity, "") // a leader that resigns clears it
				leases = append(leases, Lease{
					Object: apiclient.NewObject(apiclient.Leases, lease.ObjectMeta), Holder: holder,
					Renewed: spec.RenewTime.Time, Live: holder != "" && conn.Now().Sub(spec.RenewTime.Time) < term,
				})
			}
		}
		return leases, err
	})
	return leases
}

// LeaseOf returns the Lease that one of the workload's pods holds or held,
// preferring a live one, or nil.
func (f *Finder) LeaseOf(ctx context.Context, w *Workload) *Lease {
	var found *Lease
	for _, lease := range f.leases(ctx, w.Namespace) {
		if strings.HasPrefix(lease.Holder, w.Name) && (found == nil || lease.Live) {
			found = &lease
		}
	}
	return found
}

// LeaseFor returns a Lease that is named like the clue's controller, preferring
// a live one, which shows it to be running somewhere; or nil.
func (f *Finder) LeaseFor(ctx context.Context, hint Hint) *Lease {
	var found *Lease
	for _, lease := range f.leases(ctx, "") {
		named := hint.inDomain(lease.Name) || hint.bestLikeness([]string{lease.Name, lease.Holder, Creator(lease.Object)}) >= similar
		if named && (found == nil || lease.Live) {
			found = &lease
		}
	}
	return found
}

// inDomain reports whether a name ends in the finalizer's domain, as the Leases
// of scaffolded operators do.
func (c Hint) inDomain(name string) bool {
	return strings.Contains(c.domain(), ".") && strings.HasSuffix("."+name, "."+c.domain())
}
