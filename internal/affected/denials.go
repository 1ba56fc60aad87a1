package affected

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// LapsingDenials returns, for each target whose dry run admission denied, the other
// items whose going may end the denial: those that it names, and those that refer
// to the target. A denial with none is left out, and refuses the call.
func (s *Set) LapsingDenials(ctx context.Context) map[apiclient.ID][]apiclient.ID {
	denied := lists.Where(s.dryRuns.Refused, func(r Refusal) bool { return apiclient.KindOf(r.Err) == apiclient.Denied })
	if len(denied) == 0 || s.intent.Unordered {
		return nil
	}
	referrers := s.referrersOf(ctx, denied)
	causes := map[apiclient.ID][]apiclient.ID{}
	for _, denial := range denied {
		words := wordsOf(denial.Err.Error())
		for _, other := range s.items {
			if !words.name(other, denial.Item) && !referrers[denial.ID].Has(other.ID) {
				continue
			}
			// What goes only with the denied target cannot go before it.
			independent := other.Role == kubegone.RoleTarget || !slices.Contains(s.Ancestors(other), denial.Item)
			if independent && !slices.Contains(s.Ancestors(denial.Item), other) {
				causes[denial.ID] = append(causes[denial.ID], other.ID)
			}
		}
	}

	// A denial lapses only if what it waits for can go.
	lapsing := map[apiclient.ID][]apiclient.ID{}
	canGo := func(id apiclient.ID) bool {
		return lapsing[id] != nil || s.dryRuns.errs[id] == nil
	}
	for found := true; found; {
		found = false
		for id, first := range causes {
			if lapsing[id] == nil && lists.All(first, canGo) {
				lapsing[id], found = first, true
			}
		}
	}
	return lapsing
}

// referrersOf returns the custom resources of the set that refer to each denied target.
func (s *Set) referrersOf(ctx context.Context, denied []Refusal) map[apiclient.ID]sets.Set[apiclient.ID] {
	referrers := map[apiclient.ID]sets.Set[apiclient.ID]{}
	byName := map[string][]*apiclient.Object{}
	for _, denial := range denied {
		referrers[denial.ID], byName[denial.Name] = sets.New[apiclient.ID](), append(byName[denial.Name], denial.Object)
	}
	custom := lists.Where(s.items, func(item *Item) bool { return item.Resource.Custom() })
	for i, found := range parallel.Map(custom, func(item *Item) []links.Link {
		found, _ := s.View().Links(ctx, item.Object) // without them the denial refuses
		return found
	}) {
		for _, link := range found {
			for _, referent := range link.Among(byName[link.Name]) {
				referrers[referent.ID].Insert(custom[i].ID)
			}
		}
	}
	return referrers
}

// denialWords is a denial's message in lower case, and its words.
type denialWords struct {
	message string
	words   sets.Set[string]
}

var nameLike = regexp.MustCompile(`[a-z0-9]([a-z0-9.:-]*[a-z0-9])?`)

func wordsOf(message string) denialWords {
	// The server's preamble names the denied object, and the webhook or policy.
	if _, reason, found := strings.Cut(message, " denied "); found {
		message = reason
	}
	message = strings.ToLower(message)
	return denialWords{message, sets.New(nameLike.FindAllString(message, -1)...)}
}

// name reports whether the denial names an item. A name may be an ordinary word, so
// it has to come with its kind, in quotes, or after a slash. One that the denied
// object has too must follow the item's own kind directly.
func (d denialWords) name(item, denied *Item) bool {
	if !d.words.Has(item.Name) {
		return false
	}
	if item.Name == denied.Name || item.Name == denied.Namespace {
		kindAndName := regexp.MustCompile(`\b` + regexp.QuoteMeta(strings.ToLower(item.Resource.Kind)) + `s?\W+` + regexp.QuoteMeta(item.Name) + `\b`)
		return item.Resource.Kind != denied.Resource.Kind && kindAndName.MatchString(d.message)
	}
	return slices.ContainsFunc([]string{strings.ToLower(item.Resource.Kind), item.Resource.Name, `"` + item.Name + `"`, "'" + item.Name + "'", "/" + item.Name},
		func(sign string) bool { return strings.Contains(d.message, sign) })
}
