package waiter

import (
	"testing"
	"time"
)

func TestProgressVoidsAnEarlierDecisionToFailFast(t *testing.T) {
	for _, progressed := range []bool{false, true} {
		w := &Waiter{needsAction: make(chan *time.Time, 1)}
		w.Progress()
		w.needsAction <- w.lastProgress.Load()
		if progressed {
			w.Progress()
		}

		if goesOn := w.Pause(t.Context(), nil); goesOn != progressed {
			t.Errorf("with progress %t, the wait goes on: %t", progressed, goesOn)
		}
	}
}
