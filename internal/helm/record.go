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
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// DataKey is the key of a record in its Secret or ConfigMap.
const DataKey = "release"

// Status is the state of a revision.
type Status string

// The statuses that make a difference to an uninstall.
const (
	Superseded   Status = "superseded"
	Deployed     Status = "deployed"
	Uninstalling Status = "uninstalling"
	Uninstalled  Status = "uninstalled"
)

// IsPending reports whether Helm is installing, upgrading or rolling back, or was killed while it did.
func (s Status) IsPending() bool { return strings.HasPrefix(string(s), "pending-") }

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

// BeingInstalled is the label selector for the records of installs that have not ended.
const BeingInstalled = "owner=helm,status=pending-install"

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

// Group is the API group under which reports show a release, which is no object.
const Group = "helm.sh"

// StatusOf returns the status that a record is labelled with.
func StatusOf(record *metav1.ObjectMeta) Status { return Status(record.Labels["status"]) }

// ReleaseOf returns the release that an object is a record of, or the zero ID.
func ReleaseOf(record *metav1.ObjectMeta) ID {
	id := ID{record.Namespace, record.Labels["name"]}
	if record.Labels["owner"] != "helm" || id.RevisionOf(record) == 0 {
		return ID{}
	}
	return id
}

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
	// Namespace is the release's own. A tool may keep the record in another.
	Namespace string
	// Objects leave out the hooks, and the chart's crds folder.
	Objects []*unstructured.Unstructured
	// Left are those of them that Helm's own uninstall leaves.
	Left []*unstructured.Unstructured
	// PreDelete and PostDelete are in the order in which they run.
	PreDelete, PostDelete []Hook
	// Unmanaged are the hooks of every event, and the chart's crds folder. An uninstall
	// leaves those that exist.
	Unmanaged []*unstructured.Unstructured
	// UninstallBegan is zero unless an uninstall is under way. PreDeleteDone is when Helm's
	// own got past its hooks, or else zero.
	UninstallBegan, PreDeleteDone time.Time

	description string
}

// unfinished is how Helm describes a revision that has failed, or that it was still applying.
var unfinished = regexp.MustCompile(`^((Release|Upgrade|Rollback) "[^"]*" failed|Initial install underway$|Preparing upgrade$)`)

// WasDeployed reports whether a superseded revision had succeeded. A rollback that fails supersedes the latest
// revision, whatever its status. A rollback that never ended reads like one that did, but leaves an older revision deployed.
func (r *Revision) WasDeployed(olderIsDeployed bool) bool {
	isUnfinishedRollback := olderIsDeployed && strings.HasPrefix(r.description, "Rollback to ")
	return !isUnfinishedRollback && !unfinished.MatchString(r.description)
}

// stored is the part of a record's JSON that is read.
type stored struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Info      struct {
		Status      Status `json:"status"`
		Deleted     string `json:"deleted"`
		Description string `json:"description"`
	} `json:"info"`
	Chart struct {
		Files []struct {
			Name string `json:"name"`
			Data []byte `json:"data"`
		} `json:"files"`
	} `json:"chart"`
	Manifest string       `json:"manifest"`
	Hooks    []storedHook `json:"hooks"`
}

// Decode reads a record of the release: JSON, usually gzipped, in base64. An error
// continues a sentence about the record.
func (id ID) Decode(record string, catalog *wellknown.Catalog) (*Revision, error) {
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
	}

	revision := &Revision{Status: release.Info.Status, Namespace: cmp.Or(release.Namespace, id.Namespace), description: release.Info.Description}
	p := parser{catalog: catalog}
	revision.Objects, err = p.parse(release.Manifest)
	revision.Left = p.left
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
	if revision.Status == Uninstalling {
		revision.UninstallBegan, _ = time.Parse(time.RFC3339, release.Info.Deleted)
		revision.PreDeleteDone = preDeleteDone(release.Hooks, revision.UninstallBegan)
	}
	revision.Unmanaged = p.unmanaged(release)
	return revision, nil
}

// unmanaged leaves out what it cannot read, since nothing is done with the result but to
// name it.
func (p *parser) unmanaged(release stored) (objects []*unstructured.Unstructured) {
	manifests := lists.Map(release.Hooks, func(hook storedHook) string { return hook.Manifest })
	for _, file := range release.Chart.Files {
		if strings.HasPrefix(file.Name, "crds/") {
			manifests = append(manifests, string(file.Data))
		}
	}
	for _, manifest := range manifests {
		found, _ := p.parse(manifest)
		objects = append(objects, found...)
	}
	return objects
}

// BeginUninstall returns a record as Helm stores it when an uninstall begins. Helm refuses
// to upgrade such a release.
func BeginUninstall(record string, now time.Time) (string, error) {
	data, err := unpack(record)
	if err != nil {
		return "", err
	}
	// The values stay as they were written, since a number may not fit a float.
	var release, info map[string]json.RawMessage
	if json.Unmarshal(data, &release) != nil || json.Unmarshal(release["info"], &info) != nil || info == nil {
		return "", errors.New("is damaged: it is not the JSON of a release")
	}
	info["status"], _ = json.Marshal(Uninstalling) // what was decoded always encodes
	info["deleted"], _ = json.Marshal(now)
	release["info"], _ = json.Marshal(info)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(zipper).Encode(release), zipper.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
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
