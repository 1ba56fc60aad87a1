package podcheck

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
)

// needs checks what a pod refers to.
func (ch *checker) needs(ctx context.Context, w *Workload, spec *corev1.PodSpec) {
	namespace, name := w.Ref.Namespace, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
	account, err := decoded[corev1.ServiceAccount](ch.coming(apiclient.ServiceAccounts, namespace, name)), error(nil)
	if account == nil {
		account, err = cache.Get[corev1.ServiceAccount](ctx, ch.View, apiclient.ServiceAccounts, namespace, name)
	}
	if cache.Absent(err) && name != "default" { // that one is made along with its namespace
		w.report("references", kubegone.SeverityBlocking, diagnose.ReferenceMissing(apiclient.ServiceAccounts, namespace, name))
	}
	for _, missing := range ch.explainer.MissingReferences(ctx, namespace, spec) {
		if lists.None(ch.all, func(other *Workload) bool { return other.Ref == missing.Object }) {
			w.report("references", kubegone.SeverityBlocking, missing)
		}
	}

	// A pod gets its account's pull secrets only if it lists none of its own.
	switch {
	case len(spec.ImagePullSecrets) > 0:
		ch.pulls(ctx, w, spec, spec.ImagePullSecrets)
	case err == nil:
		ch.pulls(ctx, w, spec, account.ImagePullSecrets)
	case cache.Absent(err): // unlike an account that cannot be read, it has none
		ch.pulls(ctx, w, spec, nil)
	}
}

// decoded returns a coming object as a T, or nil.
func decoded[T any](w *Workload) *T {
	typed := new(T)
	if w == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(w.whole.Object, typed) != nil {
		return nil
	}
	return typed
}
