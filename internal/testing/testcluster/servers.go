package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
)

const loopback = "127.0.0.1"

// The files in a cluster's folder.
const (
	adminKubeconfig       = "kubeconfig"
	controllersKubeconfig = "controllers.kubeconfig"
	servingCertFile       = "serving.crt"
	servingKeyFile        = "serving.key"
	accountKeyFile        = "accounts.key"
	tokenFile             = "tokens.csv"
	auditPolicyFile       = "audit.yaml"
	auditLogFile          = "audit.log"
	egressConfigFile      = "egress.yaml"
	egressSocket          = "egress.sock"
)

// idleControllers play no part in deletion, so they are not worth their CPU.
var idleControllers = []string{
	"certificatesigningrequest-approving-controller",
	"certificatesigningrequest-cleaner-controller",
	"certificatesigningrequest-signing-controller",
	"horizontal-pod-autoscaler-controller",
	"persistentvolume-expander-controller",
	"ttl-controller",
}

// idleAPIs play no part in any test, and every search for dependents would list them.
var idleAPIs = []string{
	"autoscaling/v1", "autoscaling/v2", "certificates.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1", "resource.k8s.io/v1",
	"networking.k8s.io/v1/networkpolicies", "storage.k8s.io/v1/csistoragecapacities",
}

// lean reports whether the cluster goes without idleAPIs. Only the default release does, so the matrix has them all.
func (c *Cluster) lean() bool { return c.options.Lean && c.version.String() == condaRelease }

type ports struct{ etcd, etcdPeer, apiServer int }

// freePorts finds ports that are free now. Another process may take one before
// its server does, which is why Start tries more than once.
func freePorts() (ports, error) {
	var found ports
	for _, port := range []*int{&found.etcd, &found.etcdPeer, &found.apiServer} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		if err != nil {
			return ports{}, err
		}
		defer listener.Close() // only at return, so that the ports differ
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return found, nil
}

func loopbackURL(scheme string, port int) string {
	return scheme + "://" + net.JoinHostPort(loopback, strconv.Itoa(port))
}

func (c *Cluster) writeFiles() error {
	for name, content := range map[string][]byte{
		servingCertFile: c.credentials.servingCert,
		servingKeyFile:  c.credentials.servingKey,
		accountKeyFile:  c.credentials.accountKey,
		tokenFile:       c.credentials.tokenTable(),
		auditPolicyFile: []byte(auditPolicy),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return errors.Join(
		WriteKubeconfig(c.path(adminKubeconfig), c.Config(), ""),
		WriteKubeconfig(c.path(controllersKubeconfig), c.configFor(controllersUser), ""),
	)
}

func (c *Cluster) etcdFlags() []string {
	client, peer := loopbackURL("http", c.ports.etcd), loopbackURL("http", c.ports.etcdPeer)
	return []string{
		"--data-dir=" + c.path("etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls=" + client,
		"--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=default=" + peer,
	}
}

func (c *Cluster) apiServerFlags() []string {
	flags := []string{
		"--etcd-servers=" + loopbackURL("http", c.ports.etcd),
		// Should another cluster's etcd win the port, its data stays untouched.
		"--etcd-prefix=/" + filepath.Base(c.dir),
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + strconv.Itoa(c.ports.apiServer),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.path(servingCertFile),
		"--tls-private-key-file=" + c.path(servingKeyFile),
		"--token-auth-file=" + c.path(tokenFile),
		"--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.0.0.0/16",
		"--service-account-key-file=" + c.path(accountKeyFile),
		"--service-account-signing-key-file=" + c.path(accountKeyFile),
		"--service-account-issuer=https://localhost",
	}
	if c.options.NoAggregatorRouting {
		flags = append(flags, "--egress-selector-config-file="+c.path(egressConfigFile))
	} else {
		// Webhooks and aggregated APIs are reached through their endpoints, so
		// the cluster IP of a Service without any is never dialled.
		flags = append(flags, "--enable-aggregator-routing")
	}
	if c.version.LessThan(version.MajorMinor(1, 30)) {
		flags = append(flags,
			"--feature-gates=ValidatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		)
	}
	if c.lean() {
		flags = append(flags, "--enable-priority-and-fairness=false", "--runtime-config="+strings.Join(idleAPIs, "=false,")+"=false")
	}
	if !c.options.NoAudit {
		flags = append(flags,
			"--audit-policy-file="+c.path(auditPolicyFile),
			"--audit-log-path="+c.path(auditLogFile),
			"--audit-log-mode=blocking",
			"--audit-log-maxsize=100000", // megabytes: never rotate
		)
	}
	return flags
}

func (c *Cluster) controllerManagerFlags() []string {
	idle := idleControllers
	if c.lean() {
		idle = append(slices.Clone(idle), "resourceclaim-controller")
	}
	return []string{
		"--kubeconfig=" + c.path(controllersKubeconfig),
		"--controllers=*,-" + strings.Join(idle, ",-"),
		"--pvclaimbinder-sync-period=2s", // some changes to a volume are noticed only then
		"--leader-elect=false",
		"--secure-port=0",
		"--service-account-private-key-file=" + c.path(accountKeyFile),
		"--flex-volume-plugin-dir=" + c.path("volume-plugins"),
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	}
}

func (c *Cluster) startAPIServer(ctx context.Context) error {
	if err := c.supervisor.start(apiServer, c.apiServerFlags()); err != nil {
		return err
	}
	return c.awaitPath(ctx, "/readyz")
}

// awaitPath waits until a GET of path succeeds, or one of the servers exits.
func (c *Cluster) awaitPath(ctx context.Context, path string) error {
	config := c.configFor(controllersUser)
	config.QPS, config.Timeout = -1, 5*time.Second
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		last = client.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
		return last == nil, c.supervisor.check()
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("waiting for %s: %w; last answer: %w", path, err, last)
	}
	return err
}
