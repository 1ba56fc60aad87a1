package logs

import (
	"strings"
	"testing"
)

func TestErrorsAboutAnObject(t *testing.T) {
	for line, want := range map[string]string{
		`{"level":"error","msg":"Reconciler error","name":"db","namespace":"shop","error":"access \"denied\"","stacktrace":"a\nb"}`: `access "denied"`,
		"2026-01-02T03:04:05Z\tERROR\tReconciler error\t" + `{"Widget": {"name":"db","namespace":"shop"}, "error": "denied"}`:       "denied",
		`E0102 03:04:05.000 1 controller.go:9] "Unhandled Error" err="syncing shop/db: denied"`:                                     "syncing shop/db: denied",
		`time="2026-01-02T03:04:05Z" level=error msg="removing" widget=db error="denied"`:                                           "denied",
		`2026-01-02 03:04:05.000 E | widgets: cannot delete "shop/db"`:                                                              `2026-01-02 03:04:05.000 E | widgets: cannot delete "shop/db"`,
		`[ERROR] [shop/db] the handler failed`:                                                                                      `[ERROR] [shop/db] the handler failed`,
		`{"msg":"removing db","err":"denied"}`:                                                                                      "denied",

		`{"level":"info","msg":"Failed to find db","error":"not cached"}`:          "",
		`I0102 03:04:05.000 1 controller.go:9] ERROR count of shop/db is 0`:        "",
		`{"level":"error","name":"db-2","error":"denied"}`:                         "",
		`{"level":"error","name":"db","namespace":"bank","error":"denied"}`:        "",
		`{"level":"error","name":"db","controllerKind":"Gadget","error":"denied"}`: "",
		`{"level":"error","error":"denied","stacktrace":"example.com/db.Run"}`:     "",
		`E0102 03:04:05.000 1 controller.go:9] syncing bank/db: denied`:            "",
	} {
		parsed, got := Parse("2026-01-02T03:04:05.678Z " + line + "\n")[0], ""
		if parsed.IsError && parsed.Names("Widget", "shop", "db") {
			got = parsed.Summary()
		}
		if got != want || parsed.At.IsZero() {
			t.Errorf("%s gives %q at %s, want %q", line, got, parsed.At, want)
		}
	}
}

func TestMask(t *testing.T) {
	for _, line := range []string{
		"+ psql postgres://admin:hunter2@db/shop", "amqp://admin:p@hunter2@queue", "PGPASSWORD=hunter2 psql", "password: hunter2", `{"apiKey":"hunter2"}`,
		`body "{\"client_secret\":\"hunter2\"}"`, "mysql -uroot -phunter2", "login --token hunter2", "curl -u admin:hunter2 host", "Authorization: Bearer hunter2hunter2",
		"https://host/?X-Amz-Signature=hunter2&a=b", "DB_PASS='a hunter2'", "token: hunter2", "eyJhunter2.payload.signature", "ghp_hunter2hunter2hunter2",
		"-----BEGIN RSA PRIVATE KEY-----\nhunter2", "CREATE USER a IDENTIFIED BY 'hunter2'", "Authorization: Token hunter2hunter2",
	} {
		if masked := Mask(line); strings.Contains(masked, "hunter2") {
			t.Errorf("%s is masked as %s", line, masked)
		}
	}
	for _, line := range []string{`secret "login" not found`, "cannot get the token: connection refused", "may not call iam:ListInstanceProfiles", "GET https://host:443/a failed"} {
		if masked := Mask(line); masked != line {
			t.Errorf("%s is masked as %s", line, masked)
		}
	}
}
