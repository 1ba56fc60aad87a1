package cache

import (
	"context"
	"encoding/json"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// The requests here look like writes and change nothing: dry runs, which are
// the only way to see admission, and reviews.

// DryRun is a dry-run request about an object.
type DryRun struct {
	verb, what string
	send       func(ctx context.Context, reader *apiclient.Reader, object *apiclient.Object) error
}

// Operation returns what admission calls the dry run.
func (p DryRun) Operation() admissionv1.OperationType {
	if p.verb == "delete" {
		return admissionv1.Delete
	}
	return admissionv1.Update
}

// Deletion is the dry run that deletes.
func Deletion() DryRun {
	return DryRun{verb: "delete", send: func(ctx context.Context, reader *apiclient.Reader, object *apiclient.Object) error {
		return reader.DryRunDelete(ctx, object, apiclient.Deletion{Policy: metav1.DeletePropagationBackground})
	}}
}

// Removal is the dry run that removes a finalizer.
func Removal(finalizer string) DryRun {
	return patch(finalizer, "finalizers", func(object *apiclient.Object) any {
		return lists.Without(object.Finalizers, func(name string) bool { return name == finalizer })
	})
}

// Disowning is the dry run that removes a reference to an owner.
func Disowning(owner types.UID) DryRun {
	return patch(string(owner), "ownerReferences", func(object *apiclient.Object) any {
		return lists.Without(object.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == owner })
	})
}

// patch is the dry run that gives a field of the metadata a new value.
func patch(what, field string, value func(*apiclient.Object) any) DryRun {
	return DryRun{verb: "patch", what: what, send: func(ctx context.Context, reader *apiclient.Reader, object *apiclient.Object) error {
		for attempt := 0; ; attempt++ {
			// The resourceVersion makes a stale copy fail as a conflict, not as invalid.
			metadata := map[string]any{"resourceVersion": object.ResourceVersion, field: value(object)}
			body, _ := json.Marshal(map[string]any{"metadata": metadata}) // it was decoded from the server's answer
			_, err := reader.DryRun().Patch(ctx, apiclient.At(object), types.MergePatchType, body)
			if apiclient.KindOf(err) != apiclient.Conflict || attempt == 2 {
				return err
			}
			if object, err = reader.Metadata(ctx, object.Resource, object.Namespace, object.Name); err != nil {
				return err
			}
		}
	}}
}

// Refusal is admission's answer to a dry run.
type Refusal struct {
	// Err is nil unless the server refused for a reason other than the caller's permissions.
	Err error
	// Unanswered says that no answer came in time, as when a webhook hangs.
	Unanswered bool
	// Borrowed says that another object of the kind and namespace was tried.
	Borrowed bool
}

// Permanent reports whether err says that Kubernetes never lets the namespace be
// deleted. That is a 403 too, but no right would change it.
func Permanent(err error) bool {
	return apiclient.KindOf(err) == apiclient.Forbidden && strings.HasSuffix(err.Error(), "this namespace may not be deleted")
}

// DryRun sends a dry run. Past the first few objects of a kind and namespace, one
// more is tried and speaks for all the rest.
func (v *View) DryRun(ctx context.Context, dryRun DryRun, object *apiclient.Object) Refusal {
	const few = 5
	k := keyOf(dryRun.verb, object.Resource, apiclient.Query{Namespace: object.Namespace}, "", dryRun.what)
	borrowed := !v.Admit(dryRun.verb+" "+dryRun.what+" "+object.Resource.String()+" "+object.Namespace, string(object.ID), v.alone(object, few))
	if !borrowed {
		k.name = string(object.ID)
	}
	unanswered, err := load(ctx, v, k, upkeep{pace: lively}, func() (reading[bool], error) {
		err := dryRun.send(ctx, v.brief, object)
		switch kind := apiclient.KindOf(err); {
		case Permanent(err):
			return reading[bool]{}, err
		case kind == apiclient.Forbidden || kind.Retriable() || kind == apiclient.OK:
			v.RecordUnseen(ctx, dryRun.verb, object.Resource, object.Namespace, err)
		case kind.Refusal():
			return reading[bool]{}, err
		}
		return reading[bool]{value: apiclient.KindOf(err) == apiclient.Unreachable && ctx.Err() == nil}, nil
	})
	if !apiclient.KindOf(err).Refusal() {
		err = nil
	}
	return Refusal{Err: err, Unanswered: unanswered, Borrowed: borrowed}
}

// Access is a verb on a kind, in one namespace or in all.
type Access struct {
	Verb            string
	Resource        *apiclient.Resource
	Namespace, Name string
}

func (a Access) attributes() *authorizationv1.ResourceAttributes {
	return &authorizationv1.ResourceAttributes{Verb: a.Verb, Group: a.Resource.Group, Resource: a.Resource.Name, Namespace: a.Namespace, Name: a.Name}
}

func (a Access) key(user string) key {
	return keyOf("may "+a.Verb, a.Resource, apiclient.Query{Namespace: a.Namespace}, a.Name, user)
}

// CallerMay asks the server whether the caller has the access.
func (v *View) CallerMay(ctx context.Context, access Access) (bool, error) {
	return load(ctx, v, access.key(""), upkeep{pace: slow}, func() (reading[bool], error) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: access.attributes()}}
		review, err := apiclient.Review(ctx, v.brief, apiclient.SelfAccessReviews, "", review)
		v.RecordUnseen(ctx, "create", apiclient.SelfAccessReviews, "", err)
		return reading[bool]{value: err == nil && review.Status.Allowed}, err
	})
}

// UserMay asks the server whether another user has the access. For a namespace
// it uses the local review, which that namespace's admin may make.
func (v *View) UserMay(ctx context.Context, user authenticationv1.UserInfo, access Access) (bool, error) {
	return load(ctx, v, access.key(user.Username), upkeep{pace: lively}, func() (reading[bool], error) {
		reviews := apiclient.AccessReviews
		if access.Namespace != "" {
			reviews = apiclient.LocalAccessReviews
		}
		review, err := apiclient.Review(ctx, v.brief, reviews, access.Namespace, &authorizationv1.SubjectAccessReview{
			ObjectMeta: metav1.ObjectMeta{Namespace: access.Namespace},
			Spec:       authorizationv1.SubjectAccessReviewSpec{User: user.Username, Groups: user.Groups, ResourceAttributes: access.attributes()},
		})
		v.RecordUnseen(ctx, "create", reviews, access.Namespace, err)
		return reading[bool]{value: err == nil && review.Status.Allowed}, err
	})
}

// Caller asks the server who the caller is.
func (v *View) Caller(ctx context.Context) (authenticationv1.UserInfo, error) {
	return load(ctx, v, key{verb: "whoami"}, upkeep{pace: fixed}, func() (reading[authenticationv1.UserInfo], error) {
		review, err := apiclient.Review(ctx, v.brief, apiclient.SelfReviews, "", &authenticationv1.SelfSubjectReview{})
		v.RecordUnseen(ctx, "create", apiclient.SelfReviews, "", err)
		if err != nil {
			return reading[authenticationv1.UserInfo]{}, err
		}
		return reading[authenticationv1.UserInfo]{value: review.Status.UserInfo}, nil
	})
}
