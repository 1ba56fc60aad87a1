package manifest_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/manifest"
)

const (
	bom    = "\uFEFF"
	a      = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n"
	b      = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\n"
	aJSON  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`
	bJSON  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b"}}`
	pod    = "apiVersion: v1\nkind: Pod\n"
	list   = "apiVersion: v1\nkind: List\n"
	secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
)

func read(text string) (manifest.Manifest, error) {
	return manifest.Read(strings.NewReader(text), "f", manifest.Options{Namespace: "shop"})
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// sound maps a description to an input and its targets, as Kind/name@line.
var sound = map[string][2]string{
	"nothing":               {"", ""},
	"only comments":         {"# a\n---\n\n--- # b\n...\n---\nnull\n---\n{}\n--- []", ""},
	"helm get manifest":     {"---\n# Source: a\n" + a + "---\n# Source: off\n---\n" + b, "Pod/a@3 Pod/b@10"},
	"comments on markers":   {a + "--- # next\n" + b + "---#end", "Pod/a@1 Pod/b@6"},
	"end markers":           {"%YAML 1.2\n---\n" + a + "...\n" + b + "...\n", "Pod/a@3 Pod/b@8"},
	"a marker in a string":  {a + "data: |\n  ---\n  kind: Other\n", "Pod/a@1"},
	"CRLF":                  {strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"), "Pod/a@1 Pod/b@6"},
	"CR":                    {strings.ReplaceAll(a+"---\n"+b, "\n", "\r"), "Pod/a@1 Pod/b@6"},
	"joined files":          {bom + a + bom + "---\n" + bom + b, "Pod/a@1 Pod/b@6"},
	"UTF-16LE":              {inUTF16(bom+a+bom+"---\r\n"+b, binary.LittleEndian), "Pod/a@1 Pod/b@6"},
	"UTF-16BE":              {inUTF16(bom+a, binary.BigEndian), "Pod/a@1"},
	"joined JSON":           {aJSON + bom + bJSON + "\n\n" + aJSON + " # again", "Pod/a@1 Pod/b@1"},
	"JSON array":            {"[\n\t" + aJSON + ",\n\t" + bJSON + "\n]", "Pod/a@2 Pod/b@3"},
	"JSON among YAML":       {a + "--- " + bJSON, "Pod/a@1 Pod/b@5"},
	"JSON's own escapes":    {`{"apiVersion":"apps\/v1","kind":"Pod","metadata":{"name":"a"},"x":"\ud83d\ude00"}`, "Pod/a@1"},
	"flow style":            {`{"apiVersion": v1, kind: Pod, metadata: {name: a},}`, "Pod/a@1"},
	"nested lists":          {list + "items:\n- " + aJSON + "\n- {apiVersion: v1, kind: List, items: [" + bJSON + "]}", "Pod/a@4 Pod/b@5"},
	"a named List":          {list + "metadata: {name: all}\nitems: [" + aJSON + "]", "Pod/a@4"},
	"an empty List":         {list + "items:\n", ""},
	"a typed list":          {"apiVersion: example.com/v1\nkind: WidgetList\nitems:\n- metadata: {name: a}", "Widget/a@4"},
	"a kind ending in List": {"apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [" + bJSON + "]", "AllowList/a@1"},
	"merge keys":            {"- &base " + aJSON + "\n- <<: [*base, {kind: Other}]\n  metadata: {name: b}", "Pod/a@1 Pod/b@2"},
	"names unlike strings":  {"- &p {apiVersion: v1, kind: Pod, metadata: {name: 007}}\n- {<<: *p, metadata: {name: 1e3}}\n- {<<: *p, metadata: {name: no}}", "Pod/007@1 Pod/1e3@2 Pod/no@3"},
	"one object twice":      {a + "---\n" + strings.Replace(a, "v1", "v2", 1) + "  namespace: shop\n---\n" + a + "  namespace: bank", "Pod/a@1 Pod/a@12"},
	"another key twice":     {a + "spec: {name: x, name: y}\nspec: {}", "Pod/a@1"},
	"a template as data":    {a + "data: '{{ .Labels.pod }}'", "Pod/a@1"},
	"Flux's Kustomization":  {"apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}", "Kustomization/a@1"},
}

// unsound maps a description to an input, the start of its error, and more of it.
var unsound = map[string][3]string{
	"no kind":                      {a + "---\n\nreplicas: 3", "f:7: document 2", "no kind"},
	"no apiVersion":                {"kind: Pod", "f:1: document 1", "no apiVersion"},
	"bad apiVersion":               {strings.Replace(a, "v1", "a/b/c", 1), "f:1:", "GROUP/VERSION"},
	"no name":                      {pod + "metadata: {name: null}", "f:1:", "no metadata.name"},
	"generateName":                 {pod + "metadata: {generateName: a-}", "f:1:", "generateName"},
	"a list as a name":             {pod + "metadata: {name: [a]}", "f:3:", "other than a string"},
	"a no-break space":             {pod + "metadata: {name: a\u00a0}", "f:3:", "stray spaces"},
	"a shell variable":             {a + "  namespace: ${TEAM}", "f:5:", "placeholder"},
	"a forgotten marker":           {a + b, "f:5:", "is a --- missing"},
	"two names":                    {a + "  name: b", "f:5:", "name twice"},
	"two kinds in JSON":            {aJSON + "\n" + `{"kind":"Pod","kind":"Node"}`, "f:2: document 2", "kind twice"},
	"a merge after a name":         {"{apiVersion: v1, kind: Pod, metadata: {name: a, <<: {name: b}}}", "f:1:", "name twice"},
	"two kinds, merged":            {"<<: {kind: Pod, kind: Node}", "f:1:", "kind twice"},
	"an item's kind":               {list + "items:\n- " + aJSON + "\n- metadata: {name: b}", "f:5:", "no kind"},
	"a misspelt items":             {list + "item: []", "f:1:", "without a sequence of items"},
	"a kustomization":              {"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "f:1:", "with -k"},
	"a bare one":                   {"resources: [a.yaml]", "f:1:", "with -k"},
	"a template":                   {"{{- if .Values.on }}\n" + a + "{{- end }}", "f:1:", "Helm template"},
	"a templated value":            {a + "spec:\n  replicas: {{ .Values.n }}", "f:6:", "Helm template"},
	"a templated name":             {pod + "metadata:\n  name: a-{{ .Release.Name }}", "f:4:", "Helm template"},
	"plain text":                   {"hunter2", "f:1:", "plain text"},
	"a tab":                        {b + "---\n" + pod + "metadata:\n\tname: a", "f:9: document 2", "not tabs"},
	"a fence":                      {"```yaml\n" + a + "```", "f:1:", "Markdown fence"},
	"a pasted space":               {strings.Replace(a, "kind: ", "kind:\u00a0", 1), "f:", "no-break spaces"},
	"a mistyped kind":              {strings.Replace(a, "Pod", "Pod.", 1), "f:1:", "not one word"},
	"a stray namespace":            {a + "namespace: bank", "f:5:", "not indented under metadata"},
	"annotations as text":          {a + "  annotations:\n    kubegone/keep:true", "f:1:", "would be missed"},
	"a marker beside annotations":  {a + "  annotations:\n  kubegone/keep: 'true'", "f:1:", "would be missed"},
	"a marker outside metadata":    {a + "annotations:\n  kubegone/keep: 'true'", "f:1:", "would be missed"},
	"a marker as a label's text":   {a + "  labels:\n    kubegone/keep=true", "f:1:", "would be missed"},
	"a replaced marker":            {a + "  annotations: {kubegone/keep: 'true'}\n  annotations: {other: b}", "f:1:", "would be missed"},
	"a list's marker as text":      {"apiVersion: v1\nkind: List\nitems: []\nmetadata: {annotations: kubegone/keep=true}", "f:1:", "would be missed"},
	"an annotation as a label":     {a + "  labels: {helm.sh/resource-policy: keep}", "f:1:", "would be missed"},
	"a marker too deep":            {a + "  labels: {annotations: {kubegone/keep: 'true'}}", "f:1:", "would be missed"},
	"a marker with a dash":         {a + "  annotations:\n    -kubegone/keep: 'true'", "f:1:", "would be missed"},
	"a marker at the top":          {a + "kubegone/keep: 'true'", "f:1:", "would be missed"},
	"a marker among text":          {a + "  annotations: a=b kubegone/keep=true", "f:1:", "would be missed"},
	"a marker without a space":     {a + "  annotations: {kubegone/keep:true}", "f:1:", "would be missed"},
	"a marker in a printed map":    {a + "  labels: map[a:b kubegone/keep:true]", "f:1:", "would be missed"},
	"a marker as name and value":   {a + "  annotations: [{name: kubegone/keep, value: 'true'}]", "f:1:", "would be missed"},
	"a marker in a list":           {a + "  labels:\n  - kubegone/keep: 'true'", "f:1:", "would be missed"},
	"a marker under a misspelling": {a + "Annotation:\n  kubegone/keep: 'true'", "f:1:", "would be missed"},
	"a marker without a value":     {a + "  labels: kubegone/keep", "f:1:", "would be missed"},
	"a list as a marker's value":   {a + "  annotations: {argocd.argoproj.io/sync-options: [Delete=false, Prune=false]}", "f:1:", "would be missed"},
	"a marker cut at its comma":    {a + "  annotations: {argocd.argoproj.io/sync-options: Prune=false,Delete=false}", "f:1:", "would be missed"},
	"a list marker as text":        {a + "  labels: argocd.argoproj.io/sync-options=Prune=false,Delete=false", "f:1:", "would be missed"},
	"a marker written again":       {a + "  annotations: {kubegone/keep: 'true', kubegone/keep: 'false'}", "f:1:", "would be missed"},
	"a capital namespace":          {a + "  Namespace: bank", "f:5:", "misspelt"},
	"text after a value":           {"{apiVersion: v1, kind: Pod, metadata: {name: a}}\n" + b, "f:2:", "not valid YAML"},
	"YAML after JSON":              {aJSON + "\n" + b, "f:2: document 2", "not valid JSON"},
	"JSON cut short":               {aJSON + "\n" + bJSON[:30], "f:2: document 2", "stops before its end"},
	"a password in JSON":           {"{\"a\":\n\"b\" hunter2}", "f:2:", "not valid JSON"},
	"a password as alias":          {secret + "stringData:\n  p: *hunter2", "f:5:", "alias without an anchor"},
	"a foreign anchor":             {a + "x: &x 1\n---\n" + b + "x: *x", "f:11: document 2", "alias without an anchor"},
	"a merged string":              {secret + "<<: hunter2", "f:4:", "not a mapping"},
	"Latin-1":                      {a + "# caf\xe9", "f:5:", "UTF-8"},
	"half of UTF-16":               {inUTF16(bom+a, binary.LittleEndian) + "x", "f:", "not valid YAML"},
	"unmarked UTF-16":              {inUTF16(a, binary.LittleEndian), "f:1:", "byte-order mark"},
	"an alias in itself":           {a + "x: &x {y: *x, <<: *x}", "f:5:", "deeper than"},
	"deep YAML":                    {a + "x: " + strings.Repeat("[", 600) + strings.Repeat("]", 600), "f:5:", "deeper than"},
	"deep JSON":                    {strings.Repeat(`{"a":`, 20_000), "f:1:", "deeper than"},
}

func TestManifestsAsPeopleHaveThem(t *testing.T) {
	for name, test := range sound {
		documents, err := read(test[0])
		var got []string
		for _, target := range documents.Targets() {
			got = append(got, target.Kind+"/"+target.Name+"@"+strings.TrimPrefix(target.Source, "f:"))
		}
		if err != nil || strings.Join(got, " ") != test[1] {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test[1])
		}
	}
}

func wantInvalid(t *testing.T, documents manifest.Manifest, err error, place, cause string) {
	t.Helper()
	if text := fmt.Sprint(err); documents != nil || !errors.Is(err, kubegone.ErrInvalidInput) ||
		!strings.HasPrefix(text, "invalid input: "+place) || !strings.Contains(text, cause) || strings.Contains(text, "hunter2") {
		t.Errorf("got %d documents and %v; want %q and %q", len(documents), err, place, cause)
	}
}

func TestDoubtIsAnErrorWithItsPlaceAndCause(t *testing.T) {
	for name, test := range unsound {
		t.Run(name, func(t *testing.T) {
			documents, err := read(test[0])
			wantInvalid(t, documents, err, test[1], test[2])
		})
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLimits(t *testing.T) {
	laughs := []byte(a + "l0: &l0 [ha]\n")
	for i := range 30 {
		laughs = fmt.Appendf(laughs, "l%d: &l%[1]d [*l%d, *l%[2]d, *l%[2]d]\n", i+1, i)
	}
	for cause, input := range map[string]io.Reader{
		"larger than the limit of 64 MiB": endless{},
		"aliases that expand":             strings.NewReader(string(laughs)),
		"lines and entries":               strings.NewReader("[" + strings.Repeat("1,", 5_000_000) + "1]"),
	} {
		documents, err := manifest.Read(input, "f", manifest.Options{})
		wantInvalid(t, documents, err, "f:", cause)
	}
}

func FuzzRead(f *testing.F) {
	for _, test := range sound {
		f.Add(test[0])
	}
	for _, test := range unsound {
		if len(test[0]) < 1000 {
			f.Add(test[0])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := read(text)
		if err != nil && (documents != nil || !errors.Is(err, kubegone.ErrInvalidInput)) {
			t.Fatalf("got %d documents and %v", len(documents), err)
		}
		for i, object := range documents.Objects() {
			want := documents[i].Target()
			got, err := kubegone.TargetOf(object, nil)
			if err != nil || got.Group != want.Group || got.Kind != want.Kind || got.Namespace != want.Namespace || got.Name != want.Name {
				t.Errorf("the object is %+v (%v), but the target %+v", got, err, want)
			}
		}
	})
}

func BenchmarkRead10000ConfigMaps(b *testing.B) {
	for name, format := range map[string][2]string{
		"documents": {"", "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings-%d\n  namespace: shop\ndata:\n  key: value\n"},
		"list":      {list + "items:\n", "- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: settings-%d\n    namespace: shop\n  data:\n    key: value\n"},
		"JSON":      {"", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings-%d","namespace":"shop"},"data":{"key":"value"}}`},
	} {
		input := []byte(format[0])
		for i := range 10_000 {
			input = fmt.Appendf(input, format[1], i)
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if documents, err := read(string(input)); err != nil || len(documents.Targets()) != 10_000 {
					b.Fatal(len(documents), err)
				}
			}
		})
	}
}
