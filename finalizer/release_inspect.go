package finalizer

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// hold is an object that has some of the finalizers to be released.
type hold struct {
	*affected.Item
	whole *unstructured.Unstructured
	// inMetadata and inSpec are those finalizers; only a namespace has any in its spec.
	inMetadata, inSpec []string
	findings           []kubegone.Finding
	err                error
	// changed says that at least some of those finalizers have been removed.
	changed bool
}

func (h *hold) frees() bool { return len(h.inMetadata) == len(h.Finalizers) && h.Grace() == 0 }

// inspect finds the holds, and returns what speaks against releasing them.
func (r *release) inspect(ctx context.Context) ([]kubegone.Finding, error) {
	named := func(all []string) []string {
		return lists.Where(all, func(name string) bool { return slices.Contains(r.names, name) })
	}
	var candidates []*hold
	for _, item := range r.items {
		h := &hold{Item: item, inMetadata: named(item.Finalizers)}
		if len(h.inMetadata) > 0 || item.Is(apiclient.Namespaces) {
			candidates = append(candidates, h)
		}
	}
	parallel.Each(parallel.Default, candidates, func(h *hold) {
		h.whole, h.err = apiclient.Get[unstructured.Unstructured](ctx, r.Call().Reader, h.Resource, h.Namespace, h.Name)
		if h.err != nil || h.whole.GetUID() != h.UID {
			return
		}
		if h.Is(apiclient.Namespaces) {
			h.inSpec = named(apiclient.SpecFinalizers(h.whole))
		}
		r.judge(ctx, h)
	})

	var findings []kubegone.Finding
	for _, h := range candidates {
		switch {
		case apiclient.KindOf(h.err) == apiclient.Missing, h.err == nil && h.whole.GetUID() != h.UID:
			r.Call().Settle(h.ID, kubegone.OutcomeDeleted)
			r.vanished = append(r.vanished, h.ID)
		case h.err != nil:
			r.Call().Doubt(h.Ref(), h.err)
		case h.Terminating() && len(h.inMetadata)+len(h.inSpec) > 0:
			r.holds = append(r.holds, h)
		}
		findings = append(findings, h.findings...)
	}
	foundNothing := len(findings)+len(r.holds)+len(r.vanished) == 0
	if foundNothing && !r.Call().Unverified() {
		return nil, r.nothingToRelease()
	}
	return findings, nil
}

// nothingToRelease judges a call that finds none of its finalizers. It may be a repeat, but a
// misspelt name must not pass for a success while anything stays.
func (r *release) nothingToRelease() error {
	others := sets.New[string]()
	for _, item := range r.items {
		others.Insert(item.Finalizers...)
	}
	others.Delete(wellknown.CRDCleanupFinalizer)
	message := "nothing here has finalizer " + text.Some(r.names)
	switch {
	case others.Len() > 0:
		message += "; there is " + text.Some(sets.List(others))
	case lists.All(r.Targets(), (*affected.Item).Terminating):
		return nil
	}
	for _, item := range r.Items() {
		r.Call().Drop(item.ID) // bad input has no rows
	}
	return operation.Invalid("%s", text.Printable(message))
}

func (r *release) judge(ctx context.Context, h *hold) {
	report := func(severity kubegone.Severity, b kubegone.Blocker) {
		finding := operation.Finding(severity, b)
		finding.Check = "release"
		h.findings = append(h.findings, finding)
	}
	names := slices.Concat(h.inMetadata, h.inSpec)
	if len(names) == 0 {
		return
	}
	if !h.Terminating() {
		severity := kubegone.SeverityBlocking
		if h.Role != kubegone.RoleTarget {
			severity = kubegone.SeverityWarning
		}
		report(severity, kubegone.Blocker{
			Reason: kubegone.ReasonNotRequested, Object: h.Ref(), Message: "is not being deleted, so it keeps its finalizers",
			Remedy: remedy.Delete("Delete it first, which gives its controller the chance to clean up.", h.Ref(), "It is gone for good, with all that it owns or contains."),
		})
		return
	}
	for _, name := range names {
		guarded, err := r.Explainer().Guarded(ctx, h.Object, name)
		switch {
		case len(guarded) > 0:
			report(kubegone.SeverityBlocking, diagnose.About(h.Ref(), "has to keep "+name, guarded[0]))
		case err != nil:
			b := diagnose.Failure(h.Ref(), err, r.Call().Reader.Server())
			b.Object, b.Message = h.Ref(), "has to keep "+name+", since what that protects cannot be listed: "+text.Clip(err.Error())
			report(kubegone.SeverityBlocking, b)
		default:
			report(kubegone.SeverityWarning, kubegone.Blocker{
				Reason: kubegone.ReasonCleanupSkipped, Object: h.Ref(), Message: "loses " + name + " without its cleanup. " + r.View().Catalog().Finalizer(h.Resource.GroupKind(), name).Risk(),
				Remedy: remedy.On("Remove by hand whatever its cleanup would have removed; the object says what it stood for.", remedy.Harmless, "kubectl get", h.Ref(), "--output=yaml"),
			})
		}
	}
	err := h.remove(ctx, r.Call().Reader.DryRun())
	if apiclient.KindOf(err).Refusal() {
		b := r.Explainer().Refused(ctx, h.Ref(), h.Resource, err, "the update that removes the finalizer")
		report(kubegone.SeverityBlocking, diagnose.About(h.Ref(), "cannot be released", b))
	} else if apiclient.KindOf(err) != apiclient.NoDryRun {
		h.err = err
	}
	h.changed = false // that was a dry run
}

func (h *hold) remove(ctx context.Context, writer *apiclient.Writer) error {
	if len(h.inMetadata) > 0 {
		if _, err := writer.RemoveFinalizers(ctx, h.Object, h.inMetadata...); err != nil {
			return err
		}
		h.changed = true
	}
	if len(h.inSpec) > 0 {
		if err := writer.Finalize(ctx, h.Object, h.inSpec...); err != nil {
			return err
		}
		h.changed = true
	}
	return nil
}
