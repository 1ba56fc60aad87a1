package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/logs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// This file reads logs. Only a caller who has asked for them gets any line of one.

// logLines returns the last lines of a container's log, the oldest first.
func (e *Explainer) logLines(ctx context.Context, pod *corev1.Pod, container string, previous bool) []logs.Line {
	const mostLogs = 24
	key := fmt.Sprint("log of ", pod.UID, " ", container, " ", previous)
	if !e.view.QuotesLogs || !e.view.Admit("logs", key, mostLogs) {
		return nil
	}
	lines, _ := cache.Memo(ctx, e.view, key, func(reader *apiclient.Reader) ([]logs.Line, error) {
		log, err := reader.Log(ctx, pod.Namespace, pod.Name, container, previous)
		if apiclient.KindOf(err) != apiclient.Invalid { // which is a container that has not run
			e.view.RecordUnseen(ctx, "get", &apiclient.Resource{Name: "pods/log"}, pod.Namespace, err)
		}
		return logs.Parse(log), err
	})
	return lines
}

// loggedError returns the newest error that any of a controller's containers has logged
// about an object since its deletion. Read says that there was a log to search.
func (e *Explainer) loggedError(ctx context.Context, workloads []*controller.Workload, object *apiclient.Object) (said statusMessages, read bool) {
	if !e.view.QuotesLogs {
		return nil, false
	}
	var readers []func() []logs.Line
	for _, w := range workloads {
		pods, _ := w.Pods(ctx, e.view)
		for i := range pods[:min(examplesOfShape, len(pods))] {
			for _, container := range pods[i].Spec.Containers {
				readers = append(readers, func() []logs.Line { return e.logLines(ctx, &pods[i], container.Name, false) })
			}
			for _, container := range lists.Where(pods[i].Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }) {
				readers = append(readers, func() []logs.Line { return e.logLines(ctx, &pods[i], container.Name, true) })
			}
		}
	}
	var newest logs.Line
	for _, lines := range parallel.Map(readers, func(read func() []logs.Line) []logs.Line { return read() }) {
		read = read || len(lines) > 0
		for _, line := range lines {
			recent := line.IsError && !line.At.Before(object.DeletedAt()) && !line.At.Before(newest.At)
			if recent && line.Names(object.Resource.Kind, object.Namespace, object.Name) && !isConflict(line.Text) {
				newest = line
			}
		}
	}
	if newest.Text == "" {
		return nil, read
	}
	// Controllers log many an error that the next try gets past.
	return statusMessages{{source: "its controller's log", text: newest.Summary(), failing: true, mayPass: true, fresh: true}}, true
}

// lastWords returns what a container that has ended gave as the reason. With the policy
// FallbackToLogsOnError its termination message may be its log, and counts as that.
func (e *Explainer) lastWords(ctx context.Context, pod *corev1.Pod, status corev1.ContainerStatus) string {
	fromLog := slices.ContainsFunc(containers(&pod.Spec), func(c corev1.Container) bool {
		return c.Name == status.Name && c.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	})
	if fromLog && !e.view.QuotesLogs {
		return ""
	}
	words := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated).Message
	if words == "" {
		lines := e.logLines(ctx, pod, status.Name, status.State.Terminated == nil)
		words = strings.Join(lists.Map(lines, func(line logs.Line) string { return line.Text }), "\n")
	}
	return text.LastLines(logs.Mask(words))
}
