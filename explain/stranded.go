package explain

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/operation"
)

// stranded finds what is left in the target namespaces that no longer exist, and
// gives each such object a row.
func stranded(ctx context.Context, c *operation.Call) []*apiclient.Object {
	rows := c.Snapshot().Objects
	known := make(map[apiclient.ID]bool, len(rows))
	for _, row := range rows {
		known[refs.ID(row.Object)] = true
	}
	var objects []*apiclient.Object
	for _, row := range rows {
		if row.Outcome != kubegone.OutcomeAbsent || !refs.IsNamespace(c.View.Catalog(), row.Object) || row.Object.Name == "" {
			continue
		}
		for _, object := range c.View.ListAll(ctx, row.Object.Name).Objects {
			if !known[object.ID] {
				c.Add(kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleContent, Parent: row.Object, Outcome: kubegone.OutcomeStillPresent})
				objects = append(objects, object)
			}
		}
	}
	return objects
}
