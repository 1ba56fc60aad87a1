package apiclient_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const (
	address = "configmap/settings"
	a, b, c = "example.com/a", "example.com/b", "example.com/c"
)

// arrange creates an object with finalizers a and b, and returns a copy of it.
func arrange(t *testing.T) (*kubetest.Env, *apiclient.Writer, *apiclient.Object) {
	t.Helper()
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, finalizers: [example.com/a, example.com/b]}}`)
	client, err := apiclient.New(env.Config())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	conn := client.Open(apiclient.Hooks{})
	object, err := conn.Metadata(t.Context(), apiclient.ConfigMaps, env.Namespace, "settings")
	if err != nil {
		t.Fatal(err)
	}
	return env, client.Writer(conn), object
}

func TestEditsFromAStaleCopy(t *testing.T) {
	type edit func(*apiclient.Writer, context.Context, *apiclient.Object, ...string) (json.RawMessage, error)
	for name, test := range map[string]struct {
		edit              edit
		names, live, want []string
	}{
		"remove several":         {(*apiclient.Writer).RemoveFinalizers, []string{a, b}, []string{a, b, c}, []string{c}},
		"remove what has moved":  {(*apiclient.Writer).RemoveFinalizers, []string{a}, []string{c, a}, []string{c}},
		"remove what has come":   {(*apiclient.Writer).RemoveFinalizers, []string{c}, []string{a, b, c}, []string{a, b}},
		"remove what has gone":   {(*apiclient.Writer).RemoveFinalizers, []string{b}, []string{a}, []string{a}},
		"remove a later twin":    {(*apiclient.Writer).RemoveFinalizers, []string{a}, []string{a, b, a}, []string{b}},
		"add what has come":      {(*apiclient.Writer).AddFinalizers, []string{c}, []string{c}, []string{c}},
		"add what has gone":      {(*apiclient.Writer).AddFinalizers, []string{a}, []string{b}, []string{b, a}},
		"add several to no list": {(*apiclient.Writer).AddFinalizers, []string{c, a, c}, nil, []string{c, a}},
	} {
		t.Run(name, func(t *testing.T) {
			env, conn, stale := arrange(t)
			list, _ := json.Marshal(test.live)
			env.Patch(address, `{"metadata": {"finalizers": `+string(list)+`}}`)
			for _, round := range []struct {
				dryRun bool
				stored []string
			}{{true, test.live}, {false, test.want}} {
				writer := conn
				if round.dryRun {
					writer = (*apiclient.Client)(expect.Client(t, env.Config())).Open(apiclient.Hooks{}).DryRun()
				}
				answer, err := test.edit(writer, t.Context(), stale, test.names...)
				if err != nil {
					t.Fatal(err)
				}
				answered, err := apiclient.DecodeMetadata(apiclient.ConfigMaps, answer)
				if err != nil {
					t.Fatal(err)
				}
				if stored := env.Get(address).GetFinalizers(); !slices.Equal(answered.Finalizers, test.want) || !slices.Equal(stored, round.stored) {
					t.Errorf("dry run %t: answered %q and stored %q, want %q and %q", round.dryRun, answered.Finalizers, stored, test.want, round.stored)
				}
			}
		})
	}
}

func TestRemovingTheLastAnswersWithTheObjectAndThenWithNil(t *testing.T) {
	env, conn, object := arrange(t)
	env.Delete(address)
	if answer, err := conn.RemoveFinalizers(t.Context(), object, a, b); answer == nil || err != nil || env.Exists(address) {
		t.Fatalf("got %s, %v", answer, err)
	}
	if answer, err := conn.RemoveFinalizers(t.Context(), object, a, b); answer != nil || err != nil {
		t.Errorf("for a gone object got %s, %v", answer, err)
	}
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, finalizers: [example.com/a, example.com/b]}}`)
	if answer, err := conn.RemoveFinalizers(t.Context(), object, a, b); answer != nil || err != nil || len(env.Get(address).GetFinalizers()) != 2 {
		t.Errorf("for a replaced object got %s, %v", answer, err)
	}
}

func TestAFailedValidationIsReturned(t *testing.T) {
	_, conn, object := arrange(t)
	if _, err := conn.AddFinalizers(t.Context(), object, "unqualified"); apiclient.KindOf(err) != apiclient.Invalid {
		t.Errorf("got %v, want the server's validation error", err)
	}
}
