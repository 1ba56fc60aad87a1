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
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

var (
	// inUseName matches a finalizer whose name says that it waits for its object's users,
	// and protectionName one that may.
	inUseName      = regexp.MustCompile(`(?i)\bin-?use\b|\bused-?by\b|\breferenced\b`)
	protectionName = regexp.MustCompile(`(?i)protect`)
	// awaitsUsers matches a controller's words for the same.
	awaitsUsers = regexp.MustCompile(`(?i)\bin.?use\b|used.?by|depend[ea]nt|referenc|\bstill\b|\buntil\b|waiting`)
)

// referrer is a link, with the object that has it.
type referrer struct {
	object *apiclient.Object
	link   links.Link
}

// referrers explains the objects that use one whose finalizer waits for its users: those
// that its controller names, or else those that refer to it.
func (e *Explainer) referrers(ctx context.Context, s subject, finalizer string, said statusMessage) []survivor {
	var users []survivor
	add := func(object *apiclient.Object, message string, guess bool) {
		if user := e.live.Latest(object); user != nil && !slices.Contains(s.trail, user.ID) {
			users = append(users, e.user(ctx, s, user, message, guess))
		}
	}
	kind := strings.ToLower(s.Resource.Kind)
	complaint := said.isCause() && awaitsUsers.MatchString(said.text)
	if complaint {
		for _, user := range e.namedIn(ctx, s, finalizer, said.text) {
			add(user, "is what the controller of the "+kind+" says that it waits for", true)
		}
	}
	certain := e.view.Catalog().Finalizer(s.Resource.GroupKind(), finalizer).InUse || inUseName.MatchString(finalizer)
	likely := protectionName.MatchString(finalizer) && ruleFor(finalizer) == nil && !said.isCause() && e.age(s.Object) >= reactionTime
	if !certain && !likely {
		return users
	}
	for _, r := range slices.Concat(parallel.Map(e.referringKinds(ctx, s.Object, finalizer, func(*apiclient.Resource) bool { return true }), func(resource *apiclient.Resource) []referrer {
		return e.referrersByName(ctx, childQuery{resource, s.Namespace})[s.Name]
	})...) {
		if e.means(ctx, r.link, s.Object) {
			add(r.object, "refers to the "+kind+" in "+text.Clip(r.link.Field), !certain || r.link.Fit(s.Resource.GroupKind()) == links.FitsGroup)
		}
	}
	return users
}

// user explains an object that uses s.
func (e *Explainer) user(ctx context.Context, s subject, user *apiclient.Object, message string, guess bool) survivor {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonInUse, Object: refs.Of(user), Message: message, Outlook: kubegone.OutlookNeedsAction, Inferred: guess,
		Remedy: remedy.Delete("End that use, or delete the object if it is meant to go too.", refs.Of(user), goneForGood),
	}
	if user.Terminating() {
		b = because(b, e.explain(ctx, user, s.trail)...)
	}
	return survivor{b.Object, []kubegone.Blocker{b}}
}

// namedIn returns the other objects of a project whose kind and name are both in some words.
func (e *Explainer) namedIn(ctx context.Context, s subject, finalizer, words string) []*apiclient.Object {
	isNamed := func(r *apiclient.Resource) bool {
		mentioned := text.ContainsWord(strings.ToLower(words), strings.ToLower(r.Kind)) || text.ContainsWord(strings.ToLower(words), r.Name)
		return mentioned && !s.Is(r)
	}
	// The object's own name is there in any case, and its namesakes are not meant by it.
	words = strings.Replace(words, s.Name, "", 1)
	listing := e.view.ListKinds(ctx, s.Namespace, e.referringKinds(ctx, s.Object, finalizer, isNamed)...)
	return lists.Where(listing.Objects, func(object *apiclient.Object) bool { return text.ContainsWord(words, object.Name) })
}

// means reports whether a link of the object's name can mean the object, and no
// kind fits the link better.
func (e *Explainer) means(ctx context.Context, link links.Link, object *apiclient.Object) bool {
	if len(link.Among([]*apiclient.Object{object})) == 0 {
		return false
	}
	fit := link.Fit(object.Resource.GroupKind())
	return lists.None(e.view.KindsFor(ctx, link), func(r *apiclient.Resource) bool { return link.Fit(r.GroupKind()) > fit })
}

// referringKinds returns the likeliest kinds to refer to an object: those that the
// catalog names, then those of the project that the object or its finalizer belongs to.
func (e *Explainer) referringKinds(ctx context.Context, object *apiclient.Object, finalizer string, among func(*apiclient.Resource) bool) []*apiclient.Resource {
	const most = 12
	kinds, err := e.view.Kinds(ctx)
	if err != nil {
		return nil
	}
	domain, _, _ := strings.Cut(finalizer, "/")
	listed := e.view.Catalog().Referrers(object.Resource.GroupKind())
	var ranks [4][]*apiclient.Resource
	for _, r := range kinds.Preferred() {
		inGroup := r.Group == object.Resource.Group || r.Group == domain
		ofKindsProject := object.Resource.Custom() && links.SameProject(r.Group, object.Resource.Group)
		switch {
		case !r.Can("list"), object.Namespace != "" && !r.Namespaced:
		case slices.Contains(listed, r.GroupKind()):
			ranks[0] = append(ranks[0], r)
		case !r.Custom():
		case inGroup && strings.Contains(r.Kind, object.Resource.Kind):
			ranks[1] = append(ranks[1], r)
		case inGroup:
			ranks[2] = append(ranks[2], r)
		case ofKindsProject, links.SameProject(r.Group, domain):
			ranks[3] = append(ranks[3], r)
		}
	}
	all := lists.Where(slices.Concat(ranks[:]...), among)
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
				if link.Type == links.RefersTo && e.isUse(object, link) {
					index[link.Name] = append(index[link.Name], referrer{object, link})
				}
			}
		}
		return index
	})
}

// isUse reports whether an object needs what it refers to. What its status names is only what
// it has seen, unless the catalog says so, and what it waits for does not wait for it.
func (e *Explainer) isUse(object *apiclient.Object, link links.Link) bool {
	for _, reference := range e.view.Catalog().References(object.Resource.GroupKind()) {
		if string(reference.Path) == link.Field {
			return reference.AwaitedBy == "" || !object.Terminating()
		}
	}
	return !strings.HasPrefix(link.Field, "status.")
}
