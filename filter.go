package kubegone

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Filter narrows what targets stand for. It must not be changed during a call.
//
// OlderThan, UIDs and Match choose among the targets, and do not protect anything from
// a namespace or an owner that is chosen. A Helm release is chosen or left as a
// whole, by its latest record, or for UIDs by any.
type Filter struct {
	// OlderThan, if set, chooses only objects that were created at least so long
	// ago, by the server's clock.
	OlderThan time.Duration
	// UIDs, if not nil, chooses only these objects. A target whose set is empty chooses
	// nothing. It is there to spare its object or, if it is pinned to a UID, only so that the
	// object and what it leaves are waited for once it has been deleted.
	UIDs sets.Set[types.UID]
	// Match, if set, chooses only objects for which it returns true. It is called
	// once for each, before anything is changed.
	Match func(object *metav1.PartialObjectMetadata) bool `json:"-"`
	// Except names objects that stay, whichever target of the call reaches them and
	// however it spells them. So does a namespace, CRD or owner that would take one
	// along. No option overrides it.
	//
	// A list that is empty but not nil, as from an empty manifest, is invalid input.
	Except []Target
}
