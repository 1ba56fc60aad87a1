package manifest_test

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubegone/kubegone/manifest"
)

func ExampleLoad() {
	documents, err := manifest.Load([]string{"testdata/shop"}, manifest.Options{Namespace: "shop"})
	if err != nil {
		panic(err)
	}
	for _, target := range documents.Targets() {
		fmt.Println(target.Kind, target.Name)
	}
	// Output:
	// Deployment cart
	// Service cart
	// ConfigMap settings
}

func ExampleRead() {
	const forgottenSeparator = `apiVersion: v1
kind: Service
metadata: {name: cart}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
`
	_, err := manifest.Read(strings.NewReader(forgottenSeparator), "app.yaml", manifest.Options{})
	fmt.Println(err)
	// Output:
	// invalid input: app.yaml:4: document 1 has apiVersion twice; is a --- missing between two objects?
}

func ExampleDocument_Decode() {
	const cleanup = `
apiVersion: batch/v1
kind: Job
metadata: {name: wipe}
spec: {backoffLimit: 2}
`
	documents, err := manifest.Read(strings.NewReader(cleanup), "cleanup.yaml", manifest.Options{})
	if err != nil {
		panic(err)
	}
	var job batchv1.Job
	if err := documents[0].Decode(&job); err != nil {
		panic(err)
	}
	fmt.Println(documents[0].Target().Source, job.Name, *job.Spec.BackoffLimit)
	// Output:
	// cleanup.yaml:2 wipe 2
}
