package rbac_test

import (
	"os"
	"testing"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestTheServerAcceptsTheManualsCronJob(t *testing.T) {
	page, err := os.ReadFile("../../../docs/scan.md")
	if err != nil {
		t.Fatal(err)
	}
	env := kubetest.New(t)
	env.Apply(yamlBlock.FindStringSubmatch(string(page))[1])
	if !env.Exists("cronjob/kubegone-scan") {
		t.Error("the page's manifest is not the CronJob")
	}
}
