package preflight_test

import (
	"testing"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestWebhookThatWouldOutliveItsServer(t *testing.T) {
	c := admin(t).with(only("backends"))
	c.Apply(web)
	c.Apply(`{apiVersion: v1, kind: Service, metadata: {name: guard}, spec: {selector: {app: web}, ports: [{port: 443}]}}`)
	register := func(failurePolicy string) {
		c.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: guard.$GROUP,
  failurePolicy: ` + failurePolicy + `, rules: [{apiGroups: [$GROUP], apiVersions: ["*"], resources: ["*"], operations: [CREATE]}],
  sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: guard}}}]}`)
	}

	register("Fail")
	for _, server := range []string{"namespace/$NS", "service/guard", "deployment/web"} {
		c.warns("Warning WebhookUnavailable validatingwebhookconfiguration/$NS: service/guard", server)
	}
	c.passes("namespace/$NS", "validatingwebhookconfiguration/$NS")

	register("Ignore")
	c.passes("namespace/$NS")
}

func TestInstanceThatStandsForLiveWork(t *testing.T) {
	opts := only("recreated")
	opts.DeleteInstances = true
	c := admin(t).with(opts)
	c.CRD("Widget", kubetest.Namespaced)
	owner := c.Apply(web)[0]
	c.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main,
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true, uid: ` + string(owner.GetUID()) + `}]}}`)

	c.warns("Warning Recreated widget/main: stands for deployment/web", "crd/widgets.$GROUP")
	c.passes("crd/widgets.$GROUP", "deployment/web")
}

func TestContentThatItsManagerWouldPutBack(t *testing.T) {
	c := admin(t).with(only("recreated"))
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {kustomize.toolkit.fluxcd.io/name: shop}}}`)

	c.warns("Warning Recreated configmap/settings: Flux Kustomization shop", "namespace/$NS")
}
