package kubegone

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/text"
)

// Ref identifies one object. It is comparable. With a UID it means that object
// alone, and not a later one of the same name.
type Ref struct {
	Group     string    `json:"group"`
	Version   string    `json:"version"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// String returns the short form "kind/name", safe to print. It is empty for
// the zero Ref.
func (r Ref) String() string {
	short := strings.ToLower(r.Kind)
	if r.Name != "" {
		short += "/" + r.Name
	}
	return text.Printable(short)
}

// Target returns a target for this object, pinned to its UID if it has one.
func (r Ref) Target() Target {
	return Target{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID}
}
