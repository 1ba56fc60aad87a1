package fakeapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// Deleted returns the names of the objects that got a real DELETE, in order.
func (s *Server) Deleted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.deleted)
}

// delete honours a dry run, a UID precondition and finalizers.
func (s *Server) delete(req *http.Request, r request) (*http.Response, error) {
	var options metav1.DeleteOptions
	err := json.NewDecoder(req.Body).Decode(&options)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.objects, r.covers)
	if i < 0 {
		return refuse(req, apierrors.NewNotFound(r.resource.GroupResource(), r.name))
	}
	object := s.objects[i]
	switch {
	case options.Preconditions != nil && *options.Preconditions.UID != object.UID:
		return refuse(req, apierrors.NewConflict(r.resource.GroupResource(), r.name, errors.New("the UID in the precondition differs")))
	case len(options.DryRun) > 0 || req.URL.Query().Has("dryRun"):
		return answer(req, http.StatusOK, partial(object))
	}
	s.deleted = append(s.deleted, object.Name)
	if len(object.Finalizers) > 0 {
		terminate := func(m *metav1.ObjectMeta) { m.DeletionTimestamp = ptr.To(metav1.Now()) }
		return answer(req, http.StatusOK, partial(s.store(object, watch.Modified, terminate)))
	}
	s.store(object, watch.Deleted)
	return answer(req, http.StatusOK, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: object.Name, UID: object.UID},
	})
}
