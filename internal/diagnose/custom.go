package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// customTimeout is how long the caller's explainer has for one object.
const customTimeout = 5 * time.Second

// withCustom puts what the caller's explainer says of a finalizer in place of our own
// guesses about it. What we know for certain stays, and so does everything if the
// explainer fails.
func (e *Explainer) withCustom(ctx context.Context, object *apiclient.Object, finalizer string, ours []kubegone.Blocker) []kubegone.Blocker {
	theirs, failed := e.custom(ctx, object, finalizer)
	if failed || len(theirs) == 0 {
		return slices.Concat(ours, theirs)
	}
	link := waitsFor(object, finalizer, e.now)
	for _, b := range ours {
		link.Controller = cmp.Or(link.Controller, b.Controller)
		for _, cause := range b.Causes {
			if NeedsAction([]kubegone.Blocker{cause}) {
				theirs = append(slices.Clip(theirs), cause)
			}
		}
	}
	return []kubegone.Blocker{because(link, theirs...)}
}

// customWarnings returns what the caller's explainer says would hold a finalizer up.
func (e *Explainer) customWarnings(ctx context.Context, object *apiclient.Object, finalizer string) []kubegone.Blocker {
	blockers, _ := e.custom(ctx, object, finalizer)
	return lists.Without(blockers, func(b kubegone.Blocker) bool { return b.Outlook == kubegone.OutlookProgressing })
}

// custom asks the caller's explainer, if there is one, and no more often than the view
// reads anything else. If that fails, the one blocker says so.
func (e *Explainer) custom(ctx context.Context, object *apiclient.Object, finalizer string) (blockers []kubegone.Blocker, failed bool) {
	explain := e.view.Explainer(finalizer)
	if explain == nil {
		return nil, false
	}
	ref := refs.Of(object)
	key := fmt.Sprint("explainer ", finalizer, " ", object.ID, " ", object.ResourceVersion)
	blockers, err := cache.Memo(ctx, e.view, key, func(*apiclient.Reader) ([]kubegone.Blocker, error) {
		blockers, err := ask(ctx, explain, object)
		return completed(blockers, ref, finalizer), err
	})
	if err == nil {
		return blockers, false
	}
	return []kubegone.Blocker{{
		Reason: kubegone.ReasonCheckFailed, Object: ref, Finalizer: finalizer, Outlook: kubegone.OutlookUnknown,
		Message: "could not be judged by this program's explainer for " + finalizer + ": " + text.Clip(err.Error()),
		Remedy:  remedy.Describe("Look for yourself at what that finalizer waits for.", ref),
	}}, true
}

func ask(ctx context.Context, explain kubegone.Explainer, object *apiclient.Object) ([]kubegone.Blocker, error) {
	ctx, cancel := context.WithTimeout(ctx, customTimeout)
	defer cancel()
	metadata := object.Partial()
	return parallel.RunOrAbandon(ctx, func() (blockers []kubegone.Blocker, err error) {
		defer func() {
			value := recover()
			if value != nil {
				err = fmt.Errorf("it panicked: %v", value)
			}
		}()
		return explain(ctx, metadata)
	})
}

// completed returns a copy of the caller's chains that has what every chain has.
func completed(blockers []kubegone.Blocker, holder kubegone.Ref, finalizer string) []kubegone.Blocker {
	var chains []kubegone.Blocker
	for _, b := range blockers {
		b.Reason, b.Object, b.Finalizer = cmp.Or(b.Reason, kubegone.ReasonFinalizerPending), cmp.Or(b.Object, holder), cmp.Or(b.Finalizer, finalizer)
		if gravity(b.Outlook) < 0 {
			b.Outlook = kubegone.OutlookUnknown
		}
		if b.Remedy == (kubegone.Remedy{}) {
			b.Remedy = remedy.Describe("Clear what the finalizer waits for.", holder)
		}
		chains = append(chains, because(b, completed(b.Causes, holder, finalizer)...))
	}
	return chains
}
