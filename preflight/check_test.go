package preflight_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/preflight"
)

func extra(name string, run func(context.Context, *preflight.Set) ([]kubegone.Finding, error)) preflight.Checks {
	return preflight.Checks{Extra: []preflight.Check{{Name: name, Run: run}}}
}

func TestOwnCheckSeesTheWholeSetAndCanRefuse(t *testing.T) {
	c := admin(t)
	c.Apply(web)
	c.AwaitRunning("app=web", 2)
	checks := extra("running", func(ctx context.Context, set *preflight.Set) ([]kubegone.Finding, error) {
		var findings []kubegone.Finding
		for _, object := range set.Objects() {
			if object.Ref.Kind != "Pod" {
				continue
			}
			var pod corev1.Pod
			if err := set.Get(ctx, object.Ref, &pod); err != nil {
				return nil, err
			}
			findings = append(findings, kubegone.Finding{
				Severity: kubegone.SeverityBlocking, Reason: "Busy", Object: object.Ref, Message: "is a " + string(object.Role) + " and " + string(pod.Status.Phase),
				Remedy: kubegone.Remedy{Text: "Drain it.", Command: "kubectl get pods", Risk: "None."},
			})
		}
		if err := set.Get(ctx, kubegone.Ref{Kind: "Secret", Namespace: c.Namespace, Name: "absent"}, &corev1.Secret{}); !apierrors.IsNotFound(err) {
			t.Errorf("reading what does not exist gives %v, want a not-found", err)
		}
		return findings, nil
	})

	result := c.with(preflight.Options{Checks: checks}).refuses(`
		Blocking Busy pod/web-*: is a Dependent and Running
		Blocking Busy pod/web-*: is a Dependent and Running`, "deployment/web")

	if got := result.Findings[0].Check; got != "running" {
		t.Errorf("the finding is from the check %q", got)
	}
	result, err := kdelete.Objects(t.Context(), c.client, c.targets("deployment/web"), kdelete.Options{Checks: checks})
	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestChecksRunAtOnce(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	meeting := make(chan struct{})
	meet := func(ctx context.Context, _ *preflight.Set) ([]kubegone.Finding, error) {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		case <-ctx.Done():
		}
		return nil, ctx.Err()
	}

	c.with(preflight.Options{Checks: preflight.Checks{Extra: []preflight.Check{{Name: "one", Run: meet}, {Name: "other", Run: meet}}}}).passes("configmap/settings")
}

func TestCheckThatCannotLookRefusesNothing(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	checks := extra("backups", func(context.Context, *preflight.Set) ([]kubegone.Finding, error) {
		return nil, errors.New("the backup service is down")
	})
	const said = "Warning CheckFailed: the backup service is down"

	c.with(preflight.Options{Checks: checks, Strict: true}).run(c.targets("configmap/settings"), kubegone.StatusDone, said)

	result, err := kdelete.Objects(t.Context(), c.client, c.targets("configmap/settings"), kdelete.Options{Checks: checks, Strict: true})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, said)
}

func TestPreflightThatIsCutShortIsNoPass(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	checks := extra("interrupted", func(ctx context.Context, _ *preflight.Set) ([]kubegone.Finding, error) {
		cancel()
		return nil, ctx.Err()
	})
	checks.Only = []string{"interrupted"}

	result, err := preflight.Run(ctx, c.client, c.targets("configmap/settings"), preflight.Options{Checks: checks})

	expect.Status(t, result, err, kubegone.StatusUnverified)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not say that the call was cancelled", err)
	}
}

func TestSkipAndOnly(t *testing.T) {
	c := admin(t)
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {kubegone/keep: "true"}, labels: {kustomize.toolkit.fluxcd.io/name: shop}}}`)
	const kept, recreated = "Blocking Protected configmap/settings", "Warning Recreated configmap/settings"
	choosing := func(checks preflight.Checks) caller { return c.with(preflight.Options{Checks: checks}) }

	c.refuses(kept+"\n"+recreated, "configmap/settings")
	choosing(preflight.Checks{Skip: []string{"keep"}}).refuses(kept+"\n"+recreated, "configmap/settings")
	choosing(preflight.Checks{Skip: []string{"recreated"}}).refuses(kept, "configmap/settings")
	choosing(preflight.Checks{Only: []string{"recreated"}, Skip: []string{"recreated"}}).refuses(kept, "configmap/settings")
	choosing(preflight.Checks{Only: []string{"rights"}}).refuses(kept, "configmap/settings")
}

func TestBadChoiceOfChecks(t *testing.T) {
	nothing := func(context.Context, *preflight.Set) ([]kubegone.Finding, error) { return nil, nil }
	for name, checks := range map[string]preflight.Checks{
		"unknown name to skip": {Skip: []string{"kep"}},
		"unknown name to run":  {Only: []string{"kep"}},
		"no name":              extra("", nothing),
		"no function":          extra("mine", nil),
		"a built-in's name":    extra("keep", nothing),
	} {
		if err := checks.Validate(); !errors.Is(err, kubegone.ErrInvalidInput) {
			t.Errorf("%s: got %v, want invalid input", name, err)
		}
	}
}

func TestEveryCheckIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../docs/protecting.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, check := range preflight.Builtin() {
		if !strings.Contains(string(page), "| `"+check.Name+"` |") {
			t.Errorf("docs/protecting.md has no row for the check %q", check.Name)
		}
	}
}

func TestHealthyApplicationGetsNoWarningAndNothingChanges(t *testing.T) {
	c := admin(t)
	operator := c.Operator(simulate.Operator{})
	c.adopted()
	c.awaitReady("$NS-system/deployment/widget-operator")
	const service = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`
	application := strings.Join([]string{web, service, settings, widget}, "\n---\n")
	c.Apply(application)
	c.AwaitRunning("app=web", 2)
	config, requests := c.Audited()
	c = c.as(config).with(preflight.Options{Strict: true})

	c.run(expect.Manifest(t, c.Namespace, c.Expand(application)), kubegone.StatusDone, "")
	c.passes("namespace/$NS")
	result := c.run(expect.Manifest(t, c.Namespace, c.Expand(operator.Manifest()+"---\n"+application)), kubegone.StatusDone, "")

	expect.Outcomes(t, result, map[string]kubegone.Outcome{"widget/main": kubegone.OutcomePlanned, "pod/web-*": kubegone.OutcomePlanned})
	if sent := requests(); len(sent.Writes()) > 0 || len(sent.DryRuns().Verb("delete")) == 0 || len(sent.DryRuns().Verb("patch")) == 0 {
		t.Errorf("want dry runs of deletes and of a finalizer's removal, and no write; got the dry runs %v and the writes %v", sent.DryRuns(), sent.Writes())
	}
}

func TestRefusedDeleteChangesNothing(t *testing.T) {
	c := admin(t)
	c.Operator(simulate.Operator{})
	c.adopted()
	c.Apply(web)
	c.DenyByPolicy("namespace", "DELETE", "there is a change freeze")
	config, requests := c.Audited()

	result, err := kdelete.Objects(t.Context(), expect.Client(t, config), c.targets("deployment/web", "namespace/$NS"), kdelete.Options{Nudge: true})

	expect.Status(t, result, err, kubegone.StatusRefused)
	if writes := requests().Writes(); len(writes) > 0 {
		t.Errorf("a refused delete sent %v", writes)
	}
}

func TestPredictionThatRunsOutOfTimeSaysSo(t *testing.T) {
	c := admin(t)
	c.pod("terminationGracePeriodSeconds: 5, nodeName: " + c.Node("edge", false))
	config := c.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, "/nodes/") {
				<-req.Context().Done()
				return nil, req.Context().Err()
			}
			return next.RoundTrip(req)
		})
	})
	opts := only("pods")
	opts.Timeout, opts.Strict = 20*time.Second, true

	result, err := preflight.Run(t.Context(), expect.Client(t, config), c.targets("pod/main"), opts)

	// The read gives up, or the check does: which comes first is not promised.
	expect.Status(t, result, err, kubegone.StatusDone)
	unseen := slices.ContainsFunc(result.Unseen, func(u kubegone.Unseen) bool { return u.Resource == "nodes" })
	if !unseen {
		expect.Findings(t, result.Findings, "Warning CheckFailed: ran out of its share of the time")
	}
}
