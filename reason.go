package kubegone

// Reason is the machine-readable cause of a [Blocker] or [Finding]. Later
// releases may add reasons.
type Reason string

// Reasons about finalizers.
const (
	// ReasonFinalizerPending is a finalizer that has not been removed yet.
	ReasonFinalizerPending Reason = "FinalizerPending"
	// ReasonCleanupFailing is a controller that reports an error.
	ReasonCleanupFailing Reason = "CleanupFailing"
	// ReasonControllerMissing is a finalizer whose controller was not found.
	ReasonControllerMissing Reason = "ControllerMissing"
	// ReasonControllerNotReady is a controller with no ready pod.
	ReasonControllerNotReady Reason = "ControllerNotReady"
	// ReasonControllerForbidden is a controller that may not remove its finalizer.
	ReasonControllerForbidden Reason = "ControllerForbidden"
	// ReasonControllerInUse is a controller that objects outside the set still need.
	ReasonControllerInUse Reason = "ControllerInUse"
	// ReasonInUse is an object that refers to one whose finalizer waits for its users.
	ReasonInUse Reason = "InUse"
	// ReasonCleanupSkipped is an object that goes without its cleanup, because it
	// is suspended or its finalizer is released.
	ReasonCleanupSkipped Reason = "CleanupSkipped"
)

// Reasons about containers and owners.
const (
	// ReasonContentRemaining is a namespace that is not empty yet.
	ReasonContentRemaining Reason = "ContentRemaining"
	// ReasonInstancesRemaining is a CRD that still has instances.
	ReasonInstancesRemaining Reason = "InstancesRemaining"
	// ReasonDependentsRemaining is an owner that waits for the garbage collector.
	ReasonDependentsRemaining Reason = "DependentsRemaining"
	// ReasonOwnerRemaining is a dependent that is not deleted until its owner is gone.
	ReasonOwnerRemaining Reason = "OwnerRemaining"
	// ReasonRecreated is an object that something puts back.
	ReasonRecreated Reason = "Recreated"
	// ReasonLeftBehind is an object that outlives the release or manifest that made it.
	ReasonLeftBehind Reason = "LeftBehind"
	// ReasonNamespaceMissing is an object whose namespace does not exist.
	ReasonNamespaceMissing Reason = "NamespaceMissing"
	// ReasonNamespaceTerminating is a namespace that accepts no new objects.
	ReasonNamespaceTerminating Reason = "NamespaceTerminating"
	// ReasonControlPlanePending is work that Kubernetes' own controllers have yet to do.
	ReasonControlPlanePending Reason = "ControlPlanePending"
)

// Reasons about storage.
const (
	// ReasonVolumeInUse is a claim that a pod or snapshot still uses.
	ReasonVolumeInUse Reason = "VolumeInUse"
	// ReasonVolumeBound is a volume that is bound to a claim.
	ReasonVolumeBound Reason = "VolumeBound"
	// ReasonVolumeReleased is a volume whose claim has gone, and whose disk has yet to be deleted.
	ReasonVolumeReleased Reason = "VolumeReleased"
	// ReasonVolumeAttached is a volume that is attached to a node.
	ReasonVolumeAttached Reason = "VolumeAttached"
	// ReasonDataLoss is a volume whose data goes with its claim.
	ReasonDataLoss Reason = "DataLoss"
)

// Reasons about pods that are stopping.
const (
	// ReasonGracePeriod is a pod that is still within its time to stop.
	ReasonGracePeriod Reason = "GracePeriod"
	// ReasonNodeUnreachable is a node that is missing or has stopped reporting.
	ReasonNodeUnreachable Reason = "NodeUnreachable"
	// ReasonEvictionBlocked is a pod that a PodDisruptionBudget keeps on a node that
	// is being drained.
	ReasonEvictionBlocked Reason = "EvictionBlocked"
	// ReasonKubeletFailing is a live node that has not stopped a pod in time.
	ReasonKubeletFailing Reason = "KubeletFailing"
)

// Reasons about workloads that have to run.
const (
	// ReasonJobPending is a Job that has not finished.
	ReasonJobPending Reason = "JobPending"
	// ReasonJobFailed is a Job that failed, vanished or cannot create its pods.
	ReasonJobFailed Reason = "JobFailed"
	// ReasonUnschedulable is a pod that no node takes.
	ReasonUnschedulable Reason = "Unschedulable"
	// ReasonContainerFailing is a container that crashes or cannot be created.
	ReasonContainerFailing Reason = "ContainerFailing"
	// ReasonImagePullFailing is an image that cannot be pulled.
	ReasonImagePullFailing Reason = "ImagePullFailing"
	// ReasonPullSecretMissing is a pull secret that does not exist.
	ReasonPullSecretMissing Reason = "PullSecretMissing"
	// ReasonPullSecretInvalid is a pull secret that is malformed or is rejected by
	// the registry, or that was to be tried on an image that it does not cover.
	ReasonPullSecretInvalid Reason = "PullSecretInvalid"
	// ReasonReferenceMissing is a ServiceAccount, Secret or other object that a pod
	// or a cleanup needs, and that does not exist.
	ReasonReferenceMissing Reason = "ReferenceMissing"
)

// Reasons given by a registry.
const (
	// ReasonImageAccessDenied is an accepted login that may not read the image.
	ReasonImageAccessDenied Reason = "ImageAccessDenied"
	// ReasonImageNotFound is a repository, tag or digest that does not exist.
	ReasonImageNotFound Reason = "ImageNotFound"
	// ReasonRegistryRateLimited is a registry that asks for fewer requests.
	ReasonRegistryRateLimited Reason = "RegistryRateLimited"
	// ReasonRegistryUnreachable is a registry that gave no usable answer.
	ReasonRegistryUnreachable Reason = "RegistryUnreachable"
)

// Reasons about the API.
const (
	// ReasonServerUnreachable is an API server that gave no usable answer.
	ReasonServerUnreachable Reason = "ServerUnreachable"
	// ReasonThrottled is an API server that is too busy for the caller, and answers 429.
	ReasonThrottled Reason = "Throttled"
	// ReasonAccessLost is a caller whose permissions went with the namespace that it
	// was waiting for, so that it cannot see the end.
	ReasonAccessLost Reason = "AccessLost"
	// ReasonUnauthorized is credentials that were rejected or could not be had.
	ReasonUnauthorized Reason = "Unauthorized"
	// ReasonForbidden is a request that the caller has no right to make.
	ReasonForbidden Reason = "Forbidden"
	// ReasonKindNotServed is a kind that the cluster does not have.
	ReasonKindNotServed Reason = "KindNotServed"
	// ReasonAPIUnavailable is an aggregated API that is down.
	ReasonAPIUnavailable Reason = "APIUnavailable"
	// ReasonConversionFailing is a CRD whose conversion webhook fails.
	ReasonConversionFailing Reason = "ConversionFailing"
	// ReasonUnreadable is stored data that the server cannot decode or decrypt.
	ReasonUnreadable Reason = "Unreadable"
	// ReasonWebhookUnavailable is an admission webhook that cannot be called.
	ReasonWebhookUnavailable Reason = "WebhookUnavailable"
	// ReasonAdmissionDenied is a webhook, policy or validation that says no.
	ReasonAdmissionDenied Reason = "AdmissionDenied"
)

// Reasons about the call itself.
const (
	// ReasonProtected is an object with a keep marker, or one that may never be deleted.
	ReasonProtected Reason = "Protected"
	// ReasonPolicyConflict is an option that cannot mean what it says for this target.
	ReasonPolicyConflict Reason = "PolicyConflict"
	// ReasonNotInPlan is an object that would be destroyed, and that the approved plan
	// does not list.
	ReasonNotInPlan Reason = "NotInPlan"
	// ReasonManifestMismatch is a manifest that is empty, or whose objects seem to
	// be in another namespace than the one that it was given.
	ReasonManifestMismatch Reason = "ManifestMismatch"
	// ReasonStillNeeded is an object held back for one that has to go before it.
	ReasonStillNeeded Reason = "StillNeeded"
	// ReasonDeadlineTooShort is a deletion that takes longer than the call may.
	ReasonDeadlineTooShort Reason = "DeadlineTooShort"
	// ReasonCheckFailed is a preflight check that could not look. It refuses only if
	// the check fails closed, or has panicked.
	ReasonCheckFailed Reason = "CheckFailed"
	// ReasonNotRequested is an object that nobody has deleted.
	ReasonNotRequested Reason = "NotRequested"
	// ReasonUnknown is a cause that could not be found.
	ReasonUnknown Reason = "Unknown"
)
