package apiclient

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func document(body string) server { return answer(http.StatusOK, body) }

var widgets = &Resource{
	Group: "example.com", Version: "v2", Kind: "Widget", Name: "widgets", Singular: "widget",
	Namespaced: true, Verbs: []string{"delete"}, ShortNames: []string{"wd"},
}

const widgetGroup = `{"name":"example.com","versions":[{"version":"v2"},{"version":"v1"}]}`

func widgetVersion(version string) server {
	return document(`{"groupVersion":"example.com/` + version + `","resources":[
		{"name":"widgets","singularName":"widget","kind":"Widget","namespaced":true,"verbs":["delete"],"shortNames":["wd"]},
		{"name":"widgets/scale","kind":"Scale"}]}`)
}

// Both forms describe pods, widgets at two versions, and a metrics API that is down.
func aggregatedForm() routes {
	const resources = `"resources":[{"resource":"widgets","singularResource":"widget","responseKind":{"kind":"Widget"},
		"scope":"Namespaced","verbs":["delete"],"shortNames":["wd"]},{"resource":"onlysubresources"}]`
	return routes{
		"/api": document(`{"kind":"APIGroupDiscoveryList","items":[{"versions":[{"version":"v1","resources":[{"resource":"pods","responseKind":{"kind":"Pod"}}]}]}]}`),
		"/apis": document(`{"kind":"APIGroupDiscoveryList","items":[
			{"metadata":{"name":"example.com"},"versions":[{"version":"v2",` + resources + `},{"version":"v1",` + resources + `}]},
			{"metadata":{"name":"metrics.k8s.io"},"versions":[{"version":"v1","freshness":"Stale"}]}]}`),
	}
}

func plainForm() routes {
	return routes{
		"/api":                    document(`{"kind":"APIVersions","versions":["v1"]}`),
		"/api/v1":                 document(`{"groupVersion":"v1","resources":[{"name":"pods","kind":"Pod"}]}`),
		"/apis":                   document(`{"kind":"APIGroupList","groups":[` + widgetGroup + `,{"name":"metrics.k8s.io","versions":[{"version":"v1"}]}]}`),
		"/apis/example.com/v2":    widgetVersion("v2"),
		"/apis/example.com/v1":    widgetVersion("v1"),
		"/apis/metrics.k8s.io/v1": silent,
	}
}

func discovered(t *testing.T, paths routes, groups ...string) *Kinds {
	t.Helper()
	kinds, err := paths.server().open(t).FreshKinds(within(t, time.Minute), groups...)
	if err != nil {
		t.Fatal(err)
	}
	return kinds
}

func TestBothFormsOfDiscoveryAgree(t *testing.T) {
	for name, paths := range map[string]routes{"aggregated": aggregatedForm(), "plain": plainForm()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				kinds := discovered(t, paths)
				if diff := cmp.Diff([]*Resource{{Version: "v1", Kind: "Pod", Name: "pods"}, widgets}, kinds.Preferred(), cmp.AllowUnexported(Resource{})); diff != "" {
					t.Error(diff)
				}
				for asked, want := range map[string]string{"v1": "v1", "v1beta1": "v2"} {
					if got := kinds.At(widgets.GroupKind().WithVersion(asked)).Version; got != want {
						t.Errorf("%s is served through %s, want %s", asked, got, want)
					}
				}
				if diff := cmp.Diff([]schema.GroupVersion{{Group: "metrics.k8s.io", Version: "v1"}}, kinds.DownVersions()); diff != "" {
					t.Error(diff)
				}
				if took := time.Since(began); took > groupRetryBudget {
					t.Errorf("a dead API held discovery for %s", took)
				}
			})
		})
	}
}

func TestTheCoreGroupIsNotGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paths := plainForm()
		paths["/api/v1"] = (&script{answers: []server{silent, paths["/api/v1"]}}).server()
		if kinds := discovered(t, paths); kinds.Find(Pods.GroupKind()) == nil {
			t.Errorf("there are no pods: %v", kinds.Down(""))
		}
	})
}

func TestAGroupThatTheSummaryLacksIsAskedDirectly(t *testing.T) {
	tests := map[string]struct {
		group        server
		served, down bool
	}{
		"new":        {group: document(widgetGroup), served: true},
		"not served": {},
		"failing":    {group: broken, down: true},
		"a login":    {group: document(`{"login":"required"}`), down: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				paths := plainForm()
				paths["/apis"], paths["/apis/example.com"] = document(`{"kind":"APIGroupList"}`), test.group
				kinds := discovered(t, paths, widgets.Group)
				if found, down := kinds.Find(widgets.GroupKind()), kinds.Down(widgets.Group); found != nil != test.served || down != nil != test.down {
					t.Errorf("found %v, and down for %v", found, down)
				}
			})
		})
	}
}

func TestWhatIsNoAPIServerIsNotOneWithoutKinds(t *testing.T) {
	for name, impostor := range map[string]server{"404": routes{}.server(), "empty": document(`{}`), "foreign": document(`{"kind":"APIError"}`)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if _, err := impostor.open(t).Kinds(within(t, time.Second)); KindOf(err) != Transient {
					t.Errorf("the error is %v", err)
				}
			})
		})
	}
}

func TestHungDiscoveryDoesNotHoldAnotherReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, patient := silent.open(t), within(t, time.Hour)
		go func() { _, _ = conn.FreshKinds(patient) }()
		synctest.Wait()
		began := time.Now()
		if _, err := conn.FreshKinds(within(t, time.Second)); !Unanswered(err) || time.Since(began) != time.Second {
			t.Errorf("after %s the error is %v", time.Since(began), err)
		}
	})
}

func TestRoutedFindsOutWhatABare404Means(t *testing.T) {
	tests := map[string]struct {
		resource Resource
		want     FailureKind
	}{
		"another version serves it": {Resource{Group: "example.com", Version: "v1beta1", Kind: "Widget", Name: "widgets", Namespaced: true}, OK},
		"a proxy is in the way":     {Resource{Group: "example.com", Version: "v1", Kind: "Widget", Name: "widgets", Namespaced: true}, NoRoute},
		"the kind is not served":    {Resource{Group: "example.com", Version: "v1", Kind: "Gadget", Name: "gadgets"}, NotServed},
		"its group is down":         {Resource{Group: "metrics.k8s.io", Version: "v1", Kind: "NodeMetrics", Name: "nodes"}, Unavailable},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				paths := aggregatedForm()
				paths["/apis/example.com/v2/namespaces/shop/widgets/settings"] = settingsHere
				conn, ctx := paths.server().open(t), within(t, time.Minute)
				err := conn.Routed(ctx, &test.resource, func(resource *Resource) error {
					_, err := conn.Metadata(ctx, resource, "shop", "settings")
					return err
				})
				if KindOf(err) != test.want {
					t.Errorf("the error is %v of kind %d, want %d", err, KindOf(err), test.want)
				}
			})
		})
	}
}
