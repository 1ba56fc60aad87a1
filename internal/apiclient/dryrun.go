package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// dryRunSupport remembers which API versions kube-apiserver serves itself.
type dryRunSupport struct {
	turn  lock
	local map[string]bool // by the APIService's name
}

// checkDryRun stands before every write, and fails a dry run with NoDryRun unless
// kube-apiserver itself will answer it. An aggregated API has to implement dry
// runs on its own, and some carry the request out instead.
func (c *Reader) checkDryRun(ctx context.Context, resource *Resource, dryRun bool) error {
	if !dryRun || !resource.Custom() {
		return nil
	}
	if err := c.dryRuns.turn.lock(ctx); err != nil {
		return err
	}
	defer c.dryRuns.turn.unlock()

	name := resource.Version + "." + resource.Group
	local, known := c.dryRuns.local[name]
	if !known {
		registration, err := Get[apiService](ctx, c, APIServices, "", name)
		switch kind := KindOf(err); {
		case kind == OK:
			local = registration.Spec.Service == nil
		case kind == Missing:
			local = true
		case kind.Retriable():
			return err
		default:
			local = !resource.MayBeAggregated()
		}
		c.dryRuns.local[name] = local
	}
	if !local {
		return &Failure{Kind: NoDryRun, Err: errors.New(resource.String() + " may belong to an aggregated API, which could carry out a dry run for real")}
	}
	return nil
}

type apiService struct {
	Spec struct {
		Service *struct{} `json:"service"`
	} `json:"spec"`
}

// GetByDryRun finds an object by a dry-run DELETE, for a caller who may delete it but
// not read it. Its metadata may be no more than a name and a UID.
func (c *Reader) GetByDryRun(ctx context.Context, resource *Resource, namespace, name string, uid types.UID) LookupResult {
	asked := c.Now()
	result := c.asIfDeleted(ctx, resource, namespace, name, uid)
	// The answer shows a deletionTimestamp that the dry run itself made up,
	// unless it is older than the request.
	if result.Object != nil && !result.Object.DeletedAt().Before(asked.Add(-2*time.Second)) {
		result.Object = result.Object.Undeleted()
	}
	return result
}

// getByTwoDryRuns is like GetByDryRun, and takes a second to know of a deletion however
// recent: a deletionTimestamp that is made up moves on, and one that is stored
// does not.
func (c *Reader) getByTwoDryRuns(ctx context.Context, object *Object) LookupResult {
	first := c.asIfDeleted(ctx, object.Resource, object.Namespace, object.Name, object.UID)
	if first.Object == nil || !first.Object.Terminating() {
		return first
	}
	Sleep(ctx, time.Second) // if ctx ends, the next request says so
	second := c.asIfDeleted(ctx, object.Resource, object.Namespace, object.Name, object.UID)
	if second.Object != nil && !second.Object.DeletionTimestamp.Equal(first.Object.DeletionTimestamp) {
		second.Object = second.Object.Undeleted()
	}
	return second
}

// asIfDeleted returns an object as a DELETE would leave it.
func (c *Reader) asIfDeleted(ctx context.Context, resource *Resource, namespace, name string, uid types.UID) LookupResult {
	r, err := c.deleteRequest(ctx, resource, namespace, name, uid, Deletion{Policy: metav1.DeletePropagationBackground, dryRun: true})
	if err != nil {
		return LookupResult{Err: err}
	}
	var answer deleteAnswer
	err = c.do(ctx, r, func(data []byte) error {
		answer = deleteAnswer{}
		if json.Unmarshal(data, &answer) == nil && answer.isSuccess() {
			answer.Metadata = metav1.ObjectMeta{Namespace: namespace, Name: name, UID: answer.Details.UID}
		}
		if answer.Metadata.UID == "" {
			return notTheAPI("the object")
		}
		return nil
	})
	switch KindOf(err) {
	case OK:
		return LookupResult{Object: NewObject(resource, answer.Metadata)}
	case Missing:
		return LookupResult{}
	case Replaced:
		return LookupResult{Object: NewObject(resource, metav1.ObjectMeta{Namespace: namespace, Name: name})}
	default:
		return LookupResult{Err: err}
	}
}
