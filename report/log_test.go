package report_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

func TestLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		var out strings.Builder
		log := report.NewLog(&out)

		for i := range 100 {
			log.Progress(ctx, kubegone.Event{Type: kubegone.EventWarning, Message: fmt.Sprint("deprecated field ", i)})
		}
		log.Progress(ctx, kubegone.Event{Type: kubegone.EventStage, Message: "deleting 10003 objects", Total: 10003})
		for i := range 10000 {
			log.Progress(ctx, kubegone.Event{Type: kubegone.EventGone, Message: "gone", Gone: i + 1, Total: 10003})
		}
		time.Sleep(3 * time.Second)
		log.Progress(ctx, kubegone.Event{Type: kubegone.EventBlocked, Result: deadOperator(3)})
		log.Progress(ctx, kubegone.Event{Type: kubegone.EventBlocked, Result: deadOperator(3)})
		time.Sleep(62 * time.Second)
		log.Progress(ctx, kubegone.Event{Type: kubegone.EventBlocked, Result: hostile()})
		log.Stop()

		golden(t, "progress.log", out.String())
		assertPrintable(t, out.String())
	})
}

func TestLogHasAHeartbeatBeforeAnyEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := report.NewLog(&out)
		time.Sleep(29 * time.Second)
		log.Stop()
		if got, want := out.String(), "[20s] still working\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestLogDoesNotWaitForItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		log := report.NewLog(writer)
		for _, message := range []string{"first", "second"} {
			log.Progress(t.Context(), kubegone.Event{Type: kubegone.EventStage, Message: message})
			synctest.Wait()
		}
		go func() {
			log.Stop()
			_ = writer.Close()
		}()
		if got, _ := io.ReadAll(reader); string(got) != "[0s] first\n[0s] second\n" {
			t.Errorf("got %q", got)
		}
	})
}
