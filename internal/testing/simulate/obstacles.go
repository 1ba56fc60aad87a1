package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Parts of an image's name that decide how its pull goes. Any other image pulls.
const (
	// PrivateImagePath marks an image that pulls once one of the pod's
	// imagePullSecrets exists, whatever it holds.
	PrivateImagePath = "/private/"
	// MissingImagePath marks an image that never pulls.
	MissingImagePath = "/missing/"
)

const (
	errImagePull     = "ErrImagePull"
	imagePullBackOff = "ImagePullBackOff"

	// startRetry is how often a pod that cannot start is tried again.
	startRetry = time.Second
)

// An obstacle keeps one container from starting.
type obstacle struct {
	waiting corev1.ContainerStateWaiting
	events  []Event
}

// obstacles returns what keeps the pod from starting, by container name. A
// blocked init container hides everything after it.
func (k *Kubelet) obstacles(ctx context.Context, pod *corev1.Pod) (map[string]obstacle, error) {
	found := map[string]obstacle{}
	for i, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		blocked, err := k.pullObstacle(ctx, pod, container)
		if err == nil && blocked == nil {
			blocked, err = k.environmentObstacle(ctx, pod.Namespace, container)
		}
		if err != nil {
			return nil, err
		}
		if blocked != nil {
			found[container.Name] = *blocked
			if i < len(pod.Spec.InitContainers) {
				break
			}
		}
	}
	return found, nil
}

func (k *Kubelet) pullObstacle(ctx context.Context, pod *corev1.Pod, container corev1.Container) (*obstacle, error) {
	image := container.Image
	missing := strings.Contains(image, MissingImagePath)
	if !missing && !strings.Contains(image, PrivateImagePath) {
		return nil, nil
	}
	var absent []string
	for _, secret := range pod.Spec.ImagePullSecrets {
		_, err := k.client.CoreV1().Secrets(pod.Namespace).Get(ctx, secret.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			absent = append(absent, secret.Name)
		} else if err != nil {
			return nil, err
		}
	}
	if !missing && len(absent) < len(pod.Spec.ImagePullSecrets) {
		return nil, nil
	}

	cause := "pull access denied, repository does not exist or may require authorization: authorization failed: no basic auth credentials"
	if missing {
		cause = image + ": not found"
	}
	failure := fmt.Sprintf("failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %s", image, cause)
	if reason := waitingReason(pod, container.Name); reason == errImagePull || reason == imagePullBackOff {
		backOff := fmt.Sprintf("Back-off pulling image %q", image)
		return &obstacle{
			waiting: corev1.ContainerStateWaiting{Reason: imagePullBackOff, Message: backOff + ": " + errImagePull + ": " + failure},
			events:  []Event{normal("BackOff", backOff), warning("Failed", "Error: "+imagePullBackOff)},
		}, nil
	}
	var events []Event
	if len(absent) > 0 {
		events = append(events, warning("FailedToRetrieveImagePullSecret", fmt.Sprintf(
			"Unable to retrieve some image pull secrets (%s); attempting to pull the image may not succeed.", strings.Join(absent, ", "))))
	}
	return &obstacle{
		waiting: corev1.ContainerStateWaiting{Reason: errImagePull, Message: failure},
		events: append(events,
			normal("Pulling", fmt.Sprintf("Pulling image %q", image)),
			warning("Failed", fmt.Sprintf("Failed to pull image %q: %s", image, failure)),
			warning("Failed", "Error: "+errImagePull)),
	}, nil
}

func waitingReason(pod *corev1.Pod, container string) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container && status.State.Waiting != nil {
			return status.State.Waiting.Reason
		}
	}
	return ""
}

func (k *Kubelet) environmentObstacle(ctx context.Context, namespace string, container corev1.Container) (*obstacle, error) {
	for _, need := range environmentNeeds(container) {
		if ptr.Deref(need.optional, false) {
			continue
		}
		err := k.client.CoreV1().RESTClient().Get().Namespace(namespace).Resource(need.kind + "s").Name(need.name).Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			message := fmt.Sprintf("%s %q not found", need.kind, need.name)
			return &obstacle{
				waiting: corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: message},
				events:  []Event{warning("Failed", "Error: "+message)},
			}, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// A need is a Secret or ConfigMap that a container's environment draws on.
type need struct {
	kind, name string
	optional   *bool
}

func environmentNeeds(container corev1.Container) []need {
	var needs []need
	for _, from := range container.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			needs = append(needs, need{"secret", ref.Name, ref.Optional})
		}
		if ref := from.ConfigMapRef; ref != nil {
			needs = append(needs, need{"configmap", ref.Name, ref.Optional})
		}
	}
	for _, variable := range container.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.SecretKeyRef; ref != nil {
			needs = append(needs, need{"secret", ref.Name, ref.Optional})
		}
		if ref := from.ConfigMapKeyRef; ref != nil {
			needs = append(needs, need{"configmap", ref.Name, ref.Optional})
		}
	}
	return needs
}
