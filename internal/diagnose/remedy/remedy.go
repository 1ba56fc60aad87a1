// Package remedy builds remedies. Each has one command, which is rendered from its data.
package remedy

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Harmless is the risk of a command that changes nothing.
const Harmless = "None: it only reads."

func of(advice, risk string, action kubegone.Action) kubegone.Remedy {
	return kubegone.Remedy{Text: advice, Command: action.String(), Risk: risk, Action: &action}
}

// Run returns a remedy whose command is the words.
func Run(advice, risk string, words ...string) kubegone.Remedy {
	return of(advice, risk, kubegone.Action{Program: words[:1], Args: words[1:]})
}

// On returns a remedy that applies a command, such as "kubectl patch", to ref.
func On(advice, risk, command string, ref kubegone.Ref, flags ...string) kubegone.Remedy {
	program, verb, _ := strings.Cut(command, " ")
	return of(advice, risk, kubegone.Action{Program: []string{program}, Verb: verb, Objects: []kubegone.Ref{ref}, Args: flags})
}

// Look returns a remedy whose command only reads.
func Look(advice string, words ...string) kubegone.Remedy {
	return of(advice, Harmless, kubegone.Action{Program: words[:1], Verb: words[1], Args: words[2:]})
}

// CanI returns a remedy that begins with the caller's permissions in a namespace.
func CanI(advice, namespace string) kubegone.Remedy {
	return Look(advice, append([]string{"kubectl", "auth", "can-i", "--list"}, In(namespace)...)...)
}

// Describe returns a remedy that begins with a closer look at ref.
func Describe(advice string, ref kubegone.Ref) kubegone.Remedy {
	return On(advice, Harmless, "kubectl describe", ref)
}

// Why returns a remedy that begins with an explanation of ref.
func Why(advice string, ref kubegone.Ref, flags ...string) kubegone.Remedy {
	return On(advice, Harmless, "kubegone why", ref, flags...)
}

// Logs returns a remedy that begins with the logs of a pod or workload.
func Logs(advice string, ref kubegone.Ref, flags ...string) kubegone.Remedy {
	return On(advice, Harmless, "kubectl logs", ref, append(flags, "--tail=100")...)
}

// Events returns a remedy that begins with the events of ref, which outlive it.
func Events(advice string, ref kubegone.Ref) kubegone.Remedy {
	return Look(advice, slices.Concat([]string{"kubectl", "get", "events"}, In(ref.Namespace), []string{"--field-selector=involvedObject.name=" + ref.Name})...)
}

// Wait returns the remedy for something that passes by itself.
func Wait(advice string, ref kubegone.Ref, flags ...string) kubegone.Remedy {
	return On(advice, Harmless, "kubegone wait", ref, flags...)
}

// Delete returns a remedy that deletes ref.
func Delete(advice string, ref kubegone.Ref, risk string, flags ...string) kubegone.Remedy {
	return DeleteAll(advice, []kubegone.Ref{ref}, risk, flags...)
}

// DeleteAll is like [Delete], for objects of one namespace and cluster-scoped ones.
func DeleteAll(advice string, objects []kubegone.Ref, risk string, flags ...string) kubegone.Remedy {
	return of(advice, risk, kubegone.Action{Program: []string{"kubegone"}, Verb: "delete", Objects: objects, Args: flags})
}

// Patch returns a remedy that sends ref a merge patch.
func Patch(advice string, ref kubegone.Ref, risk, patch string) kubegone.Remedy {
	return On(advice, risk, "kubectl patch", ref, "--type=merge", "--patch="+patch)
}

// Nudge returns a remedy that makes the controller of ref look at it again. The
// value is the time, since setting the same one twice would change nothing.
func Nudge(advice string, ref kubegone.Ref, now time.Time) kubegone.Remedy {
	return On(advice, "None: it only sets an annotation.", "kubectl annotate", ref, "--overwrite", wellknown.NudgeAnnotation+"="+now.UTC().Format(time.RFC3339))
}

// Retain returns the remedy that keeps a volume's data when its claim goes.
func Retain(volume string) kubegone.Remedy {
	return On("To keep the data, have the volume retained first.", "The disk stays, and is paid for, until somebody deletes it.",
		"kubectl patch", refs.To(apiclient.PVs, "", volume), `--patch={"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)
}

// Release returns the remedy for a finalizer that nobody will remove.
func Release(catalog *wellknown.Catalog, ref kubegone.Ref, finalizer string, flags ...string) *kubegone.Remedy {
	risk, flags := catalog.Finalizer(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, finalizer).Risk(), append([]string{"--finalizer=" + finalizer}, flags...)
	if refs.Is(ref, apiclient.Secrets) { // which is saved only in a folder that is named
		risk, flags = risk+" The Secret is saved, with its data, in the folder released-secrets.", append(flags, "--backup=released-secrets")
	}
	return ptr.To(On("If the cleanup can never run, do it by hand and release the finalizer.", risk, "kubegone release", ref, flags...))
}

// Names reports whether a remedy's command needs an object to exist.
func Names(r kubegone.Remedy, ref kubegone.Ref) bool {
	return r.Action != nil && slices.Contains(r.Action.Objects, ref)
}

// In returns the flag for a namespace, or nothing for none.
func In(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return []string{"-n", namespace}
}
