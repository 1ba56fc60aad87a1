package apiclient

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

var (
	broken   = answer(http.StatusInternalServerError, saying("etcd is down"))
	rejected = answer(http.StatusUnauthorized, saying("Unauthorized"))
)

func busy(retryAfter string) server {
	return answer(http.StatusTooManyRequests, saying("busy"), "Retry-After", retryAfter)
}

func TestRetry(t *testing.T) {
	const s = time.Second
	tests := map[string]struct {
		answers              []server
		retryBudget, attempt time.Duration
		want                 FailureKind
		words                string
		// The request ends between these times, out of 30 s, after at most so many attempts.
		from, until time.Duration
		attempts    int
	}{
		"a failure passes":           {answers: []server{broken, broken, settingsHere}, until: s / 10, attempts: 3},
		"a failure lasts":            {answers: []server{broken}, want: Transient, words: "etcd is down", from: 30 * s, until: 30 * s, attempts: 45},
		"a refusal is final":         {answers: []server{answer(http.StatusForbidden, saying("no"))}, want: Forbidden, attempts: 1},
		"silence passes":             {answers: []server{silent, settingsHere}, from: 10 * s, until: 11 * s, attempts: 2},
		"silence lasts":              {answers: []server{silent}, want: Unreachable, words: "timeout", from: 30 * s, until: 30 * s, attempts: 2},
		"an attempt has a limit":     {answers: []server{silent, silent, settingsHere}, attempt: s, from: 2 * s, until: 3 * s, attempts: 3},
		"patience bounds failure":    {answers: []server{broken}, retryBudget: 3 * s, want: Transient, until: 3 * s, attempts: 15},
		"patience bounds silence":    {answers: []server{silent}, retryBudget: 15 * s, want: Unreachable, from: 15 * s, until: 15 * s, attempts: 2},
		"credentials are rotating":   {answers: []server{rejected, settingsHere}, until: s, attempts: 2},
		"credentials stay rejected":  {answers: []server{rejected}, want: Unauthorized, from: s, until: 3 * s, attempts: 12},
		"rejected after an outage":   {answers: []server{silent, rejected, settingsHere}, from: 10 * s, until: 11 * s, attempts: 3},
		"a pause in seconds":         {answers: []server{busy("20"), settingsHere}, from: 20 * s, until: 20 * s, attempts: 2},
		"a pause until a date":       {answers: []server{busy("Sat, 01 Jan 2000 00:00:07 GMT"), settingsHere}, from: 7 * s, until: 7 * s, attempts: 2},
		"a pause past the deadline":  {answers: []server{busy("31")}, want: Throttled, words: "past the deadline", attempts: 1},
		"a pause beyond counting":    {answers: []server{busy("99999999999999999999")}, want: Throttled, words: "past the deadline", attempts: 1},
		"a pause that means nothing": {answers: []server{busy("soon"), settingsHere}, until: s, attempts: 2},
		"a pause until a date on another clock": {answers: []server{
			answer(http.StatusServiceUnavailable, "", "Date", "Mon, 01 Jan 1990 00:00:00 GMT", "Retry-After", "Mon, 01 Jan 1990 00:00:07 GMT"), settingsHere,
		}, from: 7 * s, until: 7 * s, attempts: 2},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				script, began := &script{answers: test.answers}, time.Now()
				conn := script.server().openWith(t, rest.Config{Timeout: test.attempt}).Within(test.retryBudget)
				err := readSettings(within(t, 30*s), conn)
				if KindOf(err) != test.want || err != nil && !strings.Contains(err.Error(), test.words) {
					t.Errorf("the error is %q of kind %d, want kind %d with %q", err, KindOf(err), test.want, test.words)
				}
				synctest.Wait()
				if took := time.Since(began); took < test.from || took > test.until || len(script.times) > test.attempts {
					t.Errorf("it took %s, with attempts at %s", took, script.times)
				}
			})
		})
	}
}

func TestAnAttemptThatIsCutShortKeepsTheLastRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := (&script{answers: []server{broken, silent}}).server().open(t)
		if err := readSettings(within(t, time.Second/2), conn); err == nil || err.Error() != "etcd is down" {
			t.Errorf("the error is %q", err)
		}
	})
}

func TestARateLimitKeepsTheLastRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := readSettings(within(t, time.Second), broken.openWith(t, rest.Config{QPS: 0.1, Burst: 1}))
		if KindOf(err) != Transient || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the error is %q, want the server's and the deadline's", err)
		}
	})
}

func TestAPauseBindsTheCallsLaterRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := &script{answers: []server{answer(http.StatusTooManyRequests, saying("storage is (re)initializing"), "Retry-After", "10"), settingsHere}}
		conn, ctx := script.server().open(t), within(t, time.Minute)
		for range 3 {
			if err := readSettings(ctx, conn.Within(time.Second)); KindOf(err) != Transient {
				t.Errorf("an impatient read gave %v", err)
			}
		}
		if err := readSettings(ctx, conn); err != nil || !slices.Equal(script.times, []time.Duration{0, 10 * time.Second}) {
			t.Errorf("the error is %v, after attempts at %s", err, script.times)
		}
	})
}

func TestNothingIsSentOnceTheContextHasEnded(t *testing.T) {
	script := &script{answers: []server{settingsHere}}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := readSettings(ctx, script.server().open(t)); KindOf(err) != Unsent || !errors.Is(err, context.Canceled) || len(script.times) > 0 {
		t.Errorf("the error is %v, after %d attempts", err, len(script.times))
	}
}

func TestATransportThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, ended := time.Now(), make(chan struct{})
		defer close(ended)
		deaf := server(func(r *http.Request) (*http.Response, error) {
			<-ended
			return settingsHere(r)
		})
		if err := readSettings(within(t, 5*time.Second), deaf.open(t)); !Unanswered(err) || time.Since(began) != 5*time.Second {
			t.Errorf("after %s the error is %v", time.Since(began), err)
		}
	})
}
