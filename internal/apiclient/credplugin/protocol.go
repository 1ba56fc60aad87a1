package credplugin

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/pkg/apis/clientauthentication/install"
	v1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"
	"k8s.io/client-go/rest"
)

// protocol writes and reads the ExecCredential of one API version.
type protocol struct {
	version schema.GroupVersion
	codecs  serializer.CodecFactory
	cluster *clientauthentication.Cluster // nil unless the plugin asked for it
}

func newProtocol(config *rest.Config) (*protocol, error) {
	version, _ := schema.ParseGroupVersion(config.ExecProvider.APIVersion)
	if version != v1.SchemeGroupVersion && version != v1beta1.SchemeGroupVersion {
		return nil, fmt.Errorf("has apiVersion %q, which is neither %s nor v1beta1", config.ExecProvider.APIVersion, v1.SchemeGroupVersion)
	}
	scheme := runtime.NewScheme()
	install.Install(scheme)
	p := &protocol{version: version, codecs: serializer.NewCodecFactory(scheme)}
	if config.ExecProvider.ProvideClusterInfo {
		var err error
		if p.cluster, err = rest.ConfigToExecCluster(config); err != nil {
			return nil, fmt.Errorf("cannot be told about the cluster: %w", err)
		}
	}
	return p, nil
}

// encode returns the request, which a plugin finds in its environment.
func (p *protocol) encode(interactive bool) ([]byte, error) {
	request := &clientauthentication.ExecCredential{
		Spec: clientauthentication.ExecCredentialSpec{Interactive: interactive, Cluster: p.cluster},
	}
	info, err := runtime.Encode(p.codecs.LegacyCodec(p.version), request)
	if err != nil {
		return nil, fmt.Errorf("cannot be told about the cluster: %w", err)
	}
	return info, nil
}

// decode returns the credential in a plugin's output, and its expiry or zero. It
// passes on no decoder's error, since those quote the output.
func (p *protocol) decode(output []byte) (*Credential, time.Time, error) {
	var answer clientauthentication.ExecCredential
	_, kind, err := p.codecs.UniversalDecoder(p.version).Decode(output, nil, &answer)
	if err != nil || kind.GroupVersion() != p.version {
		return nil, time.Time{}, fmt.Errorf("printed something other than an ExecCredential of %s", p.version)
	}
	if answer.Status == nil {
		return nil, time.Time{}, errors.New("answered without a status")
	}
	var expiry time.Time
	if stated := answer.Status.ExpirationTimestamp; stated != nil {
		expiry = stated.Time
	}
	credential, err := credentialIn(answer.Status)
	return credential, expiry, err
}

func credentialIn(status *clientauthentication.ExecCredentialStatus) (*Credential, error) {
	if strings.ContainsFunc(status.Token, unicode.IsControl) {
		return nil, errors.New("answered with a token that has a line break or control character in it")
	}
	if status.ClientCertificateData == "" && status.ClientKeyData == "" {
		if status.Token == "" {
			return nil, errors.New("answered with neither a token nor a certificate")
		}
		return &Credential{Token: status.Token}, nil
	}
	certificate, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
	if err != nil {
		return nil, errors.New("answered with a certificate and key that are not a pair in PEM")
	}
	return &Credential{Token: status.Token, Certificate: &certificate}, nil
}
