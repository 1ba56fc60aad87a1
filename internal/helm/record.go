// Package helm reads the records that Helm 3 and 4 keep of a release. It makes no
// request. Its errors never quote a record, which holds the release's secrets.
package helm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// DataKey is the key of a record in its Secret or ConfigMap.
const DataKey = "release"

// Status is the state of a revision.
type Status string

// The statuses that make a difference to an uninstall.
const (
	Superseded   Status = "superseded"
	Uninstalling Status = "uninstalling"
	Uninstalled  Status = "uninstalled"
)

// ID identifies a release.
type ID struct{ Namespace, Name string }

// CheckName returns an error unless a release can have the name.
func CheckName(name string) error {
	const longest = 53
	if len(name) > longest || len(content.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("a release's name is at most %d lower-case letters, digits, '-' and '.', with a letter or digit at each end", longest)
	}
	return nil
}

// Selector returns the label selector for the release's records.
func (id ID) Selector() string { return "owner=helm,name=" + id.Name }

// RevisionOf returns the number of the revision that an object records, or 0 if it
// is no record of the release.
func (id ID) RevisionOf(record *metav1.ObjectMeta) int {
	suffix, isRecord := strings.CutPrefix(record.Name, "sh.helm.release.v1."+id.Name+".v")
	number, err := strconv.Atoi(suffix)
	if !isRecord || err != nil {
		return 0
	}
	return max(number, 0)
}

// StatusOf returns the status that a record is labelled with.
func StatusOf(record *metav1.ObjectMeta) Status { return Status(record.Labels["status"]) }

// OwnerOf returns the release that a live object belongs to, or the zero ID.
func OwnerOf(object *metav1.ObjectMeta) ID {
	id := ID{object.Annotations[wellknown.ReleaseNamespaceAnnotation], object.Annotations[wellknown.ReleaseNameAnnotation]}
	if id.Namespace == "" || id.Name == "" {
		return ID{}
	}
	return id
}

// Revision is what one record says.
type Revision struct {
	Status Status
	// Objects leave out the hooks, and the chart's crds folder.
	Objects []*unstructured.Unstructured
	// PreDelete and PostDelete are in the order in which they run.
	PreDelete, PostDelete []Hook
	// PreDeleteDone says that Helm began an uninstall, and got past its hooks.
	PreDeleteDone bool
}

// stored is the part of a record's JSON that is read.
type stored struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Info      struct {
		Status Status `json:"status"`
	} `json:"info"`
	Manifest string       `json:"manifest"`
	Hooks    []storedHook `json:"hooks"`
}

// Decode reads a record of the release: JSON, usually gzipped, in base64. An error
// continues a sentence about the record.
func (id ID) Decode(record string) (*Revision, error) {
	data, err := unpack(record)
	if err != nil {
		return nil, err
	}
	var release stored
	err = json.Unmarshal(data, &release)
	switch {
	case err != nil, release.Name == "", release.Info.Status == "":
		return nil, errors.New("is damaged: it is not the JSON of a release")
	case release.Name != id.Name:
		return nil, errors.New("is damaged: it describes a release of another name")
	case cmp.Or(release.Namespace, id.Namespace) != id.Namespace:
		// It may be a copy, whose original's objects must not go.
		return nil, fmt.Errorf("describes a release in namespace %.63q, so it is a copy or is kept there by another tool", release.Namespace)
	}

	revision := &Revision{Status: release.Info.Status}
	var p parser
	revision.Objects, err = p.parse(release.Manifest)
	if err != nil {
		return nil, fmt.Errorf("is damaged: in its manifest, %w", err)
	}
	revision.PreDelete, err = p.hooks(release.Hooks, preDelete)
	if err != nil {
		return nil, err
	}
	revision.PostDelete, err = p.hooks(release.Hooks, postDelete)
	if err != nil {
		return nil, err
	}
	revision.PreDeleteDone = revision.Status == Uninstalling && !slices.ContainsFunc(release.Hooks, storedHook.precedesDelete)
	return revision, nil
}

func unpack(record string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(record)
	if err != nil {
		return nil, errors.New("is damaged: it is not in base64")
	}
	if !bytes.HasPrefix(data, []byte("\x1f\x8b\x08")) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, limits.Bytes+1))
	}
	switch {
	case err != nil:
		return nil, errors.New("is damaged: it cannot be decompressed")
	case len(data) > limits.Bytes:
		return nil, fmt.Errorf("is larger than the limit of %d MiB when decompressed", limits.Bytes>>20)
	}
	return data, nil
}
