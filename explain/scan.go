package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

const defaultOlderThan = 5 * time.Minute

// ScanOptions are the choices of a scan. The zero value scans the whole cluster.
type ScanOptions struct {
	// Namespace limits the scan to one namespace and what is in it.
	Namespace string
	// OlderThan is how long an object with nothing wrong may be terminating
	// before it counts as stuck. Nil means five minutes.
	OlderThan *time.Duration
	// Strict makes a finding fail the scan, with [*kubegone.RefusedError].
	Strict bool
	// Timeout bounds the whole call, as does the context's deadline. With neither,
	// the limit is [kubegone.DefaultTimeout].
	Timeout time.Duration
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Scan finds what is stuck, without being told where to look. The result has a row
// for each terminating object, and each volume that is to be reclaimed, whose cause needs
// someone to act, or that is older than OlderThan. Its RootCauses state each cause once.
// Its findings are what would stop the next deletion, such as a webhook with no backend.
//
// It returns nil if nothing is stuck, and otherwise [*kubegone.StillPresentError],
// or [*kubegone.UnverifiedError] if the cluster could not be read. The kinds that
// the caller may not list are left out, and are in the result's Unseen.
//
// It makes a bounded number of requests. In a large cluster it checks only some of the conversion
// webhooks, and a warning says how many objects it judged only by their metadata and their controllers.
func Scan(ctx context.Context, client *kubegone.Client, opts ScanOptions) (*kubegone.Result, error) {
	return operation.Run(ctx, client, operation.Options{Timeout: opts.Timeout, Progress: opts.Progress}, func(ctx context.Context, c *operation.Call) error {
		olderThan := ptr.Deref(opts.OlderThan, defaultOlderThan)
		switch {
		case olderThan < 0:
			return operation.Invalid("the age %s is negative", olderThan)
		case opts.Namespace != "" && len(content.IsDNS1123Label(opts.Namespace)) > 0:
			return operation.Invalid("%q cannot be the name of a namespace", opts.Namespace)
		}
		reached, err := resolve.Reach(ctx, c, nil)
		if !reached {
			return err
		}
		s := &scan{Call: c, namespace: opts.Namespace, scanner: diagnose.NewScanner(c.View)}
		if !s.list(ctx) {
			return nil // a row says why
		}
		stuck := s.explain(ctx, olderThan)
		s.predict(ctx)
		if stuck > 0 || c.Unverified() {
			return nil
		}
		err = s.shortfall(ctx)
		if err != nil {
			s.doubt(err)
			return nil
		}
		refusals := operation.Refusals(c.Findings(), opts.Strict)
		if len(refusals) > 0 {
			return &kubegone.RefusedError{Findings: refusals}
		}
		return nil
	})
}

// scan is one scan in progress.
type scan struct {
	*operation.Call
	namespace string
	scanner   *diagnose.Scanner

	// namespaces is nil if they could not be read.
	namespaces map[string]*apiclient.Object
	// samples has one live object with a controller's finalizer for all that are alike.
	samples map[sampleKey]*sample
	// terminating includes the volumes that are due to follow their claims.
	terminating []*apiclient.Object
	releasedAt  map[apiclient.ID]time.Time
	// homeless are the objects whose namespace was not there when the scan began.
	homeless   map[string][]*apiclient.Object
	listErrors []cache.ListError
}

// A sample stands for the live objects of one namespace that have the same controller.
type sample struct {
	*apiclient.Object
	count int
}

type sampleKey struct {
	finalizers string
	hint       controller.Hint
	// provisioner tells volumes apart, since the sidecars of all CSI drivers have one name.
	provisioner string
}

// list reads every kind once, and reports whether it could read any.
func (s *scan) list(ctx context.Context) bool {
	// A kind that never answers must leave time to explain the others.
	ctx, cancel := context.WithTimeout(ctx, time.Until(s.Deadline)*2/3)
	defer cancel()
	s.samples, s.homeless = map[sampleKey]*sample{}, map[string][]*apiclient.Object{}
	s.readNamespaces(ctx)
	listing, listed := s.View.Scan(ctx, s.namespace, s.keep)
	s.listErrors = listing.ListErrors
	home := s.namespaces[s.namespace]
	if home != nil {
		listing.Objects = append(listing.Objects, home)
	}
	for _, object := range listing.Objects {
		if object.Terminating() {
			s.terminating = append(s.terminating, object)
		}
		if s.isHomeless(object) {
			s.homeless[object.Namespace] = append(s.homeless[object.Namespace], object)
		}
	}
	s.terminating = append(s.terminating, s.releasedVolumes(ctx)...)
	failed := slices.IndexFunc(listing.ListErrors, func(failed cache.ListError) bool { return listed == 0 || failed.Gap().Cause() == graph.Slow })
	if failed >= 0 {
		s.doubt(listing.ListErrors[failed].Err)
	}
	return listed > 0
}

// releasedVolumes returns the live volumes whose claims have gone, and whose disks have not.
func (s *scan) releasedVolumes(ctx context.Context) (released []*apiclient.Object) {
	if s.View.MayList(ctx, apiclient.PVs, "") != nil {
		return nil
	}
	s.releasedAt = map[apiclient.ID]time.Time{}
	volumes, _ := cache.List[corev1.PersistentVolume](ctx, s.View, apiclient.PVs, apiclient.Query{})
	for _, volume := range lists.Where(volumes, links.AwaitsReclaim) {
		listed := volume.DeletionTimestamp != nil && s.namespace == ""
		if !listed && cmp.Or(s.namespace, volume.Spec.ClaimRef.Namespace) == volume.Spec.ClaimRef.Namespace {
			object := apiclient.NewObject(apiclient.PVs, volume.ObjectMeta)
			released, s.releasedAt[object.ID] = append(released, object), ptr.Deref(volume.Status.LastPhaseTransitionTime, volume.CreationTimestamp).Time
		}
	}
	return released
}

func (s *scan) readNamespaces(ctx context.Context) {
	if s.namespace != "" {
		home, err := s.View.Thorough().Metadata(ctx, apiclient.Namespaces, "", s.namespace)
		if err == nil || cache.Absent(err) {
			s.namespaces = map[string]*apiclient.Object{s.namespace: home}
		}
		return
	}
	namespaces, err := s.View.Thorough().ListMetadata(ctx, apiclient.Namespaces, apiclient.Query{})
	if err != nil {
		return
	}
	s.namespaces = map[string]*apiclient.Object{}
	for _, namespace := range namespaces {
		s.namespaces[namespace.Name] = namespace
	}
}

// keep reports whether an explanation may need the object. It samples the others.
func (s *scan) keep(object *apiclient.Object) bool {
	home := s.namespaces[object.Namespace]
	homeIsGoing := home != nil && home.Terminating()
	if object.Terminating() || s.isHomeless(object) || homeIsGoing {
		return true
	}
	hints := controller.Hints(s.View.Catalog(), object)
	if len(hints) > 0 {
		key := sampleKey{strings.Join(object.Finalizers, " "), hints[0], object.Annotations[links.ProvisionedBy]}
		s.samples[key] = cmp.Or(s.samples[key], &sample{Object: object})
		s.samples[key].count++
	}
	return object.Is(apiclient.CRDs)
}

func (s *scan) isHomeless(object *apiclient.Object) bool {
	return s.namespaces != nil && object.Namespace != "" && s.namespaces[object.Namespace] == nil
}

// shortfall returns why a scan that found nothing stuck cannot vouch for that: it ran out
// of time, or a read beside its lists failed in a way that may pass.
func (s *scan) shortfall(ctx context.Context) error {
	if ctx.Err() != nil {
		return errors.Join(errors.New("the scan did not finish"), ctx.Err())
	}
	for _, unseen := range s.View.Unseen() {
		resource := schema.GroupResource{Group: unseen.Group, Resource: unseen.Resource}
		judged := slices.ContainsFunc(s.listErrors, func(failed cache.ListError) bool { return failed.Resource.String() == resource.String() })
		err := fmt.Errorf("the scan could not %s %s", unseen.Verb, resource)
		switch {
		case judged:
		case unseen.Reason == kubegone.ReasonThrottled:
			return &apiclient.Failure{Kind: apiclient.Throttled, Err: err}
		case unseen.Reason == kubegone.ReasonServerUnreachable:
			return err
		}
	}
	return nil
}

// doubt makes the scan end as unverified.
func (s *scan) doubt(err error) {
	blocker := diagnose.Failure(kubegone.Ref{Namespace: s.namespace}, err, s.Reader.Server())
	s.Add(kubegone.Row{Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeUnverified, Err: err, Blockers: []kubegone.Blocker{blocker}})
}

// explain gives each stuck object a row, those that need someone to act first, and returns
// how many there are.
func (s *scan) explain(ctx context.Context, olderThan time.Duration) int {
	now := s.View.Now()
	isOld := func(object *apiclient.Object) bool {
		return max(now.Sub(cmp.Or(s.releasedAt[object.ID], object.DeletedAt())), 0) >= olderThan
	}
	chains, skimmed := s.scanner.Explain(ctx, s.terminating)
	s.reportSkimmed(skimmed)
	finished := s.finishedNamespaces(ctx)

	var urgent, slow []kubegone.Row
	for i, object := range s.terminating {
		row := kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeStillPresent, Blockers: chains[i]}
		switch {
		case finished.Has(object.Namespace), object.IsNamespace() && finished.Has(object.Name):
		case slices.ContainsFunc(chains[i], func(b kubegone.Blocker) bool { return b.Outlook == kubegone.OutlookNeedsAction }):
			urgent = append(urgent, row)
		case isOld(object):
			slow = append(slow, row)
		}
	}
	for _, row := range slices.Concat(urgent, slow) {
		s.Add(row)
	}
	return len(urgent) + len(slow)
}

// finishedNamespaces returns those that were terminating when the scan began, and have
// gone since. What was listed in them then would now look as if it had been left behind.
func (s *scan) finishedNamespaces(ctx context.Context) sets.Set[string] {
	terminating := lists.Where(s.terminating, func(object *apiclient.Object) bool { return object.Is(apiclient.Namespaces) })
	now, finished := s.Reader.Quiet().Within(s.StepTimeout()).LookupAll(ctx, terminating), sets.New[string]()
	for _, namespace := range terminating {
		result := now[namespace.ID]
		gone := result.Object == nil || result.Object.ID != namespace.ID
		if result.Err == nil && gone {
			finished.Insert(namespace.Name)
		}
	}
	return finished
}
