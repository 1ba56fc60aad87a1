package kubetest

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// DeadService is the Service, in the test's namespace and without endpoints,
// behind DeadWebhook and DeadAPIService.
const DeadService = "dead-backend"

// DeadWebhook makes an operation on a kind in the test's namespace fail, since
// a validating webhook must be asked and has no endpoints. It returns the name
// of the ValidatingWebhookConfiguration, which is also that of its one webhook.
func (e *Env) DeadWebhook(kindName string, operation Operation) string {
	e.t.Helper()
	return e.webhook(kindName, operation, admissionregistrationv1.WebhookClientConfig{Service: e.deadService()})
}

// Webhook is like DeadWebhook, but the webhook is live, on loopback. It denies
// a request if admit returns an error. Dry runs reach admit too.
func (e *Env) Webhook(kindName string, operation Operation, admit func(*admissionv1.AdmissionRequest) error) string {
	e.t.Helper()
	server := httptest.NewUnstartedServer(admissionHandler(admit))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	e.t.Cleanup(server.Close)
	return e.webhook(kindName, operation, admissionregistrationv1.WebhookClientConfig{
		URL:      &server.URL,
		CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	})
}

func admissionHandler(admit func(*admissionv1.AdmissionRequest) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
			return
		}
		response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if err := admit(review.Request); err != nil {
			response.Allowed, response.Result = false, &metav1.Status{Message: err.Error()}
		}
		w.Header().Set("Content-Type", "application/json")
		// If the API server has hung up, there is nobody to tell.
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
	}
}

func (e *Env) webhook(kindName string, operation Operation, backend admissionregistrationv1.WebhookClientConfig) string {
	e.t.Helper()
	name := "hook-" + randomSuffix() + "." + e.Group
	const common = `admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail, namespaceSelector: ` + ownNamespace
	hook := fmt.Sprintf(`{name: %s, clientConfig: %s, rules: [%s], %s}`,
		name, e.json(backend), e.admissionRule(kindName, operation), common)
	probe := fmt.Sprintf(`{name: probe.%[1]s, objectSelector: {matchLabels: {probe: %[1]s}}, rules: [{%[2]s}], %[3]s,
  clientConfig: {service: {namespace: $NS, name: no-such-service}}}`, name, probeRule, common)
	apply := func(hooks ...string) {
		e.t.Helper()
		e.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %s}
webhooks: [%s]
`, name, strings.Join(hooks, ", ")))
	}
	apply(hook, probe)
	// Left behind, the configuration would point at a port that others may get.
	e.t.Cleanup(func() {
		err := e.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(e.ctx, name, metav1.DeleteOptions{})
		if !apierrors.IsNotFound(err) {
			e.must(err, "removing webhook "+name)
		}
	})
	e.awaitProbeRefused(name)
	apply(hook)
	return name
}

// DeadAPIService registers an aggregated API that has no endpoints, and returns
// the name of its APIService, v1.metrics.$GROUP. That breaks discovery and holds
// every terminating namespace, so the Env must be Dedicated.
func (e *Env) DeadAPIService() string {
	e.t.Helper()
	e.needDedicated("DeadAPIService")
	name := e.Apply(fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.$GROUP}
spec: {group: metrics.$GROUP, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: %s}
`, e.json(e.deadService())))[0].GetName()
	e.Await(name+" to be unavailable", func() bool {
		conditions, _, _ := unstructured.NestedSlice(e.Get("apiservice/"+name).Object, "status", "conditions")
		_, _, err := e.Clientset.Discovery().ServerGroupsAndResources()
		return len(conditions) > 0 && err != nil
	})
	return name
}

func (e *Env) deadService() *admissionregistrationv1.ServiceReference {
	e.t.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 443}]}}`, DeadService))
	e.Await("the empty endpoints of "+DeadService, func() bool { return e.Exists("endpoints/" + DeadService) })
	return &admissionregistrationv1.ServiceReference{Namespace: e.Namespace, Name: DeadService}
}
