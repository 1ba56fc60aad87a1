package kubegone

import (
	"regexp"
	"slices"
	"strings"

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
	if len(l.remedies) == 1 || onlyShows.MatchString(merged.Command) {
		return merged
	}
	var objects, namespaces, containers []string
	first, alike := parseCommand(merged.Command)
	for _, r := range l.remedies {
		command, ok := parseCommand(r.Command)
		alike = alike && ok && command.sameAction(first)
		objects, namespaces = append(objects, command.object), append(namespaces, command.namespace)
		capped := l.capped[r.Command]
		if capped != nil && len(l.remedies) >= sampleSize {
			containers = append(containers, containerOf(capped.Object, command.namespace))
		}
	}
	namespaces = distinct(namespaces)
	allKnown := len(containers) == 0
	for _, namespace := range namespaces {
		containers = append(containers, containerOf(Ref{}, namespace))
	}
	containers = distinct(containers)
	if slices.ContainsFunc(containers, isCRD) { // its instances are in any namespace
		containers = slices.DeleteFunc(containers, func(container string) bool { return !isCRD(container) })
	}
	canName := alike && allKnown && len(namespaces) == 1
	canContain := alike && strings.HasSuffix(first.verb, " release") && !slices.Contains(containers, "")

	switch {
	case canName && (len(objects) <= mostNamed || !canContain):
		merged.Command = first.on(objects, first.namespace)
	case canContain:
		merged.Command = first.on(containers, "")
		merged.Risk += " The command reaches every terminating object with that finalizer in " + text.Some(containers) + ", and lists them before it asks."
	default:
		merged.Text += " The command is for one of the objects; repeat it for each of the others."
	}
	return merged
}

// containerOf returns a CRD if ref is one, or else a namespace, or else "".
func containerOf(ref Ref, namespace string) string {
	switch {
	case ref.Kind == "CustomResourceDefinition":
		return text.Command("crd/" + ref.Name)
	case namespace != "":
		return "namespace/" + namespace
	}
	return ""
}

func isCRD(container string) bool { return strings.HasPrefix(container, "crd/") }

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

var (
	// onlyShows is a command for which one object is as good an example as all.
	onlyShows = regexp.MustCompile(`^$| (describe|logs|get|why) `)
	// onOneObject is a command that would take further objects, about one whose name needs no quotes.
	onOneObject = regexp.MustCompile(`^(.*? (?:release|delete|wait|annotate|label|patch|scale)) ([a-z0-9.-]+/[\w:.@-]+)(?: -n ([a-z0-9-]+))?( .*)?$`)
	timestamp   = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)
)

// objectCommand is "VERB TYPE/NAME -n NAMESPACE FLAGS", where the verb includes the program.
type objectCommand struct{ verb, object, namespace, flags string }

func parseCommand(command string) (objectCommand, bool) {
	parts := onOneObject.FindStringSubmatch(command)
	if parts == nil {
		return objectCommand{}, false
	}
	return objectCommand{parts[1], parts[2], parts[3], parts[4]}, true
}

func (c objectCommand) sameAction(other objectCommand) bool {
	return c.verb == other.verb && timestamp.ReplaceAllString(c.flags, "") == timestamp.ReplaceAllString(other.flags, "")
}

func (c objectCommand) on(objects []string, namespace string) string {
	command := c.verb + " " + strings.Join(objects, " ")
	if namespace != "" {
		command += " -n " + namespace
	}
	return command + c.flags
}
