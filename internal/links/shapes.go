package links

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// builtinStems are the words that a field's name ends in when it names an object
// of a built-in kind. Those that are certain never mean anything else.
var builtinStems = []struct {
	stem     string
	resource *apiclient.Resource
	certain  bool
}{
	{"secret", apiclient.Secrets, true},
	{"secretkey", apiclient.Secrets, true},
	{"configmap", apiclient.ConfigMaps, true},
	{"configmapkey", apiclient.ConfigMaps, true},
	{"serviceaccount", apiclient.ServiceAccounts, true},
	{"service", apiclient.Services, false},
	{"claim", apiclient.PVCs, false},
	{"pvc", apiclient.PVCs, false},
	{"storageclass", &apiclient.Resource{Group: "storage.k8s.io", Kind: "StorageClass"}, false},
}

var (
	referenceSuffix = regexp.MustCompile(`(ref|reference|name|selector)s?$`)
	kindPattern     = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	separators      = strings.NewReplacer("-", "", "_", "", ".", "")
)

var (
	// notReferences are the fields whose names and kinds are never those of objects.
	notReferences = []string{"apiVersion", "kind", "conditions", "labels", "matchLabels"}
	// payloads hold a user's own keys at the top of an object. Further down, such a field may be anything.
	payloads = []string{"data", "stringData", "binaryData"}
)

// shapes gathers the references of one object.
type shapes struct {
	group, namespace string
	found            []Link
}

func byShape(group string, object map[string]any) []Link {
	namespace, _, _ := unstructured.NestedString(object, "metadata", "namespace")
	s := &shapes{group: group, namespace: namespace}
	s.fields("", object, func(key string) bool { return !slices.Contains(payloads, key) })

	field, _, _ := unstructured.NestedFieldNoCopy(object, "metadata", "annotations")
	annotations, _ := field.(map[string]any)
	namespaces := namespacesIn(annotations)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		// An annotation belongs to the project of its prefix, whatever it is put on.
		prefix, name, prefixed := strings.Cut(key, "/")
		if prefixed {
			s.group = prefix
			s.named("metadata.annotations["+key+"]", name, stringAt(annotations, key), namespaces[stemOf(key)])
		}
	}
	return s.found
}

// mayRefer is false for an object's metadata, or a template's, but not for a list of that name.
func mayRefer(key string, value any) bool {
	_, isList := value.([]any)
	isMetadata := key == "metadata" && !isList
	return !isMetadata && !slices.Contains(notReferences, key)
}

// wordOf returns a key without its case and its separators, and stemOf also without the ending of a reference.
func wordOf(key string) string { return separators.Replace(strings.ToLower(key)) }
func stemOf(key string) string { return referenceSuffix.ReplaceAllString(wordOf(key), "") }

// namespacesIn returns the fields that give a namespace, by the stem of the key whose namespace they give. That is
// "secret" for both secretNamespace and secret-ref-namespace, and "" for a bare one.
func namespacesIn(object map[string]any) map[string]string {
	namespaces := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if of, isNamespace := strings.CutSuffix(wordOf(key), "namespace"); isNamespace {
			namespaces[stemOf(of)] = cmp.Or(stringAt(object, key), namespaces[stemOf(of)])
		}
	}
	return namespaces
}

func (s *shapes) fields(path string, object map[string]any, isRead func(key string) bool) {
	first, namespaces := len(s.found), namespacesIn(object)
	beside := cmp.Or(namespaces[""], s.namespace)
	delete(namespaces, "")
	for _, key := range lists.Where(slices.Sorted(maps.Keys(object)), isRead) {
		if mayRefer(key, object[key]) {
			s.value(strings.TrimPrefix(path+"."+key, "."), key, object[key], namespaces[stemOf(key)])
		}
	}
	// A bare namespace may be that of the references beside it, or mean something else.
	for _, link := range s.found[first:] {
		if link.Namespace == s.namespace && beside != s.namespace {
			link.Certain = false
			s.add(link, link.Name, beside)
		}
	}
	s.otherNamespaces(path, object)
}

// otherNamespaces reads fields such as targetNamespace, watchNamespaces and namespaceRef.
func (s *shapes) otherNamespaces(path string, object map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !strings.HasSuffix(singular(stemOf(key)), "namespace") {
			continue
		}
		for _, name := range wordsIn(object[key]) {
			if name != s.namespace {
				s.found = append(s.found, Link{Type: LooksIn, Field: path + "." + key, Namespace: name})
			}
		}
	}
}

// wordsIn returns all the text in a value, divided at spaces and commas.
func wordsIn(value any) (words []string) {
	switch value := value.(type) {
	case string:
		words = strings.Fields(strings.ReplaceAll(value, ",", " "))
	case []any:
		words = slices.Concat(lists.Map(value, wordsIn)...)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			words = append(words, wordsIn(value[key])...)
		}
	}
	return words
}

// value is given the namespace that another field gives for its key, if any does.
func (s *shapes) value(path, key string, value any, namespace string) {
	switch value := value.(type) {
	case string:
		s.named(path, key, value, namespace)
	case []any:
		for _, item := range value {
			s.value(path+"[]", key, item, namespace)
		}
	case map[string]any:
		if !s.typed(path, value) {
			s.untyped(path, key, value, namespace)
			s.fields(path, value, func(string) bool { return true })
			return
		}
		// Beside a kind and a name, a bare word such as "database" is more likely to describe that object than to name another.
		s.fields(path, value, func(inner string) bool {
			link, suffixed := s.linkFor(path, inner)
			_, isText := value[inner].(string)
			return link.Certain || suffixed || !isText
		})
	}
}

// typed reads {kind, name}, mostly with a group. The name may be one level down.
func (s *shapes) typed(path string, reference map[string]any) bool {
	named := reference
	for _, key := range slices.Sorted(maps.Keys(reference)) {
		if inner, ok := reference[key].(map[string]any); ok && stringAt(named, "name") == "" && strings.HasSuffix(key, "Ref") {
			named = inner
		}
	}
	link := Link{Field: path, kind: stringAt(reference, "kind"), group: s.group, Certain: reference["optional"] != true}
	if !kindPattern.MatchString(link.kind) || stringAt(named, "name") == "" {
		return false
	}
	for _, key := range []string{"apiVersion", "apiGroup", "group"} {
		if group, given := reference[key].(string); given {
			link.group, link.exactGroup = group, true
			if key == "apiVersion" {
				link.group = schema.FromAPIVersionAndKind(group, "").Group
			}
		}
	}
	s.add(link, stringAt(named, "name"), cmp.Or(stringAt(named, "namespace"), stringAt(reference, "namespace")))
	return true
}

// untyped reads {name} under a key that may say the kind.
func (s *shapes) untyped(path, key string, reference map[string]any, beside string) {
	name, namespace := stringAt(reference, "name"), stringAt(reference, "namespace")
	link, suffixed := s.linkFor(path, key)
	withNamespace := len(reference) == 2 && namespace != ""
	onlyAName := len(reference) == 1 || withNamespace
	link.anyKind = suffixed || onlyAName
	isPlainlyReference := suffixed || onlyAName || stringAt(reference, "key") != ""
	link.Certain = link.Certain && isPlainlyReference && reference["optional"] != true
	s.add(link, name, cmp.Or(namespace, beside))
}

// named reads a string under a key that says the kind.
func (s *shapes) named(path, key, value, namespace string) {
	link, suffixed := s.linkFor(path, key)
	if link.stem == "" && link.kind == "" {
		return
	}
	// A key such as clientSecret may hold the secret itself.
	link.Certain = link.Certain && suffixed
	s.add(link, value, namespace)
}

// linkFor returns what a key says of the kind, and whether it ends as references do.
func (s *shapes) linkFor(path, key string) (link Link, suffixed bool) {
	stem := stemOf(key)
	suffixed = stem != wordOf(key)
	if !suffixed {
		stem = singular(stem)
	}
	for _, builtin := range builtinStems {
		isUnambiguous := builtin.certain || stem == builtin.stem
		if strings.HasSuffix(stem, builtin.stem) && isUnambiguous {
			return Link{Field: path, kind: builtin.resource.Kind, group: builtin.resource.Group, exactGroup: true, Certain: builtin.certain}, suffixed
		}
	}
	return Link{Field: path, stem: stem, group: s.group}, suffixed
}

func (s *shapes) add(link Link, name, namespace string) {
	if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	}
	link.Name, link.Namespace = name, cmp.Or(namespace, s.namespace)
	validNamespace := link.Namespace == "" || len(content.IsDNS1123Label(link.Namespace)) == 0
	if validNamespace && len(content.IsDNS1123Subdomain(name)) == 0 {
		s.found = append(s.found, link)
	}
}

func singular(word string) string {
	switch {
	case strings.HasSuffix(word, "ies"):
		return strings.TrimSuffix(word, "ies") + "y"
	case strings.HasSuffix(word, "sses"):
		return strings.TrimSuffix(word, "es")
	case strings.HasSuffix(word, "ss"):
		return word
	}
	return strings.TrimSuffix(word, "s")
}

// stringAt also tries the key with a capital, as some projects spell Name and Namespace.
func stringAt(object map[string]any, key string) string {
	value, _ := object[key].(string)
	capitalised, _ := object[strings.ToUpper(key[:1])+key[1:]].(string)
	return cmp.Or(value, capitalised)
}
