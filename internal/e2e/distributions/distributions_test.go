package distributions

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/testcluster"
	"github.com/kubegone/kubegone/preflight"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const ample = time.Minute

// cluster is what the cases share, one after the other.
type cluster struct {
	*kubetest.Env
	tags *tagServer
}

func TestDistributions(t *testing.T) {
	env := kubetest.Dedicated(t, kubetest.WithoutAggregatorRouting)
	c := cluster{env, serveTags(env)}
	serveProjects(env)
	env.CRD("Widget", kubetest.Namespaced)

	t.Run("asking sends an aggregated API no dry run", c.askingChangesNothing)
	t.Run("objects that share a UID are told apart", c.sharedUID)
	t.Run("an object is found under the name that it is stored by", c.storedName)
	t.Run("a slow list is waited for and a broken one is a warning", c.slowAndBrokenLists)
	t.Run("a project is its namespace", c.project)
	t.Run("a throttled search finds what is kept", c.throttled)
	t.Run("a server that is starting has its custom kinds", c.starting)
}

func (c cluster) delete(t *testing.T, config *rest.Config, opts delete.Options, want kubegone.Status, args ...string) *kubegone.Result {
	t.Helper()
	opts.Timeout = cmp.Or(opts.Timeout, ample)
	result, err := delete.Objects(t.Context(), expect.Client(t, config), expect.Targets(t, c.Namespace, args...), opts)
	expect.Status(t, result, err, want)
	return result
}

func (c cluster) expectTags(t *testing.T, want ...string) {
	t.Helper()
	if names, _ := c.tags.state(); !slices.Equal(names, want) {
		t.Errorf("the server has tags %v, want %v", names, want)
	}
}

func (c cluster) askingChangesNothing(t *testing.T) {
	c.tags.reset(c.Namespace, "live", "stuck")
	callers := map[string]*rest.Config{
		"administrator":            c.Config(),
		"may not read APIServices": c.Account("tenant", kubetest.Allow("get,list,patch,delete", "tags."+imageGroup)),
		"may only delete":          c.Account("deleter", kubetest.Allow("delete", "tags."+imageGroup)),
	}
	for name, config := range callers {
		ctx, client := t.Context(), expect.Client(t, config)
		both := expect.Targets(t, c.Namespace, "tags", "live", "stuck")
		_, _ = explain.Why(ctx, client, both, explain.Options{})
		_, _ = preflight.Run(ctx, client, both, preflight.Options{})
		_, _ = delete.Objects(ctx, client, both, delete.Options{DryRun: delete.DryRunServer})
		_, _, _ = finalizer.Release(ctx, client, both[1:], finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, DryRun: true})
		if _, writes := c.tags.state(); writes > 0 {
			t.Fatalf("a caller who %s made %d writes by asking", name, writes)
		}
	}

	result := c.delete(t, c.Config(), delete.Options{DryRun: delete.DryRunServer, Strict: true}, kubegone.StatusDone, "tag/live")
	expect.Findings(t, result.Findings, "Warning CheckFailed tag/live: got no dry run")
	reader := c.Account("reader", kubetest.Allow("get,list", "tags."+imageGroup))
	c.delete(t, reader, delete.Options{}, kubegone.StatusRefused, "tag/live")
}

func (c cluster) sharedUID(t *testing.T) {
	c.tags.reset(c.Namespace, "a", "b", "c", "stuck")
	result := c.delete(t, c.Config(), delete.Options{}, kubegone.StatusDone, "tags", "a", "b")
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"tag/a": kubegone.OutcomeDeleted, "tag/b": kubegone.OutcomeDeleted})
	c.expectTags(t, "c", "stuck")

	result = c.delete(t, c.Config(), delete.Options{Timeout: 8 * time.Second, Order: delete.OrderNone}, kubegone.StatusStillPresent, "tags", "c", "stuck")
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"tag/c": kubegone.OutcomeDeleted, "tag/stuck": kubegone.OutcomeStillPresent})
}

func (c cluster) storedName(t *testing.T) {
	c.tags.reset(c.Namespace, "default.a", "default.b", "default.c", "default.d", "default.e", "other")
	c.delete(t, c.Config(), delete.Options{}, kubegone.StatusDone, "tag/a")
	c.delete(t, c.Config(), delete.Options{}, kubegone.StatusDone, "tags", "b", "c", "d", "e")
	c.expectTags(t, "other")
}

func (c cluster) slowAndBrokenLists(t *testing.T) {
	defer c.tags.reset(c.Namespace)
	c.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: owner}}`)

	c.tags.answerLists(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	c.delete(t, c.Config(), delete.Options{Timeout: 5 * time.Second}, kubegone.StatusUnverified, "widget/owner")

	c.tags.answerLists(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	result := c.delete(t, c.Config(), delete.Options{Strict: true}, kubegone.StatusRefused, "widget/owner")
	expect.Findings(t, result.Findings, "Warning APIUnavailable: tags.images.example.com cannot be read")
	if !c.Exists("widget/owner") {
		t.Error("the owner was deleted, though its dependents could not be checked")
	}

	result, err := explain.Scan(t.Context(), expect.Client(t, c.Config()), explain.ScanOptions{Namespace: c.Namespace})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning APIUnavailable apiservice/v1.images.example.com: fails to list tags")
}

func (c cluster) project(t *testing.T) {
	c.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: shop, annotations: {kubegone/keep: "true"}}}`)
	result := c.delete(t, c.Config(), delete.Options{}, kubegone.StatusRefused, "project/shop")
	expect.Findings(t, result.Findings, "Blocking Protected secret/keys: would go with project/shop")

	result = c.delete(t, c.Config(), delete.Options{IgnoreKeep: true}, kubegone.StatusDone, "project/shop")
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"project/shop": kubegone.OutcomeDeleted, "secret/keys": kubegone.OutcomeDeleted})
	result = c.delete(t, c.Config(), delete.Options{}, kubegone.StatusDone, "project/shop")
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"project/shop": kubegone.OutcomeAbsent})
}

func (c cluster) throttled(t *testing.T) {
	owner := c.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: busy}}`)[0]
	c.Apply(fmt.Sprintf(`
apiVersion: $GROUP/v1
kind: Widget
metadata:
  name: ledger
  annotations: {kubegone/keep: "true"}
  ownerReferences: [{apiVersion: $GROUP/v1, kind: Widget, name: busy, uid: %s}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: tight}
spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, lendablePercent: 0, limitResponse: {type: Reject}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: tight}
spec:
  matchingPrecedence: 100
  priorityLevelConfiguration: {name: tight}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: $NS, name: slowed}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
`, owner.GetUID()))
	config := c.Account("slowed", kubetest.Allow("*", "*.*"))

	rejected := func() int {
		return len(c.RequestsBy(config).Where(func(e testcluster.AuditEntry) bool { return e.ResponseStatus.Code == http.StatusTooManyRequests }))
	}
	// The priority level takes effect after a moment, and a burst need not overlap.
	c.Await("a call to meet 429s", func() bool {
		result := c.delete(t, config, delete.Options{}, kubegone.StatusRefused, "widget/busy")
		expect.Findings(t, result.Findings, "Blocking Protected widget/ledger")
		for _, unseen := range result.Unseen {
			if unseen.Reason != kubegone.ReasonForbidden {
				t.Errorf("throttling hid %+v", unseen)
			}
		}
		return rejected() > 0
	})
}

func (c cluster) starting(t *testing.T) {
	client := expect.Client(t, c.Config())
	restarted := make(chan error, 1)
	go func() { restarted <- c.Cluster.RestartAPIServer(t.Context()) }()
	for ready := false; !ready; {
		select {
		case err := <-restarted:
			if err != nil {
				t.Fatal(err)
			}
			ready = true
		default:
		}
		opts := delete.Options{Timeout: ample, DryRun: delete.DryRunClient, Propagation: kubegone.PropagationOrphan}
		result, err := delete.Objects(t.Context(), client, expect.Targets(t, c.Namespace, "widget/owner"), opts)
		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, map[string]kubegone.Outcome{"widget/owner": kubegone.OutcomePlanned})
	}
}
