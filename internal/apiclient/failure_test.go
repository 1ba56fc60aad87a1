package apiclient

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func caused(cause metav1.CauseType) *metav1.StatusDetails {
	return &metav1.StatusDetails{Kind: "configmaps", Name: "settings", Causes: []metav1.StatusCause{{Type: cause}}}
}

// shapes are answers to a request about the ConfigMap named settings.
var shapes = map[string]struct {
	code    int
	body    string
	want    FailureKind
	culprit string
}{
	"missing":                   {404, notFound("configmaps", "settings"), Missing, ""},
	"another is missing":        {404, notFound("configmaps", "other"), NoRoute, ""},
	"namespace missing":         {404, notFound("namespaces", "settings"), NamespaceMissing, ""},
	"wrong resource":            {404, status("the server could not find the requested resource", &metav1.StatusDetails{}, metav1.StatusReasonNotFound), NoRoute, ""},
	"plain 404":                 {404, "404 page not found", NoRoute, ""},
	"plain 404, relayed":        {404, status("not found", caused(metav1.CauseTypeUnexpectedServerResponse), metav1.StatusReasonNotFound), NoRoute, ""},
	"UID precondition":          {409, saying("the UID in the precondition (a) does not match the UID in record (b)"), Replaced, ""},
	"a namespace's UID":         {409, saying("Precondition failed: UID in precondition: a, UID in object meta: b"), Replaced, ""},
	"version precondition":      {409, saying("the ResourceVersion in the precondition (1) does not match the ResourceVersion in record (2)"), Conflict, ""},
	"exists":                    {409, status("already exists", nil, metav1.StatusReasonAlreadyExists), Exists, ""},
	"denied":                    {400, saying(`admission webhook "guard" denied the request: no`), Denied, "guard"},
	"denied as missing":         {404, status(`admission webhook "guard" denied the request`, caused(""), metav1.StatusReasonNotFound), Denied, "guard"},
	"denied as replaced":        {409, saying(`admission webhook "guard" denied the request: UID in precondition`), Denied, "guard"},
	"denied by policy":          {422, saying(`is forbidden: ValidatingAdmissionPolicy 'keep' with binding 'b' denied request: no`), Denied, "keep"},
	"mutation failed":           {403, saying(`policy 'stamp' with binding 'b' denied request: no such key: team`), Denied, "stamp"},
	"mutation misconfigured":    {403, saying(`policy "stamp" denied request: failed to configure policy: no params`), Denied, "stamp"},
	"policy lacks namespace":    {422, saying(`is forbidden: ValidatingAdmissionPolicy 'keep' denied request: failed to configure policy: namespaces "shop" not found`), NamespaceMissing, ""},
	"binding lacks namespace":   {403, saying(`policy 'stamp' with binding 'b' denied request: failed to configure binding: namespaces "shop" not found`), NamespaceMissing, ""},
	"webhook down":              {500, saying(`Internal error occurred: failed calling webhook "guard": no endpoints available`), WebhookDown, "guard"},
	"conversion":                {500, saying("conversion webhook for example.com/v1, Kind=Widget failed"), Conversion, ""},
	"corrupt":                   {500, status("failed to read", nil, metav1.StatusReasonStoreReadError), Unreadable, ""},
	"encryption key lost":       {500, saying("Internal error occurred: no matching prefix found"), Unreadable, ""},
	"namespace terminating":     {403, status("is being terminated", caused("NamespaceTerminating"), metav1.StatusReasonForbidden), NamespaceTerminating, ""},
	"forbidden":                 {403, saying("is forbidden"), Forbidden, ""},
	"unauthorized":              {401, saying("Unauthorized"), Unauthorized, ""},
	"no such verb":              {405, saying("not supported"), Unsupported, ""},
	"expired":                   {410, saying("too old resource version"), Expired, ""},
	"no new finalizers":         {422, saying("no new finalizers can be added"), Invalid, ""},
	"initializing":              {429, saying("storage is (re)initializing"), Transient, ""},
	"throttled":                 {429, "Too many requests, please try again later.", Throttled, ""},
	"webhook with side effects": {400, saying(`admission webhook "guard" does not support dry run`), NoDryRun, "guard"},
	"APIService down":           {503, "service unavailable", Unavailable, ""},
	"version from future":       {504, saying("Too large resource version"), Transient, ""},
	"redirect to a login":       {302, "<a>Found</a>", Transient, ""},
}

func classify(code int, body, retryAfter string) *Failure {
	return responseFailure(&http.Response{StatusCode: code, Header: http.Header{"Retry-After": {retryAfter}}}, []byte(body), true, "settings")
}

func TestAnswersAreClassified(t *testing.T) {
	for name, shape := range shapes {
		if got := classify(shape.code, shape.body, ""); got.Kind != shape.want || got.Culprit != shape.culprit {
			t.Errorf("%s: kind %d by %q, want %d by %q", name, got.Kind, got.Culprit, shape.want, shape.culprit)
		}
	}
}

func TestADenialNamesItsKindOfPolicy(t *testing.T) {
	for name, want := range map[string]*Resource{"denied by policy": Policies, "mutation failed": MutatingPolicies, "denied": nil, "forbidden": nil} {
		if got := DenyingPolicy(classify(shapes[name].code, shapes[name].body, "")); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestAProxysPageIsNotQuoted(t *testing.T) {
	if got := classify(http.StatusBadGateway, "Authorization: Bearer secret", "").Error(); strings.Contains(got, "secret") || !strings.Contains(got, "502") {
		t.Errorf("the error is %q", got)
	}
}

func TestNetworkErrorsAreClassified(t *testing.T) {
	tests := []struct {
		err     error
		want    FailureKind
		words   string
		arrived bool // or may have
	}{
		{&net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host"}}, Unreachable, "DNS", false},
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, Unreachable, "refused", false},
		{&net.OpError{Op: "read", Err: syscall.ECONNRESET}, Unreachable, "reset", true},
		{io.ErrUnexpectedEOF, Unreachable, "EOF", true},
		{&tls.CertificateVerificationError{Err: errors.New("unknown authority")}, Untrusted, "TLS", false},
		{tls.RecordHeaderError{Msg: "not a handshake"}, Untrusted, "TLS", false},
		{errors.New("remote error: tls: bad certificate"), Untrusted, "TLS", false},
	}
	for _, test := range tests {
		if got := networkFailure(test.err); got.Kind != test.want || got.unanswered != test.arrived || !strings.Contains(got.Error(), test.words) {
			t.Errorf("%v gives %+v", test.err, *got)
		}
	}
}

func FuzzFailures(f *testing.F) {
	for _, shape := range shapes {
		f.Add(uint16(shape.code-300), shape.body, "1") // three digits
	}
	f.Add(uint16(129), `{"kind":"Status","code":404,"details":{"retryAfterSeconds":-5}}`, "Thu, 01 Jan 1970 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, above300 uint16, body, retryAfter string) {
		code := 300 + int(above300%300)
		switch got := classify(code, body, retryAfter); {
		case got.Kind == OK, got.Err == nil, got.retryAfter < 0:
			t.Errorf("%d is %+v", code, *got)
		case got.Kind == Missing && code != http.StatusNotFound, got.Kind == Replaced && code != http.StatusConflict:
			t.Errorf("%d is taken for proof that the object is gone", code)
		}
	})
}
