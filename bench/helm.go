package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const helmRelease = "bench"

func (l *lab) deleteByHelm(ctx context.Context, via *link, b batch) (sample, error) {
	return l.timeProcess(ctx, via, 0, l.programs.helm, "uninstall", helmRelease, "-n", b.namespace, "--wait")
}

// recordRelease makes a release of a batch that already exists. Helm renders the
// record in a dry run, since a real install would take longer than the figure.
func (l *lab) recordRelease(ctx context.Context, via *link, b batch) error {
	chart, err := writeChart(b)
	if err != nil {
		return err
	}
	rendered, err := output(via.command(ctx, l.programs.helm,
		"install", helmRelease, chart, "-n", b.namespace, "--dry-run=client", "--take-ownership", "-o", "json"))
	if err != nil {
		return err
	}
	record, err := deployedRecord(rendered)
	if err != nil {
		return fmt.Errorf("reading Helm's dry run: %w", err)
	}
	_, err = l.typed.CoreV1().Secrets(b.namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "sh.helm.release.v1." + helmRelease + ".v1",
			Labels: map[string]string{"owner": "helm", "name": helmRelease, "version": "1", "status": "deployed"},
		},
		Type: "helm.sh/release.v1",
		Data: map[string][]byte{"release": record},
	}, metav1.CreateOptions{})
	return err
}

// writeChart makes a chart whose one template is the batch's manifest.
func writeChart(b batch) (string, error) {
	chart := b.manifest + ".chart"
	return chart, errors.Join(
		os.MkdirAll(filepath.Join(chart, "templates"), 0o700),
		os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("apiVersion: v2\nname: bench\nversion: 1.0.0\n"), 0o600),
		os.Link(b.manifest, filepath.Join(chart, "templates", "all.yaml")),
	)
}

// deployedRecord marks a release as deployed, and encodes it as Helm stores it.
func deployedRecord(rendered string) ([]byte, error) {
	var release map[string]any
	if err := json.Unmarshal([]byte(rendered), &release); err != nil {
		return nil, err
	}
	info, ok := release["info"].(map[string]any)
	if !ok {
		return nil, errors.New("the release has no info")
	}
	info["status"] = "deployed"
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zip).Encode(release), zip.Close()); err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), nil
}
