// Package remedy builds the commands that a cause suggests. Each is a single
// kubectl or kubegone command, with names from the cluster quoted and placed
// where they cannot be read as flags.
package remedy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Harmless is the risk of a command that changes nothing.
const Harmless = "None: it only reads."

// Look returns a remedy whose command only reads.
func Look(message string, words ...string) kubegone.Remedy {
	return kubegone.Remedy{Text: message, Command: text.Command(words...), Risk: Harmless}
}

// CanI returns a remedy that begins with the caller's permissions in a namespace.
func CanI(text, namespace string) kubegone.Remedy {
	return Look(text, slices.Concat([]string{"kubectl", "auth", "can-i", "--list"}, In(namespace))...)
}

// Describe returns a remedy that begins with a closer look at ref.
func Describe(text string, ref kubegone.Ref) kubegone.Remedy {
	return kubegone.Remedy{Text: text, Command: On("kubectl describe", ref), Risk: Harmless}
}

// Logs returns a remedy that begins with the logs of a pod or workload.
func Logs(text string, ref kubegone.Ref, flags ...string) kubegone.Remedy {
	return kubegone.Remedy{Text: text, Command: On("kubectl logs", ref, append(flags, "--tail=100")...), Risk: Harmless}
}

// Events returns a remedy that begins with the events of ref, which outlive it.
func Events(text string, ref kubegone.Ref) kubegone.Remedy {
	return Look(text, slices.Concat([]string{"kubectl", "get", "events"}, In(ref.Namespace), []string{"--field-selector=involvedObject.name=" + ref.Name})...)
}

// Wait returns the remedy for something that passes by itself.
func Wait(text string, ref kubegone.Ref) kubegone.Remedy {
	return kubegone.Remedy{Text: text, Command: On("kubegone wait", ref), Risk: Harmless}
}

// Delete returns a remedy that deletes ref.
func Delete(text string, ref kubegone.Ref, risk string, flags ...string) kubegone.Remedy {
	return kubegone.Remedy{Text: text, Command: On("kubegone delete", ref, flags...), Risk: risk}
}

// DeleteAll is like [Delete], for objects of one namespace and cluster-scoped ones.
func DeleteAll(advice string, objects []kubegone.Ref, risk string, flags ...string) kubegone.Remedy {
	words, namespace := []string{"kubegone", "delete"}, ""
	for _, ref := range objects {
		words, namespace = append(words, Type(ref)+"/"+ref.Name), cmp.Or(namespace, ref.Namespace)
	}
	return kubegone.Remedy{Text: advice, Command: text.Command(slices.Concat(words, In(namespace), flags)...), Risk: risk}
}

// Nudge returns a remedy that makes the controller of ref look at it again. The
// value is the time, since setting the same one twice would change nothing.
func Nudge(text string, ref kubegone.Ref) kubegone.Remedy {
	return kubegone.Remedy{
		Text:    text,
		Command: On("kubectl annotate", ref, "--overwrite", wellknown.NudgeAnnotation+"="+time.Now().UTC().Format(time.RFC3339)),
		Risk:    "None: it only sets an annotation.",
	}
}

// Retain returns the remedy that keeps a volume's data when its claim goes.
func Retain(volume string) kubegone.Remedy {
	return kubegone.Remedy{
		Text:    "To keep the data, have the volume retained first.",
		Command: On("kubectl patch", refs.To(apiclient.PVs, "", volume), `--patch={"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`),
		Risk:    "The disk stays, and is paid for, until somebody deletes it.",
	}
}

// Release returns the last resort for a finalizer that nobody will remove.
func Release(catalog *wellknown.Catalog, ref kubegone.Ref, finalizer string) *kubegone.Remedy {
	release := &kubegone.Remedy{
		Text:    "If the cleanup can never run, do it by hand and release the finalizer.",
		Command: On("kubegone release", ref, "--finalizer="+finalizer),
		Risk:    catalog.Finalizer(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, finalizer).Risk(),
	}
	if ref.Group == "" && ref.Kind == "Secret" { // which is saved only in a folder that is named
		release.Command += " --backup=released-secrets"
		release.Risk += " The Secret is saved, with its data, in the folder released-secrets."
	}
	return release
}

// On returns the command that applies verb, such as "kubectl get", to ref.
func On(verb string, ref kubegone.Ref, flags ...string) string {
	return text.Command(slices.Concat(strings.Fields(verb), []string{Type(ref) + "/" + ref.Name}, In(ref.Namespace), flags)...)
}

// Type returns a spelling of ref's kind that no other group's kind can answer to.
func Type(ref kubegone.Ref) string {
	kind := strings.ToLower(ref.Kind)
	if !strings.Contains(ref.Group, ".") {
		return kind // core, apps, batch and the like win over any custom kind
	}
	return kind + "." + ref.Group
}

// In returns the flag for a namespace, or nothing for none.
func In(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return []string{"-n", namespace}
}
