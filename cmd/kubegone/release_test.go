//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"testing"
)

func (s *shell) files(pattern string) []string {
	s.t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.home, pattern))
	s.check(err)
	return paths
}

func TestReleaseSavesTheObjectFirst(t *testing.T) {
	s := online(t)
	line := "release cm a --finalizer " + hold + " --backup saved"
	s.stuck("a")
	s.run(0, line+" --dry-run").prints("This would release configmap/a", "warning:", "Nothing was changed.")
	if len(s.files("saved/*")) > 0 || !s.Exists("cm/a") {
		t.Fatal("the dry run did something")
	}

	s.run(0, line+" --yes").prints("configmap/a", "is gone", "Its backup in saved").logs("saved")
	s.stuck("a")
	s.run(0, line+" --yes -o json")
	saved := s.files("saved/*")
	if len(saved) != 2 {
		t.Fatalf("want a file for each release, got %v", saved)
	}
	for _, path := range saved {
		info, err := os.Stat(path)
		s.check(err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		contains(t, s.read("saved/"+info.Name()), hold, `"kind": "ConfigMap"`)
	}
}

func TestReleaseLeavesOtherFinalizersAndNamesItsDefaultFolder(t *testing.T) {
	s := online(t)
	s.held("a")
	s.AddFinalizer("cm/a", "example.com/other", "other-controller")
	s.Delete("cm/a")
	p := s.run(0, "release cm a -y --finalizer "+hold).prints("free of the named finalizers, but still present")
	saved := s.files(".local/state/kubegone/backups/*/*.json")
	if len(saved) != 1 {
		t.Fatalf("got the backups %v", saved)
	}
	p.logs(filepath.Dir(saved[0]))
}

func TestReleaseStopsIfItCannotSave(t *testing.T) {
	s := online(t)
	s.stuck("a")
	s.write("file", "not a folder")
	s.run(1, "release cm a --yes --backup file/saved -o json --finalizer "+hold).prints("--backup")
	if !s.Exists("cm/a") {
		t.Error("the object was released without a backup")
	}
}

func TestReleaseSavesASecretOnlyWhereItIsTold(t *testing.T) {
	s := online(t)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, finalizers: [` + hold + `]}, stringData: {password: hunter2}}`)
	s.Delete("secret/key")
	s.run(2, "release secret key --yes --finalizer "+hold).prints("--backup")
	if len(s.files(".local/state/kubegone/backups/*/*")) > 0 || !s.Exists("secret/key") {
		t.Fatal("the Secret was saved or released unasked")
	}
	s.run(0, "release secret key --yes --backup saved --finalizer "+hold)
}
