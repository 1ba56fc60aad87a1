package preflight_test

import (
	"errors"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/preflight"
)

const wipeImage = "registry.example.com/wipe:1.0"

// job returns a Job that runs an image, with more fields in its pod's spec.
func job(image, spec string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: wipe}, spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: wipe, image: "` + image + `"}], ` + spec + `}}}}`
}

func barePod(spec string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: wipe}, spec: {containers: [{name: wipe, image: "` + wipeImage + `"}], ` + spec + `}}`
}

// starts judges documents as workloads.
func (c caller) starts(opts preflight.WorkloadOptions, want kubegone.Status, outline string, documents ...string) *kubegone.Result {
	c.t.Helper()
	read, err := manifest.Read(strings.NewReader(c.Expand(strings.Join(documents, "\n---\n"))), "test.yaml", manifest.Options{})
	if err != nil {
		c.t.Fatal(err)
	}
	if opts.Namespace == "" {
		opts.Namespace = c.Namespace
	}
	result, err := preflight.Workload(c.t.Context(), c.client, read.Objects(), opts)
	expect.Status(c.t, result, err, want)
	expect.Findings(c.t, result.Findings, c.Expand(outline))
	return result
}

func (c caller) canStart(documents ...string) *kubegone.Result {
	c.t.Helper()
	return c.starts(preflight.WorkloadOptions{Strict: true}, kubegone.StatusDone, "", documents...)
}

func (c caller) cannotStart(outline string, documents ...string) {
	c.t.Helper()
	c.starts(preflight.WorkloadOptions{}, kubegone.StatusRefused, outline, documents...)
}

// mayNotStart expects findings that refuse only a strict call.
func (c caller) mayNotStart(outline string, documents ...string) {
	c.t.Helper()
	c.starts(preflight.WorkloadOptions{}, kubegone.StatusDone, outline, documents...)
	c.starts(preflight.WorkloadOptions{Strict: true}, kubegone.StatusRefused, outline, documents...)
}

func TestHealthyWorkloadPassesAndNothingChanges(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	config, requests := c.Audited()

	result := c.as(config).canStart(web, settings, job(wipeImage, `volumes: [{name: v, configMap: {name: settings}}]`))

	expect.Outcomes(t, result, map[string]kubegone.Outcome{"job/wipe": kubegone.OutcomePlanned})
	if sent := requests(); len(sent.Writes()) > 0 || len(sent.DryRuns()) != 3 {
		t.Errorf("want a dry run for each object and no write, got %v and %v", sent.DryRuns(), sent.Writes())
	}
}

func TestTypedWorkloads(t *testing.T) {
	c := admin(t)
	typed := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{GenerateName: "wipe-", Namespace: c.Namespace}}
	typed.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: "wiper", Containers: []corev1.Container{{Name: "wipe", Image: wipeImage}},
	}

	result, err := preflight.Workload(t.Context(), c.client, []runtime.Object{typed}, preflight.WorkloadOptions{})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking ReferenceMissing serviceaccount/wiper")
	if typed.Name != "" || typed.Kind != "" {
		t.Errorf("the caller's object was changed: %v", typed)
	}
	for _, bad := range []runtime.Object{nil, (*batchv1.Job)(nil), &batchv1.Job{}} {
		if _, err := preflight.Workload(t.Context(), c.client, []runtime.Object{bad}, preflight.WorkloadOptions{}); !errors.Is(err, kubegone.ErrInvalidInput) {
			t.Errorf("%v gives %v, want invalid input", bad, err)
		}
	}
}

func TestWorkloadOfAKindThatIsNotServed(t *testing.T) {
	c := admin(t)
	crd := func(versions ...string) string {
		for i, version := range versions {
			versions[i] = "{" + version + ", served: true, schema: {openAPIV3Schema: {type: object}}}"
		}
		return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$GROUP},
  spec: {group: $GROUP, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [` + strings.Join(versions, ", ") + `]}}`
	}
	const v1, v2 = "name: v1, storage: true", "name: v2, storage: false"

	c.cannotStart("Blocking KindNotServed widget/main", widget)
	c.canStart(widget, crd(v1))

	c.Apply(crd(v1))
	newer := strings.Replace(widget, "/v1", "/v2", 1)
	c.cannotStart("Blocking KindNotServed widget/main: is of version v2", newer)
	c.canStart(newer, crd(v1, v2))
}

func TestNamespaceThatAcceptsNoObjects(t *testing.T) {
	c := admin(t)
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`
	elsewhere := preflight.WorkloadOptions{Namespace: c.Expand("$NS-other")}
	wipe := job(wipeImage, "")
	// This one may not make the dry run, and reads the namespace instead.
	onlooker := c.as(c.ClusterAccount("onlooker", kubetest.Allow("get", "namespaces")))

	for _, c := range []caller{c, onlooker} {
		c.starts(elsewhere, kubegone.StatusRefused, "Blocking NamespaceMissing namespace/$NS-other", wipe)
		c.starts(elsewhere, kubegone.StatusDone, "", wipe, namespace)
	}

	c.Apply(namespace)
	c.AddFinalizer("namespace/$NS-other", "$GROUP/hold", "holder")
	c.Delete("namespace/$NS-other")
	c.Await("admission to notice", func() bool {
		_, err := c.Clientset.CoreV1().Secrets(elsewhere.Namespace).Create(t.Context(),
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})
	for _, c := range []caller{c, onlooker} {
		c.starts(elsewhere, kubegone.StatusRefused, "Blocking NamespaceTerminating namespace/$NS-other", wipe)
	}
}

func TestWhatAPodRefersTo(t *testing.T) {
	c := admin(t)
	wipe := job(wipeImage, `serviceAccountName: wiper,
  initContainers: [{name: first, image: "`+wipeImage+`", envFrom: [{secretRef: {name: keys}}, {secretRef: {name: spare, optional: true}}]}],
  volumes: [{name: v, projected: {sources: [{configMap: {name: settings}}]}}]`)
	needed := []string{`{apiVersion: v1, kind: ServiceAccount, metadata: {name: wiper}}`, `{apiVersion: v1, kind: Secret, metadata: {name: keys}}`, settings}

	c.cannotStart(`
		Blocking ReferenceMissing serviceaccount/wiper
		Blocking ReferenceMissing secret/keys
		Blocking ReferenceMissing configmap/settings`, wipe)
	c.canStart(append(needed, wipe)...)

	c.Apply(strings.Join(needed, "\n---\n"))
	c.canStart(wipe)
}

func TestPodThatNeedsWhatComesWithIt(t *testing.T) {
	c := admin(t)

	c.cannotStart("Blocking ReferenceMissing serviceaccount/wiper", barePod("serviceAccountName: wiper"))
	c.canStart(barePod("serviceAccountName: wiper"), `{apiVersion: v1, kind: ServiceAccount, metadata: {name: wiper}}`)

	c.cannotStart("Blocking AdmissionDenied pod/wipe: no PriorityClass", barePod("priorityClassName: $NS"))
	c.canStart(barePod("priorityClassName: $NS"), `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}`)
	c.canStart(barePod("runtimeClassName: $NS"), `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NS}, handler: sandbox}`)
}

func TestWorkloadThatTheServerWouldNotAccept(t *testing.T) {
	c := admin(t)
	c.cannotStart("Blocking AdmissionDenied job/wipe: restartPolicy", strings.Replace(job(wipeImage, ""), "Never", "Always", 1))

	c.DenyByPolicy("job", "CREATE", "no Jobs today")
	c.cannotStart("Blocking AdmissionDenied validatingadmissionpolicy/*: no Jobs today", job(wipeImage, ""))

	// Pod Security answers 403, as a lack of permissions does.
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-secure, labels: {pod-security.kubernetes.io/enforce: baseline}}}`)
	c.cannotStart("Blocking AdmissionDenied pod/wipe: violates PodSecurity", strings.Replace(barePod("hostPID: true"), "name: wipe", "name: wipe, namespace: $NS-secure", 1))
}

func TestRefusedCreationOfWhatExistsOnlyWarns(t *testing.T) {
	c := admin(t)
	c.Apply(web)
	c.DenyByPolicy("deployment", "CREATE", "no new Deployments")

	c.mayNotStart("Warning AdmissionDenied validatingadmissionpolicy/*: no new Deployments", web)
}

func TestWorkloadCheckThatMayNotLookRefusesNothing(t *testing.T) {
	c := admin(t)
	c = c.as(c.Account("narrow", kubetest.Allow("get", "pods")))

	result := c.canStart(job(wipeImage, `serviceAccountName: wiper, imagePullSecrets: [{name: login}]`),
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}`)

	var unseen []string
	for _, u := range result.Unseen {
		unseen = append(unseen, u.Verb+" "+u.Resource)
	}
	if got, want := strings.Join(unseen, ", "), "get namespaces, create priorityclasses, get secrets, get serviceaccounts, create jobs"; got != want {
		t.Errorf("unseen: %s\nwant:   %s", got, want)
	}
}
