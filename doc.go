// Package kubegone is the vocabulary of a library that deletes Kubernetes
// objects within one deadline. Either they are gone, or a typed error says why
// not, down to the thing that has to change.
//
// A [Client] reaches one cluster and a [Target] says what to act on. The verbs
// live in their own packages: delete, wait, explain, preflight and finalizer.
// Each returns a [Result], beside an error too, with a [Row] for every object.
//
// Every call returns by the earlier of its context's deadline and its Timeout
// option, or after [DefaultTimeout] when it has neither. The library never
// logs, prints or exits.
package kubegone

import "time"

// DefaultTimeout bounds a call that has neither a context deadline nor a
// Timeout. No value means "forever".
const DefaultTimeout = 5 * time.Minute
