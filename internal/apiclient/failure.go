package apiclient

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/text"
)

// FailureKind is what a failed request means. Status codes alone mislead: a
// webhook may deny with 404 or 409, and a proxy's 404 says nothing about the
// object.
type FailureKind int

// The kinds of failure.
const (
	OK FailureKind = iota

	Missing   // the server says that this very object does not exist
	Replaced  // the UID precondition failed: another object has the name
	NoRoute   // any other 404: the kind may not be served, or a proxy is in the way
	NotServed // a fresh and complete discovery does not have the kind

	Conflict             // a stale resourceVersion
	Exists               // a create met an object of the same name
	Expired              // a resourceVersion or continuation is too old
	Invalid              // the request or the object is not acceptable
	Unsupported          // the resource lacks the verb
	NamespaceMissing     // a write into a namespace that does not exist
	NamespaceTerminating // a create in a namespace that is being deleted

	NoDryRun // the request was a dry run, which cannot be had; it says nothing about the real one

	Forbidden   // authorization said no
	AccessLost  // the same, once the namespace that the permission came with is being deleted
	Denied      // a webhook or policy said no
	WebhookDown // an admission webhook could not be called
	Conversion  // a conversion webhook failed
	Unreadable  // stored data cannot be decoded

	Unauthorized // the server rejected the credentials
	Credentials  // the credential plugin failed or hung
	Untrusted    // TLS verification failed
	Unreachable  // no answer: DNS, refused, reset or timeout
	Unavailable  // 503
	Throttled    // 429: the server is too busy for this caller
	Transient    // other 5xx, or an answer that is not the API's
	Unsent       // the caller's rate limiter or context allowed no attempt
)

// Failure is the error of every request.
type Failure struct {
	Kind FailureKind
	// Culprit names the webhook or policy, for Denied and WebhookDown.
	Culprit string
	// Err is the server's status, or the network's error.
	Err error

	retryAfter time.Duration
	// queued is how long the request waited for its turn.
	queued time.Duration
	// unanswered says that the server may have acted on the request.
	unanswered bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// failureOf returns the failure in err. Any other error is a context's.
func failureOf(err error) *Failure {
	failure := &Failure{Err: err}
	if err != nil && !errors.As(err, &failure) {
		failure.Kind = Unsent
	}
	return failure
}

// KindOf returns what err means; OK for nil.
func KindOf(err error) FailureKind {
	if err == nil {
		return OK
	}
	return failureOf(err).Kind
}

// Culprit returns the name of the webhook or policy behind err, if any.
func Culprit(err error) string { return failureOf(err).Culprit }

// DenyingPolicy returns the kind of admission policy that err is a denial by, or
// nil if it is a webhook's or no denial.
func DenyingPolicy(err error) *Resource {
	switch {
	case KindOf(err) != Denied || webhookDenied.MatchString(err.Error()):
		return nil
	case mutationDenied.MatchString(err.Error()):
		return MutatingPolicies
	default:
		return Policies
	}
}

// Retriable reports whether the same request may well succeed later.
func (k FailureKind) Retriable() bool {
	return k == Unreachable || k == Unavailable || k == Throttled || k == Transient || k == Unsent
}

// Refusal reports whether the server understood a write and said no.
func (k FailureKind) Refusal() bool {
	switch k {
	case Forbidden, Denied, WebhookDown, Invalid, Unsupported, Conversion, Unreadable, NamespaceMissing, NamespaceTerminating:
		return true
	default:
		return false
	}
}

var (
	webhookDenied  = regexp.MustCompile(`admission webhook "([^"]*)" denied the request`)
	policyDenied   = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']*)'.* denied request`)
	mutationDenied = regexp.MustCompile(`^policy ['"]([^'"]*)['"].* denied request`)
	// A policy with a namespace selector denies whatever is in no namespace that exists.
	policyLacksNamespace = regexp.MustCompile(`denied request: failed to configure (policy|binding): namespaces? "[^"]*" not found$`)
	webhookDown          = regexp.MustCompile(`failed calling webhook "([^"]*)"`)
	noDryRun             = regexp.MustCompile(`^admission webhook "([^"]*)" does not support dry run`)
	undecodable          = regexp.MustCompile(`StorageError: corrupt object|unable to transform key|failed to transform|no matching (prefix|key)|failed to decrypt|cannot be transformed|object not decodable|transformer tried to read|invalid padding|invalid PKCS7|message authentication failed`)
)

// statusFailure interprets a Status from the server. The name is that of the
// object that was asked about, if any, and inNamespace says that the request was
// for something inside a namespace.
func statusFailure(status metav1.Status, inNamespace bool, name string) *Failure {
	status.Message = text.WithoutJoinedValues(status.Message)
	failure := &Failure{Err: &apierrors.StatusError{ErrStatus: status}}
	if status.Details != nil {
		failure.retryAfter = time.Duration(status.Details.RetryAfterSeconds) * time.Second
	}
	if failure.Kind, failure.Culprit = admissionKind(status.Message); failure.Kind == OK {
		failure.Kind = statusKind(status, inNamespace, name)
	}
	failure.unanswered = failure.Kind.Retriable() && status.Code != http.StatusTooManyRequests
	return failure
}

func admissionKind(message string) (FailureKind, string) {
	if policyLacksNamespace.MatchString(message) {
		return NamespaceMissing, ""
	}
	for _, denial := range []*regexp.Regexp{webhookDenied, policyDenied, mutationDenied} {
		if match := denial.FindStringSubmatch(message); match != nil {
			return Denied, match[1]
		}
	}
	if match := noDryRun.FindStringSubmatch(message); match != nil {
		return NoDryRun, match[1]
	}
	if match := webhookDown.FindStringSubmatch(message); match != nil {
		return WebhookDown, match[1]
	}
	return OK, ""
}

func statusKind(status metav1.Status, inNamespace bool, name string) FailureKind {
	switch {
	case strings.Contains(status.Message, "conversion webhook for"):
		return Conversion
	case status.Reason == metav1.StatusReasonStoreReadError, status.Code >= 500 && undecodable.MatchString(status.Message):
		return Unreadable
	case apierrors.HasStatusCause(&apierrors.StatusError{ErrStatus: status}, "NamespaceTerminating"):
		return NamespaceTerminating
	case status.Reason == metav1.StatusReasonAlreadyExists:
		return Exists
	}
	switch status.Code {
	case http.StatusNotFound:
		switch details := status.Details; {
		case details == nil || details.Name == "":
			return NoRoute
		case apierrors.IsUnexpectedServerError(&apierrors.StatusError{ErrStatus: status}):
			return NoRoute // a proxy built on client-go has put the name into a bare 404
		case details.Kind == "namespaces" && inNamespace:
			return NamespaceMissing
		case details.Name == name:
			return Missing
		}
		return NoRoute
	case http.StatusConflict:
		if strings.Contains(status.Message, "UID in the precondition") || strings.Contains(status.Message, "UID in precondition") {
			return Replaced
		}
		return Conflict
	case http.StatusUnauthorized:
		return Unauthorized
	case http.StatusForbidden:
		return Forbidden
	case http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType, http.StatusNotAcceptable:
		return Unsupported
	case http.StatusGone:
		return Expired
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		return Invalid
	case http.StatusTooManyRequests:
		// One kind's watch cache answers so for as long as it cannot be filled.
		if !strings.Contains(status.Message, "storage is (re)initializing") {
			return Throttled
		}
	case http.StatusServiceUnavailable:
		return Unavailable
	}
	return Transient
}

// responseFailure interprets an answer other than 2xx.
func responseFailure(resp *http.Response, body []byte, inNamespace bool, name string) *Failure {
	status, isStatus := decodeStatus(body)
	if !isStatus && startUpCheck.Match(body) {
		return &Failure{Kind: Transient, Err: errStarting}
	}
	if !isStatus {
		// Not the API's words, so they are not quoted: a proxy's page can be
		// anything, and may echo the request's headers.
		status = metav1.Status{Status: metav1.StatusFailure, Message: fmt.Sprintf(
			"the answer was a bare %d %s, not an API status", resp.StatusCode, http.StatusText(resp.StatusCode))}
	}
	status.Code = int32(resp.StatusCode) // three digits
	failure := statusFailure(status, inNamespace, name)
	failure.retryAfter = max(0, failure.retryAfter, retryAfterHeader(resp.Header))
	return failure
}

// retryAfterHeader reads either form of Retry-After: seconds, or a date on the
// server's clock.
func retryAfterHeader(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second // 31 bits
	}
	date, err := http.ParseTime(after)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return date.Sub(now)
	}
	return time.Until(date)
}

// networkFailure interprets a round trip that gave no answer.
func networkFailure(err error) *Failure {
	if strings.HasPrefix(err.Error(), pluginErrorPrefix) {
		return pluginFailure(err)
	}
	if strings.Contains(err.Error(), `header field value for "Authorization"`) {
		return &Failure{Kind: Credentials, Err: errors.New("the token has a line break or control character in it")}
	}
	var dns *net.DNSError
	if errors.As(err, &dns) {
		return &Failure{Kind: Unreachable, Err: fmt.Errorf("DNS lookup failed: %w", dns)}
	}
	untrusted := errors.As(err, new(*tls.CertificateVerificationError))
	notTLS := errors.As(err, new(tls.RecordHeaderError))
	if untrusted || notTLS || strings.Contains(err.Error(), "remote error: tls:") {
		return &Failure{Kind: Untrusted, Err: fmt.Errorf("TLS handshake failed: %w", err)}
	}
	var op *net.OpError
	ok := errors.As(err, &op)
	return &Failure{Kind: Unreachable, Err: err, unanswered: !ok || op.Op != "dial"}
}

// notTheAPI is a 2xx answer that is not what was asked for, such as a proxy's
// login page.
func notTheAPI(what string) *Failure {
	return &Failure{Kind: Transient, Err: errors.New("the answer was not " + what + "; is a proxy in the way?"), unanswered: true}
}

// Inconclusive reports whether a read failed in a way that says nothing of what is there,
// and that another try may get past.
func Inconclusive(err error) bool {
	kind := KindOf(err)
	return kind.Retriable() || slices.Contains([]FailureKind{NoRoute, Unauthorized, Credentials, Untrusted}, kind)
}
