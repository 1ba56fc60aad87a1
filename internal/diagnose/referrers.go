package diagnose

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// inUseName matches a finalizer whose name says that it waits for its object's users.
var inUseName = regexp.MustCompile(`(?i)\bin-?use\b|\bused-?by\b|\breferenced\b`)

// referrer is a link, with the object that has it.
type referrer struct {
	object *apiclient.Object
	link   links.Link
}

// referrers explains the objects that use one whose finalizer waits for its users.
func (e *Explainer) referrers(ctx context.Context, s subject, finalizer string) []survivor {
	if !e.view.Catalog().Finalizer(s.Resource.GroupKind(), finalizer).InUse && !inUseName.MatchString(finalizer) {
		return nil
	}
	var users []survivor
	seen := map[apiclient.ID]bool{}
	for _, r := range slices.Concat(parallel.Map(e.referringKinds(ctx, s.Object, finalizer), func(resource *apiclient.Resource) []referrer {
		return e.referrersByName(ctx, childQuery{resource, s.Namespace})[s.Name]
	})...) {
		user := e.live.Latest(r.object)
		if user == nil || seen[user.ID] || slices.Contains(s.trail, user.ID) || !e.means(ctx, r.link, s.Object) {
			continue
		}
		seen[user.ID] = true
		ref := refs.Of(user)
		b := kubegone.Blocker{
			Reason: kubegone.ReasonInUse, Object: ref, Outlook: kubegone.OutlookNeedsAction,
			Message:  "refers to the " + strings.ToLower(s.Resource.Kind) + " in " + text.Clip(r.link.Field),
			Inferred: r.link.Fit(s.Resource.GroupKind()) == links.FitsGroup,
			Remedy:   remedy.Delete("Change that field, or delete the object if it is meant to go too.", ref, "It is gone for good, with all that it owns or stands for."),
		}
		if user.Terminating() {
			b = because(b, e.explain(ctx, user, s.trail)...)
		}
		users = append(users, survivor{ref, []kubegone.Blocker{b}})
	}
	return users
}

// means reports whether a link of the object's name can mean the object, and no
// kind fits the link better.
func (e *Explainer) means(ctx context.Context, link links.Link, object *apiclient.Object) bool {
	if len(link.Among([]*apiclient.Object{object})) == 0 {
		return false
	}
	fit := link.Fit(object.Resource.GroupKind())
	return !slices.ContainsFunc(e.view.KindsFor(ctx, link), func(r *apiclient.Resource) bool { return link.Fit(r.GroupKind()) > fit })
}

// referringKinds returns the likeliest kinds to refer to an object: those that the
// catalog names, then those of the project that the object or its finalizer belongs to.
func (e *Explainer) referringKinds(ctx context.Context, object *apiclient.Object, finalizer string) []*apiclient.Resource {
	const most = 12
	kinds, err := e.view.Kinds(ctx)
	if err != nil {
		return nil
	}
	domain, _, _ := strings.Cut(finalizer, "/")
	listed := e.view.Catalog().Referrers(object.Resource.GroupKind())
	var ranks [4][]*apiclient.Resource
	for _, r := range kinds.Preferred() {
		inGroup := r.Custom() && (r.Group == object.Resource.Group || r.Group == domain)
		switch {
		case !r.Can("list"), object.Namespace != "" && !r.Namespaced:
		case slices.Contains(listed, r.GroupKind()):
			ranks[0] = append(ranks[0], r)
		case inGroup && strings.Contains(r.Kind, object.Resource.Kind):
			ranks[1] = append(ranks[1], r)
		case inGroup:
			ranks[2] = append(ranks[2], r)
		case r.Custom() && (links.SameProject(r.Group, domain) || object.Resource.Custom() && links.SameProject(r.Group, object.Resource.Group)):
			ranks[3] = append(ranks[3], r)
		}
	}
	all := slices.Concat(ranks[:]...)
	return all[:min(most, len(all))]
}

// referrersByName returns the references of a kind's objects, by the name that they give.
func (e *Explainer) referrersByName(ctx context.Context, query childQuery) map[string][]referrer {
	return e.references.Get(query, func() map[string][]referrer {
		index := map[string][]referrer{}
		objects, _ := cache.List[cache.Untyped](ctx, e.view, query.resource, apiclient.Query{Namespace: query.namespace})
		for _, whole := range objects {
			object := apiclient.NewObject(query.resource, whole.ObjectMeta)
			for _, link := range links.Of(e.view.Catalog(), query.resource.GroupKind(), whole.Fields) {
				// What a status names is what the object has seen, and not what it needs.
				if link.Type == links.RefersTo && !strings.HasPrefix(link.Field, "status.") {
					index[link.Name] = append(index[link.Name], referrer{object, link})
				}
			}
		}
		return index
	})
}
