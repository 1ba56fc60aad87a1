package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// The API server counts requests by user for a few names, of which this is one,
// and lumps the rest together. Only the measured clients use it, so the count is
// theirs alone, discovery and watches included, and costs them nothing.
const requestsSeries = `authenticated_user_requests{username="` + testcluster.AdminUser + `"}`

// requestsSoFar returns how many requests of the measured clients have ended.
func (l *lab) requestsSoFar(ctx context.Context) (int, error) {
	// A watch counts once the server has seen its client leave.
	if err := sleep(ctx, 50*time.Millisecond); err != nil {
		return 0, err
	}
	metrics, err := l.typed.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the server's metrics: %w", err)
	}
	return requestsIn(string(metrics))
}

func requestsIn(metrics string) (int, error) {
	if !strings.Contains(metrics, "\nauthenticated_user_requests{") {
		return 0, errors.New("the server's metrics do not count requests by user")
	}
	_, rest, found := strings.Cut(metrics, "\n"+requestsSeries+" ")
	if !found {
		return 0, nil
	}
	value, _, _ := strings.Cut(rest, "\n")
	count, err := strconv.ParseFloat(value, 64)
	return int(count), err
}
