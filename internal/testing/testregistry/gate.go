package testregistry

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const tokenPath = "/token"

// gate lets through the reads that an account may make.
type gate struct {
	store    http.Handler
	accounts []Account
	token    bool
	// grants maps each token to the repositories that it opens, as a []string.
	grants sync.Map
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.token && r.URL.Path == tokenPath {
		g.issue(w, r)
		return
	}
	repositories, known := g.identify(r)
	repository, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/"), "/manifests/")
	switch {
	case known && (repository == "" || slices.Contains(repositories, repository)):
		g.store.ServeHTTP(w, r)
	case g.token:
		w.Header().Set("WWW-Authenticate", bearerChallenge(r, repository))
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
	case known && r.Header.Get("Authorization") != "":
		refuse(w, http.StatusForbidden, "DENIED")
	default:
		w.Header().Set("WWW-Authenticate", `Basic realm="testregistry"`)
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
	}
}

// identify returns what the sender of r may read, and whether it is known at all.
func (g *gate) identify(r *http.Request) ([]string, bool) {
	if !g.token {
		return g.logIn(r)
	}
	grant, _ := g.grants.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	repositories, known := grant.([]string)
	return repositories, known
}

func (g *gate) logIn(r *http.Request) ([]string, bool) {
	username, password, _ := r.BasicAuth()
	for _, account := range g.accounts {
		if account.Username == username && account.Password == password {
			return account.Repositories, true
		}
	}
	return nil, false
}

// issue refuses only a wrong password, as public registries do. Anyone else gets
// a token, for as much of the scope as they may read.
func (g *gate) issue(w http.ResponseWriter, r *http.Request) {
	repositories, known := g.logIn(r)
	if !known && r.Header.Get("Authorization") != "" {
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
		return
	}
	granted := slices.DeleteFunc(slices.Clone(repositories), func(repository string) bool {
		return !slices.Contains(r.URL.Query()["scope"], pullScope(repository))
	})
	token := rand.Text()
	g.grants.Store(token, granted)
	respond(w, http.StatusOK, map[string]string{"token": token})
}

func bearerChallenge(r *http.Request, repository string) string {
	scheme := "https://"
	if r.TLS == nil {
		scheme = "http://"
	}
	challenge := fmt.Sprintf(`Bearer realm=%q,service="testregistry"`, scheme+r.Host+tokenPath)
	if repository != "" {
		challenge += fmt.Sprintf(",scope=%q", pullScope(repository))
	}
	return challenge
}

func pullScope(repository string) string { return "repository:" + repository + ":pull" }

func refuse(w http.ResponseWriter, status int, code string) {
	respond(w, status, map[string]any{"errors": []map[string]string{{"code": code, "message": http.StatusText(status)}}})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) //nolint:errchkjson // the client has gone
}
