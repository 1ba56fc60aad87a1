package wellknown

// ReleaseNamespaceAnnotation is where Helm records, on each object of a release,
// the namespace that the release was installed in.
const ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
