package finalizer

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	leastRequeue      = time.Second
	defaultMaxRequeue = 30 * time.Second
	// needRequeue is how often a live object looks for a need that does not exist.
	needRequeue = 10 * time.Second
	// leastQuiet is the least time between two records, unless the state changes.
	leastQuiet = 5 * time.Second
)

// pace times a cleanup from the object's timestamps alone, so that a restart
// forgets nothing.
type pace struct {
	// age is the time since the deletionTimestamp. It is negative for a pod in its
	// grace period.
	age            time.Duration
	limit, slowest time.Duration
}

func (c Cleanup) paceAt(age time.Duration) pace {
	return pace{age: age, limit: c.Limit, slowest: cmp.Or(c.MaxRequeueAfter, defaultMaxRequeue)}
}

func (p pace) overdue() bool { return p.limit > 0 && p.age >= p.limit }

// pause is half the age, which makes the attempts back off exponentially.
func (p pace) pause() time.Duration { return min(max(p.age/2, leastRequeue), p.slowest) }

// requeueAfter returns the time until the next attempt, which is always positive.
func (p pace) requeueAfter(state State) time.Duration {
	pause := p.pause()
	if state.graverThan(StateFailed) {
		pause = p.slowest
	}
	// Objects that were deleted together should not come back together.
	pause = wait.Jitter(pause-pause/10, 0.1)
	if p.limit > 0 && !p.overdue() {
		pause = min(pause, p.limit-p.age)
	}
	return pause
}

// worthWriting reports whether next should replace the stored record. Each write
// wakes the reconciler, so an error that never reads the same twice would
// otherwise keep it spinning.
func (p pace) worthWriting(stored, next wellknown.CleanupRecord) bool {
	switch {
	case State(next.State).graverThan(State(stored.State)), next.Overdue && !stored.Overdue:
		return true
	case next.State != stored.State && !stored.Flapping:
		return true
	case saysTheSame(stored, next) && slices.Equal(next.Awaits, stored.Awaits):
		return false
	}
	return !p.soonAfter(stored, next)
}

func saysTheSame(a, b wellknown.CleanupRecord) bool {
	return a.State == b.State && a.Message == b.Message && a.Overdue == b.Overdue
}

func (p pace) soonAfter(stored, next wellknown.CleanupRecord) bool {
	return next.Since.Sub(stored.Since.Time).Abs() < max(p.pause(), leastQuiet)
}

// flaps reports whether the state has eased soon after it was last written, and not
// rested since. It may then go back and forth for ever, so it eases no more at once.
func (p pace) flaps(stored, next wellknown.CleanupRecord) bool {
	hasEased := stored.Flapping || State(stored.State).graverThan(State(next.State))
	return hasEased && p.soonAfter(stored, next)
}
