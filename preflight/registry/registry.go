// Package registry asks an image registry whether some credentials can read an
// image. It needs no cluster.
//
// The answer is about this machine and these credentials. A node may have other
// credentials, a mirror, or the image in its cache.
package registry

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
)

const (
	checkName      = "registry"
	defaultTimeout = 30 * time.Second
)

// Options adjust a [Check]. The zero value verifies TLS against the system's
// certificate authorities.
type Options struct {
	// Timeout bounds the call, as does the context's deadline. With neither, the
	// limit is 30 seconds.
	Timeout time.Duration
	// CA is certificates in PEM to trust besides the system's.
	CA []byte
	// PlainHTTP speaks to the registry without TLS, and lets it name a token
	// service without TLS, so the credentials travel in the clear. Unless it is
	// set, nothing goes over HTTP, even on loopback or a private network.
	PlainHTTP bool
}

// Check asks image's registry for the image's manifest, and downloads nothing.
//
// The credentials are a Docker config in either format, or the YAML or JSON of
// pull Secrets; empty means anonymous. Those that match the image are tried once
// each, in the kubelet's order, and if none matches it asks anonymously. No others
// are used. Neither they nor the registry's own words, which could repeat them,
// appear in the result or the error.
//
// The result is never nil, and has a finding that explains either of these errors:
//
//   - [*kubegone.RefusedError], with [kubegone.ReasonPullSecretInvalid] for
//     credentials that are malformed, rejected, or needed and not for this image;
//     with [kubegone.ReasonImageAccessDenied]; or with [kubegone.ReasonImageNotFound].
//   - [*kubegone.UnverifiedError], with [kubegone.ReasonRegistryRateLimited] or
//     [kubegone.ReasonRegistryUnreachable]. It wraps the context's error if that
//     ended the call.
//
// A bad image name or option is [kubegone.ErrInvalidInput].
func Check(ctx context.Context, image string, credentials []byte, opts Options) (*kubegone.Result, error) {
	findings, err := check(ctx, image, credentials, opts)
	result := kubegone.ResultOf(err)
	result.Findings = findings
	var unverified *kubegone.UnverifiedError
	if errors.As(err, &unverified) {
		result.Objects = unverified.Objects
	}
	return result, err
}

func check(ctx context.Context, image string, credentials []byte, opts Options) ([]kubegone.Finding, error) {
	parsed, err := pullsecret.ParseImage(image)
	if err != nil {
		return nil, fmt.Errorf("%w: the image name %w", kubegone.ErrInvalidInput, err)
	}
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("%w: the timeout is negative", kubegone.ErrInvalidInput)
	}
	roots, err := trusted(opts.CA)
	if err != nil {
		return nil, err
	}
	q := question{image: image, registry: parsed.Registry}
	if q.secret, err = readSecret(credentials); err != nil {
		return refused(q.malformed(err))
	}
	q.logins = q.secret.keyring.Match(image)

	ctx, cancel := bound(ctx, opts.Timeout)
	defer cancel()
	p, err := newProbe(ctx, parsed, roots, opts.PlainHTTP)
	if err != nil {
		return nil, err
	}
	switch a := p.ask(ctx, q.logins); {
	case a.verdict == readable:
		return nil, nil
	case a.verdict.isRefusal():
		return refused(q.refusal(a.verdict))
	default:
		return unverified(q.noAnswer(a), a.ended)
	}
}

func bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if _, limited := ctx.Deadline(); limited && timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, cmp.Or(timeout, defaultTimeout))
}

// trusted returns the system's authorities and those in ca; nil means the system's.
func trusted(ca []byte) (*x509.CertPool, error) {
	if len(ca) == 0 {
		return nil, nil // as tls.Config spells it
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%w: the CA holds no certificate in PEM", kubegone.ErrInvalidInput)
	}
	return roots, nil
}

func refused(finding kubegone.Finding) ([]kubegone.Finding, error) {
	finding.Check, finding.Severity = checkName, kubegone.SeverityBlocking
	return []kubegone.Finding{finding}, &kubegone.RefusedError{Findings: []kubegone.Finding{finding}}
}

func unverified(blocker kubegone.Blocker, ended error) ([]kubegone.Finding, error) {
	finding := kubegone.Finding{
		Check: checkName, Severity: kubegone.SeverityWarning,
		Reason: blocker.Reason, Message: blocker.Message, Remedy: blocker.Remedy,
	}
	row := kubegone.Row{Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeUnverified, Blockers: []kubegone.Blocker{blocker}}
	return []kubegone.Finding{finding}, &kubegone.UnverifiedError{Objects: []kubegone.Row{row}, Err: ended}
}
