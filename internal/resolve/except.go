package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
)

// An Exception is an object that stays. It has no UID if the caller may not read it.
type Exception struct {
	*apiclient.Object
	// Why continues a sentence about it.
	Why string
	// Absent says that no such object was found. One may yet appear or, if it has no namespace,
	// be found in any.
	Absent bool
}

// addExceptions reads what the targets' filters except. If one cannot be read, no match is
// known to be safe, and each gets its error.
func (s *Selection) addExceptions(ctx context.Context, c *operation.Call) error {
	filtered := lists.Where(s.Given, func(t kubegone.Target) bool { return t.Filter != nil && len(t.Filter.Except) > 0 })
	if len(filtered) == 0 {
		return nil
	}
	var exceptions []kubegone.Target
	for _, target := range lists.DistinctBy(filtered, func(t kubegone.Target) *kubegone.Filter { return t.Filter }) {
		exceptions = append(exceptions, lists.Without(target.Filter.Except, refs.ChoosesNothing)...)
	}
	found, err := readExceptions(ctx, c, lists.Distinct(exceptions))
	if err != nil {
		return err
	}
	byName := map[string][]*apiclient.Object{}
	for _, match := range s.Matches {
		if match.Object != nil {
			byName[match.Ref.Name] = append(byName[match.Ref.Name], match.Object)
		}
	}
	var objects []*apiclient.Object
	for _, e := range found {
		unreadable := apiclient.KindOf(e.Err) == apiclient.Forbidden && e.Ref.Name != "" && e.Resource != nil
		if unreadable {
			c.View.RecordUnseen(ctx, "get", e.Resource, e.Ref.Namespace, e.Err)
			objects = append(objects, apiclient.Named(e.Resource, e.Ref.Namespace, e.Ref.Name))
		}
		if e.Object != nil {
			objects = append(objects, e.Object)
		}
		switch {
		case e.Object != nil && s.isWhereItWasMeant(e):
		case e.Err == nil, unreadable:
			// One that names no namespace, and was not seen in the targets' default one, may mean any.
			resource := cmp.Or(e.Resource, &apiclient.Resource{Group: e.Ref.Group, Kind: e.Ref.Kind, Namespaced: true})
			s.Exceptions = append(s.Exceptions, Exception{apiclient.Named(resource, e.Target.Namespace, e.Ref.Name), "is excepted", true})
			// One that names another may come from a manifest that was rendered for the wrong namespace.
			if e.Target.Namespace != "" && e.Target.DefaultNamespace != "" {
				s.Exceptions = append(s.Exceptions, Exception{apiclient.Named(resource, e.Target.DefaultNamespace, e.Ref.Name), "is excepted by its name", true})
			}
			objects = append(objects, lists.Where(byName[e.Ref.Name], func(namesake *apiclient.Object) bool {
				return e.Target.Namespace == "" && e.Resource != nil && namesake.Is(e.Resource)
			})...)
		default:
			e.Target, e.Ref.UID = filtered[0], "" // its row must lead a caller back to the filter
			s.fail(e)
			return nil
		}
	}
	if len(objects) == 0 && len(byName) > 0 {
		return operation.Invalid("nothing that is excepted exists, such as %s, so every target would go; to mean that, give no exceptions", diagnose.Where(found[0].Ref))
	}
	for _, object := range objects {
		s.Exceptions = append(s.Exceptions, Exception{Object: object, Why: "is excepted"})
	}
	return nil
}

// isWhereItWasMeant reports whether an exception names its namespace, or takes one that the targets
// take too. A release's objects take that of the release.
func (s *Selection) isWhereItWasMeant(exception Match) bool {
	namespace := exception.Ref.Namespace
	if exception.Target.Namespace != "" || exception.Target.Name == "" || namespace == "" {
		return true
	}
	isShared := slices.ContainsFunc(s.Matches, func(match Match) bool { return match.Ref.Namespace == namespace })
	return isShared && lists.All(s.Releases, func(release *Release) bool { return release.Namespace == namespace })
}

func readExceptions(ctx context.Context, c *operation.Call, exceptions []kubegone.Target) ([]Match, error) {
	if len(exceptions) == 0 {
		return nil, operation.Invalid("the exceptions choose nothing, so every target would go; to mean that, give none")
	}
	if slices.ContainsFunc(exceptions, func(t kubegone.Target) bool { return t.Filter != nil }) {
		return nil, operation.Invalid("an exception cannot have a filter")
	}
	asked, err := Kinds(ctx, c, exceptions)
	if err != nil {
		return nil, err
	}
	found, err := readMatches(ctx, c, asked, false)
	if len(found) == 0 {
		found = asked // they are selectors that chose nothing
	}
	return found, cmp.Or(err, checkNames(found), checkSpelling(ctx, c, found))
}

// fail makes every match as unknown as an exception that could not be read.
func (s *Selection) fail(exception Match) {
	for i, match := range s.Matches {
		if match.Object != nil {
			s.Matches[i].Object, s.Matches[i].Err = nil, exception.Err
		}
	}
	s.Matches, s.Releases, s.Selectors = append(s.Matches, exception), nil, nil
}
