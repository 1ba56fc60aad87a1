package kubegone

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// This file turns the remedies of the objects that one cause holds into one.

const (
	// mostNamed is how many objects a command names, if it can name their container instead.
	mostNamed = 20
	// sampleSize is how many objects that are stuck alike a capped link shows.
	sampleSize = 3
)

// remedySet is the remedies of one cause's leaves.
type remedySet struct{ fixes, lastResorts remedyList }

func (s *remedySet) add(r Remedy, capped *Blocker) {
	s.fixes.add(r, capped)
	if r.LastResort != nil {
		s.lastResorts.add(*r.LastResort, capped)
	}
}

func (s *remedySet) forAll() Remedy {
	fix := s.fixes.merged()
	if len(s.lastResorts.remedies) > 0 {
		lastResort := s.lastResorts.merged()
		fix.LastResort = &lastResort
	}
	return fix
}

// remedyList is remedies with different commands.
type remedyList struct {
	remedies []Remedy
	// capped holds, for each command, the link that may have left out more like it.
	// It holds nil for a command that was also met under no such link.
	capped map[string]*Blocker
}

func (l *remedyList) add(r Remedy, capped *Blocker) {
	if l.capped == nil {
		l.capped = map[string]*Blocker{}
	}
	_, known := l.capped[r.Command]
	if !known {
		l.remedies = append(l.remedies, r)
	}
	if !known || capped == nil {
		l.capped[r.Command] = capped
	}
}

// merged returns the first remedy, with a command for the objects of all.
func (l *remedyList) merged() Remedy {
	merged := l.remedies[0]
	if len(l.remedies) == 1 || merged.Command == "" || merged.Action.onlyShows() {
		return merged
	}
	const partial = " The command is for one of the objects; repeat it for each of the others."
	if !lists.All(l.remedies, func(r Remedy) bool { return r.Action.differsOnlyInObjects(merged.Action) }) {
		merged.Text += partial
		return merged
	}
	action := *merged.Action
	objects, containers, complete := l.reach()
	canName := complete && lists.All(objects, func(object Ref) bool { return object.Namespace == objects[0].Namespace })
	canContain := action.Verb == "release" && !slices.Contains(containers, Ref{})
	fewEnough := len(objects) <= mostNamed || !canContain
	switch {
	case canName && fewEnough:
		action.Objects = objects
	case canContain:
		action.Objects = containers
		merged.Risk += " The command reaches every terminating object with that finalizer in " + text.Some(lists.Map(containers, Ref.String)) + ", and lists them before it asks."
	default:
		merged.Text += partial
	}
	merged.Action, merged.Command = &action, action.String()
	return merged
}

// reach returns the objects of all the commands, and the CRDs or else the namespaces that
// hold them, where the zero Ref stands for none. Complete says that no more were left out.
func (l *remedyList) reach() (objects, containers []Ref, complete bool) {
	var crds []Ref
	complete = true
	for _, r := range l.remedies {
		objects = append(objects, r.Action.Objects...)
		capped := l.capped[r.Command]
		if capped == nil || len(l.remedies) < sampleSize {
			continue
		}
		complete = false
		if capped.Object.Kind == "CustomResourceDefinition" && !slices.Contains(crds, capped.Object) {
			crds = append(crds, capped.Object)
		}
	}
	if len(crds) > 0 {
		return objects, crds, false
	}
	for _, name := range sets.List(sets.New(lists.Map(objects, func(object Ref) string { return object.Namespace })...)) {
		if name == "" {
			return objects, []Ref{{}}, complete
		}
		containers = append(containers, Ref{Kind: "Namespace", Name: name})
	}
	return objects, containers, complete
}

// onlyShows reports whether one object is as good an example as all.
func (a *Action) onlyShows() bool {
	return a != nil && slices.Contains([]string{"describe", "logs", "get", "why"}, a.Verb)
}

func (a *Action) differsOnlyInObjects(other *Action) bool {
	return a != nil && other != nil && len(a.Objects) > 0 && a.Verb == other.Verb && slices.Equal(a.Program, other.Program) && slices.Equal(a.Args, other.Args)
}
