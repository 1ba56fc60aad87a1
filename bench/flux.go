package main

import (
	"bytes"
	"context"
	"os"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// deleteByFlux times what the library call does: from the file to the proof.
func deleteByFlux(ctx context.Context, via *link, b batch) (sample, error) {
	began := time.Now()
	config := via.config()
	config.QPS = -1
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return sample{}, err
	}
	defer utilnet.CloseIdleConnectionsFor(httpClient.Transport)
	kube, err := client.New(config, client.Options{HTTPClient: httpClient})
	if err != nil {
		return sample{}, err
	}
	text, err := os.ReadFile(b.manifest)
	if err != nil {
		return sample{}, err
	}
	objects, err := utils.ReadObjects(bytes.NewReader(text))
	if err != nil {
		return sample{}, err
	}
	manager := ssa.NewResourceManager(kube, nil, ssa.Owner{Field: "bench", Group: "bench.example.com"})
	if _, err := manager.DeleteAll(ctx, objects, ssa.DefaultDeleteOptions()); err != nil {
		return sample{}, err
	}

	// The wait takes no context. It first looks at once, so its interval costs nothing.
	opts := ssa.DefaultWaitOptions()
	opts.Timeout = runLimit
	done := make(chan error, 1)
	go func() { done <- manager.WaitForTermination(objects, opts) }()
	select {
	case err := <-done:
		return sample{elapsed: time.Since(began)}, err
	case <-ctx.Done():
		return sample{}, context.Cause(ctx)
	}
}
