package launch

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/view"
)

// needs checks what a pod refers to.
func (ch *checker) needs(ctx context.Context, w *Workload, spec *corev1.PodSpec) {
	namespace, name := w.Ref.Namespace, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
	account, err := decoded[corev1.ServiceAccount](ch.coming(kube.ServiceAccounts, namespace, name)), error(nil)
	if account == nil {
		account, err = view.Get[corev1.ServiceAccount](ctx, ch.View, kube.ServiceAccounts, namespace, name)
	}
	if view.Absent(err) && name != "default" { // that one is made along with its namespace
		w.report("references", kubegone.SeverityBlocking, cause.ReferenceMissing(kube.ServiceAccounts, namespace, name))
	}
	for _, missing := range ch.explainer.MissingReferences(ctx, namespace, spec) {
		if !slices.ContainsFunc(ch.all, func(other *Workload) bool { return other.Ref == missing.Object }) {
			w.report("references", kubegone.SeverityBlocking, missing)
		}
	}

	// A pod gets its account's pull secrets only if it lists none of its own.
	names := spec.ImagePullSecrets
	if len(names) == 0 && account != nil {
		names = account.ImagePullSecrets
	}
	coming := map[string]*corev1.Secret{}
	for _, secret := range names {
		coming[secret.Name] = decoded[corev1.Secret](ch.coming(kube.Secrets, namespace, secret.Name))
	}
	secrets := ch.explainer.PullSecrets(ctx, namespace, names, coming)
	problems := secrets.Broken
	var images []string
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		if !slices.Contains(images, container.Image) {
			images, problems = append(images, container.Image), append(problems, secrets.Against(container.Image)...)
		}
	}
	for _, problem := range problems {
		w.report("pull-secrets", kubegone.SeverityWarning, problem) // a node may have credentials of its own
	}
	if ch.checkImage != nil && !secrets.Unread {
		w.Findings = append(w.Findings, slices.Concat(parallel.Map(images, func(image string) []kubegone.Finding {
			return ch.askRegistry(ctx, w, image, secrets.Keyring.DockerConfig())
		})...)...)
	}
}

func (ch *checker) askRegistry(ctx context.Context, w *Workload, image string, dockerConfig []byte) []kubegone.Finding {
	result, err := ch.checkImage(ctx, image, dockerConfig)
	switch {
	case result != nil && len(result.Findings) > 0, err == nil && result != nil:
		return result.Findings
	case err == nil:
		return nil
	}
	return []kubegone.Finding{{
		Check: "registry", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonUnknown, Object: w.Ref,
		Message: "has an image that could not be checked: " + err.Error(),
		Remedy:  kubegone.Remedy{Text: "Check the image's name."},
	}}
}

// decoded returns a coming object as a T, or nil.
func decoded[T any](w *Workload) *T {
	typed := new(T)
	if w == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(w.whole.Object, typed) != nil {
		return nil
	}
	return typed
}
