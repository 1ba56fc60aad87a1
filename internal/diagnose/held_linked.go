package diagnose

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
)

// linkedSurvivors finds, among the survivors, those that a held-back object waits for.
type linkedSurvivors struct {
	survivors map[apiclient.ID]survivor
	waitsFor  WaitsFor
	head      kubegone.Blocker
	// A group is known by its first element's address.
	byGroup map[*apiclient.ID][]apiclient.ID
	chains  map[string]kubegone.Blocker
}

func newLinkedSurvivors(survivors []survivor, waitsFor WaitsFor, head kubegone.Blocker) *linkedSurvivors {
	l := &linkedSurvivors{
		survivors: map[apiclient.ID]survivor{}, waitsFor: waitsFor, head: head,
		byGroup: map[*apiclient.ID][]apiclient.ID{}, chains: map[string]kubegone.Blocker{},
	}
	for _, s := range survivors {
		l.survivors[refs.ID(s.ref)] = s
	}
	return l
}

// holding returns the chain of an object, if any survivor is linked to it.
func (l *linkedSurvivors) holding(id apiclient.ID) (kubegone.Blocker, bool) {
	if l.waitsFor == nil {
		return kubegone.Blocker{}, false
	}
	groups, key := l.waitsFor(id), ""
	for _, group := range groups {
		if len(l.inGroup(group)) > 0 {
			key += fmt.Sprintf("%p", group)
		}
	}
	chain, known := l.chains[key]
	if !known {
		var linked []survivor
		for _, other := range l.inGroups(groups) {
			linked = append(linked, l.survivors[other])
		}
		chain = gather(l.head, linked)
		l.chains[key] = chain
	}
	return chain, len(chain.Causes) > 0
}

func (l *linkedSurvivors) inGroups(groups [][]apiclient.ID) []apiclient.ID {
	found := sets.New[apiclient.ID]()
	for _, group := range groups {
		found.Insert(l.inGroup(group)...)
	}
	return sets.List(found)
}

// inGroup returns a group's survivors, and those that its other objects wait for in turn.
func (l *linkedSurvivors) inGroup(group []apiclient.ID) []apiclient.ID {
	if found, known := l.byGroup[&group[0]]; known {
		return found
	}
	var found []apiclient.ID
	var further [][]apiclient.ID
	visited := sets.New[*apiclient.ID]()
	for _, id := range group {
		if _, survives := l.survivors[id]; survives {
			found = append(found, id)
			continue
		}
		for _, next := range l.waitsFor(id) {
			if !visited.Has(&next[0]) {
				visited.Insert(&next[0])
				further = append(further, next)
			}
		}
	}
	found = append(found, l.inGroups(further)...)
	l.byGroup[&group[0]] = found
	return found
}
