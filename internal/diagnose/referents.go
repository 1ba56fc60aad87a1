package diagnose

import (
	"context"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// missingReferents explains what a custom object refers to and does not exist.
// Named are those that the controller complains of. The unnamed are guesses, made
// only once nothing moves, since a cleanup also deletes what its object refers to.
func (e *Explainer) missingReferents(ctx context.Context, s subject, found evidence) (named, unnamed []kubegone.Blocker) {
	const mostReferents = 50
	said := found.said.main()
	idle := len(found.others)+len(found.work) == 0 && found.quiet >= reactionTime
	stalled := idle && !said.isCause() && found.verdict.missing == ""
	if !s.Resource.Custom() || !e.deep(s.Object) || len(found.verdict.troubles) > 0 || found.hint.Entry().ControlPlane {
		return nil, nil
	}
	all, _ := e.view.Links(ctx, s.Object)
	seen := map[kubegone.Ref]bool{}
	for _, link := range all {
		complainedOf := slices.ContainsFunc(append(statusMessages{said}, found.logged...), func(r statusMessage) bool { return r.isCause() && text.ContainsWord(r.text, link.Name) })
		suspect := complainedOf || stalled
		if link.Type != links.RefersTo || !link.Certain || !suspect {
			continue
		}
		resources := e.view.KindsFor(ctx, link)
		if len(resources) != 1 {
			continue
		}
		ref := refs.To(resources[0], link.Namespace, link.Name)
		if !resources[0].Namespaced {
			ref.Namespace = ""
		}
		// A status mostly lists what the controller has made, and deletes itself.
		made := !complainedOf && strings.HasPrefix(link.Field, "status.") && !resources[0].Is(apiclient.Secrets, apiclient.ServiceAccounts)
		if seen[ref] || made || !e.view.Admit("referents", Where(ref), mostReferents) {
			continue
		}
		seen[ref] = true
		_, err := e.view.Referents(ctx, link)
		if !cache.Absent(err) {
			continue
		}
		b := referentMissing(s, found, ref, link.Field)
		if complainedOf {
			b.Inferred = !said.fresh && len(found.logged) == 0
			named = append(named, b)
		} else {
			b.Outlook, b.Inferred = kubegone.OutlookUnknown, true
			unnamed = append(unnamed, b)
		}
	}
	// A cleanup is likeliest to need its credentials.
	isCredential := func(b kubegone.Blocker) bool {
		return refs.Is(b.Object, apiclient.ServiceAccounts) || refs.Is(b.Object, apiclient.Secrets)
	}
	unnamed = slices.Concat(lists.Where(unnamed, isCredential), lists.Without(unnamed, isCredential))
	return named, unnamed[:min(examplesOfShape, len(unnamed))]
}

func referentMissing(s subject, found evidence, ref kubegone.Ref, field string) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonReferenceMissing, Object: ref, Finalizer: found.hint.Finalizer, Outlook: kubegone.OutlookNeedsAction,
		Message: "does not exist, and the cleanup may need it, since " + text.Clip(field) + " names it",
		Remedy:  remedy.Describe("Create it again as it was, or change that field to name one that exists.", refs.Of(s.Object)),
	}
	if refs.Is(ref, apiclient.ServiceAccounts) {
		b.Remedy = createAccount("Create it again, and its RoleBindings if they have gone too.", ref.Namespace, ref.Name)
	}
	b.Remedy.LastResort = found.release
	return b
}

func (e *Explainer) isTerminating(ctx context.Context, namespace string) bool {
	if namespace == "" {
		return false
	}
	object, err := e.view.Metadata(ctx, apiclient.Namespaces, "", namespace)
	return err == nil && object.Terminating()
}
