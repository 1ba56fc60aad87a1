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
	"github.com/kubegone/kubegone/internal/text"
)

// missingReferents explains what a custom object refers to and does not exist.
// Named are those that the controller complains of. The unnamed are guesses, made
// only once nothing moves, since a cleanup also deletes what its object refers to.
func (e *Explainer) missingReferents(ctx context.Context, s subject, finalizer string, found evidence) (named, unnamed []kubegone.Blocker) {
	const mostReferents = 50
	said := found.said.main()
	stalled := !said.failing && e.now.Sub(found.lastSign) >= reactionTime && len(found.others)+len(found.work) == 0 && !found.verdict.Missing
	if !s.Resource.Custom() || !e.deep(s.Object) || found.verdict.broken() || e.view.Catalog().Finalizer(s.Resource.GroupKind(), finalizer).ControlPlane {
		return nil, nil
	}
	all, _ := e.view.Links(ctx, s.Object)
	seen := map[kubegone.Ref]bool{}
	for _, link := range all {
		complainedOf := said.failing && said.pertinent() && text.ContainsWord(said.text, link.Name)
		if link.Type != links.RefersTo || !link.Certain || !complainedOf && !stalled {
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
		made := strings.HasPrefix(link.Field, "status.") && !resources[0].Is(apiclient.Secrets, apiclient.ServiceAccounts)
		if seen[ref] || made && !complainedOf || !e.view.Admit("referents", Where(ref), mostReferents) {
			continue
		}
		seen[ref] = true
		_, err := e.view.Referent(ctx, link)
		if !cache.Absent(err) {
			continue
		}
		b := e.referentMissing(ctx, s, finalizer, ref, link.Field)
		if complainedOf {
			b.Inferred = !said.fresh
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
	credentials := slices.DeleteFunc(slices.Clone(unnamed), func(b kubegone.Blocker) bool { return !isCredential(b) })
	unnamed = slices.Concat(credentials, slices.DeleteFunc(unnamed, isCredential))
	return named, unnamed[:min(examplesOfShape, len(unnamed))]
}

func (e *Explainer) referentMissing(ctx context.Context, s subject, finalizer string, ref kubegone.Ref, field string) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonReferenceMissing, Object: ref, Finalizer: finalizer, Outlook: kubegone.OutlookNeedsAction,
		Message: "does not exist, and the cleanup may need it, since " + text.Clip(field) + " names it",
		Remedy:  remedy.Describe("Create it again as it was, or change that field to name one that exists.", refs.Of(s.Object)),
	}
	switch {
	case e.isTerminating(ctx, ref.Namespace):
		b.Remedy.Text = "Namespace " + ref.Namespace + " is being deleted, so it cannot be created again. Change that field, if the cleanup can work with another or with none."
	case refs.Is(ref, apiclient.ServiceAccounts):
		b.Remedy = remedy.Run("Create it again, and its RoleBindings if they have gone too.", "It gets whatever is still bound to its name.",
			"kubectl", "create", "serviceaccount", ref.Name, "-n", ref.Namespace)
	}
	b.Remedy.LastResort = remedy.Release(e.view.Catalog(), refs.Of(s.Object), finalizer)
	return withCleanupRisk([]kubegone.Blocker{b})[0]
}

func (e *Explainer) isTerminating(ctx context.Context, namespace string) bool {
	if namespace == "" {
		return false
	}
	object, err := e.view.Metadata(ctx, apiclient.Namespaces, "", namespace)
	return err == nil && object.Terminating()
}
