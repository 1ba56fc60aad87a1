package main

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// dropDatabase has the fault of the story: to it, "not found" is an error.
func dropDatabase(ctx context.Context, account *rest.Config, database *unstructured.Unstructured) error {
	client, err := kubernetes.NewForConfig(account)
	if err != nil {
		return err
	}
	if _, err := client.CoreV1().Secrets(database.GetNamespace()).Get(ctx, database.GetName()+"-credentials", metav1.GetOptions{}); err != nil {
		return fmt.Errorf("cannot drop the database: %w", err)
	}
	return nil
}

func zombieNamespace(ctx context.Context, s *stage) error {
	s.say("In the field: provisioning failed, so a database's credentials were never",
		`written. Its cleanup failed on "not found" for ever, and the namespace stayed.`)
	if err := s.create(ctx, "kubectl", `{apiVersion: v1, kind: Namespace, metadata: {name: tenant}}`); err != nil {
		return err
	}
	operator := simulate.Operator{
		Name: "database-operator", Namespace: "databases", Group: "databases.example.com", Kind: "Database",
		Rules:   []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}}},
		Cleanup: dropDatabase,
	}
	if err := s.start(ctx, operator, "tenant", "main"); err != nil {
		return err
	}
	tenant := []kubegone.Target{{Type: "namespace", Name: "tenant"}}
	if err := s.show(step{
		shown: "delete.Objects(namespace/tenant, FailFast: true)",
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, tenant, kdelete.Options{Timeout: ample, FailFast: true})
		},
		want: ending{kubegone.StatusStillPresent, kubegone.ReasonCleanupFailing},
	}); err != nil {
		return err
	}

	s.say("kubegone held the namespace back, so it still accepts new objects. The demo",
		"creates the missing Secret, and runs the deletion again.")
	if err := s.create(ctx, "kubectl", `{apiVersion: v1, kind: Secret, metadata: {name: main-credentials, namespace: tenant}}`); err != nil {
		return err
	}
	return s.show(step{
		shown: "delete.Objects(namespace/tenant)",
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, tenant, kdelete.Options{Timeout: ample})
		},
		want: done,
	})
}
