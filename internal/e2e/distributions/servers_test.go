package distributions

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

const imageGroup = "images.example.com"

// tagServer is an aggregated API that carries out dry runs, gives all its objects
// one UID, and stores a name under a prefix while it answers to it without.
type tagServer struct {
	mu   sync.Mutex
	tags map[string]metav1.ObjectMeta
	// writes counts the requests that would change something.
	writes int
	// lists, if set, answers lists in its place.
	lists http.HandlerFunc
}

func serveTags(env *kubetest.Env) *tagServer {
	s := &tagServer{}
	env.AggregatedAPI(imageGroup, []metav1.APIResource{
		{Name: "processedtags", Kind: "Tag", Namespaced: true, Verbs: []string{"create"}},
		{Name: "tags", Kind: "Tag", Namespaced: true, Verbs: []string{"delete", "get", "list", "patch"}},
	}, s)
	return s
}

// reset leaves the server with these tags. One whose name begins with "stuck" is
// terminating for good.
func (s *tagServer) reset(namespace string, names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tags, s.writes, s.lists = map[string]metav1.ObjectMeta{}, 0, nil
	for _, name := range names {
		tag := metav1.ObjectMeta{Namespace: namespace, Name: name, UID: "the-same", ResourceVersion: "1"}
		if strings.HasPrefix(name, "stuck") {
			tag.Finalizers, tag.DeletionTimestamp = []string{"example.com/hold"}, ptr.To(metav1.Now())
		}
		s.tags[name] = tag
	}
}

func (s *tagServer) answerLists(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists = handler
}

func (s *tagServer) state() (names []string, writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.tags)), s.writes
}

func (s *tagServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	place, name, named := strings.Cut(r.URL.Path, "/tags/")
	s.mu.Lock()
	if lists := s.lists; lists != nil && !named {
		s.mu.Unlock()
		lists(w, r)
		return
	}
	defer s.mu.Unlock()
	tag, found := s.tags[name]
	if !found {
		tag, found = s.tags["default."+name]
	}
	switch {
	case !named:
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: imageGroup + "/v1", Kind: "TagList"}}
		for _, tag := range s.tags {
			if place == "/namespaces/"+tag.Namespace+"/tags" {
				list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: tag})
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	case !found:
		reply(w, apierrors.NewNotFound(schema.GroupResource{Group: imageGroup, Resource: "tags"}, name))
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: imageGroup + "/v1", Kind: "Tag"}, ObjectMeta: tag})
	default:
		s.writes++
		delete(s.tags, tag.Name)
		reply(w, nil)
	}
}

// reply answers with a Status that names no UID.
func reply(w http.ResponseWriter, err error) {
	status := metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK}
	var failure *apierrors.StatusError
	if errors.As(err, &failure) {
		status = failure.ErrStatus
	}
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

// serveProjects shows each namespace as an OpenShift Project, whose errors are the
// namespace's own.
func serveProjects(env *kubetest.Env) {
	namespaces := env.Clientset.CoreV1().Namespaces()
	resources := []metav1.APIResource{{Name: "projects", Kind: "Project", Verbs: []string{"delete", "get"}}}
	env.AggregatedAPI("project.openshift.io", resources, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, named := strings.CutPrefix(r.URL.Path, "/projects/")
		if !named {
			reply(w, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "projects"}, "list"))
			return
		}
		if r.Method == http.MethodDelete {
			reply(w, namespaces.Delete(r.Context(), name, metav1.DeleteOptions{}))
			return
		}
		namespace, err := namespaces.Get(r.Context(), name, metav1.GetOptions{})
		if err != nil {
			reply(w, err)
			return
		}
		namespace.TypeMeta = metav1.TypeMeta{APIVersion: "project.openshift.io/v1", Kind: "Project"}
		_ = json.NewEncoder(w).Encode(namespace)
	}))
}
