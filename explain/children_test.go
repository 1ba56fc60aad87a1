package explain_test

import (
	"context"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func TestChildThatACleanupAwaits(t *testing.T) {
	s := newScene(t)
	s.held("parent", "swage-operator")
	s.ApplyAs("archivist", `{apiVersion: v1, kind: ConfigMap, metadata: {name: child, finalizers: [archive.example.org/export]}}`)
	s.Delete("configmap/parent")
	cleanup := finalizer.Cleanup{Client: s.client, Finalizer: s.Group + "/cleanup"}
	reconcile := func() {
		s.must(cleanup.Reconcile(t.Context(), s.Get("configmap/parent"), finalizer.Task{Name: "children", Run: func(ctx context.Context) error {
			return finalizer.UntilGone(delete.Request(ctx, s.client, s.targets("configmap/child"), delete.Options{}))
		}}))
	}
	reconcile()

	result := s.explains("configmap/parent", `
		FinalizerPending configmap/parent: not yet gone
		  FinalizerPending configmap/child
		    ControllerMissing (inferred): archivist`)
	if strings.Contains(expect.Text(result), "release configmap/parent") {
		t.Error("it offers to release the parent's healthy finalizer")
	}
	s.lastResort(result)
	reconcile()
	s.AwaitGone("configmap/parent")
}

func TestCleanupRecordThatNamesNoChildren(t *testing.T) {
	s := newScene(t)
	s.held("parent", "swage-operator")
	s.Delete("configmap/parent")
	record := `{"finalizer":"$GROUP/cleanup","state":"Waiting","message":"children: not yet gone: configmap/child","since":"2026-03-01T12:00:00Z"}`
	s.Patch("configmap/parent", `{metadata: {annotations: {`+wellknown.CleanupKey(s.Group+"/cleanup")+`: '`+record+`'}}}`)

	s.blameless(s.explains("configmap/parent", `FinalizerPending configmap/parent: not yet gone: configmap/child`))
}

func TestObjectThatACleanupNeeds(t *testing.T) {
	s := newScene(t)
	s.held("bucket", "fid-operator")
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}}`)
	cleanup := finalizer.Cleanup{Client: s.client, Finalizer: s.Group + "/cleanup"}
	s.must(cleanup.Reconcile(t.Context(), s.Get("configmap/bucket"), finalizer.Task{
		Name: "bucket", Needs: []kubegone.Ref{{Kind: "Secret", Namespace: s.Namespace, Name: "login"}}, Run: func(context.Context) error { return nil },
	}))
	s.tick()
	s.Delete("secret/login")
	s.explains("secret/login", `
		FinalizerPending secret/login
		  InUse configmap/bucket: has not been deleted`)

	s.Delete("configmap/bucket")
	s.lastResort(s.explains("configmap/bucket", `
		FinalizerPending configmap/bucket
		  ControllerMissing (inferred)`))
	s.AwaitGone("configmap/bucket")
	s.fix(s.explains("secret/login", `FinalizerPending secret/login: have gone without letting go`))
	s.AwaitGone("secret/login")
}
