//go:build packaging

package packaging

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestTheLinuxArchiveInstallsAsAKubectlPlugin(t *testing.T) {
	clone := release(t)
	run(t, clone, nil, "make", "dist")
	dist := filepath.Join(clone, "dist")
	archive := func(platform string) string { return "kubegone_" + strings.TrimPrefix(version, "v") + "_" + platform }

	run(t, dist, nil, "sha256sum", "--check", "checksums.txt")
	krew := run(t, dist, nil, "cat", "krew/gone.yaml")
	checksums := run(t, dist, nil, "cat", "checksums.txt")
	for _, platform := range []string{"linux_amd64.tar.gz", "darwin_arm64.tar.gz", "windows_amd64.zip"} {
		sum := strings.Fields(run(t, dist, nil, "sha256sum", archive(platform)))[0]
		if !strings.Contains(checksums, sum) || !strings.Contains(krew, sum) || !strings.Contains(krew, "/"+version+"/"+archive(platform)) {
			t.Errorf("%s is not in both the checksums and the krew manifest:\n%s\n%s", archive(platform), checksums, krew)
		}
	}

	bin := t.TempDir()
	run(t, bin, nil, "tar", "-xzf", filepath.Join(dist, archive("linux_"+runtime.GOARCH+".tar.gz")))
	run(t, bin, nil, "ln", "-s", "kubegone", "kubectl-gone")
	env := kubetest.New(t)
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: by-plugin}}")
	settings := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "KUBECONFIG=" + env.Kubeconfig(env.Config())}

	said := run(t, bin, settings, "kubectl", "gone", "version")
	if !strings.Contains(said, " "+version+" ") {
		t.Errorf("the plugin says that it is %q", said)
	}
	run(t, bin, settings, "kubectl", "gone", "delete", "configmap/by-plugin")
	if env.Exists("configmap/by-plugin") {
		t.Error("the object is still there")
	}
}
