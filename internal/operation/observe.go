package operation

import (
	"context"

	"github.com/kubegone/kubegone"
)

type observerKey struct{}

// WithObserver returns a context under which every call hands its result to observe,
// just before it returns. That is how a cleanup learns what its tasks' calls found,
// although a task that is done returns only nil.
func WithObserver(ctx context.Context, observe func(*kubegone.Result)) context.Context {
	return context.WithValue(ctx, observerKey{}, observe)
}

func notifyObserver(ctx context.Context, result *kubegone.Result) {
	observe, observed := ctx.Value(observerKey{}).(func(*kubegone.Result))
	if observed {
		observe(result)
	}
}
