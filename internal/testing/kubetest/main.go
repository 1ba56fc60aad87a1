// Package kubetest arranges situations on a real control plane, so that a test
// reads as a story:
//
//	func TestMain(m *testing.M) { kubetest.Main(m) }
//
//	func TestFinalizerHolds(t *testing.T) {
//		env := kubetest.New(t)
//		env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
//		env.AddFinalizer("configmap/settings", "example.com/hold", "backup-controller")
//		env.Delete("configmap/settings")
//		...
//	}
//
// Every method of [Env] fails the test if it cannot do its job, and returns
// only when what it arranged has taken effect.
//
// # Addresses
//
// An object is addressed as "kind/name", or as "namespace/kind/name" outside
// the test's namespace. The kind may be singular, plural or short, and may
// name its group, as in "deploy.apps/web". The test's own custom kinds come
// first, and those of other tests are never chosen.
//
// In addresses, YAML and patches, $NS stands for the test's namespace and
// $GROUP for its API group. Tests share a cluster, so the name of anything
// cluster-scoped should contain one of the two.
package kubetest

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// defaultParallelism replaces go test's one test for each core, since these
// tests mostly wait.
const defaultParallelism = "8"

var (
	// errFetch is why there are no programs to start a cluster from.
	errFetch = errors.New("this package's TestMain must call kubetest.Main")

	shared        *testcluster.Cluster
	sharedCluster = sync.OnceValues(func() (cluster *testcluster.Cluster, err error) {
		pool := os.Getenv(testcluster.PoolVariable)
		if pool == "" {
			shared, err = testcluster.Start(context.Background(), testcluster.Options{Lean: true})
		} else {
			shared, err = testcluster.Borrow(pool)
		}
		return shared, err
	})

	// dedicatedSlots bounds how many more clusters run at once.
	dedicatedSlots = make(chan struct{}, 2)
)

// Main runs a package's tests, from TestMain, and returns the result of m.Run,
// which TestMain may ignore. The tests share one cluster, and cannot reach the
// user's own. It is started when the first of them needs it or, under make test,
// borrowed from a [testcluster.Pool].
//
// With -short nothing is fetched or started, and tests that need a cluster are
// skipped. Otherwise they fail if there can be none.
func Main(m *testing.M) int {
	flag.Parse()
	err := errors.Join(
		os.Setenv("KUBECONFIG", filepath.Join(os.TempDir(), "no-kubeconfig-"+rand.Text())),
		os.Unsetenv("KUBERNETES_SERVICE_HOST"), // nor the cluster that the tests run in
		widenParallelism(),
	)
	if err == nil && !testing.Short() {
		// Before m.Run, a long build does not count against -timeout.
		_, err = testcluster.Programs(context.Background(), os.Stderr)
	}
	errFetch = err
	defer func() {
		_ = os.RemoveAll(commandFolder) // it is empty if nothing was built
		if shared != nil {
			shared.Stop()
		}
	}()
	return m.Run()
}

func widenParallelism() error {
	const name = "test.parallel"
	chosen := flag.Lookup("test.fuzz").Value.String() != "" // fuzzing does not wait
	flag.Visit(func(f *flag.Flag) { chosen = chosen || f.Name == name })
	if chosen {
		return nil
	}
	return flag.Set(name, defaultParallelism)
}
