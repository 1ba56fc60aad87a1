package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// identity returns what two mentions of one object have in common.
func identity(ref kubegone.Ref) kubegone.Ref {
	ref.Version, ref.UID = "", ""
	return ref
}

// name returns "kind/name", with the namespace unless the reader assumes it.
func name(ref kubegone.Ref, assumed string) string {
	if ref.Namespace == "" || ref.Namespace == assumed {
		return ref.String()
	}
	return strings.TrimSpace(ref.String() + " in namespace " + ref.Namespace)
}

// names returns the first few objects and a count of the rest.
// Several of one kind go without it, since the words before them give it.
func names(refs []kubegone.Ref, assumed string) string {
	if len(refs) == 1 {
		return name(refs[0], assumed)
	}
	place := sharedNamespace(refs)
	if place == "" || place == assumed || slices.ContainsFunc(refs, func(ref kubegone.Ref) bool { return ref.Namespace == "" }) {
		place = ""
	}
	bare := oneKind(refs)
	listed := make([]string, len(refs))
	for i, ref := range refs {
		listed[i] = name(ref, cmp.Or(place, assumed))
		if bare {
			listed[i] = strings.TrimPrefix(listed[i], strings.ToLower(ref.Kind)+"/")
		}
	}
	if place != "" {
		return text.Some(listed) + ", in namespace " + place
	}
	return text.Some(listed)
}

// likewise returns the end of a sentence about first that extends it to others.
func likewise(first kubegone.Ref, all []kubegone.Ref, assumed string) string {
	others := slices.Compact(lists.Where(all, func(ref kubegone.Ref) bool { return ref != first }))
	switch {
	case len(others) == 0:
		return ""
	case len(others) > 1 && oneKind(others) && others[0].Kind != first.Kind:
		return "; likewise " + countByKind(others) + ": " + names(others, within(first, assumed))
	}
	return "; likewise " + names(others, within(first, assumed))
}

// oneKind reports whether the objects share a real kind. A target that was never
// resolved has the user's spelling there, such as "cm".
func oneKind(refs []kubegone.Ref) bool {
	return refs[0].Kind != strings.ToLower(refs[0].Kind) && !slices.ContainsFunc(refs, func(ref kubegone.Ref) bool { return ref.Kind != refs[0].Kind })
}

// sharedNamespace returns the one namespace of those objects that have any, or
// "" if they have several.
func sharedNamespace(refs []kubegone.Ref) string {
	shared := ""
	for _, ref := range refs {
		if shared != "" && ref.Namespace != "" && ref.Namespace != shared {
			return ""
		}
		shared = cmp.Or(shared, ref.Namespace)
	}
	return shared
}

// within returns the namespace that a reader assumes after hearing of ref.
func within(ref kubegone.Ref, assumed string) string {
	if ref.Group == "" && ref.Kind == "Namespace" {
		return ref.Name
	}
	return cmp.Or(ref.Namespace, assumed)
}

// sentence joins an object and the message that continues from it.
func sentence(subject kubegone.Ref, message, assumed string) string {
	if subject.Namespace != "" && text.ContainsWord(message, "namespace "+subject.Namespace) {
		assumed = subject.Namespace
	}
	return strings.TrimSpace(name(subject, assumed) + " " + message)
}

// countByKind counts objects by kind, the most numerous first: "3 pods, 1 secret".
func countByKind(refs []kubegone.Ref) string {
	counts := map[string]int{}
	for _, ref := range refs {
		counts[cmp.Or(strings.ToLower(ref.Kind), "object")]++
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	for i, kind := range kinds {
		kinds[i] = fmt.Sprint(counts[kind], " ", agree(counts[kind], kind, plural(kind)))
	}
	return strings.Join(kinds, ", ")
}

// count returns "3 pods", or "3 objects" if their kinds differ.
func count(refs []kubegone.Ref) string {
	if !oneKind(refs) {
		return text.Count(len(refs), "object")
	}
	return countByKind(refs)
}

func plural(kind string) string {
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(kind, suffix) })
	}
	switch {
	case ends("ss", "us", "x", "ch", "sh"):
		return kind + "es"
	case ends("s"):
		return kind
	case ends("y") && !ends("ay", "ey", "oy"):
		return strings.TrimSuffix(kind, "y") + "ies"
	}
	return kind + "s"
}

// agree chooses the words that go with a number.
func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func objectsOf(rows []kubegone.Row) []kubegone.Ref {
	refs := make([]kubegone.Ref, len(rows))
	for i, row := range rows {
		refs[i] = row.Object
	}
	return refs
}
