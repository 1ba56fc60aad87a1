package delete

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

// droppedFields refuses a Job that the server would store without some of its
// fields: it drops those that it is too old to know, and those whose feature
// gate is off. Only its answer to a dry run shows both.
func (t *teardown) droppedFields(ctx context.Context, job *batchv1.Job) []kubegone.Finding {
	write := apiclient.Write{Resource: apiclient.Jobs, Namespace: job.Namespace, DryRun: true}
	stored, err := apiclient.Create(ctx, t.Call.Session, write, job)
	if apiclient.KindOf(err) == apiclient.Exists {
		renamed := job.DeepCopy()
		renamed.Name, renamed.GenerateName = "", job.Name
		stored, err = apiclient.Create(ctx, t.Call.Session, write, renamed)
	}
	if err != nil {
		return nil // the check of the workload has reported it, or the creation will
	}
	dropped, kept := fieldsOf(job.Spec), fieldsOf(stored.Spec)
	maps.DeleteFunc(dropped, func(path string, _ bool) bool { return kept[path] })
	if len(dropped) == 0 {
		return nil
	}
	return []kubegone.Finding{{
		Check: "admission", Severity: kubegone.SeverityBlocking, Reason: kubegone.ReasonAdmissionDenied, Object: refs.To(apiclient.Jobs, job.Namespace, job.Name),
		Message: "would not run as written, since this cluster drops " + text.Some(slices.Sorted(maps.Keys(dropped))),
		Remedy:  remedy.Look("Write the Job without those fields. The server is too old for them, their feature gate is off, or a webhook removes them.", "kubectl", "version"),
	}}
}

// fieldsOf returns the paths of a spec's values. They have no list indices, since
// a webhook may insert a container or a volume anywhere.
func fieldsOf(spec batchv1.JobSpec) map[string]bool {
	paths := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for key, child := range value {
				walk(path+"."+key, child)
			}
		case []any:
			for _, child := range value {
				walk(path, child)
			}
		default:
			paths[path] = true
		}
	}
	var tree any
	data, _ := json.Marshal(spec) // an API type always encodes
	_ = json.Unmarshal(data, &tree)
	walk("spec", tree)
	return paths
}
