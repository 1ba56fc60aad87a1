package report

import (
	"cmp"
	"fmt"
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

// names returns the first few objects and a count of the rest. A namespace that they
// share is said once.
func names(refs []kubegone.Ref, assumed string) string {
	shared := assumed
	if lists.All(refs, isNamespaced) {
		shared = cmp.Or(sharedNamespace(refs), assumed)
	}
	listed := text.Some(lists.Map(refs, func(ref kubegone.Ref) string { return name(ref, shared) }))
	if shared != assumed {
		return listed + " in namespace " + shared
	}
	return listed
}

// summary names a few objects, and counts many: "40 pods (a, b, c and 37 more)", or "40 objects".
func summary(refs []kubegone.Ref, assumed string) string {
	if len(refs) <= 2 {
		return names(refs, assumed)
	}
	count := counted(refs, "object")
	if len(countsByKind(refs)) == 1 {
		return count + " (" + strings.ReplaceAll(names(refs, assumed), strings.ToLower(refs[0].Kind)+"/", "") + ")"
	}
	if shared := sharedNamespace(refs); shared != "" && shared != assumed && lists.All(refs, isNamespaced) {
		return count + " in namespace " + shared
	}
	return count
}

func isNamespaced(ref kubegone.Ref) bool { return ref.Namespace != "" }

// sharedNamespace returns the one namespace that objects are in, or are, or "" if there are several.
func sharedNamespace(refs []kubegone.Ref) string {
	namespaces := lists.Distinct(lists.Map(refs, func(ref kubegone.Ref) string { return within(ref, "") }))
	namespaces = lists.Where(namespaces, func(namespace string) bool { return namespace != "" })
	if len(namespaces) != 1 {
		return ""
	}
	return namespaces[0]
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

// countsByKind counts objects by kind, the most numerous first: "3 pods", "1 secret".
func countsByKind(refs []kubegone.Ref) []string {
	kinds := lists.GroupBy(refs, func(ref kubegone.Ref) string { return ref.Kind })
	slices.SortStableFunc(kinds, func(a, b []kubegone.Ref) int { return cmp.Or(len(b)-len(a), cmp.Compare(a[0].Kind, b[0].Kind)) })
	return lists.Map(kinds, func(same []kubegone.Ref) string {
		kind := cmp.Or(strings.ToLower(same[0].Kind), "object")
		return fmt.Sprint(len(same), " ", text.Agree(len(same), kind, plural(kind)))
	})
}

// counted counts objects by kind, or by a noun if there are more than a few kinds.
func counted(refs []kubegone.Ref, noun string) string {
	if kinds := countsByKind(refs); len(kinds) <= 3 {
		return text.Some(kinds)
	}
	return text.Count(len(refs), noun)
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

func objectsOf(rows []kubegone.Row) []kubegone.Ref {
	return lists.Map(rows, func(row kubegone.Row) kubegone.Ref { return row.Object })
}
