package report_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
	"github.com/kubegone/kubegone/report"
)

func TestSlogGivesTimeStageReasonAndNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		namespace := server.Create(apiclient.Namespaces, fakeapi.Namespace)
		object := server.Create(apiclient.ConfigMaps, "main", fakeapi.Stuck)
		time.AfterFunc(time.Minute, func() { server.Remove(object) })
		var out strings.Builder
		logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))

		_, err := kdelete.Objects(t.Context(), server.Client, []kubegone.Target{refs.Of(object).Target()}, kdelete.Options{Progress: report.Slog(logger)})
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{
			"event=Stage elapsed=0s gone=0 total=1 stage=1\n",
			"level=WARN", "event=Blocked", "stage=1 reason=",
			`level=DEBUG msg="configmap/main is gone" event=Gone elapsed=1m0s gone=1 total=1 stage=1 object=configmap/main namespace=` + namespace.Name,
		} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the log does not have %q:\n%s", want, &out)
			}
		}
	})
}
