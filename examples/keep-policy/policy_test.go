package keeppolicy

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

//go:embed policy.yaml
var policy string

func TestMain(m *testing.M) { kubetest.Main(m) }

func TestTheMarkerHoldsAgainstEveryClient(t *testing.T) {
	env := kubetest.New(t)
	// Other tests share the cluster, and an older one has the policy as a beta.
	confined := strings.NewReplacer("kubegone-keep", env.Namespace, "admissionregistration.k8s.io/v1", env.Resource("validatingadmissionpolicy").GroupVersion().String())
	env.Apply(confined.Replace(policy) + "  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, excludeResourceRules: [{apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: [DELETE], scope: Cluster}]}\n")
	create := func(name, metadata string) {
		env.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}}", name, metadata))
	}
	create("owner", "")
	owned := fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]", env.Get("configmap/owner").GetUID())
	create("annotated", `annotations: {kubegone/keep: "true"}, `+owned)
	create("labelled", `labels: {kubegone/keep: ""}`)
	create("unmarked", `annotations: {kubegone/keep: "false"}, `+owned)
	configMaps := env.Clientset.CoreV1().ConfigMaps(env.Namespace)
	env.Await("the policy to deny", func() bool {
		err := configMaps.Delete(t.Context(), "annotated", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "remove the marker")
	})

	env.Delete("configmap/owner")
	env.AwaitGone("configmap/unmarked")
	env.Delete("namespace/$NS")
	env.Await("the namespace controller to be denied", func() bool {
		return strings.Contains(fmt.Sprint(env.Get("namespace/$NS").Object["status"]), "remove the marker")
	})

	for _, address := range []string{"configmap/annotated", "configmap/labelled"} {
		if !env.Exists(address) || env.Terminating(address) {
			t.Errorf("%s was deleted", address)
		}
		env.Patch(address, "{metadata: {labels: null, annotations: null}}")
	}
	env.AwaitGone("namespace/$NS")
}
