package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// verdict is how far a request for the image got.
type verdict int

const (
	unreachable verdict = iota
	throttled
	rejected // the login is not accepted
	denied   // the login may not read the repository
	missing  // the repository has no such image
	readable
)

func (v verdict) isRefusal() bool { return v == rejected || v == denied || v == missing }

// answer is what came of asking. Its words are all ours: a registry's can repeat
// the credentials, in any encoding, and so can an error that quotes them.
type answer struct {
	verdict verdict
	// why is a clause on why the registry is unreachable, and fix what to do about
	// it where that is known.
	why, fix string
	// ended is the context's error, if that cut the asking short.
	ended error
}

const tokenService = "its token service"

// unusable reads a status that says nothing about the image. Here and below, who
// is the subject of the clause.
func unusable(who string, status int) answer {
	if status == http.StatusTooManyRequests {
		return answer{verdict: throttled}
	}
	why := fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status))
	return answer{verdict: unreachable, why: strings.TrimSpace(why)}
}

// noToken reads a failure to get a token.
func noToken(ctx context.Context, err error) answer {
	var refusal *transport.Error
	answered := errors.As(err, &refusal)
	switch {
	case !answered:
		return noAnswer(ctx, tokenService, err)
	case refusal.StatusCode == http.StatusUnauthorized:
		return answer{verdict: rejected}
	case refusal.StatusCode == http.StatusForbidden:
		return answer{verdict: denied}
	}
	return unusable(tokenService, refusal.StatusCode)
}

// noAnswer reads a request that got no status.
func noAnswer(ctx context.Context, who string, err error) answer {
	a := answer{verdict: unreachable, ended: ctx.Err()}
	// A dial keeps the deadline by its own timer, which may fire first.
	if deadline, ok := ctx.Deadline(); a.ended == nil && ok && !time.Now().Before(deadline) {
		a.ended = context.DeadlineExceeded
	}
	var predicate string
	switch {
	case errors.Is(a.ended, context.Canceled):
		predicate = "had not answered when the call was cancelled"
	case is[*net.DNSError](err):
		predicate, a.fix = "has a name that DNS did not resolve", "Check the spelling of the registry's host, and this machine's DNS."
	case a.ended != nil:
		predicate = "did not answer in time (timeout)"
	case errors.Is(err, errPlainHTTP):
		predicate, a.fix = "sends requests to an address without TLS", "Have the registry use https addresses, or allow plain HTTP on a network that you trust."
	case errors.Is(err, http.ErrSchemeMismatch), is[tls.RecordHeaderError](err):
		predicate, a.fix = "does not speak TLS", "Check the port, or allow plain HTTP on a network that you trust."
	case is[x509.HostnameError](err):
		predicate, a.fix = "has a TLS certificate for another name", "Use the name that is in the registry's certificate."
	case is[x509.CertificateInvalidError](err):
		predicate, a.fix = "has a TLS certificate that has expired or is otherwise invalid", "Renew the registry's certificate, or set this machine's clock."
	case is[*tls.CertificateVerificationError](err):
		predicate, a.fix = "has a TLS certificate from an authority that is not trusted", "Pass the certificate of the registry's authority as the CA."
	default:
		predicate = connectionFault(err)
	}
	a.why = who + " " + predicate
	return a
}

func connectionFault(err error) string {
	var call *os.SyscallError
	if errors.As(err, &call) {
		return "cannot be connected to (" + call.Err.Error() + ")"
	}
	var op *net.OpError
	if errors.As(err, &op) && op.Op == "remote error" {
		return "refused the TLS handshake"
	}
	return "gave no usable answer"
}

func is[E error](err error) bool {
	return errors.As(err, new(E))
}
