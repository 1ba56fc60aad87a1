package apiclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/parallel"
)

const (
	acceptDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
		"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"
	// groupRetryBudget keeps one dead aggregated API from holding up all the others.
	groupRetryBudget = 2 * time.Second
)

// discovery is one call's discovery. Calls share only finished results, so
// that one call's hung request cannot make another overrun its deadline.
type discovery struct {
	turn  lock
	kinds *Kinds
	// began is when the read behind kinds began, and confirmed holds the groups
	// that were also asked directly.
	began     time.Time
	confirmed map[string]bool
}

// Kinds returns what the server serves, perhaps as an earlier call found it.
// That is good for finding a kind, and never for concluding that one is absent.
func (c *Reader) Kinds(ctx context.Context) (*Kinds, error) {
	if kinds := c.opener.kinds.Load(); kinds != nil {
		return kinds, nil
	}
	return c.FreshKinds(ctx)
}

// FreshKinds returns what the server serves, as read during this call.
//
// The server's summary can lag behind a new CRD, so each of the given groups is also asked directly.
func (c *Reader) FreshKinds(ctx context.Context, groups ...string) (*Kinds, error) {
	return c.kindsSince(ctx, time.Time{}, groups)
}

// Rediscover is like FreshKinds, but reads again now.
func (c *Reader) Rediscover(ctx context.Context, groups ...string) (*Kinds, error) {
	return c.kindsSince(ctx, time.Now(), groups)
}

func (c *Reader) kindsSince(ctx context.Context, since time.Time, groups []string) (*Kinds, error) {
	d := c.discovery
	if err := d.turn.lock(ctx); err != nil {
		return nil, err
	}
	defer d.turn.unlock()
	if d.kinds == nil || d.began.Before(since) {
		began := time.Now()
		kinds, err := c.discover(ctx)
		if err != nil {
			return nil, err
		}
		kinds.readBy = d
		d.kinds, d.began, d.confirmed = kinds, began, map[string]bool{}
	}
	var unconfirmed []string
	for _, group := range groups {
		if group != "" && !d.confirmed[group] && d.kinds.Down(group) == nil {
			d.confirmed[group] = true
			unconfirmed = append(unconfirmed, group)
		}
	}
	if len(unconfirmed) > 0 {
		merged := newKinds()
		merged.merge(d.kinds)
		for _, kinds := range parallel.Map(unconfirmed, func(group string) *Kinds { return c.discoverGroup(ctx, group) }) {
			merged.merge(kinds)
		}
		merged.readBy = d
		d.kinds = merged
	}
	c.opener.kinds.Store(d.kinds)
	return d.kinds, nil
}

// discover reads the server's summary. A server that is starting gives one before
// it has loaded its CRDs, so that is read again once it has started.
func (c *Reader) discover(ctx context.Context) (kinds *Kinds, err error) {
	var notReady error
	parallel.Do(
		func() { notReady = c.readyz(ctx) },
		func() { kinds, err = c.discoverRoots(ctx) },
	)
	// A server that gave no answer and now does may have only just come up.
	mayBeStarting := errors.Is(notReady, errStarting) || KindOf(notReady) == Unreachable
	if err != nil || !mayBeStarting {
		return kinds, err
	}
	if err := c.awaitStart(ctx); err != nil {
		return nil, err
	}
	return c.discoverRoots(ctx)
}

func (c *Reader) discoverRoots(ctx context.Context) (*Kinds, error) {
	var core, named *Kinds
	var coreErr, namedErr error
	parallel.Do(
		func() { core, coreErr = c.discoverRoot(ctx, "/api") },
		func() { named, namedErr = c.discoverRoot(ctx, "/apis") },
	)
	if err := cmp.Or(coreErr, namedErr); err != nil {
		return nil, err
	}
	core.merge(named)
	return core, nil
}

// StillServed reports whether a resource that an earlier call found is served with
// the same scope. A CRD can be deleted, and come back with another.
func (c *Reader) StillServed(ctx context.Context, resource *Resource) bool {
	if !resource.Custom() {
		return true
	}
	now := c.discoverVersion(ctx, schema.GroupVersion{Group: resource.Group, Version: resource.Version}).AtVersion(resource, resource.Version)
	return now != nil && now.Kind == resource.Kind && now.Namespaced == resource.Namespaced
}

// Discovered reports whether kinds was read during this call.
func (c *Reader) Discovered(kinds *Kinds) bool { return kinds.readBy == c.discovery }

// discoveryRoot is any of the answers that /api and /apis give.
type discoveryRoot struct {
	Kind     string                          `json:"kind"`
	Items    []discoveryv2.APIGroupDiscovery `json:"items"`
	Versions []string                        `json:"versions"`
	Groups   []metav1.APIGroup               `json:"groups"`
}

var rootKinds = []string{"APIGroupDiscoveryList", "APIVersions", "APIGroupList"}

func (c *Reader) discoverRoot(ctx context.Context, path string) (*Kinds, error) {
	var root discoveryRoot
	r := request{method: http.MethodGet, path: path, accept: acceptDiscovery}
	err := c.retry(ctx, func(idleTimeout time.Duration) error {
		err := c.fetch(ctx, r, idleTimeout, func(data []byte) error {
			root = discoveryRoot{}
			if json.Unmarshal(data, &root) != nil || !slices.Contains(rootKinds, root.Kind) {
				return notTheAPI("a discovery document")
			}
			return nil
		})
		if KindOf(err) == NoRoute {
			// Every API server has these paths. client-go reads this as "no kinds".
			return &Failure{Kind: Transient, Err: fmt.Errorf("%s was not found; is this an API server? %w", path, err)}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if root.Kind == "APIGroupDiscoveryList" {
		return c.aggregatedKinds(root.Items), nil
	}
	var versions []schema.GroupVersion
	for _, version := range root.Versions {
		versions = append(versions, schema.GroupVersion{Version: version})
	}
	for _, group := range root.Groups {
		versions = append(versions, versionsOf(group)...)
	}
	return c.discoverVersions(ctx, versions), nil
}

func (c *Reader) aggregatedKinds(groups []discoveryv2.APIGroupDiscovery) *Kinds {
	kinds := newKinds()
	for _, group := range groups {
		for _, version := range group.Versions {
			if version.Freshness == discoveryv2.DiscoveryFreshnessStale {
				gv := schema.GroupVersion{Group: group.Name, Version: version.Version}
				kinds.down[gv] = &Failure{Kind: Unavailable, Err: fmt.Errorf("the API %s is unavailable", gv)}
				continue
			}
			for _, r := range version.Resources {
				if r.ResponseKind == nil || r.ResponseKind.Kind == "" {
					continue // it has only subresources
				}
				c.addKind(kinds, &Resource{
					Group: group.Name, Version: version.Version, Kind: r.ResponseKind.Kind,
					Name: r.Resource, Singular: r.SingularResource, Namespaced: r.Scope == discoveryv2.ScopeNamespace,
					Verbs: r.Verbs, ShortNames: r.ShortNames, Categories: r.Categories,
				})
			}
		}
	}
	return kinds
}

func (c *Reader) addKind(kinds *Kinds, resource *Resource) {
	resource.isNamespace = c.Catalog().IsNamespace(resource.GroupKind())
	kinds.add(resource)
}

func versionsOf(group metav1.APIGroup) []schema.GroupVersion {
	var versions []schema.GroupVersion
	for _, version := range group.Versions {
		versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
	}
	return versions
}

// discoverGroup asks one group for its kinds. For a moment after a CRD has gone,
// its group still lists a version that is not there.
func (c *Reader) discoverGroup(ctx context.Context, name string) *Kinds {
	for began, pauses := time.Now(), Backoff(); ; {
		kinds := c.askGroup(ctx, name)
		if !apierrors.IsNotFound(kinds.Down(name)) || time.Since(began) > groupRetryBudget || !Sleep(ctx, pauses.NextBackOff()) {
			return kinds
		}
	}
}

func (c *Reader) askGroup(ctx context.Context, name string) *Kinds {
	var group metav1.APIGroup
	err := c.Within(groupRetryBudget).do(ctx, request{method: http.MethodGet, path: "/apis/" + name}, func(data []byte) error {
		if json.Unmarshal(data, &group) != nil || group.Name != name {
			return notTheAPI("a discovery document")
		}
		return nil
	})
	kinds := c.discoverVersions(ctx, versionsOf(group))
	if err != nil && KindOf(err) != NoRoute {
		kinds.down[schema.GroupVersion{Group: name}] = err
	}
	return kinds
}

func (c *Reader) discoverVersions(ctx context.Context, versions []schema.GroupVersion) *Kinds {
	kinds := newKinds()
	for _, one := range parallel.Map(versions, func(gv schema.GroupVersion) *Kinds { return c.discoverVersion(ctx, gv) }) {
		kinds.merge(one)
	}
	return kinds
}

func (c *Reader) discoverVersion(ctx context.Context, gv schema.GroupVersion) *Kinds {
	var list metav1.APIResourceList
	r := request{method: http.MethodGet, path: versionPath(gv.Group, gv.Version)}
	reader := c.Within(groupRetryBudget)
	if gv.Group == "" {
		reader = c // the core group is the server itself
	}
	err := reader.do(ctx, r, func(data []byte) error {
		list = metav1.APIResourceList{}
		if json.Unmarshal(data, &list) != nil || list.GroupVersion == "" {
			return notTheAPI("a discovery document")
		}
		return nil
	})
	kinds := newKinds()
	if err != nil {
		// That includes a 404: the group has just said that it has this version.
		kinds.down[gv] = &Failure{Kind: Unavailable, Err: fmt.Errorf("the API %s is unavailable: %w", gv, err)}
		return kinds
	}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			c.addKind(kinds, &Resource{
				Group: gv.Group, Version: gv.Version, Kind: r.Kind,
				Name: r.Name, Singular: r.SingularName, Namespaced: r.Namespaced,
				Verbs: r.Verbs, ShortNames: r.ShortNames, Categories: r.Categories,
			})
		}
	}
	return kinds
}
