package diagnose

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

func (e *Explainer) cannotPull(ctx context.Context, pod *corev1.Pod, ref kubegone.Ref, c corev1.ContainerStatus, outlook kubegone.Outlook) kubegone.Blocker {
	image := c.Image
	for _, container := range containers(&pod.Spec) {
		if container.Name == c.Name {
			image = container.Image
		}
	}
	b := kubegone.Blocker{
		Reason: kubegone.ReasonImagePullFailing, Object: ref, Outlook: outlook,
		Message: fmt.Sprintf("cannot pull %s (%s)", image, c.State.Waiting.Reason),
		Remedy:  remedy.Describe("Check the image's name and tag, and the login in the pod's pull secret.", ref),
	}
	secrets := e.PullSecrets(ctx, pod.Namespace, pod.Spec.ImagePullSecrets, nil)
	said := c.State.Waiting.Message
	for _, event := range e.view.Warnings(ctx, apiclient.NewObject(apiclient.Pods, pod.ObjectMeta)) {
		ofUnreadSecret := event.Reason == "FailedToRetrieveImagePullSecret" && secrets.Unread
		if ofUnreadSecret || strings.HasPrefix(event.Message, "Failed to pull image") {
			said = event.Message
			break
		}
	}
	b.Message = join(b.Message, text.Clip(said))
	if secrets.Covers(image) {
		return b
	}
	// That is no fault of theirs: the image may be public, or the node may have a login.
	if registries := secrets.Keyring.Registries(); len(registries) > 0 && !secrets.Unread {
		b.Message += "; its pull secrets have no login for that image, only for " + text.Some(registries)
	}
	// The node may have credentials of its own, until the back-off says otherwise.
	for i := range secrets.Broken {
		secrets.Broken[i].Outlook = outlook
	}
	return because(b, secrets.Broken...)
}

// PullSecrets is the state of a pod's pull secrets.
type PullSecrets struct {
	// Keyring holds the logins of those that are usable.
	Keyring pullsecret.Keyring
	// Broken are those that are missing or unusable.
	Broken []kubegone.Blocker
	// Unread says that one could not be read, so Keyring may lack its logins.
	Unread bool
}

// PullSecrets reads the named secrets. Those in coming stand in for the cluster's.
func (e *Explainer) PullSecrets(ctx context.Context, namespace string, names []corev1.LocalObjectReference, coming map[string]*corev1.Secret) PullSecrets {
	var all PullSecrets
	for _, name := range names {
		ref := refs.To(apiclient.Secrets, namespace, name.Name)
		secret, err := coming[name.Name], error(nil)
		if secret == nil {
			secret, err = cache.Get[corev1.Secret](ctx, e.view, apiclient.Secrets, namespace, name.Name)
		}
		if cache.Absent(err) {
			all.Broken = append(all.Broken, badSecret(kubegone.ReasonPullSecretMissing, ref, "does not exist", "Create that pull secret in namespace "+namespace+"."))
			continue
		}
		if err != nil {
			all.Unread = true
			continue
		}
		keyring, err := pullsecret.FromSecret(secret)
		if err != nil {
			all.Broken = append(all.Broken, badSecret(kubegone.ReasonPullSecretInvalid, ref, err.Error(), "Delete that secret, and create it again as a pull secret."))
			continue
		}
		all.Keyring = pullsecret.Merge(all.Keyring, keyring)
	}
	return all
}

// Covers reports whether the secrets give a login for image.
func (s PullSecrets) Covers(image string) bool { return len(s.Keyring.Match(image)) > 0 }

func badSecret(reason kubegone.Reason, ref kubegone.Ref, message, words string) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: reason, Object: ref, Message: message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Run(words, "Whoever may read Secrets in that namespace can read the login.",
			"kubectl", "create", "secret", "docker-registry", "-n", ref.Namespace, "--from-file=.dockerconfigjson=PATH/TO/config.json", "--", ref.Name),
	}
}
