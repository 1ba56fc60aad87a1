package diagnose

import (
	"context"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
)

// ControllersHealthy reports whether the controller of each of an object's finalizers
// is seen to be running, and able to remove it.
func (e *Explainer) ControllersHealthy(ctx context.Context, object *apiclient.Object) bool {
	for _, finalizer := range controller.Foreign(e.view.Catalog(), object) {
		verdict := e.controller(ctx, e.finder.HintOf(ctx, object, finalizer))
		if verdict.Running == "" || len(verdict.Troubles) > 0 {
			return false
		}
	}
	return true
}
