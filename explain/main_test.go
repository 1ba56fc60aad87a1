package explain_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// patience bounds what should take a second or two.
const patience = 60 * time.Second

// A scene is a test's part of a cluster, and somebody who asks about it.
//
// Controllers are looked for in the whole cluster, which tests share, so each
// test gives its controllers and custom kinds names of their own.
type scene struct {
	*kubetest.Env
	t      *testing.T
	client *kubegone.Client
	pasted map[string]bool
	logs   bool
}

func newScene(t *testing.T) scene { return sceneIn(t, kubetest.New(t)) }

func sceneIn(t *testing.T, env *kubetest.Env) scene {
	return scene{Env: env, t: t, pasted: map[string]bool{}}.as(env.Config())
}

// as returns the same scene, asked about by somebody else.
func (s scene) as(config *rest.Config) scene {
	s.client = expect.Client(s.t, config)
	return s
}

func (s scene) targets(args string) []kubegone.Target {
	return expect.Targets(s.t, s.Namespace, strings.Fields(s.Expand(args))...)
}

func (s scene) why(args string) (*kubegone.Result, error) {
	return explain.Why(s.t.Context(), s.client, s.targets(args), explain.Options{Timeout: patience, Logs: s.logs})
}

// explains waits until the cluster has settled into a state whose explanation is
// the outline, which is that of [expect.Chain], for all rows together.
func (s scene) explains(args, outline string) *kubegone.Result {
	s.t.Helper()
	var result *kubegone.Result
	var err error
	// Should it never match, the comparison below says how.
	_ = wait.PollUntilContextTimeout(s.t.Context(), 500*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		result, err = s.why(args)
		trial := &trial{TB: s.t}
		expect.Chain(trial, blockersOf(result), s.Expand(outline))
		return !trial.failed, nil
	})
	s.t.Log("\n" + expect.Text(result))
	expect.Status(s.t, result, err, kubegone.StatusStillPresent)
	expect.Chain(s.t, blockersOf(result), s.Expand(outline))
	// Whatever the situation, a suggestion to look at something has to find it.
	for _, cause := range result.RootCauses() {
		action := cause.Remedy.Action
		if !looks.MatchString(cause.Remedy.Command) || s.pasted[cause.Remedy.Command] {
			continue
		}
		s.pasted[cause.Remedy.Command] = true
		output := s.Paste(cause.Remedy.Command)
		if len(action.Objects) > 0 && !strings.Contains(output, action.Objects[0].Name) {
			s.t.Errorf("%s printed\n%s", cause.Remedy.Command, output)
		}
	}
	return result
}

// looks matches the commands that only read, and need no kubelet.
var looks = regexp.MustCompile(`^kubectl (describe|get) `)

// trial notes a failed comparison without failing the test.
type trial struct {
	testing.TB
	failed bool
}

func (t *trial) Errorf(string, ...any) { t.failed = true }

func blockersOf(result *kubegone.Result) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, row := range result.Objects {
		blockers = append(blockers, row.Blockers...)
	}
	return blockers
}

// suggests checks the command of the first root cause.
func (s scene) suggests(result *kubegone.Result, command string) {
	s.t.Helper()
	if got, want := result.RootCauses()[0].Remedy.Command, s.Expand(command); got != want {
		s.t.Errorf("the remedy is %q, want %q", got, want)
	}
}

// fix runs the command of the first root cause, as a person would who pastes it.
func (s scene) fix(result *kubegone.Result) {
	s.t.Helper()
	s.Paste(result.RootCauses()[0].Remedy.Command)
}

// lastResort runs the first last resort that the root causes offer.
func (s scene) lastResort(result *kubegone.Result) {
	s.t.Helper()
	for _, cause := range result.RootCauses() {
		if cause.Remedy.LastResort != nil {
			s.Paste(cause.Remedy.LastResort.Command)
			return
		}
	}
	s.t.Fatalf("no last resort is offered:\n%s", expect.Text(result))
}

// names checks which cause the error's one line names.
func (s scene) names(result *kubegone.Result, text string) {
	s.t.Helper()
	if !strings.Contains(result.Error, s.Expand(text)) {
		s.t.Errorf("the error %q does not name %q", result.Error, text)
	}
}

func (s scene) outlook(result *kubegone.Result, want kubegone.Outlook) {
	s.t.Helper()
	if got := blockersOf(result)[0].Outlook; got != want {
		s.t.Errorf("the outlook is %s, want %s", got, want)
	}
}

// blameless checks that nobody is told to act.
func (s scene) blameless(result *kubegone.Result) {
	s.t.Helper()
	for _, cause := range result.RootCauses() {
		if cause.Outlook == kubegone.OutlookNeedsAction {
			s.t.Errorf("a healthy deletion is blamed on: %s", cause)
		}
	}
}

// held creates a ConfigMap with the finalizer $GROUP/cleanup, added by manager.
func (s scene) held(name, manager string) {
	s.t.Helper()
	s.ApplyAs(manager, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, finalizers: [$GROUP/cleanup]}}`, name))
}

// instance is like held, for a custom kind. It returns the object's address.
func (s scene) instance(kind, name, manager string) string {
	s.t.Helper()
	s.ApplyAs(manager, fmt.Sprintf(`{apiVersion: $GROUP/v1, kind: %s, metadata: {name: %s, finalizers: [$GROUP/cleanup]}}`, kind, name))
	return strings.ToLower(kind) + ".$GROUP/" + name
}

// ownedBy returns the metadata field that makes an object a blocking dependent.
func (s scene) ownedBy(address string) string {
	s.t.Helper()
	owner := s.Get(address)
	return fmt.Sprintf(`ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, blockOwnerDeletion: true}]`,
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// pod creates a pod on a node. Spec is any further fields.
func (s scene) pod(name, node, spec string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, containers: [{name: main, image: app}], %s}}`, name, node, spec))
}

func (s scene) deleteBy(policy metav1.DeletionPropagation, address string) {
	s.t.Helper()
	s.DeleteWith(address, metav1.DeleteOptions{PropagationPolicy: &policy})
}

// tick waits for the next second, since the server's timestamps count no finer.
func (s scene) tick() {
	s.t.Helper()
	next := time.Now().Truncate(time.Second).Add(time.Second)
	s.Await("the next second", func() bool { return time.Now().After(next) })
}

func (s scene) must(_ any, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
