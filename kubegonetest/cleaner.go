package kubegonetest

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/report"
)

// T is the part of a *testing.T, or of GinkgoT(), that a [Cleaner] uses.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
}

// Cleaner deletes what tests have made. One value serves a whole suite.
type Cleaner struct {
	Client *kubegone.Client
	// Options are those of each deletion. The default Timeout is two minutes.
	Options delete.Options
	// Envtest has the cleaner do the work of Kubernetes' own controllers for what it deletes,
	// if the cluster has never had a controller manager. It then collects dependents, stops
	// pods, empties and finalizes namespaces, and frees the claims and volumes that nothing
	// uses. Every other finalizer is left to its controller.
	Envtest bool
}

// Cleanup calls [Cleaner.Delete] when the test ends. It looks at the objects only then, so
// they need not have been created yet.
func (c Cleaner) Cleanup(t T, objects ...any) {
	t.Helper()
	t.Cleanup(func() {
		t.Helper()
		c.Delete(t, objects...)
	})
}

// Delete deletes whatever [kubegone.Client.Targets] takes, and waits until it is gone. It has
// a deadline of its own, since a test's context has ended by the time of its cleanups. If
// anything remains, it fails the test with the chain of causes. Warnings are logged.
func (c Cleaner) Delete(t T, objects ...any) {
	t.Helper()
	if c.Client == nil {
		t.Errorf("the Cleaner has no Client")
		return
	}
	c.Options.Timeout = cmp.Or(c.Options.Timeout, 2*time.Minute)
	ctx, cancel := context.WithTimeout(context.Background(), c.Options.Timeout)
	defer cancel()
	targets, stop := c.Client.Targets(objects...), func() error { return nil }
	if c.Envtest && c.Options.DryRun == delete.DryRunNone {
		stop = startControllers(ctx, c.Client, targets, c.Options)
	}
	result, err := delete.Objects(ctx, c.Client, targets, c.Options)
	controllersErr := stop()
	if err == nil {
		if log, ok := t.(interface{ Logf(string, ...any) }); ok {
			for _, finding := range result.Findings {
				log.Logf("cleanup: %s", finding)
			}
		}
		return
	}
	var causes strings.Builder
	_ = report.Text(&causes, result, report.Options{}) // a builder does not fail
	t.Errorf("cleanup failed: %v\n%s", errors.Join(err, controllersErr), &causes)
}
