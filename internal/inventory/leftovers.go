package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/links"
)

// This file tells from names and labels which absent target may have left an object behind.

// standIns are the absent targets, by name.
type standIns map[string][]Absent

func standInsOf(absent []Absent) standIns {
	byName := standIns{}
	for _, a := range absent {
		name := a.StandIn.Name
		if a.StandIn.Is(apiclient.CRDs) {
			plural, group, _ := strings.Cut(name, ".")
			name = strings.ReplaceAll(plural, "-", "") + "." + group // a kind has no hyphens
		}
		byName[name] = append(byName[name], a)
	}
	return byName
}

// mayHaveLeft reports whether an object may be what any of them left behind.
func (s standIns) mayHaveLeft(object *apiclient.Object) bool {
	return len(s) > 0 && slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool { return s.find(object, owner) != nil })
}

// find returns the stand-in that may have been an object's owner, or above that owner, or its CRD.
func (s standIns) find(object *apiclient.Object, owner metav1.OwnerReference) *apiclient.Object {
	l := leftover{object, owner, refs.OwnerKind(owner)}
	for _, word := range spellings(owner.Kind) {
		for _, a := range s[word+"."+l.ownerKind.Group] {
			if a.StandIn.Is(apiclient.CRDs) {
				return a.StandIn
			}
		}
	}
	for _, name := range slices.Concat(l.wholeNames(), l.prefixes()) {
		for _, a := range s[name] {
			inPlace := cmp.Or(a.StandIn.Namespace, object.Namespace) == object.Namespace
			selected := a.Selector == nil || a.Selector.Matches(labels.Set(object.Labels))
			if inPlace && selected && slices.ContainsFunc(leftoverRules, func(fits leftoverRule) bool { return fits(l, a) }) {
				return a.StandIn
			}
		}
	}
	return nil
}

var irregularEndings = map[string]string{"y": "ies", "ex": "ices", "ix": "ices", "is": "es", "f": "ves", "um": "a", "on": "a"}

// spellings returns what a kind is likely to be called, for when it is no longer served.
func spellings(kind string) []string {
	word := strings.ToLower(kind)
	words := []string{kind, word, word + "s", word + "es"}
	for singular, plural := range irregularEndings {
		if stem, fits := strings.CutSuffix(word, singular); fits {
			words = append(words, stem+plural)
		}
	}
	return words
}

// A leftover is an object, with the reference to an owner that it may have lost.
type leftover struct {
	*apiclient.Object
	owner     metav1.OwnerReference
	ownerKind schema.GroupKind
}

// wholeNames returns the names that it carries, and the empty one of a selector.
func (l leftover) wholeNames() []string {
	_, workload := ownerByName(l.Object, l.owner)
	return slices.AppendSeq([]string{l.owner.Name, workload, ""}, maps.Values(l.Labels))
}

// prefixes returns what its owner may be named after, since the name of what a workload or an
// instance makes mostly begins with its own.
func (l leftover) prefixes() (names []string) {
	if !l.isPodsClaim() && !l.isStoppingPod() {
		return nil
	}
	for i, letter := range l.owner.Name {
		if letter == '-' {
			names = append(names, l.owner.Name[:i])
		}
	}
	return names
}

func (l leftover) isPodsClaim() bool {
	return l.Is(apiclient.PVCs) && l.ownerKind == apiclient.Pods.GroupKind()
}

func (l leftover) isStoppingPod() bool { return l.Is(apiclient.Pods) && l.Terminating() }

func (l leftover) hasOwnerOfKind(a Absent) bool {
	kind := a.StandIn.Resource.GroupKind()
	return kind.Group == l.ownerKind.Group && slices.Contains(spellings(l.owner.Kind), kind.Kind)
}

// A leftoverRule reports whether an absent target, which has one of a leftover's names, was above it.
type leftoverRule func(leftover, Absent) bool

var leftoverRules = []leftoverRule{leftover.ofOwner, leftover.ofWorkload, leftover.ofInstance, leftover.ofWorkloadsPod, leftover.ofJobRunByHand}

// ofOwner passes over a stand-in that has a UID, since the reference then leads to it.
func (l leftover) ofOwner(a Absent) bool {
	return l.hasOwnerOfKind(a) && a.StandIn.UID == "" && a.standsFor(l.Namespace, l.owner.Name)
}

// ofWorkload is for a pod of a Deployment or a CronJob.
func (l leftover) ofWorkload(a Absent) bool {
	resource, name := ownerByName(l.Object, l.owner)
	return resource != nil && a.StandIn.Is(resource) && a.standsFor(l.Namespace, name)
}

// ofInstance is for an operator's instance or a Helm release. Their workloads go at once, and
// leave only pods that carry the name. For a kind that is not served, a prefix is too little.
func (l leftover) ofInstance(a Absent) bool {
	resource, name := a.StandIn.Resource, a.StandIn.Name
	hasSelector := a.Selector != nil && !a.Selector.Empty()
	switch {
	case !resource.Custom(), l.hasOwnerOfKind(a), !a.admits(l.Namespace, name):
		return false
	case name == "" && !hasSelector:
		return false
	case !resource.Can("delete") && !slices.Contains(l.wholeNames(), name):
		return false
	}
	return l.Terminating() || apiclient.BuiltinGroup(l.ownerKind.Group)
}

// ofWorkloadsPod is for the claim of a pod's ephemeral volume.
func (l leftover) ofWorkloadsPod(a Absent) bool {
	return l.isPodsClaim() && a.StandIn.IsWorkload() && links.MayHaveOwned(a.StandIn, l.Object) && a.admits(l.Namespace, a.StandIn.Name)
}

// ofJobRunByHand is for a pod of a Job that was created from a CronJob, and named after it.
func (l leftover) ofJobRunByHand(a Absent) bool {
	isJobsPod := l.isStoppingPod() && l.ownerKind == apiclient.Jobs.GroupKind()
	return isJobsPod && a.StandIn.Is(apiclient.CronJobs) && strings.HasPrefix(l.owner.Name, a.StandIn.Name+"-")
}
