package explain

import (
	"context"
	"maps"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
)

// predict reports what would stop the next deletion.
func (s *scan) predict(ctx context.Context) {
	for _, b := range slices.Concat(s.deadBackends(ctx), s.deadControllers(ctx), s.missingNamespaces(ctx)) {
		s.warn(b)
	}
}

func (s *scan) warn(b kubegone.Blocker) {
	finding := operation.Finding(kubegone.SeverityWarning, b)
	finding.Check = "scan"
	s.Report(finding)
}

// deadBackends states a Service that is down once for each way that it is used.
func (s *scan) deadBackends(ctx context.Context) (blockers []kubegone.Blocker) {
	type use struct {
		reason  kubegone.Reason
		service kubegone.Ref
	}
	useOf := func(b kubegone.Blocker) use {
		if len(b.Causes) > 0 && b.Reason == kubegone.ReasonConversionFailing {
			return use{b.Reason, b.Causes[0].Object}
		}
		return use{b.Reason, b.Object}
	}
	for _, users := range lists.GroupBy(s.scanner.DeadBackends(ctx, s.namespace, s.listErrors), useOf) {
		b := users[0]
		if len(users) > 1 {
			b.Message += " (and " + text.Count(len(users)-1, "more webhook") + " likewise)"
		}
		blockers = append(blockers, b)
	}
	return blockers
}

// deadControllers states each controller once, with the live objects that need it.
func (s *scan) deadControllers(ctx context.Context) []kubegone.Blocker {
	samples := slices.SortedFunc(maps.Values(s.samples), func(a, b *sample) int { return apiclient.Compare(a.Object, b.Object) })
	objects := lists.Map(samples, func(sample *sample) *apiclient.Object { return sample.Object })
	type cause struct {
		reason    kubegone.Reason
		workload  kubegone.Ref
		finalizer string
	}
	var causes []cause
	first, counts := map[cause]kubegone.Blocker{}, map[cause]int{}
	for i, troubles := range s.scanner.ControllerTroubles(ctx, objects, s.namespace != "") {
		for _, b := range troubles {
			key := cause{b.Reason, b.Object, b.Finalizer}
			if counts[key] == 0 {
				causes, first[key] = append(causes, key), diagnose.About(refs.Of(objects[i]), "would get stuck if it were deleted", b)
			}
			counts[key] += samples[i].count
		}
	}
	return lists.Map(causes, func(key cause) kubegone.Blocker {
		b := first[key]
		if counts[key] > 1 {
			b.Message += " (" + text.Count(counts[key], "live object") + " have that finalizer)"
		}
		return b
	})
}

// missingNamespaces asks for each namespace again, since it may be newer than the scan.
func (s *scan) missingNamespaces(ctx context.Context) []kubegone.Blocker {
	var blockers []kubegone.Blocker
	for _, name := range slices.Sorted(maps.Keys(s.homeless)) {
		_, err := s.View.Metadata(ctx, apiclient.Namespaces, "", name)
		if cache.Absent(err) {
			blockers = append(blockers, diagnose.Stranded(name, s.homeless[name]))
		}
	}
	home, asked := s.namespaces[s.namespace]
	if asked && home == nil && len(blockers) == 0 {
		blockers = append(blockers, kubegone.Blocker{
			Reason: kubegone.ReasonNamespaceMissing, Object: refs.To(apiclient.Namespaces, "", s.namespace), Message: "does not exist",
			Remedy: remedy.Look("Check its name, and the kubeconfig's context.", "kubectl", "get", "namespaces"),
		})
	}
	return blockers
}

func (s *scan) reportSkimmed(objects []*apiclient.Object) {
	if len(objects) == 0 {
		return
	}
	s.warn(kubegone.Blocker{
		Reason: kubegone.ReasonCheckFailed,
		Message: "the scan ran out of time or of requests, so it judged " + text.Count(len(objects), "terminating object") +
			" only by their metadata and their controllers",
		Remedy: remedy.Look("Clear the causes that it found and scan again, or ask about one object.", "kubegone", "why", "--help"),
	})
}
