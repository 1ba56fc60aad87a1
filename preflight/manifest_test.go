package preflight_test

import (
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/preflight"
)

const (
	// ownSettings has a name that no other test's namespace has.
	ownSettings    = `{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS}}`
	otherNamespace = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`
)

// manifest returns the targets of documents that are given a namespace.
func (c caller) manifest(namespace string, documents ...string) []kubegone.Target {
	c.t.Helper()
	return expect.Manifest(c.t, c.Expand(namespace), c.Expand(strings.Join(documents, "\n---\n")))
}

func TestAnEmptyManifestIsAWarning(t *testing.T) {
	c := admin(t)
	c.run(nil, kubegone.StatusDone, "Warning ManifestMismatch: empty")
	c.with(preflight.Options{Strict: true}).run(nil, kubegone.StatusRefused, "Warning ManifestMismatch: empty")
}

func TestAManifestInTheWrongNamespace(t *testing.T) {
	c := admin(t).with(preflight.Options{Strict: true})
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, annotations: {meta.helm.sh/release-namespace: $NS}}}`
	c.Apply(ownSettings + "\n---\n" + role + "\n---\n" + otherNamespace)

	c.run(c.manifest("$NS", ownSettings, role), kubegone.StatusDone, "")
	c.run(c.manifest("$NS-other", role), kubegone.StatusDone, "")
	c.run(c.manifest("$NS-other", ownSettings, role), kubegone.StatusRefused, "Warning ManifestMismatch clusterrole/$NS: release in namespace $NS")
	c.run(c.manifest("$NS-other", ownSettings), kubegone.StatusRefused, "Warning ManifestMismatch namespace/$NS-other: are in $NS")

	c.Delete("cm/$NS")
	c.run(c.manifest("$NS", ownSettings, role), kubegone.StatusDone, "")
}

func TestAMissingNamespaceIsAWarningUnlessItIsATarget(t *testing.T) {
	c := admin(t).with(preflight.Options{Strict: true})
	c.Apply(ownSettings)
	const missing = "Warning NamespaceMissing namespace/$NS-other"

	c.run([]kubegone.Target{{Type: "cm", Namespace: c.Namespace + "-other", Name: "a"}}, kubegone.StatusRefused, missing)
	c.run([]kubegone.Target{{Type: "cm", Namespace: c.Namespace + "-other", All: true}}, kubegone.StatusRefused, missing)
	c.run(c.manifest("$NS-other", otherNamespace, ownSettings), kubegone.StatusDone, "")
}
