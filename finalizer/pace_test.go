package finalizer

import (
	"testing"
	"time"
)

func TestRequeuesBackOffWithTheAgeOfTheDeletion(t *testing.T) {
	for name, c := range map[string]struct {
		cleanup   Cleanup
		age, want time.Duration
		state     State
	}{
		"just deleted":       {age: 0, want: time.Second},
		"in a grace period":  {age: -time.Minute, want: time.Second},
		"a while ago":        {age: 20 * time.Second, want: 10 * time.Second},
		"long ago":           {age: time.Hour, want: 30 * time.Second},
		"a slower pace":      {cleanup: Cleanup{MaxRequeueAfter: 5 * time.Minute}, age: time.Hour, want: 5 * time.Minute},
		"a permanent error":  {state: StatePermanent, want: 30 * time.Second},
		"close to the limit": {cleanup: Cleanup{Limit: time.Hour + time.Second}, age: time.Hour, want: time.Second},
		"at the limit":       {cleanup: Cleanup{Limit: time.Hour}, age: time.Hour, want: 30 * time.Second},
	} {
		if got := c.cleanup.paceAt(c.age).requeueAfter(c.state); got > c.want || got < c.want/10*9 {
			t.Errorf("%s: got %s, want %s or a tenth less", name, got, c.want)
		}
	}
}
