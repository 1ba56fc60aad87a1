// Package manifest turns YAML and JSON into targets, without asking a cluster.
//
// It reads manifests as people have them: several YAML documents, empty ones
// among them; JSON objects, one after another or in an array; a List or a typed
// list; the output of "helm get manifest" or "kubectl get -o yaml"; any line
// ending; UTF-8, or UTF-16 with a byte-order mark.
//
// It does not guess. If any document leaves doubt about which object it means,
// the call returns no documents and an error that wraps
// [kubegone.ErrInvalidInput] and gives the file, the line and the cause. No error
// quotes the data of a Secret.
//
// # Limits
//
// One call reads at most 64 MiB, and YAML aliases may add as much again. Values
// may nest 500 deep. One document, a List included, may hold about four million
// lines and entries. Input past a limit is refused before it is expanded.
package manifest
