package rbac_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// documented returns the example's roles by name, for the test's own API group.
func documented(t *testing.T) map[string]rbacv1.ClusterRole {
	t.Helper()
	file, err := os.ReadFile("../../../examples/rbac/roles.yaml")
	if err != nil {
		t.Fatal(err)
	}
	roles := map[string]rbacv1.ClusterRole{} // a Role has the same fields
	for document := range strings.SplitSeq(string(file), "---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(document, "example.com", "$GROUP")), &role); err != nil {
			t.Fatalf("%v in\n%s", err, document)
		}
		roles[role.Name] = role
	}
	return roles
}

// holding returns a client with the named roles and no other right. They hold in
// the test's namespace only, unless one of them is a ClusterRole.
func holding(t *testing.T, env *kubetest.Env, names ...string) *kubegone.Client {
	t.Helper()
	roles, account := documented(t), env.Account
	var rules []rbacv1.PolicyRule
	for _, name := range names {
		role, ok := roles[name]
		if !ok {
			t.Fatalf("roles.yaml has no role %q", name)
		}
		if role.Kind == "ClusterRole" {
			account = env.ClusterAccount
		}
		rules = append(rules, role.Rules...)
	}
	return expect.Client(t, account(strings.Join(names, "-"), rules...))
}

func TestEveryRoleIsTriedAndInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/rbac.md")
	if err != nil {
		t.Fatal(err)
	}
	tests, err := os.ReadFile("features_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(documented(t))) {
		if !regexp.MustCompile(`holding\(t, env, [^)]*"` + name + `"`).Match(tests) {
			t.Errorf("no test holds the role %q", name)
		}
		if !strings.Contains(string(page), "| `"+name+"` |") {
			t.Errorf("docs/rbac.md has no row for the role %q", name)
		}
	}
}
