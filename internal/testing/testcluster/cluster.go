// Package testcluster runs a throwaway Kubernetes control plane for tests,
// benchmarks and the demo: a real etcd, kube-apiserver and
// kube-controller-manager, with the simulated kubelet of package simulate.
//
// A cluster listens on loopback only and never reads the user's kubeconfig.
// On Unix its processes and files go when the program that started it ends,
// however that happens; elsewhere only [Cluster.Stop] removes them.
// [Programs] tells where the three programs come from.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/testing/simulate"
)

const (
	startTimeout = 3 * time.Minute
	portAttempts = 5
)

// Options adjust a cluster. The zero value suits tests.
type Options struct {
	// Log receives a line for each slow step. Nil discards them.
	Log io.Writer
	// NoAudit turns the audit log off, so that it does not skew benchmarks.
	NoAudit bool
	// AllCores lets each server use every core, as benchmarks need. Otherwise it has one.
	AllCores bool
	// Lean turns off the APIs that no test uses, which saves requests.
	Lean bool
	// NoKubelet leaves the cluster without a node, so that no pod ever runs.
	NoKubelet bool
	// NoControllerManager leaves only etcd and the API server, as envtest does.
	NoControllerManager bool
	// NoAggregatorRouting lets an ExternalName Service for localhost back an
	// APIService or a webhook. Any other Service is then unreachable.
	NoAggregatorRouting bool
}

// A Cluster is a running control plane. It is safe for concurrent use.
type Cluster struct {
	options     Options
	programs    string
	version     *version.Version
	dir         string
	ports       ports
	credentials *credentials
	audit       auditReader
	pool        *net.UnixConn // set if the cluster is borrowed

	mu         sync.Mutex // held while processes start or stop
	supervisor *supervisor
	kubelet    *simulate.Kubelet
	egress     net.Listener
	stopped    bool
}

// Start returns a cluster that is ready for use, fetching its programs first
// if need be. The context bounds only the start: the cluster runs until Stop.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Log == nil {
		options.Log = io.Discard
	}
	programs, err := Programs(ctx, options.Log)
	if err != nil {
		return nil, err
	}
	release, err := versionOf(ctx, programs)
	if err != nil {
		return nil, err
	}
	logf(options.Log, "starting Kubernetes %s on loopback", release)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	for attempt := 1; ; attempt++ {
		c := &Cluster{options: options, programs: programs, version: release}
		err := c.start(ctx)
		if err == nil {
			return c, nil
		}
		c.Stop()
		if !errors.Is(err, errPortTaken) || attempt == portAttempts {
			return nil, fmt.Errorf("starting Kubernetes %s: %w", release, err)
		}
	}
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp("", "kubegone-cluster-"); err != nil {
		return err
	}
	if c.supervisor, err = newSupervisor(c.programs, c.dir, c.options.AllCores); err != nil {
		return err
	}
	if c.credentials, err = newCredentials(); err != nil {
		return err
	}
	if c.ports, err = freePorts(); err != nil {
		return err
	}
	if err := c.writeFiles(); err != nil {
		return err
	}
	if c.options.NoAggregatorRouting {
		if err := c.startEgressProxy(); err != nil {
			return err
		}
	}
	if err := c.supervisor.start(etcd, c.etcdFlags()); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	if c.options.NoControllerManager {
		return c.awaitPath(ctx, "/api/v1/namespaces/kube-system")
	}
	if err := c.supervisor.start(controllerManager, c.controllerManagerFlags()); err != nil {
		return err
	}
	if err := c.awaitPath(ctx, "/api/v1/namespaces/default/serviceaccounts/default"); err != nil {
		return err
	}
	if !c.options.NoKubelet {
		c.kubelet, err = simulate.StartKubelet(ctx, c.configFor(kubeletUser))
	}
	return err
}

// Stop kills the cluster's processes, waits for them, and removes its files.
// A borrowed cluster goes back to its pool instead. Calling it again does nothing.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.stopped = true
	if c.pool != nil {
		c.giveBack()
		return
	}
	if c.kubelet != nil {
		c.kubelet.Stop()
	}
	if c.supervisor != nil {
		c.supervisor.close()
	}
	if c.egress != nil {
		_ = c.egress.Close()
	}
	if err := os.RemoveAll(c.dir); err != nil {
		logf(c.options.Log, "%v", err)
	}
}

// RestartAPIServer kills the API server, as a crash would, and returns once a
// new one is ready at the same address with the same data.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return errors.New("the cluster is stopped")
	}
	if c.pool != nil {
		return errors.New("the cluster is borrowed")
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		c.supervisor.stop(apiServer)
		if err := c.startAPIServer(ctx); !errors.Is(err, errPortTaken) || attempt == portAttempts {
			return err
		}
	}
}

// Config returns a fresh administrator's configuration. It verifies the
// server's certificate, authenticates by token, and leaves QPS unset.
func (c *Cluster) Config() *rest.Config { return c.configFor(AdminUser) }

// HasControllerManager reports whether the cluster was started with one.
func (c *Cluster) HasControllerManager() bool { return !c.options.NoControllerManager }

// Kubeconfig returns the path of a kubeconfig file that matches Config.
func (c *Cluster) Kubeconfig() string { return c.path(adminKubeconfig) }

// Version returns the Kubernetes release that the cluster runs.
func (c *Cluster) Version() *version.Version { return c.version }

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func logf(log io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(log, "testcluster: "+format+"\n", args...)
}
