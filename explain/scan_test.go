package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/report"
)

// scans waits until the text of a scan has all the phrases, and returns that scan.
func (s scene) scans(opts explain.ScanOptions, phrases ...string) (result *kubegone.Result) {
	s.t.Helper()
	var text strings.Builder
	defer func() { s.t.Log("\n", &text) }()
	s.Await(fmt.Sprintf("a scan to say %q", phrases), func() bool {
		result, _ = explain.Scan(s.t.Context(), s.client, opts)
		text.Reset()
		_ = report.Text(&text, result, report.Options{Verb: "scan"}) // a Builder cannot fail
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text.String(), s.Expand(phrase)) })
	})
	return result
}

func TestScanStatesAStoppedControllerOnce(t *testing.T) {
	s := newScene(t)
	operator := s.Operator(simulate.Operator{Name: "sextant-operator", Kind: "Sextant"})
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}")
	addresses := []string{"$NS/sextant/a", "$NS/sextant/b", "$NS-b/sextant/c", "$NS/sextant/live"}
	for _, address := range addresses {
		parts := strings.Split(address, "/")
		s.Apply(fmt.Sprintf("{apiVersion: $GROUP/v1, kind: Sextant, metadata: {namespace: %s, name: %s}}", parts[0], parts[2]))
		s.Await("the finalizer", func() bool { return len(s.Get(address).GetFinalizers()) > 0 })
	}
	s.Patch(operator.Namespace+"/deployment/sextant-operator", `{"spec":{"replicas":0}}`)
	s.AwaitRunningIn(operator.Namespace, "app=sextant-operator", 0)
	for _, address := range addresses[:3] {
		s.Delete(address)
	}

	config, requests := s.Audited()
	s = s.as(config)
	result := s.scans(explain.ScanOptions{Namespace: s.Namespace},
		"deployment/sextant-operator", "; this holds 2 objects\n", "--replicas=", "sextant/live in namespace $NS would get stuck", "2 objects are stuck, for 1 cause.")
	if result.Status != kubegone.StatusStillPresent || len(result.Objects) != 2 {
		t.Errorf("the scan is %s, with the rows %v", result.Status, result.Objects)
	}

	// The whole cluster has the objects of other tests too.
	result, _ = explain.Scan(t.Context(), s.client, explain.ScanOptions{})
	if !slices.ContainsFunc(result.RootCauses(), func(c kubegone.Cause) bool { return c.Object.Name == "sextant-operator" && len(c.Affected) == 3 }) {
		t.Errorf("the causes in the whole cluster are %v", result.RootCauses())
	}
	if len(requests().Writes()) > 0 {
		t.Errorf("the scans wrote %v", requests().Writes())
	}
}

func TestScanWarnsOfDeadWebhooks(t *testing.T) {
	s := newScene(t)
	s.CRD("Astrolabe", kubetest.Namespaced)
	webhook := s.DeadWebhook("astrolabe", "DELETE")
	s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: quadrants.$GROUP}, spec: {
  group: $GROUP, scope: Namespaced, names: {kind: Quadrant, plural: quadrants},
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: converter}}}},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)

	result := s.scans(explain.ScanOptions{Namespace: s.Namespace}, webhook, "fails closed", "webhook with no backend", "is stuck.")
	expect.Status(t, result, nil, kubegone.StatusDone)
	result = s.scans(explain.ScanOptions{Namespace: s.Namespace, Strict: true}, "a strict scan allows no warnings")
	if result.Status != kubegone.StatusRefused {
		t.Errorf("a strict scan is %s", result.Status)
	}
}

func TestScanReportsWhatIsSlowOnlyOnceItIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.Namespaces, fakeapi.Namespace)
		server.Create(apiclient.ConfigMaps, "healthy")
		server.Create(apiclient.ConfigMaps, "slow", fakeapi.Stuck, func(m *metav1.ObjectMeta) { m.Finalizers = []string{metav1.FinalizerOrphanDependents} })
		for _, tc := range []struct {
			after     time.Duration
			olderThan *time.Duration
			rows      int
		}{{0, nil, 0}, {0, ptr.To(time.Duration(0)), 1}, {4 * time.Minute, nil, 0}, {time.Minute, nil, 1}, {0, ptr.To(time.Hour), 0}} {
			time.Sleep(tc.after)
			result, err := explain.Scan(t.Context(), server.Client, explain.ScanOptions{OlderThan: tc.olderThan})
			if len(result.Objects) != tc.rows || (err == nil) != (tc.rows == 0) {
				t.Errorf("%+v gave %v, %v", tc, result.Objects, err)
			}
		}
	})
}

func TestScanSaysWhatItCouldNotSee(t *testing.T) {
	for name, tc := range map[string]struct {
		fault fakeapi.Fault
		want  kubegone.Status
	}{
		"one kind is forbidden":          {fakeapi.Fault{Resource: apiclient.Secrets, Err: fakeapi.Forbidden}, kubegone.StatusDone},
		"every kind is forbidden":        {fakeapi.Fault{Err: fakeapi.Forbidden}, kubegone.StatusUnverified},
		"the namespace is not read":      {fakeapi.Fault{Verbs: []string{"get"}, Resource: apiclient.Namespaces, Delay: time.Hour}, kubegone.StatusUnverified},
		"a check's list is not answered": {fakeapi.Fault{Resource: apiclient.CRDs, Delay: time.Hour}, kubegone.StatusUnverified},
		"one kind never answers":         {fakeapi.Fault{Resource: apiclient.Secrets, Delay: time.Hour}, kubegone.StatusUnverified},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := fakeapi.New(t)
				server.SetFaults(tc.fault)
				result, err := explain.Scan(t.Context(), server.Client, explain.ScanOptions{Namespace: fakeapi.Namespace})
				expect.Status(t, result, err, tc.want)
				if tc.fault.Err != nil && !slices.ContainsFunc(result.Unseen, func(u kubegone.Unseen) bool { return u.Resource == "secrets" }) {
					t.Errorf("what is unseen is %v", result.Unseen)
				}
			})
		})
	}
}

func TestScanFindsObjectsWhoseNamespaceIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.ConfigMaps, "left")
		for namespace, want := range map[string]string{"": "1 configmap", fakeapi.Namespace: "1 configmap", "misspelt": "does not exist"} {
			result, err := explain.Scan(t.Context(), server.Client, explain.ScanOptions{Namespace: namespace})
			if err != nil || len(result.Findings) != 1 || result.Findings[0].Reason != kubegone.ReasonNamespaceMissing || !strings.Contains(result.Findings[0].Message, want) {
				t.Errorf("a scan of %q gave %v, %v", namespace, result.Findings, err)
			}
		}
	})
}

func TestScanExplainsANamespaceWithoutListingItAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.Namespaces, fakeapi.Namespace, fakeapi.Stuck)
		server.SetFaults(fakeapi.Fault{Verbs: []string{"get"}, Resource: apiclient.Namespaces, Err: fakeapi.Forbidden}) // it has no spec to read
		server.Create(fakeapi.Widgets, "main", fakeapi.Stuck)
		result, _ := explain.Scan(t.Context(), server.Client, explain.ScanOptions{OlderThan: ptr.To(time.Duration(0))})
		if len(result.Objects) != 2 || server.Requests(fakeapi.Widgets, "list") != 1 || server.Requests(apiclient.Secrets, "list") != 1 {
			t.Errorf("the rows are %v, after %d lists of widgets", result.Objects, server.Requests(fakeapi.Widgets, "list"))
		}
	})
}

func TestScanExplainsTheRestWhenOneKindNeverAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.ConfigMaps, "left", fakeapi.Stuck)
		server.SetFaults(fakeapi.Fault{Resource: apiclient.Secrets, Delay: time.Hour})
		result, _ := explain.Scan(t.Context(), server.Client, explain.ScanOptions{OlderThan: ptr.To(time.Hour)})
		if !slices.ContainsFunc(result.RootCauses(), func(c kubegone.Cause) bool { return c.Reason == kubegone.ReasonNamespaceMissing }) {
			t.Errorf("the causes are %v", result.RootCauses())
		}
	})
}

func TestScanLeavesOutANamespaceThatFinishesMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		namespace, content := server.Create(apiclient.Namespaces, fakeapi.Namespace, fakeapi.Stuck), server.Create(apiclient.ConfigMaps, "last", fakeapi.Stuck)
		server.SetFaults(fakeapi.Fault{Resource: fakeapi.Widgets, Delay: 2 * time.Second})
		time.AfterFunc(time.Second, func() {
			server.Remove(content)
			server.Remove(namespace)
		})
		result, err := explain.Scan(t.Context(), server.Client, explain.ScanOptions{})
		expect.Status(t, result, err, kubegone.StatusDone)
	})
}

func TestScanExplainsAClusterScopedOwnerWithoutListingAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		server.Create(apiclient.Namespaces, fakeapi.Namespace)
		owner := server.Create(apiclient.CRDs, "owners.example.com", fakeapi.Stuck, func(m *metav1.ObjectMeta) { m.Finalizers = []string{metav1.FinalizerDeleteDependents} })
		server.Create(apiclient.Secrets, "child", fakeapi.OwnedBy(owner), func(m *metav1.ObjectMeta) { m.OwnerReferences[0].BlockOwnerDeletion = ptr.To(true) })
		result, _ := explain.Scan(t.Context(), server.Client, explain.ScanOptions{OlderThan: ptr.To(time.Duration(0))})
		if !strings.Contains(expect.Text(result), "secret/child") || server.Requests(fakeapi.Widgets, "list") != 1 {
			t.Errorf("after %d lists of widgets, the report is:\n%s", server.Requests(fakeapi.Widgets, "list"), expect.Text(result))
		}
	})
}

func TestScanFindsAStoppedControllerUnderANamespacedRole(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Name: "compass-operator", Namespace: s.Namespace, Kind: "Compass"})
	s.Apply("{apiVersion: $GROUP/v1, kind: Compass, metadata: {name: live}}")
	s.Await("the finalizer", func() bool { return len(s.Get("compass/live").GetFinalizers()) > 0 })
	s.Patch("deployment/compass-operator", `{"spec":{"replicas":0}}`)
	s.AwaitRunning("app=compass-operator", 0)

	s = s.as(s.Account("tenant", kubetest.Allow("get,list", "*.*")))
	s.scans(explain.ScanOptions{Namespace: s.Namespace}, "compass/live would get stuck", "deployment/compass-operator in namespace $NS looks like the controller")
}

func TestScanRefusesBadInput(t *testing.T) {
	for _, opts := range []explain.ScanOptions{{Namespace: "../x"}, {Namespace: "a,b"}, {OlderThan: ptr.To(-time.Second)}} {
		result, err := explain.Scan(t.Context(), fakeapi.New(t).Client, opts)
		expect.Status(t, result, err, kubegone.StatusInvalid)
	}
}

func TestScanReadsTheDriversOfManyReleasedVolumesInOneList(t *testing.T) {
	s := newScene(t)
	const count = 26 // more than are read one by one
	for i := range count {
		s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS-%[1]d, annotations: {pv.kubernetes.io/provisioned-by: awl.example.com}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: awl.example.com, volumeHandle: h%[1]d},
  claimRef: {namespace: $NS, name: data-%[1]d, uid: 0b5e3c1a-0000-4000-8000-000000000000}}}`, i))
		t.Cleanup(func() { s.Delete(fmt.Sprint("pv/$NS-", i)) })
	}

	result := s.scans(explain.ScanOptions{Namespace: s.Namespace, OlderThan: ptr.To(time.Duration(0))}, fmt.Sprint(count, " objects are stuck"))

	if len(result.Unseen) > 0 {
		t.Errorf("the scan could not see %v", result.Unseen)
	}
}
