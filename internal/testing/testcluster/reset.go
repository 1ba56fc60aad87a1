package testcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
)

const (
	resetTimeout = 30 * time.Second
	resetWorkers = 8
)

// keptResources outlast a reset, without their finalizers. They do nothing to
// other tests, and deleting them all costs more than starting a cluster.
var keptResources = []string{"namespaces", "serviceaccounts", "configmaps", "secrets"}

var (
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	crds       = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	events     = []schema.GroupResource{{Resource: "events"}, {Group: "events.k8s.io", Resource: "events"}}
)

type objectKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func (k objectKey) isKept() bool {
	return k.resource.Group == "" && slices.Contains(keptResources, k.resource.Resource)
}

// An objectSet has the finalizers of each object.
type objectSet map[objectKey][]string

// reset deletes whatever is not among the initial objects, so that no CRD,
// webhook, role or workload of one borrower is there for the next.
func (c *Cluster) reset(ctx context.Context, initial objectSet) error {
	err := c.supervisor.check()
	if err != nil {
		return err
	}
	client, err := metadata.NewForConfig(c.unauditedConfig())
	if err != nil {
		return err
	}
	// It takes several passes: webhooks refuse until they are gone themselves,
	// and controllers replace pods.
	var unfinished error
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, resetTimeout, true, func(ctx context.Context) (bool, error) {
		current, listErr := c.currentObjects(ctx)
		var added []objectKey
		for key := range current {
			_, isInitial := initial[key]
			if !isInitial {
				added = append(added, key)
			}
		}
		workqueue.ParallelizeUntil(ctx, resetWorkers, len(added), func(i int) {
			remove(ctx, client, added[i], current[added[i]])
		})
		unfinished = listErr
		left := slices.DeleteFunc(added, objectKey.isKept)
		if len(left) > 0 {
			unfinished = fmt.Errorf("%d objects are left, among them %v", len(left), left[0])
		}
		return unfinished == nil, nil
	})
	if err != nil {
		return errors.Join(err, unfinished)
	}
	return nil
}

// remove reports no failure, since the next pass finds what is left.
func remove(ctx context.Context, client metadata.Interface, key objectKey, finalizers []string) {
	objects := client.Resource(key.resource).Namespace(key.namespace)
	if !key.isKept() {
		_ = objects.Delete(ctx, key.name, metav1.DeleteOptions{
			GracePeriodSeconds: ptr.To[int64](0), PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
		})
	}
	if len(finalizers) == 0 {
		return
	}
	patch := `{"metadata":{"finalizers":null}}`
	if key.resource.GroupResource() == crds {
		// Without this one, the CRD's instances would stay in etcd.
		patch = `{"metadata":{"finalizers":["customresourcecleanup.apiextensions.k8s.io"]}}`
	}
	_, err := objects.Patch(ctx, key.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if isNamespaceMissing(err) {
		// An object that outlived its namespace can be changed only once that is back.
		namespace := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, key.namespace)
		_, _ = client.Resource(namespaces).Patch(ctx, key.namespace, types.ApplyPatchType, namespace, metav1.PatchOptions{FieldManager: "reset"})
	}
}

func isNamespaceMissing(err error) bool {
	var status *apierrors.StatusError
	return errors.As(err, &status) && apierrors.IsNotFound(err) &&
		ptr.Deref(status.ErrStatus.Details, metav1.StatusDetails{}).Kind == namespaces.Resource
}

// currentObjects lists what can be deleted, except for events. Beside an error
// it returns what it could list.
func (c *Cluster) currentObjects(ctx context.Context) (objectSet, error) {
	config := c.unauditedConfig()
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	lists, discoveryErr := discoverer.ServerPreferredResources()
	lists = discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists)
	resources, err := discovery.GroupVersionResources(lists)
	failures := []error{discoveryErr, err}

	objects := objectSet{}
	for resource := range resources {
		if slices.Contains(events, resource.GroupResource()) {
			continue
		}
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, item := range list.Items {
			objects[objectKey{resource, item.Namespace, item.Name}] = item.Finalizers
		}
	}
	return objects, errors.Join(failures...)
}

func (c *Cluster) unauditedConfig() *rest.Config {
	config := c.configFor(controllersUser)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}
