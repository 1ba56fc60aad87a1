package apiclient

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

const (
	// fewNames are cheaper to get one by one than to look for in a list.
	fewNames = 3
	// rowsPerGet is about how many rows of a list cost as much as one GET.
	rowsPerGet = 20
)

// LookupResult is the answer about one name: the object, or an error, or neither
// if the server says that there is no such object.
type LookupResult struct {
	Object *Object
	Err    error
}

// ByName returns the query for the one object of a name. RBAC that is limited
// to resourceNames allows a list or watch only in this form.
func ByName(namespace, name string) Query {
	return Query{Namespace: namespace, Fields: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// Lookup reads the named objects of one kind and namespace, by whichever of
// list and get is cheaper and allowed. The answers are in the order of names.
// A few objects among very many are not found by listing them all.
func (c *Reader) Lookup(ctx context.Context, resource *Resource, namespace string, names []string) []LookupResult {
	found := map[string]*Object{}
	// A list without a namespace would find the namesakes in every one.
	isOneScope := !resource.Namespaced || CheckName(namespace) == nil
	if len(names) > fewNames && isOneScope {
		page, err := c.ListMetadata(ctx, resource, Query{Namespace: namespace, Limit: len(names) * (1 + rowsPerGet)})
		for _, object := range page.Items {
			found[object.Name] = object
		}
		// An aggregated API may list an object under another name than it answers to.
		trusted := err == nil && !page.Partial && !resource.MayBeAggregated()
		if trusted || Inconclusive(err) {
			return lists.Map(names, func(name string) LookupResult { return LookupResult{Object: found[name], Err: err} })
		}
	}
	return parallel.Map(names, func(name string) LookupResult {
		if object := found[name]; object != nil {
			return LookupResult{Object: object}
		}
		return c.lookupOne(ctx, resource, namespace, name)
	})
}

func (c *Reader) lookupOne(ctx context.Context, resource *Resource, namespace, name string) LookupResult {
	object, err := c.Metadata(ctx, resource, namespace, name)
	switch KindOf(err) {
	case Missing:
		return LookupResult{}
	case Forbidden:
		// Permission to list without permission to get is odd, but enough.
		page, listErr := c.ListMetadata(ctx, resource, ByName(namespace, name))
		if listErr != nil {
			return LookupResult{Err: err}
		}
		if i := slices.IndexFunc(page.Items, func(o *Object) bool { return o.Name == name }); i >= 0 {
			return LookupResult{Object: page.Items[i]}
		}
		return LookupResult{}
	default:
		return LookupResult{Object: object, Err: err}
	}
}

// reroute finds out what a NoRoute failure for resource means. It returns the
// resource to try again with, which may be the same one if the 404 was not the
// API server's; or a NotServed failure; or why discovery failed.
func (c *Reader) reroute(ctx context.Context, resource *Resource) (*Resource, error) {
	kinds, err := c.Rediscover(ctx, resource.Group)
	if err != nil {
		return nil, err
	}
	if served := kinds.AtVersion(resource, resource.Version); served != nil && served.Namespaced == resource.Namespaced {
		return served, nil
	}
	if err := kinds.Down(resource.Group); err != nil {
		return nil, err
	}
	return nil, &Failure{Kind: NotServed, Err: fmt.Errorf("the server no longer serves %s", resource)}
}

// Routed calls read with resource, and again with whatever serves its kind for
// as long as the answer is a 404 that names no object.
func (c *Reader) Routed(ctx context.Context, resource *Resource, read func(*Resource) error) error {
	pauses := Backoff()
	for {
		err := read(resource)
		if KindOf(err) != NoRoute {
			return err
		}
		next, routeErr := c.reroute(ctx, resource)
		switch {
		case routeErr != nil && ctx.Err() == nil:
			return routeErr
		case routeErr != nil:
			return err
		case next.Version == resource.Version:
			if c.retryBudget > 0 || !Sleep(ctx, nextPause(ctx, pauses)) {
				return err
			}
		}
		resource = next
	}
}

// LookupCost returns how many requests a Lookup of n names usually takes.
func LookupCost(n int) int {
	if n <= fewNames {
		return n
	}
	return 1 + n/pageSize
}

// LookupAll reads whatever has each object's name now.
func (c *Reader) LookupAll(ctx context.Context, objects []*Object) map[ID]LookupResult {
	groups := lists.GroupBy(objects, (*Object).Scope)
	now := make(map[ID]LookupResult, len(objects))
	for i, results := range parallel.Map(groups, func(group []*Object) []LookupResult {
		return c.Lookup(ctx, group[0].Resource, group[0].Namespace, lists.Map(group, (*Object).GetName))
	}) {
		for j, result := range results {
			now[groups[i][j].ID] = result
		}
	}
	return now
}
