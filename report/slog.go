package report

import (
	"context"
	"log/slog"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

// Slog returns a [kubegone.Progress] that logs each event, and that any number of
// calls may share. For a logr.Logger, pass slog.New(logr.ToSlogHandler(logger)).
//
// Warnings, retries and stalls are logged at level Warn, an object that is requested
// or gone at Debug, and the rest at Info. The attributes are event, elapsed, gone and
// total, and where the event has them, stage, reason, object and namespace.
func Slog(logger *slog.Logger) kubegone.Progress {
	return func(ctx context.Context, event kubegone.Event) {
		attributes := []slog.Attr{
			slog.String("event", string(event.Type)), slog.Duration("elapsed", event.Elapsed),
			slog.Int("gone", event.Gone), slog.Int("total", event.Total),
		}
		if event.Stage > 0 {
			attributes = append(attributes, slog.Int("stage", event.Stage))
		}
		attributes = append(attributes, lists.Where([]slog.Attr{
			slog.String("reason", string(event.Reason)),
			slog.String("object", event.Object.String()),
			slog.String("namespace", within(event.Object, "")),
		}, func(attribute slog.Attr) bool { return attribute.Value.String() != "" })...)
		logger.LogAttrs(ctx, levelOf(event.Type), event.Message, attributes...)
	}
}

func levelOf(kind kubegone.EventType) slog.Level {
	switch kind {
	case kubegone.EventWarning, kubegone.EventRetrying, kubegone.EventBlocked:
		return slog.LevelWarn
	case kubegone.EventRequested, kubegone.EventGone:
		return slog.LevelDebug
	default:
		return slog.LevelInfo
	}
}
