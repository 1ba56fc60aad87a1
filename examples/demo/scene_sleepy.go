package main

import (
	"context"
	"fmt"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func sleepyOperator(ctx context.Context, s *stage) error {
	s.say("In the field: a custom resource took three minutes to go. Its operator was",
		"alive, but looked at it again only at its next periodic relist.")
	operator := simulate.Operator{Name: "queue-operator", Namespace: "queues", Group: "queues.example.com", Kind: "Queue", Sleepy: true}
	if err := s.start(ctx, operator, "queues", "orders"); err != nil {
		return err
	}
	orders := []kubegone.Target{{Type: "queue", Namespace: "queues", Name: "orders"}}
	if err := s.show(step{
		shown: fmt.Sprintf("delete.Objects(queue/orders, Timeout: %s)", s.brief),
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, orders, kdelete.Options{Timeout: s.brief})
		},
		want: ending{kubegone.StatusStillPresent, kubegone.ReasonFinalizerPending},
	}); err != nil {
		return err
	}

	s.say("A nudge is a harmless annotation, which makes the operator look again.")
	return s.show(step{
		shown: "delete.Objects(queue/orders, Nudge: true)",
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, orders, kdelete.Options{Timeout: ample, Nudge: true})
		},
		want: done,
	})
}
