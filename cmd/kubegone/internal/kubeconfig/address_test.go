package kubeconfig

import "testing"

func TestAServersAddressIsRepeatedWithoutCredentials(t *testing.T) {
	for given, want := range map[string]string{
		"https://ci:hunter2@127.0.0.1:1/k8s":        "https://127.0.0.1:1/k8s",
		"https://127.0.0.1:1/?access_token=hunter2": "https://127.0.0.1:1/",
		"ci:hunter2@127.0.0.1:1?signature=hunter2":  "127.0.0.1:1",
	} {
		if got := withoutLogin(given); got != want {
			t.Errorf("%s is repeated as %s, want %s", given, got, want)
		}
	}
}
