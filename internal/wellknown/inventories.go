package wellknown

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/lists"
)

// Inventory says where a manager lists what it installed, and what deleting the
// manager does to those objects.
type Inventory struct {
	Manager Kind `yaml:",inline"`
	// Finalizer stands in for Manager, where any kind that has the finalizer is a manager.
	// Category is the one that discovery gives those kinds.
	Finalizer string `yaml:"finalizer"`
	Category  string `yaml:"category"`
	// Path leads to the entries. One of Format, Fields and Of says how to read them.
	Path Path `yaml:"path"`
	// Format is the layout of an entry that is one string. It needs {kind} and {name}, and
	// may have {group}, {version} and {namespace}.
	Format entryFormat `yaml:"format"`
	// Colon is what a Format's name has in place of each colon.
	Colon string `yaml:"colon"`
	// Fields are the paths to the group, kind, namespace and name of an entry that is an object.
	Fields *entryFields `yaml:"fields"`
	// Of is the kind of an entry that is a name in the manager's namespace.
	Of *Kind `yaml:"of"`
	// HelmRelease leads to the Helm release that the manager uninstalls. If its record
	// can be read, that says what goes, and the entries do not.
	HelmRelease *helmRelease `yaml:"helmRelease"`

	// LocalWhen tells that the entries are in the manager's own cluster. With no
	// conditions they always are.
	LocalWhen conditions `yaml:"localWhen"`
	// PrunesWhen tells that deleting the manager deletes the entries, but for
	// PrunesUnless. With no conditions it never does.
	PrunesWhen   conditions `yaml:"prunesWhen"`
	PrunesUnless conditions `yaml:"prunesUnless"`
	// OrphansWhen tells that the entries are deleted without their dependents.
	OrphansWhen conditions `yaml:"orphansWhen"`

	// SparesMarked and SparesKinds spare what has one of these markers, or is of one of these kinds.
	SparesMarked []*Marker `yaml:"sparesMarked"`
	SparesKinds  []Kind    `yaml:"sparesKinds"`
	// SparesWhen spares an entry for which one of these holds. It costs a read of each whole entry.
	SparesWhen conditions `yaml:"sparesWhen"`
	// SparesOwned spares what has an owner reference.
	SparesOwned bool `yaml:"sparesOwned"`
	// PrunesOnlyMarked, if there are any, spares what has none of these markers. With
	// OnlyMarkedWhen, it does so only while one of those conditions holds.
	PrunesOnlyMarked []*Marker  `yaml:"prunesOnlyMarked"`
	OnlyMarkedWhen   conditions `yaml:"onlyMarkedWhen"`
	// TrackedBy are the marks that name an object's manager. The first that an object has
	// decides whose it is, whatever LocalWhen says. One with none may or may not be pruned.
	TrackedBy []*trackingMarker `yaml:"trackedBy"`
	// NameLabel and NamespaceLabel have to name the manager for it to prune an object.
	NameLabel      string `yaml:"nameLabel"`
	NamespaceLabel string `yaml:"namespaceLabel"`
}

// Inventory returns the entry for a manager of a kind that has some finalizers, or nil.
func (c *Catalog) Inventory(kind schema.GroupKind, finalizers []string) *Inventory {
	return first(c.entries.Inventories, func(entry *Inventory) bool {
		return entry.Manager.Is(kind) || slices.Contains(finalizers, entry.Finalizer)
	})
}

// IsManager reports whether objects of a kind, which has some categories, can be managers.
func (c *Catalog) IsManager(kind schema.GroupKind, categories []string) bool {
	return slices.ContainsFunc(c.entries.Inventories, func(entry *Inventory) bool {
		return entry.Manager.Is(kind) || slices.Contains(categories, entry.Category)
	})
}

// Inventories returns the entry for each kind of manager.
func (c *Catalog) Inventories() []*Inventory {
	return lists.Where(c.entries.Inventories, func(entry *Inventory) bool { return c.Inventory(entry.Manager.GroupKind(), nil) == entry })
}

// IsLocal reports whether a manager, as decoded JSON, is known to install in its own cluster.
func (i *Inventory) IsLocal(manager map[string]any) bool {
	return len(i.LocalWhen) == 0 || i.LocalWhen.anyHolds(manager)
}

// Objects returns what a manager has installed, in whichever cluster. An entry that cannot
// be read is left out. The namespace of a cluster-scoped object may be set, and means nothing.
func (i *Inventory) Objects(manager map[string]any) []ObjectName {
	var objects []ObjectName
	for _, entry := range i.Path.values(manager) {
		text, _ := entry.(string)
		fields, _ := entry.(map[string]any)
		var object ObjectName
		switch {
		case i.Of != nil:
			object = ObjectName{i.Of.GroupKind(), Path("metadata.namespace").First(manager), text}
		case i.Fields != nil:
			object = i.Fields.read(fields)
		default:
			object = i.Format.read(text)
		}
		if i.Colon != "" {
			object.Name = strings.ReplaceAll(object.Name, i.Colon, ":")
		}
		if object.Kind != "" && object.Name != "" {
			objects = append(objects, object)
		}
	}
	return objects
}

// Prunes reports whether deleting a manager may delete any of its Objects, in whichever cluster.
func (i *Inventory) Prunes(manager map[string]any) bool {
	return i.PrunesWhen.anyHolds(manager) && !i.PrunesUnless.anyHolds(manager)
}

// HasMarks reports whether the objects of such a manager name it, or its Helm release.
func (i *Inventory) HasMarks() bool {
	return i.NameLabel != "" || len(i.TrackedBy) > 0 || i.HelmRelease != nil
}

// HasApplied reports whether a manager's status says, by Kubernetes' conventions, that it has finished
// with its present spec.
func HasApplied(manager map[string]any) bool {
	generation, _ := Path("metadata.generation").number(manager)
	if Path("metadata.deletionTimestamp").First(manager) != "" {
		generation-- // a deletion counts as a change
	}
	observed, isReported := Path("status.observedGeneration").number(manager)
	isReconciling := slices.ContainsFunc(Path("status.conditions").values(manager), func(value any) bool {
		condition, _ := value.(map[string]any)
		return condition["type"] == "Reconciling" && condition["status"] == "True"
	})
	return isReported && observed >= generation && !isReconciling
}

// Orphans reports whether a manager leaves the dependents of what it prunes.
func (i *Inventory) Orphans(manager map[string]any) bool { return i.OrphansWhen.anyHolds(manager) }

// Fate is what a manager that prunes does to one of its objects.
type Fate int

// The fates.
const (
	Spared Fate = iota
	PerhapsPruned
	Pruned
)

// Fate returns what a manager that prunes does to a live object that it lists.
func (i *Inventory) Fate(manager map[string]any, kind schema.GroupKind, object metav1.Object) Fate {
	name, namespace := Path("metadata.name").First(manager), Path("metadata.namespace").First(manager)
	differs := func(label, value string) bool { return label != "" && object.GetLabels()[label] != value }
	marksDecide := len(i.OnlyMarkedWhen) == 0 || i.OnlyMarkedWhen.anyHolds(manager)
	needsMark := len(i.PrunesOnlyMarked) > 0 && marksDecide
	switch {
	case slices.ContainsFunc(i.SparesKinds, func(spared Kind) bool { return spared.Is(kind) }),
		firstMark(i.SparesMarked, object).Key != "",
		i.SparesOwned && len(object.GetOwnerReferences()) > 0,
		needsMark && firstMark(i.PrunesOnlyMarked, object).Key == "",
		differs(i.NameLabel, name), differs(i.NamespaceLabel, namespace):
		return Spared
	case len(i.TrackedBy) == 0:
		return Pruned
	}
	marker, isOurs := i.tracking(namespace, name, object)
	switch {
	case isOurs && marker.Shared && !i.IsLocal(manager): // it may be a namesake of one in another cluster
		return PerhapsPruned
	case isOurs:
		return Pruned
	case marker == nil && i.IsLocal(manager):
		return PerhapsPruned
	}
	return Spared
}

// Trackers returns the managers that an object's marks may name, in a given one's namespace
// unless they say another. A mark that other tools set too counts only if the given one has a name.
func (i *Inventory) Trackers(manager, object metav1.Object) (names []types.NamespacedName) {
	for _, marker := range i.TrackedBy {
		name := types.NamespacedName{Namespace: manager.GetNamespace(), Name: marker.nameOn(object)}
		isTooCommon := marker.Shared && manager.GetName() == ""
		if name.Name == "" || isTooCommon {
			continue
		}
		if namespace, rest, isQualified := strings.Cut(name.Name, "_"); isQualified {
			name = types.NamespacedName{Namespace: namespace, Name: rest}
		}
		names = append(names, name)
		if !marker.Shared {
			break
		}
	}
	return names
}

// ProvesLocal reports whether an object's marks show that a manager installs in this cluster. A mark
// that other tools set too may be on a namesake.
func (i *Inventory) ProvesLocal(manager, object metav1.Object) bool {
	marker, isOurs := i.tracking(manager.GetNamespace(), manager.GetName(), object)
	return isOurs && !marker.Shared
}

// tracking returns the marker that says whose an object is, or nil, and whether it names a manager.
func (i *Inventory) tracking(namespace, name string, object metav1.Object) (_ *trackingMarker, isOurs bool) {
	for _, marker := range i.TrackedBy {
		switch tracker := marker.nameOn(object); {
		case tracker == "":
		case tracker == name, tracker == namespace+"_"+name:
			return marker, true
		case !marker.Shared:
			return marker, false
		}
	}
	return nil, false
}

// helmRelease holds the paths to a release's name, and to the namespace of its records.
type helmRelease struct {
	Name      Path `yaml:"name"`
	Namespace Path `yaml:"namespace"`
}

// Release returns the Helm release that a manager uninstalls, if it names one.
func (i *Inventory) Release(manager map[string]any) (namespace, name string) {
	if i.HelmRelease == nil {
		return "", ""
	}
	return i.HelmRelease.Namespace.First(manager), i.HelmRelease.Name.First(manager)
}

func (i *Inventory) validate() error {
	var forms []validator
	if i.Format.layout != "" {
		forms = append(forms, &i.Format)
	}
	if i.Fields != nil {
		forms = append(forms, i.Fields)
	}
	if i.Of != nil {
		forms = append(forms, i.Of)
	}
	markers := slices.Concat(i.SparesMarked, i.PrunesOnlyMarked)
	var managerErr, releaseErr error
	if i.Finalizer == "" {
		managerErr = i.Manager.validate()
	}
	if i.HelmRelease != nil {
		releaseErr = validateAll([]Path{i.HelmRelease.Name, i.HelmRelease.Namespace})
	}
	switch {
	case len(forms) != 1:
		return errors.New("an inventory needs exactly one of format, fields and of")
	case slices.Contains(markers, nil), slices.Contains(i.TrackedBy, nil):
		return errors.New("a list of markers has an empty entry")
	}
	return cmp.Or(managerErr, releaseErr, validateAll(i.TrackedBy), i.Path.validate(), forms[0].validate(), validateAll(markers), validateAll(i.SparesKinds),
		validateAll(slices.Concat(i.LocalWhen, i.PrunesWhen, i.PrunesUnless, i.OrphansWhen, i.OnlyMarkedWhen, i.SparesWhen)))
}

type entryFields struct {
	// Group may lead to an apiVersion too.
	Group     Path `yaml:"group"`
	Kind      Path `yaml:"kind"`
	Namespace Path `yaml:"namespace"`
	Name      Path `yaml:"name"`
}

func (f *entryFields) read(entry map[string]any) ObjectName {
	group, _, _ := strings.Cut(f.Group.First(entry), "/")
	kind := schema.GroupKind{Group: group, Kind: f.Kind.First(entry)}
	return ObjectName{kind, f.Namespace.First(entry), f.Name.First(entry)}
}

func (f *entryFields) validate() error {
	paths := []Path{f.Group, f.Kind, f.Namespace, f.Name}
	if slices.Contains(paths, "") {
		return errors.New("fields needs group, kind, namespace and name")
	}
	return validateAll(paths)
}

// entryFormat is a layout such as {namespace}_{name}_{group}_{kind}.
type entryFormat struct {
	layout  string
	pattern *regexp.Regexp
}

var placeholders = strings.NewReplacer(
	`\{group\}`, `(?P<group>[a-z0-9.-]*)`,
	`\{version\}`, `[a-z0-9]*`,
	`\{kind\}`, `(?P<kind>[A-Za-z0-9]+)`,
	`\{namespace\}`, `(?P<namespace>[a-z0-9-]*)`,
	`\{name\}`, `(?P<name>.+)`,
)

// UnmarshalYAML reads a layout.
func (f *entryFormat) UnmarshalYAML(decode func(any) error) error {
	err := decode(&f.layout)
	if err != nil {
		return err
	}
	f.pattern, err = regexp.Compile("^" + placeholders.Replace(regexp.QuoteMeta(f.layout)) + "$")
	return err
}

func (f *entryFormat) read(entry string) ObjectName {
	match := f.pattern.FindStringSubmatch(entry)
	part := func(name string) string {
		i := f.pattern.SubexpIndex(name)
		if match == nil || i < 0 {
			return ""
		}
		return match[i]
	}
	return ObjectName{schema.GroupKind{Group: part("group"), Kind: part("kind")}, part("namespace"), part("name")}
}

func (f *entryFormat) validate() error {
	switch {
	case strings.Contains(f.pattern.String(), `\{`):
		return fmt.Errorf("format %q has something other than {group}, {version}, {kind}, {namespace} and {name} in braces", f.layout)
	case f.pattern.SubexpIndex("kind") < 0, f.pattern.SubexpIndex("name") < 0:
		return fmt.Errorf("format %q needs {kind} and {name}", f.layout)
	}
	return nil
}

// conditions are pointers, since the YAML library would drop an empty one in silence.
type conditions []*condition

// condition holds for an object that has the finalizer, and one of the listed
// values in each of the fields.
type condition struct {
	Finalizer string            `yaml:"finalizer"`
	Fields    map[Path][]string `yaml:"fields"`
}

func (c conditions) anyHolds(object map[string]any) bool {
	return slices.ContainsFunc(c, func(one *condition) bool { return one.holds(object) })
}

func (c *condition) holds(object map[string]any) bool {
	for path, values := range c.Fields {
		if !path.isAny(object, values) {
			return false
		}
	}
	return c.Finalizer == "" || Path("metadata.finalizers").isAny(object, []string{c.Finalizer})
}

func (c *condition) validate() error {
	if c == nil || len(c.Finalizer)+len(c.Fields) == 0 {
		return errors.New("a condition needs finalizer or fields")
	}
	paths := slices.Sorted(maps.Keys(c.Fields))
	for _, path := range paths {
		if len(c.Fields[path]) == 0 {
			return fmt.Errorf(`%s has no values; write [""] for a field that is not set`, path)
		}
	}
	return validateAll(paths)
}

// PatchAgainstPruning returns a merge patch after which a manager prunes nothing, or ""
// if the entry has no switch for that.
func (i *Inventory) PatchAgainstPruning() string {
	for _, unless := range i.PrunesUnless {
		for path, values := range unless.Fields {
			isSwitch := len(unless.Fields) == 1 && unless.Finalizer == "" && values[0] == "true" && !strings.ContainsAny(string(path), `[]"`)
			if isSwitch {
				keys := strings.Split(string(path), ".")
				return `{"` + strings.Join(keys, `":{"`) + `":true` + strings.Repeat("}", len(keys))
			}
		}
	}
	return ""
}

// Spares reports whether an entry's own fields spare it.
func (i *Inventory) Spares(entry map[string]any) bool { return i.SparesWhen.anyHolds(entry) }
