package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// typeArg is how a target names its kind.
type typeArg struct {
	// word is a kind if exact, else a kind, plural, singular, short name or category.
	word, group, version string
	exact                bool
	// qualified says that the group is known, even if it is the core group.
	qualified bool
}

var versionPattern = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// movedTo lists where the kinds of the extensions group went.
var movedTo = []string{"apps", "networking.k8s.io", "policy"}

// retired are kinds that Kubernetes once had and client-go no longer knows.
var retired = []string{"PodSecurityPolicy", "PodPreset", "ClusterCIDR", "PodSchedulingContext", "ResourceClass"}

func typeArgOf(t kubegone.Target) typeArg {
	if t.Type == "" {
		return typeArg{word: t.Kind, group: t.Group, version: t.Version, exact: true, qualified: true}
	}
	var s typeArg
	s.word, s.group, s.qualified = strings.Cut(strings.ToLower(t.Type), ".")
	if version, group, _ := strings.Cut(s.group, "."); versionPattern.MatchString(version) {
		s.version, s.group = version, group
	}
	return s
}

func (s typeArg) String() string {
	return schema.GroupResource{Group: s.group, Resource: s.word}.String()
}

func (s typeArg) inGroup(r *apiclient.Resource) bool {
	hasMovedThere := s.group == "extensions" && slices.Contains(movedTo, r.Group)
	return !s.qualified || r.Group == s.group || hasMovedThere
}

func namesOf(r *apiclient.Resource) []string {
	return []string{r.Name, strings.ToLower(r.Kind), r.Singular}
}

// mapping is what a spelling stands for on one server.
type mapping struct {
	// resources is empty if the kind is not served, or not known to be.
	resources []*apiclient.Resource
	// down is why it is not known.
	down error
	// lookalike is a served type that is spelled much like it.
	lookalike *apiclient.Resource
}

// mapping finds the resources for s. It concludes that there are none, or that s
// is bad input, so its caller must then make sure that kinds is fresh.
func (s typeArg) mapping(kinds *apiclient.Kinds) (mapping, error) {
	// An empty word would match any kind that has no singular, and a malformed one
	// would pass for a custom kind that is not installed.
	if len(content.IsDNS1123Label(strings.ToLower(s.word))) > 0 && !s.exact {
		return mapping{}, fmt.Errorf("the server has no type %q", s)
	}
	served := lists.Where(kinds.Preferred(), s.inGroup)
	matching := func(match func(*apiclient.Resource) bool) []*apiclient.Resource { return lists.Where(served, match) }
	found := matching(func(r *apiclient.Resource) bool { return !s.exact && r.Name == s.word })
	found = append(found, matching(func(r *apiclient.Resource) bool {
		byOtherName := !s.exact && slices.Contains(namesOf(r), s.word)
		byKind := r.Kind == s.word || byOtherName
		return byKind && r.Name != s.word && kinds.Find(r.GroupKind()).Name == r.Name
	})...)
	if len(found) == 0 && !s.exact { // as in kubectl, a full name beats a short name
		found = matching(func(r *apiclient.Resource) bool { return slices.Contains(r.ShortNames, s.word) })
	}
	if len(found) == 0 && !s.exact && !s.qualified {
		if category := matching(func(r *apiclient.Resource) bool { return slices.Contains(r.Categories, s.word) }); len(category) > 0 {
			return mapping{resources: category}, nil
		}
	}
	if len(found) == 0 {
		return s.unserved(kinds, served)
	}
	// As in kubectl a built-in kind wins, but between custom ones a deletion does not guess.
	builtin := slices.IndexFunc(found, func(r *apiclient.Resource) bool { return !r.Custom() })
	if builtin < 0 && len(found) > 1 {
		var names []string
		for _, r := range found {
			names = append(names, r.String())
		}
		return mapping{}, errors.New("the type is ambiguous between " + text.Some(names))
	}
	return mapping{resources: []*apiclient.Resource{kinds.AtVersion(found[max(0, builtin)], s.version)}}, nil
}

func (s typeArg) unserved(kinds *apiclient.Kinds, served []*apiclient.Resource) (mapping, error) {
	m := mapping{down: kinds.Down(s.group), lookalike: s.closest(served)}
	if m.lookalike == nil {
		m.lookalike = s.closest(lists.Where(kinds.Preferred(), s.mayMeanGroupOf))
	}
	down := kinds.DownVersions()
	if !s.qualified && len(down) > 0 && m.lookalike == nil {
		m.down = kinds.Down(down[0].Group) // the type may be that group's
	}
	wrongCase := m.lookalike != nil && s.exact && m.lookalike.Kind != s.word && strings.EqualFold(m.lookalike.Kind, s.word)
	switch {
	case m.down != nil, !wrongCase && s.wasOrWillBeBuiltin():
		return m, nil
	case !s.qualified, wrongCase, apiclient.BuiltinGroup(s.group), len(content.IsDNS1123Subdomain(s.group)) > 0:
		return m, fmt.Errorf("the server has no type %q%s", s, s.hint(m.lookalike))
	}
	return m, nil
}

// mayMeanGroupOf reports whether the group could be a slip for that of a resource.
func (s typeArg) mayMeanGroupOf(r *apiclient.Resource) bool {
	shortened := strings.HasPrefix(r.Group, s.group+".") || strings.HasSuffix(r.Group, "."+s.group)
	return apiclient.BuiltinGroup(s.group) || shortened || distance(s.group, r.Group) <= 2
}

// hint returns the end of a sentence that suggests a lookalike, if there is one.
func (s typeArg) hint(lookalike *apiclient.Resource) string {
	switch {
	case lookalike == nil:
		return ""
	case s.exact:
		return fmt.Sprintf("; did you mean kind %s of %s?", lookalike.Kind, schema.GroupVersion{Group: lookalike.Group, Version: lookalike.Version})
	}
	return "; did you mean " + lookalike.String() + "?"
}

// wasOrWillBeBuiltin reports whether some other version of Kubernetes has the kind.
func (s typeArg) wasOrWillBeBuiltin() bool {
	if !s.exact || !apiclient.BuiltinGroup(s.group) {
		return false
	}
	inScheme := !strings.HasSuffix(s.word, "List") && len(scheme.Scheme.VersionsForGroupKind(schema.GroupKind{Group: s.group, Kind: s.word})) > 0
	return inScheme || slices.Contains(retired, s.word)
}

func (s typeArg) closest(resources []*apiclient.Resource) *apiclient.Resource {
	var closest *apiclient.Resource
	best := 1 + min(2, len(s.word)/4)
	for _, r := range resources {
		for _, name := range namesOf(r) {
			if d := distance(strings.ToLower(s.word), name); d < best && name != "" {
				closest, best = r, d
			}
		}
	}
	return closest
}

// distance counts the edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			swap := diagonal
			if a[i] != b[j] {
				swap++
			}
			diagonal, row[j+1] = row[j+1], min(swap, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// ref is the best identity for a target whose kind is not served.
func (s typeArg) ref(t kubegone.Target) kubegone.Ref {
	if t.HelmRelease != "" {
		return ReleaseRef(helm.ID{Namespace: cmp.Or(t.Namespace, t.DefaultNamespace), Name: t.HelmRelease})
	}
	return kubegone.Ref{Group: s.group, Version: s.version, Kind: s.word, Namespace: namespaceSearched(t), Name: t.Name, UID: t.UID}
}
