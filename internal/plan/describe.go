package plan

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/text"
)

// wording says what a type of link means. In the clause, %s is the object that waits.
var wording = [...]struct{ clause, stage string }{
	Recorded:          {"", "the records of a Helm release go last"},
	DefinedBy:         {"whose finalizer is removed only while %s exists", "definitions go after the objects that they serve"},
	Governed:          {"which a policy would deny without %s", "a policy's parameter goes after what depends on it"},
	Aggregates:        {"which would be put back when %s goes", "roles go after those that aggregate them"},
	RunsAs:            {"which has its permissions from %s", "a pod keeps its permissions until it has gone"},
	RunsBeside:        {"which may need %s on its node", "node agents go after other pods"},
	Declared:          {"which an annotation puts before %s", "annotations put them after others"},
	Ordered:           {"which the catalog puts before %s", "the catalog puts them after others"},
	Holds:             {"whose cleanup holds %s", "what a cleanup holds goes after it"},
	Owns:              {"which owns %s", "children go after their owners"},
	Inside:            {"whose finalizer has to run while %s is still there", "containers go after the contents that have finalizers"},
	Denies:            {"until which admission refuses to delete %s", "admission refuses them until others have gone"},
	ServedBy:          {"whose server may need %s", "servers go after what they serve"},
	Uses:              {"which uses %s", "storage goes after what uses it"},
	ControlledBy:      {"whose finalizer %s removes", "controllers go after the objects whose finalizers they remove"},
	ProvisionedBy:     {"whose disk %s may be the one to delete", "provisioners go after their volumes"},
	MayBeControlledBy: {"whose finalizer %s may be the one to remove", "controllers go after the objects whose finalizers they remove"},
	ControllerNeeds:   {"whose controller may need %s", "a controller keeps its rights and settings until its cleanups have ended"},
	RefersTo:          {"which refers to %s", "objects go after those that refer to them"},
	Manages:           {"which would put %s back", "managed objects go after their managers"},
	KeepsInUse:        {"which refers to %s", "objects go after those that refer to them"},
	Precedes:          {"whose cleanup may need %s", "a cleanup may need them until it has ended"},
	MayNeed:           {"whose cleanup may need %s", "a cleanup may need them until it has ended"},
	MayNeedPruned:     {"whose cleanup may need what %s prunes", "a cleanup may need what they prune until it has ended"},
	NeedsCaller:       {"since the caller needs %s until then", "the caller's own RBAC goes last"},
}

// After names the link that decides when a step goes, as in "widget/main, whose
// finalizer it removes". It is empty for a step that waits for nothing.
func (s *Step) After(set *affected.Set) string {
	if len(s.Waits) == 0 {
		return ""
	}
	wait, own := s.Waits[0], set.Item(s.ID)
	name := func(id apiclient.ID) string {
		switch item := set.Item(id); {
		case item == own:
			return "it"
		case item.Namespace == namespaceOf(own.Object):
			return item.Ref().String()
		default:
			return diagnose.Where(item.Ref())
		}
	}
	first := name(wait.First[0])
	switch {
	case wait.Type == Recorded:
		return "the rest of the release"
	case wait.Type == NeedsCaller:
		first = "all the rest"
	case len(wait.First) > 1:
		return fmt.Sprintf("%s, %s, and %s like it", first, fmt.Sprintf(wording[wait.Type].clause, name(wait.For)), text.Count(len(wait.First)-1, "other"))
	}
	return first + ", " + fmt.Sprintf(wording[wait.Type].clause, name(wait.For))
}

// Why says what puts the steps of one level there.
func Why(set *affected.Set, steps []*Step) string {
	finalizers, reasons := sets.New[string](), sets.New[string]()
	for _, step := range steps {
		finalizers.Insert(controller.Foreign(set.View().Catalog(), set.Item(step.ID).Object)...)
		if len(step.Waits) > 0 {
			reasons.Insert(wording[step.Waits[0].Type].stage)
		}
	}
	switch {
	case set.Intent().Unordered && reasons.Len() == 0:
		return "everything at once, as asked"
	case reasons.Len() > 0:
		return strings.Join(sets.List(reasons), "; ")
	case finalizers.Len() > 0:
		return "their controllers have to remove " + text.Some(sets.List(finalizers)) + " while all that they may need is still there"
	}
	return "nothing here has to wait for anything else"
}
