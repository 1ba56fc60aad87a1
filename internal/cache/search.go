package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file lists kinds in order to find out what a deletion takes along.

// ListWhere lists a kind in one namespace, or in all, and returns the objects that keep
// accepts. It holds no others in memory, and waits until the deadline for a slow server.
// A call that resumes this one is given the same objects if it has the same purpose.
func (v *View) ListWhere(ctx context.Context, resource *apiclient.Resource, namespace, purpose string, keep func(*apiclient.Object) bool) ([]*apiclient.Object, error) {
	return v.resumed(keyOf("search", resource, apiclient.Query{Namespace: namespace}, "", purpose), func() (kept []*apiclient.Object, err error) {
		err = v.MayList(ctx, resource, namespace)
		if err != nil {
			return nil, err
		}
		reader := v.Thorough().ReaderFor(resource)
		err = reader.Routed(ctx, resource, func(resource *apiclient.Resource) error {
			return reader.EachMetadata(ctx, resource, namespace, func(object *apiclient.Object) {
				if keep(object) {
					kept = append(kept, object)
				}
			})
		})
		if apiclient.KindOf(err) == apiclient.NotServed {
			return nil, nil
		}
		return kept, err
	})
}

// longestSearch is the most time between the first and the last list of one search.
const longestSearch = 10 * time.Minute

// A search is the lists that one or more calls have made for the same deletion.
type search struct {
	// id stands for the names of its objects, and objects for the very ones.
	id, objects searchID
	began       time.Time
	lists       sync.Map // key to []*apiclient.Object
}

type searchID [sha256.Size]byte

// Resume has the view go on with the lists that an earlier call left to [View.Suspend], if that call
// was about the very same objects. It discards those for others of the same names.
func (v *View) Resume(objects []*apiclient.Object) {
	digest := func(ids []apiclient.ID) searchID {
		return sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(ids))))
	}
	names := lists.Map(objects, func(object *apiclient.Object) apiclient.ID {
		return apiclient.Named(object.Resource, object.Namespace, object.Name).ID
	})
	s := &search{id: digest(names), objects: digest(apiclient.IDs(objects)), began: time.Now()}
	earlier, suspended := v.reader.Memory().Get(s.id)
	v.reader.Memory().Remove(s.id)
	if suspended && earlier.(*search).objects == s.objects {
		s = earlier.(*search)
	}
	v.search.Store(s)
}

// Suspend keeps the lists made since [View.Resume] for the next call, since this one ran
// out of time. Under a rate limit, no single call may have time for them all.
func (v *View) Suspend() {
	s := v.search.Load()
	if s != nil {
		v.reader.Memory().Add(s.id, s, longestSearch-time.Since(s.began))
	}
}

func (v *View) resumed(k key, list func() ([]*apiclient.Object, error)) ([]*apiclient.Object, error) {
	s := v.search.Load()
	if s == nil {
		return list()
	}
	known, listed := s.lists.Load(k)
	if listed {
		return known.([]*apiclient.Object), nil
	}
	objects, err := list()
	if err == nil {
		s.lists.Store(k, objects)
	}
	return objects, err
}

// Waited notes that the call has waited, so that what was read before is no longer a
// ground for deleting anything.
func (v *View) Waited() {
	v.search.Store(nil)
	v.waits.Add(1)
}

// Waits returns how often the call has waited.
func (v *View) Waits() int64 { return v.waits.Load() }
