package cache

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is a status condition of any kind.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Registration is the few fields that are read of an object which extends the API server:
// a CRD, an APIService, or a webhook configuration of either kind.
type Registration struct {
	metav1.ObjectMeta `json:"metadata"`
	Webhooks          []admissionv1.ValidatingWebhook `json:"webhooks"`
	Spec              struct {
		Group string `json:"group"`
		// Version and Service are an APIService's.
		Version string                        `json:"version"`
		Service *admissionv1.ServiceReference `json:"service"`
		// Scope, Versions and Conversion are a CRD's.
		Scope      string       `json:"scope"`
		Versions   []crdVersion `json:"versions"`
		Conversion struct {
			Webhook struct {
				ClientConfig admissionv1.WebhookClientConfig `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
	Status struct {
		Conditions []Condition `json:"conditions"`
	} `json:"status"`
}

type crdVersion struct {
	Served bool `json:"served"`
}

// established reports whether the server has ever served a CRD's kind.
func (r *Registration) established() bool {
	return slices.ContainsFunc(r.Status.Conditions, func(c Condition) bool { return c.Type == "Established" && c.Status == "True" })
}

func (r *Registration) servesAVersion() bool {
	return slices.Contains(r.Spec.Versions, crdVersion{Served: true})
}

// Converter returns the Service behind a CRD's conversion webhook, or nil.
func (r *Registration) Converter() *admissionv1.ServiceReference {
	return r.Spec.Conversion.Webhook.ClientConfig.Service
}
