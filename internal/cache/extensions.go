package cache

import (
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are the few fields that are read of kinds whose Go types live outside
// k8s.io/api, or that come in two near-identical kinds.

var errNoVersion = errors.New("the CRD serves no version, so its instances cannot be listed")

// Condition is a status condition of any kind.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// CRD is a CustomResourceDefinition.
type CRD struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Versions []struct {
			Served bool `json:"served"`
		} `json:"versions"`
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

// Established reports whether the server has ever served the CRD's kind.
func (c *CRD) Established() bool {
	return slices.ContainsFunc(c.Status.Conditions, func(c Condition) bool { return c.Type == "Established" && c.Status == "True" })
}

func (c *CRD) servesAVersion() bool {
	for _, version := range c.Spec.Versions {
		if version.Served {
			return true
		}
	}
	return false
}

// Converter returns the Service behind the conversion webhook, or nil.
func (c *CRD) Converter() *admissionv1.ServiceReference {
	return c.Spec.Conversion.Webhook.ClientConfig.Service
}

// APIService is the registration of an aggregated API.
type APIService struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Group   string                        `json:"group"`
		Version string                        `json:"version"`
		Service *admissionv1.ServiceReference `json:"service"`
	} `json:"spec"`
	Status struct {
		Conditions []Condition `json:"conditions"`
	} `json:"status"`
}

// Webhooks is a validating or a mutating webhook configuration.
type Webhooks struct {
	metav1.ObjectMeta `json:"metadata"`
	Webhooks          []admissionv1.ValidatingWebhook `json:"webhooks"`
}
