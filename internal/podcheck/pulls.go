package podcheck

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// pulls checks that a pod's pull secrets would serve for its images.
func (ch *checker) pulls(ctx context.Context, w *Workload, spec *corev1.PodSpec, names []corev1.LocalObjectReference) {
	coming := map[string]*corev1.Secret{}
	for _, secret := range names {
		coming[secret.Name] = decoded[corev1.Secret](ch.coming(apiclient.Secrets, w.Ref.Namespace, secret.Name))
	}
	secrets := ch.explainer.PullSecrets(ctx, w.Ref.Namespace, names, coming)
	problems, images := slices.Clone(secrets.Broken), imagesOf(spec)
	for _, image := range images {
		near := secrets.Keyring.OnHostOf(image)
		if len(near) > 0 && !secrets.Unread && !secrets.Covers(image) {
			problems = append(problems, kubegone.Blocker{
				Reason: kubegone.ReasonImagePullFailing, Object: w.Ref,
				Message: "has no login for " + image + ", only for " + text.Some(near) + " on the same host",
				Remedy:  remedy.Look("Unless the image is public, add a pull secret for its registry, with the same port and path.", "kubectl", "get", "secrets", "-n", w.Ref.Namespace),
			})
		}
	}
	for _, problem := range problems {
		w.report("pull-secrets", kubegone.SeverityWarning, problem) // a node may have credentials of its own
	}
	if ch.checkImage == nil || secrets.Unread {
		return
	}
	w.Findings = append(w.Findings, slices.Concat(parallel.Map(images, func(image string) []kubegone.Finding {
		return ch.askRegistry(ctx, image, secrets.Keyring)
	})...)...)
}

func imagesOf(spec *corev1.PodSpec) []string {
	images := sets.New(lists.Map(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) string { return c.Image })...)
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			images.Insert(volume.Image.Reference)
		}
	}
	return sets.List(images.Delete(""))
}

// A question is put to a registry once, however many workloads raise it: a wrong
// password that is tried again and again can lock its account.
type question struct{ image, dockerConfig string }

func (ch *checker) askRegistry(ctx context.Context, image string, keyring pullsecret.Keyring) []kubegone.Finding {
	var dockerConfig []byte
	if len(keyring.Match(image)) > 0 {
		dockerConfig = keyring.DockerConfig()
	}
	return ch.answers.Get(question{image, string(dockerConfig)}, func() []kubegone.Finding {
		var result *kubegone.Result
		err := operation.Recover(func() (err error) {
			result, err = ch.checkImage(ctx, image, dockerConfig)
			return err
		})
		var findings []kubegone.Finding
		if result != nil {
			findings = slices.Clone(result.Findings)
		}
		if err != nil && len(findings) == 0 {
			return []kubegone.Finding{{
				Check: "registry", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonCheckFailed,
				Message: "the image " + image + " could not be checked: " + err.Error(),
				Remedy:  kubegone.Remedy{Text: "Check the image's name, and make sure yourself that it can be pulled."},
			}}
		}
		for i, finding := range findings {
			// That the image is private says nothing against a node's own credentials.
			if dockerConfig == nil && finding.Reason == kubegone.ReasonImageAccessDenied {
				findings[i].Severity = kubegone.SeverityWarning
			}
		}
		return findings
	})
}
