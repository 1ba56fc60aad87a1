package jobs

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/podcheck"
	"github.com/kubegone/kubegone/internal/text"
)

// Check returns what would keep a sequence from running. Its objects may need each other, or
// earlier ones that will be there. The error is bad input. If the server gives no answer about
// an object, that gets a row which says so.
func Check(ctx context.Context, c *operation.Call, s Sequence, earlier []helm.Hook) (findings []kubegone.Finding, err error) {
	if len(s.Hooks) == 0 {
		return nil, nil
	}
	objects := lists.Map(slices.Concat(s.Hooks, earlier), func(hook helm.Hook) runtime.Object { return hook.Object })
	workloads, err := podcheck.Check(ctx, c, objects, s.Namespace, nil)
	if err != nil {
		return nil, err
	}
	for i, w := range workloads[:len(s.Hooks)] {
		switch {
		case w.Err != nil:
			blockers := []kubegone.Blocker{diagnose.Failure(w.Ref, w.Err, c.Reader.Server())}
			c.Add(kubegone.Row{Object: w.Ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeUnverified, Err: w.Err, Blockers: blockers})
		case w.Barred != nil && len(w.Findings) == 0:
			finding := operation.Finding(kubegone.SeverityBlocking, diagnose.Failure(w.Ref, w.Barred, ""))
			finding.Check = "rights"
			w.Findings = append(w.Findings, finding)
		case s.cleanup && refs.Is(w.Ref, apiclient.Jobs):
			w.Findings = append(w.Findings, droppedFields(ctx, c, s.Hooks[i].Object)...)
		}
		for _, finding := range w.Findings {
			finding.Remedy = s.advice().With(finding.Remedy)
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// droppedFields refuses a Job that the server would store without some of its
// fields: it drops those that it is too old to know, and those whose feature
// gate is off. Only its answer to a dry run shows both.
func droppedFields(ctx context.Context, c *operation.Call, job *unstructured.Unstructured) []kubegone.Finding {
	write := apiclient.Write{Resource: apiclient.Jobs, Namespace: job.GetNamespace()}
	stored, err := apiclient.Create(ctx, c.Reader.DryRun(), write, job)
	if apiclient.KindOf(err) == apiclient.Exists {
		renamed := job.DeepCopy()
		renamed.SetName("")
		renamed.SetGenerateName(job.GetName())
		stored, err = apiclient.Create(ctx, c.Reader.DryRun(), write, renamed)
	}
	if err != nil {
		return nil // the check of the workload has reported it, or the creation will
	}
	dropped := fieldsOf("spec", job.Object["spec"]).Difference(fieldsOf("spec", stored.Object["spec"]))
	if dropped.Len() == 0 {
		return nil
	}
	return []kubegone.Finding{{
		Check: "admission", Severity: kubegone.SeverityBlocking, Reason: kubegone.ReasonAdmissionDenied, Object: refs.To(apiclient.Jobs, job.GetNamespace(), job.GetName()),
		Message: "would not run as written, since this cluster drops " + text.Some(sets.List(dropped)),
		Remedy:  remedy.Look("Write the Job without those fields. The server is too old for them, their feature gate is off, or a webhook removes them.", "kubectl", "version"),
	}}
}

// fieldsOf returns the paths of the values in decoded JSON. They have no list indices, since
// a webhook may insert a container or a volume anywhere.
func fieldsOf(path string, value any) sets.Set[string] {
	paths := sets.New[string]()
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			maps.Copy(paths, fieldsOf(path+"."+key, child))
		}
	case []any:
		for _, child := range value {
			maps.Copy(paths, fieldsOf(path, child))
		}
	default:
		paths.Insert(path)
	}
	return paths
}
