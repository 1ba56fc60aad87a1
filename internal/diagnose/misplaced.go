package diagnose

import (
	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// protectedKinds holds the one kind from which each of these finalizers is ever removed.
var protectedKinds = map[string]*apiclient.Resource{
	wellknown.CRDCleanupFinalizer:    apiclient.CRDs,
	wellknown.JobTrackingFinalizer:   apiclient.Pods,
	wellknown.PVCProtectionFinalizer: apiclient.PVCs,
	wellknown.PVProtectionFinalizer:  apiclient.PVs,
	wellknown.PVControllerFinalizer:  apiclient.PVs,
	wellknown.ProvisionerFinalizer:   apiclient.PVs,
}

// isMisplaced reports whether one of Kubernetes' finalizers is in the metadata of an object
// where Kubernetes does not look for it, as when a manifest has been copied.
func isMisplaced(object *apiclient.Object, finalizer string) bool {
	if kind := protectedKinds[finalizer]; kind != nil {
		return !object.Is(kind)
	}
	isProject := object.IsNamespace() && !object.Is(apiclient.Namespaces)
	return finalizer == wellknown.NamespaceFinalizer && !isProject
}

// misplaced explains such a finalizer. Field is "metadata", or a namespace's "spec".
func (e *Explainer) misplaced(object *apiclient.Object, finalizer, field string) kubegone.Blocker {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonControllerMissing, Object: refs.Of(object), Finalizer: finalizer, Outlook: kubegone.OutlookNeedsAction,
		Message: "has " + finalizer + " in " + field + ".finalizers, where nothing ever removes it",
	}
	b.Remedy = withAdvice(*remedy.Release(e.view.Catalog(), b.Object, finalizer), "Release the finalizer, and take it out of the manifest that it came from.")
	b.Remedy.Risk = "None: no cleanup waits for it there."
	return b
}
