package explain_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestAdmissionRefusesTheDelete(t *testing.T) {
	s := newScene(t)
	s.Apply(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: records}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: clerk}}`)

	s.DeadWebhook("secret", "DELETE")
	s.explains("secret/key", `
		NotRequested secret/key
		  WebhookUnavailable validatingwebhookconfiguration/*: so its deletion fails
		    WebhookUnavailable service/dead-backend: has no ready endpoints`)

	s.Webhook("serviceaccount", "DELETE", func(*admissionv1.AdmissionRequest) error { return errors.New("ask payroll first") })
	s.explains("serviceaccount/clerk", `
		NotRequested serviceaccount/clerk
		  AdmissionDenied validatingwebhookconfiguration/*: refuses its deletion: ask payroll first`)

	policy := s.DenyByPolicy("configmap", "DELETE", "records are retained")
	s.explains("configmap/records", `
		NotRequested configmap/records
		  AdmissionDenied validatingadmissionpolicy/`+policy+`: refuses its deletion: records are retained`)
}

func TestAdmissionRefusesTheNamespaceControllersDelete(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}}`)
	s.DenyByPolicy("secret", "DELETE", "keys are retained")
	s.Delete("namespace/$NS")

	// A guess, since a policy may treat the controller otherwise than the caller.
	s.explains("namespace/$NS", `
		ContentRemaining namespace/$NS: still holds 1 secret
		  ContentRemaining secret/key
		    AdmissionDenied validatingadmissionpolicy/* (inferred): refuses the deletion of secrets: keys are retained`)
}

func TestAdmissionRefusesTheGarbageCollectorsDelete(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}`)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, ` + s.ownedBy("configmap/owner") + `}}`)
	s.DeadWebhook("secret", "DELETE")
	s.deleteBy(metav1.DeletePropagationForeground, "configmap/owner")

	s.explains("configmap/owner", `
		DependentsRemaining configmap/owner
		  DependentsRemaining secret/key
		    WebhookUnavailable validatingwebhookconfiguration/*: the deletion of secrets
		      WebhookUnavailable service/dead-backend`)
}

func TestAdmissionRefusesTheFinalizersRemoval(t *testing.T) {
	s := newScene(t)
	s.held("rates", "wedge-operator")
	webhook := s.DeadWebhook("configmap", "UPDATE")
	s.Delete("configmap/rates")

	result := s.explains("configmap/rates", `
		FinalizerPending configmap/rates
		  WebhookUnavailable validatingwebhookconfiguration/*: the update that removes the finalizer
		    WebhookUnavailable service/dead-backend
		  ControllerMissing (inferred)`)
	s.names(result, "no running pod answers for webhook "+webhook)
	if strings.Contains(expect.Text(result), "kubegone release") {
		t.Error("it offers a release, which the webhook would refuse too")
	}

	s.lastResort(result)
	s.lastResort(s.explains("configmap/rates", `
		FinalizerPending configmap/rates
		  ControllerMissing (inferred)`))
	s.AwaitGone("configmap/rates")
}

func TestWebhookThatHangs(t *testing.T) {
	s := newScene(t)
	s.held("rates", "wimble-operator")
	s.Delete("configmap/rates")
	s.Webhook("configmap", "UPDATE", func(*admissionv1.AdmissionRequest) error {
		<-t.Context().Done()
		return nil
	})

	s.explains("configmap/rates", `
		FinalizerPending configmap/rates
		  WebhookUnavailable validatingwebhookconfiguration/* (inferred): may hang
		  ControllerMissing (inferred)`)
}

func TestSchemaThatMakesEveryUpdateInvalid(t *testing.T) {
	s := newScene(t)
	s.CRD("Yoke", kubetest.Namespaced)
	s.Delete(s.instance("Yoke", "main", "yoke-operator"))
	s.Patch("crd/yokes.$GROUP", `
spec:
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-validations: [{rule: self.metadata.name != oldSelf.metadata.name, message: nothing satisfies this}]`)

	s.explains("yoke.$GROUP/main", `
		FinalizerPending yoke/main
		  AdmissionDenied yoke/main: fails validation, so the update that removes the finalizer is refused*nothing satisfies this
		  ControllerMissing (inferred)`)

	s.Patch("crd/yokes.$GROUP", `{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	s.explains("yoke.$GROUP/main", `
		FinalizerPending yoke/main
		  ControllerMissing (inferred)`)
}

func TestMutatingWebhookThatMakesEveryUpdateInvalid(t *testing.T) {
	s := newScene(t)
	s.pod("web", `""`, `nodeSelector: {gpu: "yes"}`)
	s.AddFinalizer("pod/web", "$GROUP/drain", "zester-operator")
	s.Delete("pod/web")
	injector := httptest.NewTLSServer(http.HandlerFunc(injectSidecar))
	t.Cleanup(injector.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: injector.Certificate().Raw})
	s.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: inject.$GROUP
  clientConfig: {url: %q, caBundle: %s}
  rules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  admissionReviewVersions: [v1]
  sideEffects: None`, injector.URL, base64.StdEncoding.EncodeToString(authority)))
	t.Cleanup(func() { s.Delete("mutatingwebhookconfiguration/$NS") })

	s.suggests(s.explains("pod/web", `
		FinalizerPending pod/web
		  AdmissionDenied pod/web: may not add or remove containers*mutatingwebhookconfiguration/$NS
		  ControllerMissing (inferred)`), "kubectl describe mutatingwebhookconfiguration.admissionregistration.k8s.io/$NS")
}

func injectSidecar(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy"}}]`),
	}
	_ = json.NewEncoder(w).Encode(review) // if the API server has hung up, there is nobody to tell
}
