//go:build unix

package credplugin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestACredentialIsKeptUntilItExpiresOrIsRejected(t *testing.T) {
	s := newScript(t, `answer "\"token\":\"token-$RUN\",\"expirationTimestamp\":\"203$RUN-01-01T00:00:00Z\""`)
	plugin, clock := s.plugin(), clocktesting.NewFakePassiveClock(time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC))
	plugin.SetClock(clock.Now)

	first := s.wantToken(plugin, "token-1")
	s.wantToken(plugin, "token-1")
	clock.SetTime(clock.Now().AddDate(1, 0, 0))
	second := s.wantToken(plugin, "token-2")
	plugin.Reject(first)
	s.wantToken(plugin, "token-2")
	plugin.Reject(second)
	third := s.wantToken(plugin, "token-3")

	if shown := fmt.Sprintf("%v %+v %#v", third, *third, third); strings.Contains(shown, "token-") {
		t.Errorf("formatting shows the token: %s", shown)
	}
}

func TestFiftyCallersShareOneFailure(t *testing.T) {
	s := newScript(t, awaitGo+`[ $RUN = 1 ] && exit 3; `+answerToken)
	plugin, clock := s.plugin(), clocktesting.NewFakePassiveClock(time.Now())
	plugin.SetClock(clock.Now)
	var outcomes []<-chan error
	for range 50 {
		outcomes = append(outcomes, ask(t.Context(), plugin))
	}
	s.write("go", "")
	for _, outcome := range outcomes {
		if err := <-outcome; fmt.Sprint(err) != `the credential plugin "sh" failed: exit status 3` {
			t.Errorf("got %v", err)
		}
	}
	clock.SetTime(clock.Now().Add(time.Minute))
	s.wantToken(plugin, "token-2")
}

func TestAHungPluginEndsAtTheDeadline(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := newScript(t, hang).plugin().Credential(ctx)

	if deadline, _ := ctx.Deadline(); time.Since(deadline) > 400*time.Millisecond {
		t.Errorf("returned %s after the deadline", time.Since(deadline))
	}
	if !errors.Is(err, context.DeadlineExceeded) || err.Error() != `the credential plugin "sh" did not answer in time` {
		t.Errorf("got %v", err)
	}
}

func TestAHungPluginsChildrenDieWithIt(t *testing.T) {
	// The child holds a named pipe, which reaches its end only when the child has.
	s := newScript(t, hang+" >alive & wait")
	if err := syscall.Mkfifo(s.folder+"/alive", 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	outcome := ask(ctx, s.plugin())
	alive, err := os.Open(s.folder + "/alive")
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()

	cancel()
	if err := <-outcome; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_ = alive.SetReadDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.ReadAll(alive); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}

func TestAWaiterLeavesWithoutDisturbingTheRun(t *testing.T) {
	s := newScript(t, awaitGo+answerToken)
	plugin := s.plugin()
	runner := ask(t.Context(), plugin)
	s.await("the plugin to start", func() bool { return s.runs() == 1 })

	hurried, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := plugin.Credential(hurried); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the waiter got %v", err)
	}
	s.write("go", "")
	if err := <-runner; err != nil {
		t.Errorf("the runner got %v", err)
	}
	s.wantToken(plugin, "token-1")
}

func TestAWaiterTakesOverFromACallerThatGaveUp(t *testing.T) {
	s := newScript(t, `[ $RUN = 1 ] && { echo >hung; `+hang+"; }; "+answerToken)
	plugin := s.plugin()
	ctx, cancel := context.WithCancel(t.Context())
	runner := ask(ctx, plugin)
	s.await("the plugin to hang", func() bool { return s.read("hung") != "" })
	waiter := ask(t.Context(), plugin)

	cancel()
	if gaveUp, tookOver := <-runner, <-waiter; !errors.Is(gaveUp, context.Canceled) || tookOver != nil {
		t.Errorf("the runner got %v, and the waiter %v", gaveUp, tookOver)
	}
	s.wantToken(plugin, "token-2")
}

func TestAnAgentLeftBehindHoldsNeitherTheCallNorOurStandardError(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	original := os.Stderr
	os.Stderr = w
	defer func() { os.Stderr = original }()

	s := newScript(t, "echo please log in >&2; "+hang+" & echo $! >agent; "+answerToken)
	s.wantToken(s.plugin(), "token-1")
	agent, err := strconv.Atoi(strings.TrimSpace(s.read("agent")))
	if err != nil {
		t.Fatal(err)
	}
	_ = w.Close()
	_ = r.SetReadDeadline(time.Now().Add(10 * time.Second))
	if said, err := io.ReadAll(r); err != nil || string(said) != "please log in\n" {
		t.Errorf("standard error gave %q, %v", said, err)
	}
	if err := syscall.Kill(agent, syscall.SIGKILL); err != nil {
		t.Errorf("the agent of a plugin that succeeded did not survive: %v", err)
	}
}
