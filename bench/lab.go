package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// A lab is the cluster and all that the sections share.
type lab struct {
	options
	dir     string
	cluster *testcluster.Cluster
	// These make and check fixtures. They have no delay, and a user of their own,
	// whose requests are not counted.
	typed   kubernetes.Interface
	dynamic dynamic.Interface

	programs programs
	links    []*link // one for each round trip
	cleanups []func()

	serial    int                       // makes names unique
	kinds     []schema.GroupVersionKind // of the CRDs
	stalemate *stalemate
	failures  []error
}

func (l *lab) open(ctx context.Context) (err error) {
	if l.dir, err = os.MkdirTemp("", "kubegone-bench-"); err != nil {
		return err
	}
	l.onClose(func() { _ = os.RemoveAll(l.dir) })
	if err := l.findPrograms(ctx); err != nil {
		return err
	}
	l.cluster, err = testcluster.Start(ctx, testcluster.Options{Log: os.Stderr, NoAudit: true, AllCores: true, NoKubelet: true})
	if err != nil {
		return err
	}
	l.onClose(l.cluster.Stop)

	_, config, err := l.cluster.NewAdmin()
	if err != nil {
		return err
	}
	config.QPS, config.DisableCompression = -1, true
	if l.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	if l.typed, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	for _, roundTrip := range l.roundTrips {
		via, err := l.newLink(roundTrip, roundTrip > 0)
		if err != nil {
			return err
		}
		l.links = append(l.links, via)
	}
	return nil
}

func (l *lab) onClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

// fail records an error that spoils one figure, while the others go on.
func (l *lab) fail(what string, err error) {
	log.Printf("%s failed: %v", what, err)
	l.failures = append(l.failures, fmt.Errorf("%s: %w", what, err))
}

func (l *lab) uniqueName(prefix string) string {
	l.serial++
	return fmt.Sprintf("%s-%04d", prefix, l.serial)
}
