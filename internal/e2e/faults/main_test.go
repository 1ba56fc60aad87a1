package faults

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// TestMain looks for leaks once the parallel tests and their cluster have ended.
// Each trial also looks for its own, by their profiler label.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12") // they mostly wait for deadlines; the command line still wins
	// Only the end of a cluster closes the connections to it, so this package borrows none.
	_ = os.Unsetenv(testcluster.PoolVariable)
	code := kubetest.Main(m)
	if code == 0 {
		if err := goleak.Find(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}
