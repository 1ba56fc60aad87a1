package faultproxy

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRequestIsReadAsTheServerWould(t *testing.T) {
	for _, test := range []struct{ method, target, body, want string }{
		{"GET", "/version", "", "get ////"},
		{"GET", "/apis/apps/v1", "", "get apps//// discovery"},
		{"GET", "/api/v1/namespaces/a/pods?watch=true", "", "watch /a/pods//"},
		{"GET", "/apis/apps/v1/deployments", "", "list apps//deployments//"},
		{"PUT", "/api/v1/namespaces/a/finalize", "", "update //namespaces/a/finalize"},
		{"DELETE", "/api/v1/namespaces/a/pods", "", "deletecollection /a/pods//"},
		{"DELETE", "/api/v1/namespaces/a?dryRun=All", "", "delete //namespaces/a/ dry"},
		{"DELETE", "/api/v1/namespaces/a?dryRun=All", "{}", "delete //namespaces/a/"},
		{"DELETE", "/api/v1/namespaces/a", `{"dryRun":["All"]}`, "delete //namespaces/a/ dry"},
	} {
		r, err := readRequest(httptest.NewRequest(test.method, test.target, strings.NewReader(test.body)))
		got := fmt.Sprintf("%s %s/%s/%s/%s/%s", r.Verb, r.Group, r.Namespace, r.Resource, r.Name, r.Subresource)
		if r.Discovery {
			got += " discovery"
		}
		if r.DryRun {
			got += " dry"
		}
		if err != nil || got != test.want {
			t.Errorf("%s %s %s = %q, %v; want %q", test.method, test.target, test.body, got, err, test.want)
		}
	}
}

func TestChanceRepeatsForASeed(t *testing.T) {
	one, other, hits := Chance(0.2, 7), Chance(0.2, 7), 0
	for range 1000 {
		hit := one(Request{})
		if hit != other(Request{}) {
			t.Fatal("the same seed gave different choices")
		}
		if hit {
			hits++
		}
	}
	if hits < 150 || hits > 250 {
		t.Errorf("%d hits in 1000, want about 200", hits)
	}
}
