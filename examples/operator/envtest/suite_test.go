// Package envtest is a test suite on controller-runtime's envtest, whose tests each get a
// namespace and remove it with one line.
package envtest

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/testcluster"
	"github.com/kubegone/kubegone/kubegonetest"
)

var (
	cluster client.Client
	cleaner kubegonetest.Cleaner
)

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return // envtest is a control plane, which -short does not start
	}
	if err := runSuite(m); err != nil {
		log.Fatal(err)
	}
}

func runSuite(m *testing.M) (err error) {
	// Your own suite gets the programs from setup-envtest instead.
	programs, err := testcluster.Programs(context.Background(), os.Stderr)
	if err != nil {
		return err
	}
	environment := &envtest.Environment{BinaryAssetsDirectory: programs, UseExistingCluster: ptr.To(false), ControlPlaneStartTimeout: 3 * time.Minute}
	environment.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := environment.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, environment.Stop()) }()

	cluster, err = client.New(config, client.Options{})
	if err != nil {
		return err
	}
	gone, err := kubegone.New(config)
	if err != nil {
		return err
	}
	defer gone.Close()
	cleaner = kubegonetest.Cleaner{Client: gone.WithScheme(cluster.Scheme()), Envtest: true}
	m.Run()
	return nil
}

// newShop creates the namespace shop, which is gone again when the test has ended.
func newShop(t *testing.T) {
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	cleaner.Cleanup(t, shop)
	if err := cluster.Create(t.Context(), shop); err != nil {
		t.Fatal(err)
	}
}

// On envtest alone a namespace stays for ever, so only the first of these could have the name.
func TestEachTestStartsAfresh(t *testing.T) {
	for _, size := range []string{"1Gi", "2Gi"} {
		t.Run(size, func(t *testing.T) {
			newShop(t)
			claim := &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
				},
			}
			if err := cluster.Create(t.Context(), claim); err != nil {
				t.Fatal(err)
			}
		})
	}
}
