// Package inventory finds everything that a call is about: its targets, what is
// inside them, and what they own. Preflight judges the result, the plan orders
// it, and the wait follows it.
package inventory

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
)

// Purpose is what a survey is for.
type Purpose int

const (
	// Deleting honours keep markers, and finds objects that may only be deleted.
	Deleting Purpose = iota
	// Waiting takes the targets as they are.
	Waiting
	// Explaining looks only for what absent targets left behind, since the chains
	// of the others cover what they hold.
	Explaining
)

// DryRuns says which dry-run requests preflight makes.
type DryRuns int

// How much is rehearsed.
const (
	DryRunSample DryRuns = iota
	DryRunNone
	DryRunAll
)

// Intent is what the caller means to do.
type Intent struct {
	Purpose     Purpose
	Propagation kubegone.Propagation
	GracePeriod *time.Duration
	Dependents  kubegone.Dependents
	DryRuns     DryRuns

	IgnoreKeep, DeleteInstances bool
	// Unordered sends everything at once.
	Unordered bool
	// NoPredictions keeps preflight to what can refuse, and to the rights to get
	// and delete.
	NoPredictions bool
}

// Deletion returns the intent as the options of a DELETE.
func (i Intent) Deletion() apiclient.Deletion {
	how := apiclient.Deletion{Policy: metav1.DeletionPropagation(cmp.Or(i.Propagation, kubegone.PropagationBackground))}
	if i.GracePeriod != nil {
		// Rounded up, so that a short grace period never becomes a forced deletion.
		how.Grace = ptr.To(int64(math.Ceil(i.GracePeriod.Seconds())))
	}
	return how
}

// Item is an object of the set.
type Item struct {
	*apiclient.Object
	Role kubegone.Role
	// Parent is the target that contains or owns it.
	Parent kubegone.Ref
	// DeleteOnly says that the caller may delete it but not read it.
	DeleteOnly bool
	// DeleteBeforeOwner marks a dependent that cannot be left to the garbage collector,
	// since its owner would take along the controller of a finalizer too.
	DeleteBeforeOwner bool
	// DeleteForbidden marks content or a dependent that the caller may not delete, and
	// that is therefore left to go with its container or owner.
	DeleteForbidden bool
}

// Ref returns the member's identity.
func (m *Item) Ref() kubegone.Ref { return refs.Of(m.Object) }

// Deletable reports whether the call may send a DELETE for the member.
func (m *Item) Deletable() bool {
	return m.Role == kubegone.RoleTarget || (m.Role == kubegone.RoleContent || m.DeleteBeforeOwner) && !m.DeleteForbidden
}

// Objects returns the members' objects.
func Objects(items []*Item) []*apiclient.Object {
	objects := make([]*apiclient.Object, len(items))
	for i, item := range items {
		objects[i] = item.Object
	}
	return objects
}

// Set is what a survey found.
type Set struct {
	Call *operation.Call
	Intent
	// Explainer shares its findings about controllers between checks and the plan.
	Explainer *diagnose.Explainer

	// Items are the objects that exist and are to go, the targets first.
	Items []*Item
	// Cascade is all that the deletion destroys. It is the set itself, unless the
	// caller does not want dependents waited for.
	Cascade *Set
	// Kept are the targets that are left out for their keep markers.
	Kept []*apiclient.Object
	// ListErrors holds, for each container, the kinds of content that could not be listed.
	ListErrors map[apiclient.ID][]cache.ListError
	// DependentListErrors are the kinds that could not be searched for dependents.
	DependentListErrors []cache.ListError
	// Given are the caller's targets, and Matches what they stood for when the call began.
	Given   []kubegone.Target
	Matches []Match
	// Misscoped are selectors that name a namespace for a cluster-scoped kind.
	Misscoped []Match
	// Unverified says that a target could not be read, so that nobody knows what
	// it needs.
	Unverified bool

	byOwnerKey    map[apiclient.OwnerKey]*Item
	byID          map[apiclient.ID]*Item
	containers    map[containerKey]*Item
	deletedOwners []deletedOwner
	// barred are targets that the server let the caller neither read nor delete.
	barred []kubegone.Row
	// noRows marks a set whose items are not the call's business.
	noRows     bool
	ownerErr   atomic.Pointer[error]
	dryRunOnce sync.Once
	// NotDryRun are the targets for which no dry run could be had.
	NotDryRun []Refusal
	refusals  []Refusal
}

type containerKey struct {
	namespace bool // or else a CRD
	name      string
}

// DeletesNamespace reports whether a namespace is among the items.
func (s *Set) DeletesNamespace(name string) bool {
	return s.containers[containerKey{true, name}] != nil
}

// Item returns the member with a UID, or nil.
func (s *Set) Item(id apiclient.ID) *Item { return s.byID[id] }

// Owner returns the item that an owner reference names, or nil.
func (s *Set) Owner(reference metav1.OwnerReference) *Item {
	return s.byOwnerKey[apiclient.OwnerKeyOf(reference)]
}

// Targets returns the members that were asked for.
func (s *Set) Targets() []*Item {
	n := 0
	for n < len(s.Items) && s.Items[n].Role == kubegone.RoleTarget {
		n++
	}
	return s.Items[:n:n]
}

// HasNamespace reports whether any item is a namespace.
func (s *Set) HasNamespace() bool {
	return slices.ContainsFunc(s.Items, (*Item).IsNamespace)
}

// Containers returns the items that object is inside: its namespace, its CRD,
// both or neither.
func (s *Set) Containers(object *apiclient.Object) []*Item {
	if len(s.containers) == 0 {
		return nil
	}
	var containers []*Item
	for _, key := range []containerKey{{true, object.Namespace}, {false, object.Resource.String()}} {
		if container := s.containers[key]; container != nil {
			containers = append(containers, container)
		}
	}
	return containers
}

func (s *Set) add(item *Item) {
	if s.byID[item.ID] != nil {
		return
	}
	s.Items, s.byID[item.ID] = append(s.Items, item), item
	s.byOwnerKey[item.AsOwner()] = item
	if item.IsContainer() {
		s.containers[containerKey{item.IsNamespace(), item.Name}] = item
	}
	if s.noRows {
		return
	}
	// Until it is deleted or awaited, it is held back.
	s.Call.Add(kubegone.Row{Object: item.Ref(), Role: item.Role, Parent: item.Parent, Outcome: kubegone.OutcomeHeldBack})
}

// Sealed is a set with nothing exported, for a public type to be defined as.
type Sealed struct{ set *Set }

// Seal wraps a set.
func Seal(set *Set) *Sealed { return &Sealed{set} }

// Open returns the set.
func (s *Sealed) Open() *Set { return s.set }
