package main

import (
	"context"
	"crypto/rand"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/testregistry"
	"github.com/kubegone/kubegone/preflight/registry"
)

func wrongPullSecret(ctx context.Context, s *stage) error {
	s.say("In the field: a well-formed pull secret with a wrong password cost half an hour",
		`of "still waiting". kubegone asks the registry, and needs no cluster for that.`,
		"This registry is a real one, on loopback.")
	account := testregistry.Account{Username: "builder", Password: rand.Text(), Repositories: []string{"shop/cart"}}
	server, err := testregistry.Start(testregistry.Options{Images: []string{"shop/cart:1.0"}, Accounts: []testregistry.Account{account}, Token: true})
	if err != nil {
		return err
	}
	defer server.Close()
	checkWith := func(password string) func() (*kubegone.Result, error) {
		return func() (*kubegone.Result, error) {
			return registry.Check(ctx, server.Image("shop/cart:1.0"), server.DockerConfig(account.Username, password), registry.Options{CA: server.CA})
		}
	}
	if err := s.show(step{
		shown: "registry.Check(shop/cart:1.0, the secret with last year's password)", verb: "check",
		call: checkWith("expired"),
		want: ending{kubegone.StatusRefused, kubegone.ReasonPullSecretInvalid},
	}); err != nil {
		return err
	}
	return s.show(step{
		shown: "registry.Check(shop/cart:1.0, the secret with the current password)", verb: "check",
		call: checkWith(account.Password),
		want: done,
	})
}
