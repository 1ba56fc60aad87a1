package kubegonetest_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/kubegonetest"
)

// One line removes a test's namespace when the test ends, on envtest too.
func ExampleCleaner() {
	var t *testing.T
	var client *kubegone.Client // from kubegone.New

	cleaner := kubegonetest.Cleaner{Client: client, Envtest: true}
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	cleaner.Cleanup(t, shop)
}
