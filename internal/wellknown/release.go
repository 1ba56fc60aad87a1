package wellknown

// Helm records on each object of a release which release that is.
const (
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// PreDeleteDoneAnnotation is set on the latest record of a Helm release once its
// pre-delete hooks have completed. It is a format: every later release has to read it.
const PreDeleteDoneAnnotation = "kubegone/pre-delete-hooks-done"

// ObjectsAnnotatedAnnotation is set on that record when an uninstall begins. It says whether
// the release's objects name it, since those that show this may have gone by the next run.
const ObjectsAnnotatedAnnotation = "kubegone/objects-annotated"
