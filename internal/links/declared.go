package links

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Declared says that all of First go before any of Then, since an annotation says so.
type Declared struct {
	First, Then []*apiclient.Object
	// On has the annotation with the key Key. It is nil for a wave.
	On  *apiclient.Object
	Key string
}

// BadOrder is an annotation that cannot be followed.
type BadOrder struct {
	On *apiclient.Object
	// Message continues a sentence about the object.
	Message string
}

// DeclaredOrder reads the order that users have given some objects for other tools. Waves
// order only the objects for which application gives the same value.
func DeclaredOrder(catalog *wellknown.Catalog, objects []*apiclient.Object, application func(*apiclient.Object) string) ([]Declared, []BadOrder) {
	r := &orderReader{objects: objects}
	for _, entry := range catalog.OrderAnnotations() {
		if entry.Syntax == wellknown.Wave {
			for _, together := range lists.GroupBy(objects, application) {
				r.waves(together, entry.Annotation)
			}
			continue
		}
		for _, object := range objects {
			for _, key := range wellknown.Keys(object, entry.Annotation) {
				r.annotation(entry, object, key)
			}
		}
	}
	return r.found, append(r.bad, cycles(r.found)...)
}

type orderReader struct {
	objects []*apiclient.Object
	// byName and groups are filled when they are first needed.
	byName, groups map[string][]*apiclient.Object
	found          []Declared
	bad            []BadOrder
}

func (r *orderReader) badValue(object *apiclient.Object, key string) {
	r.bad = append(r.bad, BadOrder{object, fmt.Sprintf("has the annotation %s with a value that gives no order: %q", key, text.Clip(object.Annotations[key]))})
}

func (r *orderReader) annotation(entry *wellknown.OrderAnnotation, object *apiclient.Object, key string) {
	var before, after []*apiclient.Object
	var ok bool
	value := object.Annotations[key]
	switch entry.Syntax {
	case wellknown.Needs:
		after, ok = r.needs(value)
	case wellknown.AbsentFirst:
		before, ok = r.absent(value, object.Namespace)
	default:
		before, after, ok = r.groupRule(value, entry.GroupAnnotation)
	}
	if !ok {
		r.badValue(object, key)
	}
	own := []*apiclient.Object{object}
	others := func(objects []*apiclient.Object) []*apiclient.Object {
		return lists.Without(objects, func(other *apiclient.Object) bool { return other == object })
	}
	r.found = append(r.found, Declared{others(before), own, object, key}, Declared{own, others(after), object, key})
}

func (r *orderReader) named(name string, fits func(*apiclient.Object) bool) []*apiclient.Object {
	if r.byName == nil {
		r.byName = map[string][]*apiclient.Object{}
		for _, object := range r.objects {
			r.byName[object.Name] = append(r.byName[object.Name], object)
		}
	}
	return lists.Where(r.byName[name], fits)
}

var reference = regexp.MustCompile(`^([^/]*)/(?:namespaces/([^/]+)/)?([^/]+)/([^/]+)$`)

func (r *orderReader) needs(value string) (needed []*apiclient.Object, ok bool) {
	ok = true
	for one := range strings.SplitSeq(value, ",") {
		parts := reference.FindStringSubmatch(strings.TrimSpace(one))
		if parts == nil {
			ok = false
			continue
		}
		needed = append(needed, r.named(parts[4], func(object *apiclient.Object) bool {
			return object.Scope() == apiclient.Scope{Group: parts[1], Namespace: parts[2], Kind: parts[3]}
		})...)
	}
	return needed, ok
}

func (r *orderReader) absent(value, home string) ([]*apiclient.Object, bool) {
	fields := map[string]string{}
	for pair := range strings.SplitSeq(value, ",") {
		key, value, _ := strings.Cut(pair, "=")
		fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	if fields["state"] != "absent" || fields["kind"]+fields["name"]+fields["group"]+fields["namespace"] == "" {
		return nil, false
	}
	fits := func(object *apiclient.Object) bool {
		inPlace := object.Namespace == "" || cmp.Or(fields["namespace"], home, object.Namespace) == object.Namespace
		return inPlace && cmp.Or(fields["kind"], object.Resource.Kind) == object.Resource.Kind && cmp.Or(fields["group"], object.Resource.Group) == object.Resource.Group
	}
	if fields["name"] == "" {
		return lists.Where(r.objects, fits), true
	}
	return r.named(fields["name"], fits), true
}

// groupRule passes over the rules that are about applying.
func (r *orderReader) groupRule(value, groupKey string) (before, after []*apiclient.Object, ok bool) {
	words := strings.Fields(value)
	if len(words) != 4 || !slices.Contains([]string{"upsert", "delete"}, words[0]) || !slices.Contains([]string{"before", "after"}, words[1]) {
		return nil, nil, false
	}
	if r.groups == nil {
		r.groups = map[string][]*apiclient.Object{}
		for _, object := range r.objects {
			for _, key := range wellknown.Keys(object, groupKey) {
				r.groups[object.Annotations[key]] = append(r.groups[object.Annotations[key]], object)
			}
		}
	}
	switch strings.Join(words[:3], " ") {
	case "delete after deleting":
		before = r.groups[words[3]]
	case "delete before deleting":
		after = r.groups[words[3]]
	}
	return before, after, true
}

// waves puts each wave before the next lower one. An object without the annotation is in wave 0.
func (r *orderReader) waves(objects []*apiclient.Object, key string) {
	waves := map[int][]*apiclient.Object{}
	for _, object := range objects {
		wave, err := strconv.Atoi(strings.TrimSpace(cmp.Or(object.Annotations[key], "0")))
		if err != nil {
			r.badValue(object, key)
		}
		waves[wave] = append(waves[wave], object)
	}
	numbers := slices.Sorted(maps.Keys(waves))
	for i := 1; i < len(numbers); i++ {
		r.found = append(r.found, Declared{First: waves[numbers[i]], Then: waves[numbers[i-1]]})
	}
}

// cycles returns the annotations that are left once all that waits for nothing, and all that
// nothing waits for, has been taken away.
func cycles(declared []Declared) []BadOrder {
	declared = lists.Where(declared, func(d Declared) bool { return len(d.First) > 0 && len(d.Then) > 0 })
	for before := -1; len(declared) != before; {
		first, then := sets.New[*apiclient.Object](), sets.New[*apiclient.Object]()
		for _, d := range declared {
			first.Insert(d.First...)
			then.Insert(d.Then...)
		}
		before, declared = len(declared), lists.Where(declared, func(d Declared) bool { return then.HasAny(d.First...) && first.HasAny(d.Then...) })
	}
	return lists.Map(lists.Where(declared, func(d Declared) bool { return d.On != nil }), func(d Declared) BadOrder {
		return BadOrder{d.On, "has the annotation " + d.Key + ", which is part of a cycle, so the objects in that go together"}
	})
}
