//go:build unix

package testcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
)

// ownerVariable turns the test binary into a program that owns a cluster.
const ownerVariable = "KUBEGONE_TEST_OWN_A_CLUSTER"

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	if os.Getenv(ownerVariable) != "" {
		err = ownCluster()
	} else {
		if !testing.Short() {
			_, err = Programs(context.Background(), os.Stderr)
		}
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A footprint is what a cluster must not leave behind.
type footprint struct {
	Dir  string
	PIDs []int
}

func (c *Cluster) footprint() footprint { return footprint{Dir: c.dir, PIDs: c.supervisor.pids()} }

func (f footprint) gone() bool {
	for _, pid := range f.PIDs {
		// A zombie is dead, but a container may have no init to collect it.
		if syscall.Kill(pid, 0) == nil && !zombie(pid) {
			return false
		}
	}
	_, err := os.Stat(f.Dir)
	return errors.Is(err, os.ErrNotExist)
}

func zombie(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && bytes.Contains(stat, []byte(") Z "))
}

// ownCluster starts a cluster, describes it, and waits to be killed.
func ownCluster() error {
	c, err := Start(context.Background(), Options{NoKubelet: true})
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := json.NewEncoder(os.Stdout).Encode(c.footprint()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func needCluster(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a Kubernetes control plane, which -short does not start")
	}
	t.Parallel()
}

func TestClusterServesUntilStopped(t *testing.T) {
	needCluster(t)
	c, err := Start(t.Context(), Options{NoAudit: true})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Stop()

	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	served, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	if err != nil || served.GitVersion != "v"+c.Version().String() || c.Version().Major() == 0 {
		t.Errorf("served version = %v, %v; the program is %s", served, err, c.Version())
	}

	footprint := c.footprint()
	c.Stop()
	if !footprint.gone() {
		t.Errorf("Stop left some of %+v", footprint)
	}
}

func TestClusterDiesWithItsOwner(t *testing.T) {
	needCluster(t)
	owner := exec.CommandContext(t.Context(), os.Args[0])
	owner.Env, owner.Stderr = append(os.Environ(), ownerVariable+"=1"), os.Stderr
	_, inErr := owner.StdinPipe()
	output, outErr := owner.StdoutPipe()
	if err := errors.Join(inErr, outErr, owner.Start()); err != nil {
		t.Fatal(err)
	}
	var footprint footprint
	if err := json.NewDecoder(output).Decode(&footprint); err != nil || len(footprint.PIDs) != len(serverPrograms) {
		t.Fatalf("the owner reported %+v, %v", footprint, err)
	}

	if err := owner.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = owner.Wait() // reports the kill
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return footprint.gone(), nil
	})
	if err != nil {
		t.Errorf("some of %+v outlived its owner", footprint)
	}
}

func TestTakenPortIsRecognised(t *testing.T) {
	needCluster(t)
	programs, err := Programs(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	rival, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		t.Fatal(err)
	}
	defer rival.Close()
	c := &Cluster{dir: t.TempDir()}
	c.ports.etcdPeer = rival.Addr().(*net.TCPAddr).Port
	servers, err := newSupervisor(programs, c.dir, false)
	if err != nil {
		t.Fatal(err)
	}
	defer servers.close()

	if err := servers.start(etcd, c.etcdFlags()); err != nil {
		t.Fatal(err)
	}
	<-servers.running[etcd].done
	if err := servers.check(); !errors.Is(err, errPortTaken) {
		t.Errorf("got %v, want %v", err, errPortTaken)
	}
}
