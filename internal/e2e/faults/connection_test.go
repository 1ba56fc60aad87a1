package faults

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

func TestASilentServerIsUnverifiedAtTheDeadline(t *testing.T) {
	tr := newTrial(t, one)
	// The kernel completes its connections, and nobody ever reads them.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	tr.config.Host = "https://" + listener.Addr().String()
	tr.delete(brief).ends(kubegone.StatusUnverified).atDeadline().blames(kubegone.ReasonServerUnreachable, "timeout")
}

func TestAFailureToConnectIsNamed(t *testing.T) {
	t.Parallel()
	arrangements := map[string]func(*trial){
		"DNS lookup failed": func(tr *trial) {
			tr.config.Dial = func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Name: "api.example.com", Err: "no such host", IsNotFound: true}}
			}
		},
		"refused": func(tr *trial) { tr.proxy.Refuse() },
		"timeout": func(tr *trial) {
			tr.config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}
		},
	}
	for words, arrange := range arrangements {
		t.Run(words, func(t *testing.T) {
			tr := newTrial(t, one)
			arrange(tr)
			tr.delete(brief).ends(kubegone.StatusUnverified).atDeadline().blames(kubegone.ReasonServerUnreachable, words)
		})
	}
}

func TestAnUntrustedServerIsNamedAtOnce(t *testing.T) {
	tr := newTrial(t, one)
	tr.config.CAData = tr.env.Config().CAData // the cluster's, not the proxy's
	tr.delete(ample).ends(kubegone.StatusUnverified).early().blames(kubegone.ReasonServerUnreachable, "TLS handshake failed")
}

func TestRejectedCredentialsAreNamedAtOnce(t *testing.T) {
	tr := newTrial(t, one)
	tr.config.BearerToken = "expired"
	r := tr.delete(ample).ends(kubegone.StatusUnverified).early().blames(kubegone.ReasonUnauthorized, "Unauthorized")
	if errors.Is(r.err, context.DeadlineExceeded) {
		t.Errorf("the error %q blames the deadline", r.err)
	}
}

func TestCredentialsThatAreRejectedOnceAreTriedAgain(t *testing.T) {
	tr := newTrial(t, one)
	tr.proxy.Inject(faultproxy.Status(http.StatusUnauthorized), faultproxy.RealDelete(), faultproxy.First(1))
	tr.delete(ample).ends(kubegone.StatusDone)
}

// A signal reaches the library as a cancelled context.
func TestCancellingEndsTheCallWhereverItIs(t *testing.T) {
	t.Parallel()
	statuses := map[*moment]kubegone.Status{
		&inDiscovery: kubegone.StatusUnverified, &atFirstRead: kubegone.StatusUnverified, &inPreflight: kubegone.StatusUnverified,
		&atDelete: kubegone.StatusUnverified, &inTheWait: kubegone.StatusStillPresent,
	}
	for at, status := range statuses {
		t.Run(at.name, func(t *testing.T) {
			tr := newTrial(t, at.reachedBy(manyHeld))
			tr.proxy.Inject(faultproxy.Hang(), at.trigger)
			r := tr.delete(ample).until("the request", tr.saw(at.trigger))
			r.cancel()
			if r.ends(status).early(); !errors.Is(r.err, context.Canceled) {
				t.Errorf("the error %q is not the context's", r.err)
			}
		})
	}
}
