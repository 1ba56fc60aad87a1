package main

import (
	"context"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func crdDeadlock(ctx context.Context, s *stage) error {
	s.say("In the field: deleting an install manifest removed an operator and its CRD",
		"together. An instance kept its finalizer, and the next install failed.")
	operator := simulate.Operator{Name: "ensemble-operator", Namespace: "quorum", Group: "quorum.example.com", Kind: "Ensemble"}
	if err := s.start(ctx, operator, "quorum", "main"); err != nil {
		return err
	}
	install, err := read(operator.Manifest())
	if err != nil {
		return err
	}

	s.say("Given the same manifest, kubegone deletes the instance first, while its",
		"operator can still clean up, and the namespace and the CRD after it.")
	if err := s.show(step{
		shown: "delete.Objects(install.yaml)",
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, install.Targets(), kdelete.Options{Timeout: ample})
		},
		want: done,
	}); err != nil {
		return err
	}

	s.say("The same manifest installs again at once. This time the demo deletes the",
		"operator and then the CRD with plain DELETEs, and asks kubegone afterwards.")
	if err := s.install(ctx, operator, "quorum", "main"); err != nil {
		return err
	}
	if err := deadlock(ctx, s); err != nil {
		return err
	}
	crd := []kubegone.Target{{Type: "crd", Name: "ensembles.quorum.example.com"}}
	if err := s.show(step{
		shown: "explain.Why(crd/ensembles.quorum.example.com)",
		call: func() (*kubegone.Result, error) {
			return explain.Why(ctx, s.client, crd, explain.Options{Timeout: ample})
		},
		want: ending{kubegone.StatusStillPresent, kubegone.ReasonControllerMissing},
	}); err != nil {
		return err
	}

	s.say("The last resort frees the instance. The CRD then goes by itself.")
	return s.show(step{
		shown: "finalizer.Release(crd/ensembles.quorum.example.com, " + operator.Finalizer() + ")", verb: "release",
		call: func() (*kubegone.Result, error) {
			result, _, err := finalizer.Release(ctx, s.client, crd, finalizer.ReleaseOptions{Timeout: ample, Finalizers: []string{operator.Finalizer()}})
			return result, err
		},
		want: done,
	})
}

// deadlock deletes the operator, then its CRD, and waits until the instance is stuck.
func deadlock(ctx context.Context, s *stage) error {
	if err := s.deleteBlindly(ctx, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: ensemble-operator, namespace: quorum}}`); err != nil {
		return err
	}
	if err := s.awaitPods(ctx, "quorum", 0); err != nil {
		return err
	}
	if err := s.deleteBlindly(ctx, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ensembles.quorum.example.com}}`); err != nil {
		return err
	}
	return s.awaitTerminating(ctx, `{apiVersion: quorum.example.com/v1, kind: Ensemble, metadata: {name: main, namespace: quorum}}`)
}
