// Package finalizer adds, runs and removes finalizers, so that the right one is
// the short one to write.
//
// [Cleanup.Reconcile] is a finalizer's whole life in one call at the top of a
// reconcile loop. [Add] and [Remove] are for a controller that has a life cycle
// of its own. [Release] is for the person on call: it takes a stuck finalizer
// off objects whose controller will never do so.
//
// The package fits controller-runtime and plain client-go alike. Add, Remove and
// Reconcile need permission to get and patch the object and what its tasks need, and
// no others. Package kubegonetest runs them on controller-runtime's fake client.
package finalizer
