package guard

import (
	"cmp"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// Findings states violations, each about an object of the cascade. Those that have one
// cause and one remedy are stated once.
func Findings(violations []Violation) []kubegone.Finding {
	type cause struct {
		reason Reason
		about  apiclient.ID
	}
	return lists.Map(lists.GroupBy(violations, func(v Violation) cause { return cause{v.Reason, v.subject().ID} }), finding)
}

// subject returns the object that a violation's finding is about.
func (v Violation) subject() *apiclient.Object {
	if v.Through == nil || slices.Contains([]Reason{KeptClaim, BoundClaim, LostDisk, DeletedVolume}, v.Reason) {
		return v.Object
	}
	return v.Through
}

func finding(alike []Violation) kubegone.Finding {
	v, subject := alike[0], refs.Of(alike[0].subject())
	f := kubegone.Finding{Check: "keep", Severity: kubegone.SeverityBlocking, Reason: kubegone.ReasonProtected, Object: subject}
	objects := text.Some(lists.Map(alike, func(v Violation) string { return diagnose.Where(refs.Of(v.Object)) }))
	goesWith := ""
	if v.Root != v.subject() {
		goesWith = "would go with " + refs.Of(v.Root).String() + ", and "
	}
	switch v.Reason {
	case KeepMarker, Excepted:
		f.Message, f.Remedy = v.Detail, remedy.Describe("Leave out what would take it along.", subject)
		if v.Reason == KeepMarker {
			f.Message = "is marked to be kept (" + v.Detail + ")"
			f.Remedy = remedy.IgnoreKeep.With(remedy.Describe("If it is meant to go after all, remove the marker.", subject))
		}
		switch {
		case v.Through != nil:
			f.Message, f.Remedy = goesWith+"would take along volume "+v.Object.Name+", which "+f.Message+" but is not known to be retained", remedy.Retain(v.Object.Name)
		case v.Root != v.Object:
			f.Message += ", and would go with " + refs.Of(v.Root).String()
		}
	case KeptClaim:
		f.Message = goesWith + "is the volume of " + diagnose.Where(refs.Of(v.Through)) + ", which has to stay"
		f.Remedy = remedy.Describe("Leave the volume out, since it cannot be brought back once it is terminating.", refs.Of(v.Through))
	case BoundClaim:
		f.Reason, f.Message = kubegone.ReasonVolumeBound, "is the volume of "+diagnose.Where(refs.Of(v.Through))+", and its disk would never be deleted if it went first"
		f.Remedy = remedy.Describe("Delete the claim in its place, and the volume follows. To keep the disk, set the reclaim policy to Retain.", refs.Of(v.Through))
	case LostDisk:
		f.Reason, f.Message = kubegone.ReasonVolumeBound, "would be deleted along with "+diagnose.Where(refs.Of(v.Through))+", which would leave its disk behind"
		f.Remedy = remedy.Describe("Delete its claim by itself first, and the volume follows. To keep the disk, set the reclaim policy to Retain.", subject)
	case DeletedVolume:
		f.Reason, f.Message = kubegone.ReasonVolumeBound, "was deleted before "+diagnose.Where(refs.Of(v.Through))+", so its disk would stay behind with nothing to record it"
		f.Remedy = remedy.Describe("Note its disk, which has to be deleted by hand, and then set its reclaim policy to Retain.", subject)
	case UnreadVolume:
		f.Check, f.Reason, f.Message = "rights", kubegone.ReasonForbidden, goesWith+"may not be read, and may be the only record of a disk that has yet to be deleted"
		f.Remedy = remedy.Look("Ask for permission to get volumes, or delete only its claim.", "kubectl", "auth", "can-i", "get", "persistentvolumes")
	case ForeignInstance:
		f.Check, f.Reason = "instances", kubegone.ReasonInstancesRemaining
		f.Message = goesWith + "would take along " + text.Count(len(alike), "instance") + " outside this deletion: " + objects
		f.Remedy = remedy.DeleteInstances.With(remedy.Look("Delete them first.", "kubectl", "get", subject.Name, "--all-namespaces"))
	case OutsideTargets:
		f.Message = goesWith + "would prune what is outside this deletion: " + cmp.Or(v.Detail, objects)
		f.Remedy = remedy.Describe("If that is meant, name it as a target too. Otherwise turn its pruning off first.", subject)
	case OtherRelease:
		f.Message = goesWith + "holds another Helm release, " + text.Clip(v.Detail) + ": " + objects
		f.Remedy = remedy.Look("If all of it is meant to go, name the namespace as a target too. Otherwise except it.", "helm", "list", "-n", subject.Name)
	case NotInPlan:
		f.Check, f.Reason, f.Message = "plan", kubegone.ReasonNotInPlan, goesWith+v.Detail+"is not in the plan that was approved"
		f.Remedy = remedy.Describe("Make a new plan, and have that approved.", subject)
	case Unsearched:
		f.Reason = GapReason(v.Gap)
		why, repair := text.Clip(v.Gap.Err.Error()), remedy.Look("Repair that API first.", "kubectl", "get", v.Gap.Resource.String())
		if len(v.Causes) > 0 {
			leaf := diagnose.Leaf(v.Causes[0])
			why, repair = diagnose.Sentence(leaf), leaf.Remedy
		}
		f.Message = goesWith + "may take along something that has to stay, since " + cmp.Or(v.Gap.Resource.String(), "the cluster's kinds") + " cannot be listed: " + why
		f.Remedy = remedy.SkipCheck("To go ahead unchecked", "keep").With(repair)
	}
	return f
}

// GapReason returns the public reason for a kind that could not be listed.
func GapReason(gap graph.Gap) kubegone.Reason {
	reason := refs.Reason(gap.Err)
	if gap.Cause() == graph.Broken && reason == kubegone.ReasonServerUnreachable {
		return kubegone.ReasonAPIUnavailable
	}
	return reason
}
