// Package simulate stands in for the parts of a cluster that a bare control
// plane lacks: a [Kubelet] with its scheduler, and an [Operator].
//
// Both are simulated. No container runs, no image is pulled, and nothing is
// contacted but the API server. What they write there (statuses, reasons and
// events) follows the real components, since that is all a client can see.
package simulate
