package kubegone_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
)

// heldWidgets returns a row for each "namespace/name", all held by one missing
// controller, with a remedy that applies a verb to the widget.
func heldWidgets(action kubegone.Action, widgets ...string) []kubegone.Row {
	var rows []kubegone.Row
	for _, widget := range widgets {
		namespace, name, _ := strings.Cut(widget, "/")
		ref := kubegone.Ref{Kind: "Widget", Namespace: namespace, Name: name}
		action := action
		action.Objects = []kubegone.Ref{ref}
		missing := kubegone.Blocker{Reason: kubegone.ReasonControllerMissing, Remedy: kubegone.Remedy{Command: action.String(), Action: &action}}
		rows = append(rows, kubegone.Row{Object: ref, Blockers: []kubegone.Blocker{{Object: ref, Causes: []kubegone.Blocker{missing}}}})
	}
	return rows
}

// sampleOf returns a container's row, whose chain shows only some of its contents.
func sampleOf(kind, name string, contents []kubegone.Row) []kubegone.Row {
	link := kubegone.Blocker{Object: kubegone.Ref{Kind: kind, Name: name}, Omitted: 1000}
	for _, row := range contents {
		link.Causes = append(link.Causes, row.Blockers...)
	}
	return []kubegone.Row{{Object: link.Object, Blockers: []kubegone.Blocker{link}}}
}

func TestACausesCommandCoversItsObjects(t *testing.T) {
	release := kubegone.Action{Program: []string{"kubegone", "--context=a"}, Verb: "release", Args: []string{"--finalizer=x"}}
	force := kubegone.Action{Program: []string{"kubegone"}, Verb: "delete", Args: []string{"--force"}}
	var many []string
	for i := range 21 {
		many = append(many, fmt.Sprint("shop/w", i))
	}
	for name, c := range map[string]struct {
		rows []kubegone.Row
		want string
		// partial says that the text has to own up to covering one object.
		partial bool
	}{
		"one":                  {rows: heldWidgets(release, "shop/a"), want: "kubegone --context=a release widget/a -n shop --finalizer=x"},
		"a few":                {rows: heldWidgets(force, "shop/a", "shop/b"), want: "kubegone delete widget/a widget/b -n shop --force"},
		"many":                 {rows: heldWidgets(release, many...), want: "kubegone --context=a release namespace/shop --finalizer=x"},
		"two namespaces":       {rows: heldWidgets(release, "shop/a", "bank/a"), want: "kubegone --context=a release namespace/bank namespace/shop --finalizer=x"},
		"a sample":             {rows: sampleOf("Namespace", "shop", heldWidgets(release, many[:3]...)), want: "kubegone --context=a release namespace/shop --finalizer=x"},
		"a CRD's sample":       {rows: sampleOf("CustomResourceDefinition", "widgets.a.b", heldWidgets(release, many[:3]...)), want: "kubegone --context=a release customresourcedefinition/widgets.a.b --finalizer=x"},
		"never a wider delete": {rows: heldWidgets(force, "shop/a", "bank/a"), want: "kubegone delete widget/a -n shop --force", partial: true},
		"quoted names":         {rows: heldWidgets(force, "shop/a b", "shop/c d"), want: "kubegone delete 'widget/a b' 'widget/c d' -n shop --force"},
	} {
		causes := (&kubegone.Result{Objects: c.rows}).RootCauses()
		if len(causes) != 1 {
			t.Fatalf("%s: got %d causes", name, len(causes))
		}
		got := causes[0].Remedy
		if got.Command != c.want || strings.Contains(got.Text, "repeat it") != c.partial {
			t.Errorf("%s: got %+v, want the command %s", name, got, c.want)
		}
	}
}
