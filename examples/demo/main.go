// Demo shows kubegone at work on a throwaway cluster:
//
//	go run ./examples/demo
//
// It starts a real control plane on loopback, never reads your kubeconfig, and
// takes about a minute once the control plane's programs are cached. It exits
// with 1 if any call ends otherwise than the story says.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

type scene struct {
	title string
	play  func(context.Context, *stage) error
}

var scenes = []scene{
	{"Gone means gone", goneMeansGone},
	{"Or a typed error says why not", stuckObject},
	{"Cleanup that cannot start", cleanupThatCannotStart},
	{"Sleepy operator", sleepyOperator},
	{"Zombie namespace", zombieNamespace},
	{"Wrong pull secret", wrongPullSecret},
	{"CRD deadlock", crdDeadlock},
	{"Helm uninstall", helmUninstall},
	{"What else is stuck?", scanForWhatIsStuck},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, 5*time.Second)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo did not finish:", err)
		os.Exit(1)
	}
}

// run plays every scene. A call that is meant to run out of time gets brief.
func run(ctx context.Context, out io.Writer, brief time.Duration) error {
	fmt.Fprint(out, `This demo starts a throwaway cluster on loopback; your kubeconfig is not read.
Its etcd, API server and controller manager are real. Its kubelet and operators
are simulated, so no container runs. Each line with ">" is a real call to the
library, and what follows it is that call's own report.

`)
	cluster, err := testcluster.Start(ctx, testcluster.Options{Log: out, NoAudit: true})
	if err != nil {
		return err
	}
	defer fmt.Fprintln(out, "The cluster is stopped, and its files are removed.")
	defer cluster.Stop()

	s, err := newStage(cluster.Config(), out, brief)
	if err != nil {
		return err
	}
	defer s.close()
	for i, scene := range scenes {
		fmt.Fprintf(out, "\n=== %d of %d: %s ===\n", i+1, len(scenes), scene.title)
		if err := scene.play(ctx, s); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
	}
	fmt.Fprintln(out, "\nEvery call ended as expected. The code of each scene is in examples/demo.")
	return nil
}
