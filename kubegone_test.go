package kubegone_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

func TestParseTargets(t *testing.T) {
	selector := kubegone.Target{LabelSelector: "app=web"}
	for _, c := range []struct {
		base       kubegone.Target
		args, want string
	}{
		{args: "deploy web api", want: "deploy/web deploy/api"},
		{args: "deploy/web widgets.example.com/main", want: "deploy/web widgets.example.com/main"},
		{args: "deploy,svc web", want: "deploy/web svc/web"},
		{base: selector, args: "deploy,svc", want: "deploy/ svc/"},
		{args: "", want: "no type was given"},
		{args: "deploy", want: "needs a name, a selector, or --all"},
		{args: "deploy/", want: "is not TYPE/NAME"},
		{args: "deploy/web api", want: "is not TYPE/NAME"},
		{args: "a/b/c", want: "is not TYPE/NAME"},
		{args: "deploy, web", want: "has an empty type"},
		{base: selector, args: "deploy web", want: "not both"},
	} {
		targets, err := kubegone.ParseTargets(c.base, strings.Fields(c.args)...)
		var got []string
		for _, target := range targets {
			got = append(got, target.Type+"/"+target.Name)
		}
		if strings.Join(got, " ") != c.want && (!errors.Is(err, kubegone.ErrInvalidInput) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q gives %v, %v; want %q", c.args, got, err, c.want)
		}
	}
}

// No arguments may widen a deletion: without a selector, every target has a name.
func FuzzParseTargets(f *testing.F) {
	for _, seed := range []string{"deploy web", "deploy/web svc/web", "a,b c", "pod ", "/", ",", "pod/ ", " x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		targets, err := kubegone.ParseTargets(kubegone.Target{Namespace: "shop"}, strings.Split(line, " ")...)
		if err == nil == (len(targets) == 0) || err != nil && !errors.Is(err, kubegone.ErrInvalidInput) {
			t.Fatalf("got %v, %v", targets, err)
		}
		for _, target := range targets {
			if target.Type == "" || target.Name == "" || target.All || target.Namespace != "shop" {
				t.Fatalf("got %+v", target)
			}
		}
	})
}

func TestTargetOf(t *testing.T) {
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "u-1"}}
	want := kubegone.Target{Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "shop", Name: "web", UID: "u-1"}
	if got, err := kubegone.TargetOf(web, nil); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	mislabelled := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: web.ObjectMeta}
	for _, bad := range []runtime.Object{nil, (*corev1.Pod)(nil), &corev1.Pod{}, &corev1.PodList{}, mislabelled} {
		if _, err := kubegone.TargetOf(bad, nil); !errors.Is(err, kubegone.ErrInvalidInput) {
			t.Errorf("%#v gives %v", bad, err)
		}
	}
	if _, err := kubegone.TargetOf(web, runtime.NewScheme()); !errors.Is(err, kubegone.ErrInvalidInput) {
		t.Errorf("a scheme without the kind gives %v", err)
	}
}

func TestTargetsTakesObjectsListsAndSlices(t *testing.T) {
	type site struct{ corev1.ConfigMap }
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Site"}, &site{})
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Pod{})
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	client = client.WithScheme(scheme).WithExplainer("example.com/hold", nil)
	named := metav1.ObjectMeta{Name: "a"}
	pods := &corev1.PodList{Items: []corev1.Pod{{ObjectMeta: named}}}
	withItems := unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Cart", "metadata": map[string]any{"name": "a"}, "items": []any{}}}

	targets := client.Targets(&site{corev1.ConfigMap{ObjectMeta: named}}, pods, pods.Items, []runtime.Object{&withItems},
		&unstructured.UnstructuredList{Items: []unstructured.Unstructured{withItems}}, []kubegone.Target{{Kind: "Node"}},
		nil, (*corev1.PodList)(nil), corev1.Pod{ObjectMeta: named}, "pod/a")

	kinds := lists.Map(targets, func(target kubegone.Target) string { return target.Kind })
	if want := []string{"Site", "Pod", "Pod", "Cart", "Cart", "Node", "", "", "", ""}; !slices.Equal(kinds, want) {
		t.Errorf("got %q, want %q", kinds, want)
	}
}

func TestAClientIsPrintedWithoutItsToken(t *testing.T) {
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:1", BearerToken: "hunter2"})
	if text := fmt.Sprintf("%s %[1]v %[1]q", client); err != nil || strings.Contains(text, "hunter2") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestAFakeClientsetIsBadInput(t *testing.T) {
	if _, err := kubegone.NewForClientset(noConnections{}); !errors.Is(err, kubegone.ErrInvalidInput) {
		t.Errorf("got %v", err)
	}
}

type noConnections struct{}

func (n noConnections) Discovery() noConnections { return n }
func (noConnections) RESTClient() rest.Interface { return nil }

func TestEveryErrorGivesItsCausesAndSaysWhetherToRetry(t *testing.T) {
	node := kubegone.Blocker{Reason: kubegone.ReasonNodeUnreachable, Object: kubegone.Ref{Kind: "Node", Name: "edge"}, Message: "is not ready", Outlook: kubegone.OutlookNeedsAction}
	guess := node
	guess.Inferred = true
	rows := func(leaf kubegone.Blocker) []kubegone.Row {
		return []kubegone.Row{{Object: kubegone.Ref{Kind: "Pod", Namespace: "shop", Name: "a"}, Blockers: []kubegone.Blocker{leaf}}}
	}
	refusal := func(reason kubegone.Reason) error {
		return &kubegone.RefusedError{Findings: []kubegone.Finding{{Reason: reason, Object: rows(node)[0].Object, Message: "is off limits"}}}
	}
	for _, c := range []struct {
		err       error
		says      string
		causes    int
		retriable bool
	}{
		{&kubegone.StillPresentError{Objects: rows(node)}, "pod/a in namespace shop is still present: node/edge is not ready", 1, false},
		{&kubegone.StillPresentError{Objects: rows(guess), Err: context.Canceled}, "canceled: pod/a in namespace shop is still present: node/edge is not ready", 1, true},
		{&kubegone.JobFailedError{Job: rows(node)[0]}, "pod/a in namespace shop did not complete: node/edge is not ready", 1, false},
		{&kubegone.UnverifiedError{Objects: rows(kubegone.Blocker{Message: "no answer"})}, "pod/a in namespace shop could not be verified: no answer", 1, true},
		{refusal(kubegone.ReasonForbidden), "refused: pod/a in namespace shop is off limits", 1, false},
		{refusal(kubegone.ReasonWebhookUnavailable), "refused: pod/a in namespace shop is off limits", 1, true},
		{kubegone.ErrInvalidInput, "invalid input", 0, false},
	} {
		wrapped := fmt.Errorf("teardown: %w", c.err)
		if c.err.Error() != c.says || len(kubegone.RootCauses(wrapped)) != c.causes || kubegone.Retriable(wrapped) != c.retriable {
			t.Errorf("%q has the causes %v, and is retriable: %t", c.err, kubegone.RootCauses(wrapped), kubegone.Retriable(wrapped))
		}
	}
}

func TestNewRefusesAConfigWithNoServer(t *testing.T) {
	for _, config := range []*rest.Config{nil, {}} {
		if _, err := kubegone.New(config); !errors.Is(err, kubegone.ErrInvalidInput) {
			t.Errorf("%v gives %v", config, err)
		}
	}
}

func stuck(name string, leaf kubegone.Blocker) kubegone.Row {
	ref := kubegone.Ref{Kind: "Widget", Name: name}
	if leaf.Reason == kubegone.ReasonCleanupFailing {
		leaf.Object = ref
	}
	return kubegone.Row{Object: ref, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeStillPresent, Blockers: []kubegone.Blocker{
		{Reason: kubegone.ReasonFinalizerPending, Object: ref, Causes: []kubegone.Blocker{leaf}},
	}}
}

func TestSharedCauseIsStatedOnce(t *testing.T) {
	node := func(name string) kubegone.Blocker {
		return kubegone.Blocker{Reason: kubegone.ReasonNodeUnreachable, Object: kubegone.Ref{Kind: "Node", Name: name}, Message: "is not ready"}
	}
	failing := func(message string) kubegone.Blocker {
		return kubegone.Blocker{Reason: kubegone.ReasonCleanupFailing, Message: message}
	}
	err := &kubegone.StillPresentError{Objects: []kubegone.Row{
		stuck("a", node("east")), stuck("b", node("east")), stuck("c", node("west")),
		stuck("d", failing("timed out for 3s")), stuck("e", failing("timed out for 1m4s")), stuck("f", failing("is locked")),
	}}

	var got []string
	for _, cause := range err.RootCauses() {
		got = append(got, fmt.Sprint(cause.Object, cause.Affected))
	}
	if want := "node/east [widget/a widget/b]; node/west [widget/c]; widget/d [widget/d widget/e]; widget/f [widget/f]"; strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestErrorsAreOneLineAndMapToExitCodes(t *testing.T) {
	row := stuck("a\x1b[2J", kubegone.Blocker{Reason: kubegone.ReasonCleanupFailing, Message: "says:\nboom"})
	present := &kubegone.StillPresentError{Objects: []kubegone.Row{row}, Err: context.DeadlineExceeded}
	if want := `widget/a\x1b[2J is still present: widget/a\x1b[2J says:\nboom`; present.Error() != want || !errors.Is(present, context.DeadlineExceeded) {
		t.Errorf("got %q", present)
	}
	for code, err := range []error{
		errors.New("other"), kubegone.ErrInvalidInput, &kubegone.RefusedError{}, present, &kubegone.UnverifiedError{}, &kubegone.JobFailedError{},
	} {
		if got := kubegone.StatusOf(fmt.Errorf("teardown: %w", err)).ExitCode(); got != code+1 {
			t.Errorf("%v gives exit code %d, want %d", err, got, code+1)
		}
	}
}

func TestJSONHasNoNullsAndOpensAgain(t *testing.T) {
	result := &kubegone.Result{Objects: []kubegone.Row{stuck("a", kubegone.Blocker{}), {Outcome: kubegone.OutcomeAbsent}}}
	data, err := json.Marshal(result)
	if err != nil || strings.Contains(string(data), "null") {
		t.Fatalf("got %s, %v", data, err)
	}
	var opened kubegone.Result
	if err := json.Unmarshal(data, &opened); err != nil {
		t.Fatal(err)
	}
	if len(opened.RootCauses()) != 1 || opened.Objects[0].Object != result.Objects[0].Object {
		t.Errorf("the stored report is %+v", opened)
	}
}

func TestAMalformedAddressDoesNotShowItsPassword(t *testing.T) {
	_, err := kubegone.New(&rest.Config{Host: "https://admin:s3%cret@127.0.0.1"})

	if err == nil || strings.Contains(err.Error(), "s3") {
		t.Errorf("got %v", err)
	}
}
