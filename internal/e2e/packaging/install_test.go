//go:build packaging

package packaging

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const (
	version = "v0.0.1"
	program = `package main

import (
	"context"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
)

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	client, err := kubegone.New(config)
	if err != nil {
		log.Fatal(err)
	}
	targets := []kubegone.Target{{Type: "configmap", Namespace: os.Args[2], Name: "by-library"}}
	if _, err := delete.Objects(context.Background(), client, targets, delete.Options{}); err != nil {
		log.Fatal(err)
	}
}
`
)

// release returns a clone of HEAD with a version tag.
func release(t *testing.T) string {
	clone := t.TempDir()
	run(t, ".", nil, "git", "clone", "--quiet", run(t, ".", nil, "git", "rev-parse", "--show-toplevel"), clone)
	run(t, clone, nil, "git", "tag", "--force", version)
	return clone
}

// asPackage lays the release out as a module proxy serves it.
func asPackage(t *testing.T, clone string) string {
	proxy := t.TempDir()
	files := filepath.Join(proxy, module, "@v")
	write(t, filepath.Join(files, "list"), version+"\n")
	write(t, filepath.Join(files, version+".info"), `{"Version":"`+version+`"}`)
	write(t, filepath.Join(files, version+".mod"), run(t, clone, nil, "git", "show", "HEAD:go.mod")+"\n")
	words := []string{"git", "archive", "--format=zip", "--prefix=" + module + "@" + version + "/", "--output", filepath.Join(files, version+".zip"), "HEAD", "."}
	for nested := range strings.FieldsSeq(run(t, clone, nil, "git", "ls-files", "*/go.mod")) {
		words = append(words, ":!"+filepath.Dir(nested))
	}
	run(t, clone, nil, words...)
	return proxy
}

func TestCommandAndLibraryInstall(t *testing.T) {
	clone := release(t)
	// Dependencies come from this machine's cache where they can.
	dependencies := "file://" + run(t, ".", nil, "go", "env", "GOMODCACHE") + "/cache/download," + run(t, ".", nil, "go", "env", "GOPROXY")
	for source, settings := range map[string][]string{
		"module package": {"GOPROXY=file://" + asPackage(t, clone) + "," + dependencies},
		"git URL": {
			"GOPROXY=" + dependencies, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		},
	} {
		t.Run(source, func(t *testing.T) {
			env, work := kubetest.New(t), t.TempDir()
			env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: by-command}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: by-library}}")
			kubeconfig := env.Kubeconfig(env.Config())
			settings = append(settings, "GOMODCACHE="+t.TempDir(), "GOBIN="+work, "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath -mod=mod", "CGO_ENABLED=0")

			run(t, work, settings, "go", "install", module+"/cmd/kubegone@"+version)
			run(t, work, nil, filepath.Join(work, "kubegone"), "delete", "configmap/by-command", "--kubeconfig", kubeconfig)
			if got := run(t, work, nil, filepath.Join(work, "kubegone"), "version"); !strings.Contains(got, version) {
				t.Errorf("the command says that it is %q", got)
			}

			write(t, filepath.Join(work, "main.go"), program)
			run(t, work, settings, "go", "mod", "init", "example.com/user")
			run(t, work, settings, "go", "get", module+"@"+version)
			run(t, work, settings, "go", "run", ".", kubeconfig, env.Namespace)

			if env.Exists("configmap/by-command") || env.Exists("configmap/by-library") {
				t.Error("an object is still there")
			}
		})
	}
}
