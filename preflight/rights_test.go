package preflight_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/preflight"
)

func TestCallerWhoMayNotDelete(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	c = c.as(c.Account("reader", kubetest.Allow("get", "configmaps")))

	result := c.refuses("Blocking Forbidden configmap/settings: cannot delete", "configmap/settings")

	if err := expect.Row(t, result, "configmap/settings").Err; !apierrors.IsForbidden(err) {
		t.Errorf("the row's error is %v, want the server's own", err)
	}
}

func TestClientDryRunAsksAboutRightsWithoutADelete(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	reader := c.Account("reader", kubetest.Allow("get", "configmaps"))

	result, err := kdelete.Objects(t.Context(), expect.Client(t, reader), c.targets("configmap/settings"), kdelete.Options{DryRun: kdelete.DryRunClient})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking Forbidden configmap/settings")
	if sent := c.RequestsBy(reader).Verb("delete"); len(sent) > 0 {
		t.Errorf("sent %v", sent)
	}
}

func TestCallerWhoMayNotVerify(t *testing.T) {
	c := admin(t)
	c.Apply(settings)

	c.as(c.Account("blind", kubetest.Allow("delete", "configmaps"))).
		warns("Warning Forbidden configmap/settings: may be deleted but not read", "configmap/settings")
}

func TestAdmissionRefusesTheDelete(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		guard func(*kubetest.Env)
		want  string
	}{
		"policy": {
			func(env *kubetest.Env) { env.DenyByPolicy("configmap", "DELETE", "there is a change freeze") },
			"Blocking AdmissionDenied configmap/settings: there is a change freeze",
		},
		"webhook": {
			func(env *kubetest.Env) {
				env.Webhook("configmap", "DELETE", func(*admissionv1.AdmissionRequest) error { return errors.New("it is in use") })
			},
			"Blocking AdmissionDenied configmap/settings: it is in use",
		},
		"dead webhook": {
			func(env *kubetest.Env) { env.DeadWebhook("configmap", "DELETE") },
			"Blocking WebhookUnavailable configmap/settings: cannot be called",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := admin(t)
			c.Apply(settings)
			test.guard(c.Env)

			c.refuses(test.want, "configmap/settings")
		})
	}
}

func TestAdmissionWouldRefuseTheFinalizersRemoval(t *testing.T) {
	c := admin(t)
	c.Operator(simulate.Operator{})
	c.adopted()
	c.DenyByPolicy("widget", "UPDATE", "widgets are frozen")

	c.warns("Warning AdmissionDenied widget/main: removes the finalizer*widgets are frozen", "widgets.$GROUP/main")
}

func TestAdmissionWouldRefuseTheGarbageCollector(t *testing.T) {
	c := admin(t)
	c.Apply(web)
	c.AwaitRunning("app=web", 2)
	c.DenyByPolicy("pod", "DELETE", "pods are frozen")

	c.warns("Warning AdmissionDenied validatingadmissionpolicy/*: the deletion of pods: pods are frozen", "deployment/web")
}

// numbered creates objects of a core kind, and returns them as arguments.
func (c caller) numbered(kind string, count int) []string {
	c.t.Helper()
	args := make([]string, count)
	for i := range args {
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {name: n%d}}`, kind, i))
		args[i] = fmt.Sprintf("%s/n%d", kind, i)
	}
	return args
}

func TestOneProbeForEachKindAndNamespaceUnlessAGuardCanMatch(t *testing.T) {
	c := admin(t)
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`)
	targets := c.targets(slices.Concat(c.numbered("ConfigMap", 8), c.numbered("Secret", 8))...)
	for i := range 4 {
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: n%d, namespace: $NS-other}}`, i))
	}
	targets = append(targets, kubegone.Target{Type: "secrets", Namespace: c.Expand("$NS-other"), All: true})
	probes := func(configMaps, secrets int) {
		t.Helper()
		config, requests := c.Audited()
		c.as(config).run(targets, kubegone.StatusDone, "")
		sent := requests().DryRuns().Verb("delete")
		if len(sent.Resource("configmaps")) != configMaps || len(sent.Resource("secrets")) != secrets {
			t.Errorf("want %d probes of ConfigMaps and %d of Secrets, got %v", configMaps, secrets, sent)
		}
	}

	probes(1, 2)

	c.DenyByPolicy("configmap", "UPDATE", "this is not about deleting")
	c.Webhook("secret", "DELETE", func(*admissionv1.AdmissionRequest) error { return nil })
	probes(1, 8+1) // the webhook is for the test's own namespace
}

func TestGuardThatRefusesOneOfMany(t *testing.T) {
	c := admin(t)
	args := c.numbered("Secret", 8)
	c.Webhook("secret", "DELETE", func(request *admissionv1.AdmissionRequest) error {
		if request.Name == "n6" {
			return errors.New("not this one")
		}
		return nil
	})
	const want = "Blocking AdmissionDenied secret/n6: not this one"

	c.refuses(want, args...)
	// This caller cannot see that there is a webhook.
	c.as(c.Account("narrow", kubetest.Allow("get,list,delete", "secrets"))).refuses(want, args...)
}

func TestRightsByNameAreProbedForEachObject(t *testing.T) {
	c := admin(t)
	args := c.numbered("Secret", 6)
	byName := kubetest.Allow("delete", "secrets")
	byName.ResourceNames = []string{"n0", "n1", "n2", "n3", "n5"}
	webhooks := rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{"admissionregistration.k8s.io"}, Resources: []string{"*"}}
	account := c.ClusterAccount("named", kubetest.Allow("get,list", "secrets"), byName, webhooks)

	c.as(account).refuses("Blocking Forbidden secret/n4", args...)

	if sent := c.RequestsBy(account).DryRuns(); len(sent) != len(args) {
		t.Errorf("want a probe for each of %d objects, got %v", len(args), sent)
	}
}

func TestWhatMayNotBeReadIsListedAndRefusesNothing(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	c.AddFinalizer("configmap/settings", "$GROUP/backup", "backup-controller")

	result := c.as(c.Account("narrow", kubetest.Allow("get,delete", "configmaps"))).with(preflight.Options{Strict: true}).passes("configmap/settings")

	if !slices.ContainsFunc(result.Unseen, func(u kubegone.Unseen) bool {
		return u.Resource == "deployments" && u.Reason == kubegone.ReasonForbidden
	}) {
		t.Errorf("unseen = %v, want the Deployments among which the controller was looked for", result.Unseen)
	}
}
