package links

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// pluginFolder matches the folder in which a CSI node plugin puts its socket. It is
// usually named after the driver.
var pluginFolder = regexp.MustCompile(`/plugins/([^/]+)`)

// CSIPlugin reports whether a pod is a CSI driver's node plugin, without which no
// volume of that driver can be unmounted. It returns the names that the driver may have.
func CSIPlugin(spec *corev1.PodSpec) (drivers []string, isPlugin bool) {
	var mentions []string
	for _, container := range spec.Containers {
		words := slices.Concat(container.Command, container.Args)
		isPlugin = isPlugin || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "kubelet-registration-path") })
		mentions = append(mentions, words...)
		for _, variable := range container.Env {
			mentions = append(mentions, variable.Value)
		}
	}
	for _, volume := range spec.Volumes {
		if volume.HostPath != nil {
			isPlugin = isPlugin || strings.Contains(volume.HostPath.Path, "/plugins_registry")
			mentions = append(mentions, volume.HostPath.Path)
		}
	}
	for _, mention := range mentions {
		// A driver's name is a domain; a folder with another name does not tell it.
		if match := pluginFolder.FindStringSubmatch(mention); match != nil && strings.Contains(match[1], ".") && !slices.Contains(drivers, match[1]) {
			drivers, isPlugin = append(drivers, match[1]), true
		}
	}
	return drivers, isPlugin
}

// Volumes returns the CSI drivers that a pod names itself, and the
// PersistentVolumeClaims that it mounts.
func Volumes(pod *corev1.Pod) (drivers, claims []string) {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.CSI != nil:
			drivers = append(drivers, volume.CSI.Driver)
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return drivers, claims
}

var ordinal = regexp.MustCompile(`-\d+$`)

// IsNumbered reports whether a claim's name ends as those that a StatefulSet makes do.
func IsNumbered(claim *apiclient.Object) bool { return ordinal.MatchString(claim.Name) }

// IsClaimOf reports whether a claim is named as those that a StatefulSet makes.
func IsClaimOf(claim, set *apiclient.Object) bool {
	isNamedAfterIt := strings.HasSuffix(ordinal.ReplaceAllString(claim.Name, ""), "-"+set.Name)
	return claim.Is(apiclient.PVCs) && set.Is(apiclient.StatefulSets) && claim.Namespace == set.Namespace && IsNumbered(claim) && isNamedAfterIt
}

// MayHaveOwned reports whether a claim is named as those that a workload, its pods or an operator's
// instance own. A workload without a name is any of its kind.
func MayHaveOwned(workload, claim *apiclient.Object) bool {
	// The random part of a name has no vowels. It follows a hyphen, unless the name had to be cut for it.
	const generated, longestPrefix = `[b-df-hj-np-tv-z2-9]{5}-.+`, 58
	prefix := workload.Name[:min(len(workload.Name), longestPrefix)]
	if cmp.Or(workload.Namespace, claim.Namespace) != claim.Namespace || !strings.Contains(claim.Name, prefix) {
		return false
	}
	name := cmp.Or(regexp.QuoteMeta(workload.Name), ".+")
	pattern := name + "(-.+)?-" + generated
	if room := longestPrefix - len(workload.Name) - 1; workload.Name != "" && room >= 0 {
		pattern += "|" + name + "-.{" + strconv.Itoa(room) + "}" + generated
	}
	if len(prefix) == longestPrefix {
		pattern += "|" + regexp.QuoteMeta(prefix) + generated
	}
	switch {
	case workload.Resource.Custom():
		pattern = "(.+-)?" + name + "(-.+)?"
	case workload.Is(apiclient.StatefulSets):
		pattern = ".+-" + name + `-\d+|` + name + `-\d+-.+`
	case workload.Is(apiclient.Pods) && workload.Name != "":
		pattern = name + "-.+"
	}
	matches, _ := regexp.MatchString("^(?:"+pattern+")$", claim.Name)
	return matches
}

// ProvisionedBy is the annotation in which a volume names its provisioner.
const ProvisionedBy = "pv.kubernetes.io/provisioned-by"

// ProvisionerOf returns who would delete a volume's disk, or "". A CSI driver's provisioner does so for static volumes too.
func ProvisionerOf(volume corev1.PersistentVolume) string {
	isStaticCSI := volume.Spec.CSI != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if volume.Annotations[ProvisionedBy] == "" && isStaticCSI {
		return volume.Spec.CSI.Driver
	}
	return volume.Annotations[ProvisionedBy]
}

// ReliesOnProvisioner reports whether a volume has a provisioner that holds it with no finalizer.
func ReliesOnProvisioner(volume corev1.PersistentVolume) bool {
	return ProvisionerOf(volume) != "" && !IsHeldByProvisioner(volume.Finalizers)
}

// IsHeldByProvisioner reports whether a volume's finalizers keep it until its disk has been deleted.
func IsHeldByProvisioner(finalizers []string) bool {
	return sets.New(finalizers...).HasAny(wellknown.ProvisionerFinalizer, wellknown.PVControllerFinalizer)
}

// IsDeletedWithClaim reports whether a volume has or had a claim, without which its disk is deleted.
func IsDeletedWithClaim(volume corev1.PersistentVolume) bool {
	wasBound := volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID != ""
	return wasBound && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// DeletionSecrets returns the Secret, if any, with which a volume says that its disk is deleted, and whether it says.
func DeletionSecrets(volume *corev1.PersistentVolume) ([]types.NamespacedName, bool) {
	const prefix = "volume.kubernetes.io/provisioner-deletion-secret-"
	name, isAnnotated := volume.Annotations[prefix+"name"]
	return ifNamed(volume.Annotations[prefix+"namespace"], name), isAnnotated
}

// ProvisionerSecrets returns the Secrets that a StorageClass's parameters give the provisioner of a volume which has had a claim.
func ProvisionerSecrets(parameters map[string]string, volume *corev1.PersistentVolume) (secrets []types.NamespacedName) {
	claim := volume.Spec.ClaimRef
	if volume.Spec.CSI != nil {
		templates := strings.NewReplacer("${pv.name}", volume.Name, "${pvc.name}", claim.Name, "${pvc.namespace}", claim.Namespace)
		parameter := func(key, deprecated string) string {
			const prefix = "csi.storage.k8s.io/"
			return templates.Replace(cmp.Or(parameters[prefix+"provisioner-"+key], parameters[deprecated], parameters[prefix+key]))
		}
		return ifNamed(parameter("secret-namespace", "csiProvisionerSecretNamespace"), parameter("secret-name", "csiProvisionerSecretName"))
	}
	// Any other provisioner has parameters of its own, such as adminSecretName and adminSecretNamespace.
	fields := map[string]any{}
	for key, value := range parameters {
		fields[key] = value
	}
	for _, link := range byShape("", fields) {
		if link.Certain && link.kind == apiclient.Secrets.Kind {
			secrets = append(secrets, types.NamespacedName{Namespace: cmp.Or(link.Namespace, metav1.NamespaceDefault), Name: link.Name})
		}
	}
	return secrets
}

func ifNamed(namespace, name string) []types.NamespacedName {
	if name == "" {
		return nil
	}
	return []types.NamespacedName{{Namespace: namespace, Name: name}}
}

// AwaitsReclaim reports whether such a volume has lost its claim.
func AwaitsReclaim(volume corev1.PersistentVolume) bool {
	released := volume.Status.Phase == corev1.VolumeReleased || volume.Status.Phase == corev1.VolumeFailed
	return released && IsDeletedWithClaim(volume)
}
