// Package inventory finds everything that a call is about: its targets, what is
// inside them, and what they own. Preflight judges the result, the plan orders
// it, and the wait follows it.
package inventory

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

// Rehearsal says which dry-run requests preflight makes.
type Rehearsal int

// How much is rehearsed.
const (
	RehearseEnough Rehearsal = iota
	RehearseNothing
	RehearseAll
)

// Intent is what the caller means to do.
type Intent struct {
	Purpose     Purpose
	Propagation kubegone.Propagation
	GracePeriod *time.Duration
	Dependents  kubegone.Dependents
	Rehearsal   Rehearsal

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

// Member is an object of the set.
type Member struct {
	*apiclient.Object
	Role kubegone.Role
	// Parent is the target that contains or owns it.
	Parent kubegone.Ref
	// Blind says that the caller may delete it but not read it.
	Blind bool
	// Endangered marks a dependent that cannot be left to the garbage collector,
	// since its owner would take along the controller of a finalizer too.
	Endangered bool
	// OffLimits marks content or a dependent that the caller may not delete, and
	// that is therefore left to go with its container or owner.
	OffLimits bool
}

// Ref returns the member's identity.
func (m *Member) Ref() kubegone.Ref { return refs.Of(m.Object) }

// Deletable reports whether the call may send a DELETE for the member.
func (m *Member) Deletable() bool {
	return m.Role == kubegone.RoleTarget || (m.Role == kubegone.RoleContent || m.Endangered) && !m.OffLimits
}

// IsContainer reports whether deleting the member deletes all that is inside it.
func (m *Member) IsContainer() bool { return m.Is(apiclient.Namespaces, apiclient.CRDs) }

// Objects returns the members' objects.
func Objects(members []*Member) []*apiclient.Object {
	objects := make([]*apiclient.Object, len(members))
	for i, member := range members {
		objects[i] = member.Object
	}
	return objects
}

// Set is what a survey found.
type Set struct {
	Call *operation.Call
	Intent
	// Explainer shares its findings about controllers between checks and the plan.
	Explainer *diagnose.Explainer

	// Members are the objects that exist and are to go, the targets first.
	Members []*Member
	// Gaps holds, for each container, the kinds of content that could not be listed.
	Gaps map[types.UID][]cache.Gap
	// Misscoped are selectors that name a namespace for a cluster-scoped kind.
	Misscoped []Match
	// Unverified says that a target could not be read, so that nobody knows what
	// it needs.
	Unverified bool

	byUID      map[types.UID]*Member
	containers map[containerKey]*Member
	departed   []departed
	// barred are targets that the server let the caller neither read nor delete.
	barred    []kubegone.Row
	rehearsed sync.Once
	refusals  []Refusal
}

type containerKey struct{ kind, name string }

// Member returns the member with a UID, or nil.
func (s *Set) Member(uid types.UID) *Member { return s.byUID[uid] }

// Targets returns the members that were asked for.
func (s *Set) Targets() []*Member {
	n := 0
	for n < len(s.Members) && s.Members[n].Role == kubegone.RoleTarget {
		n++
	}
	return s.Members[:n:n]
}

// HasNamespace reports whether any target is a namespace.
func (s *Set) HasNamespace() bool {
	return slices.ContainsFunc(s.Targets(), func(m *Member) bool { return m.Is(apiclient.Namespaces) })
}

// Containers returns the targets that object is inside: its namespace, its CRD,
// both or neither.
func (s *Set) Containers(object *apiclient.Object) []*Member {
	if len(s.containers) == 0 {
		return nil
	}
	var containers []*Member
	for _, key := range []containerKey{{apiclient.Namespaces.Kind, object.Namespace}, {apiclient.CRDs.Kind, object.Resource.String()}} {
		if container := s.containers[key]; container != nil {
			containers = append(containers, container)
		}
	}
	return containers
}

func (s *Set) add(member *Member) {
	if s.byUID[member.UID] != nil {
		return
	}
	s.Members, s.byUID[member.UID] = append(s.Members, member), member
	if member.Role == kubegone.RoleTarget && member.IsContainer() {
		s.containers[containerKey{member.Resource.Kind, member.Name}] = member
	}
	// Until it is deleted or awaited, it is held back.
	s.Call.Add(kubegone.Row{Object: member.Ref(), Role: member.Role, Parent: member.Parent, Outcome: kubegone.OutcomeHeldBack})
}

// Sealed is a set with nothing exported, for a public type to be defined as.
type Sealed struct{ set *Set }

// Seal wraps a set.
func Seal(set *Set) *Sealed { return &Sealed{set} }

// Open returns the set.
func (s *Sealed) Open() *Set { return s.set }
