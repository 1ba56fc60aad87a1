package main

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
)

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: cart, image: "registry.example.com/cart:1.0"}]}
`

func goneMeansGone(ctx context.Context, s *stage) error {
	s.say("A Deployment is gone as soon as its DELETE is accepted, while its pods run on.",
		"kubegone returns once the ReplicaSet and the three pods are gone too.")
	if err := s.create(ctx, "kubectl", shop); err != nil {
		return err
	}
	if err := s.awaitPods(ctx, "shop", 3); err != nil {
		return err
	}
	cart := []kubegone.Target{{Type: "deployment", Namespace: "shop", Name: "cart"}}
	var result *kubegone.Result
	if err := s.show(step{
		shown: "delete.Objects(deployment/cart)",
		call: func() (_ *kubegone.Result, err error) {
			result, err = kdelete.Objects(ctx, s.client, cart, kdelete.Options{Timeout: ample})
			return result, err
		},
		want: done,
	}); err != nil {
		return err
	}

	s.say("The result has a row for each object that the call saw go:")
	for _, row := range result.Objects {
		fmt.Fprintf(s.out, "  %-9s %-10s %s\n", row.Outcome, row.Role, row.Object)
	}
	pods, err := s.clientset.CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
	if err == nil && len(pods.Items) > 0 {
		return fmt.Errorf("%d pods have outlived the call", len(pods.Items))
	}
	return err
}

const heldPrices = `
apiVersion: v1
kind: ConfigMap
metadata: {name: prices, namespace: shop, finalizers: [backup.example.com/snapshot]}
`

func stuckObject(ctx context.Context, s *stage) error {
	s.say("This ConfigMap has a finalizer that nobody will remove. The call still returns",
		"on time, with an error that a program can take apart.")
	if err := s.create(ctx, "backup-controller", heldPrices); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "\n> _, err := delete.Objects(configmap/prices, Timeout: %s)\n", s.brief)
	prices := []kubegone.Target{{Type: "configmap", Namespace: "shop", Name: "prices"}}
	result, err := kdelete.Objects(ctx, s.client, prices, kdelete.Options{Timeout: s.brief})

	var stuck *kubegone.StillPresentError
	if !errors.As(err, &stuck) {
		return fmt.Errorf("the call ended as %s, and should have ended with a %T", result.Status, stuck)
	}
	fmt.Fprintf(s.out, "  errors.As finds a %T. Its RootCauses():\n", stuck)
	for _, cause := range stuck.RootCauses() {
		s.field("Reason", string(cause.Reason))
		s.field("Finalizer", cause.Finalizer)
		s.field("Affected", fmt.Sprint(cause.Affected))
		s.field("Message", cause.Message)
		s.field("Remedy", cause.Remedy.Text)
	}
	return ending{kubegone.StatusStillPresent, kubegone.ReasonControllerMissing}.check(result)
}
