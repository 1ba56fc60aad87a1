package testcluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// AdminUser is the user of [Cluster.Config].
const AdminUser = "admin"

const (
	controllersUser = "system:kube-controller-manager"
	kubeletUser     = "simulated-kubelet"

	// spareAdmins bounds NewAdmin: the server reads its tokens only at start.
	spareAdmins = 10_000
)

// credentials are one cluster's keys and tokens. Users have tokens rather than
// certificates, because tokens pass through a proxy.
type credentials struct {
	servingCert, servingKey, accountKey []byte

	secret       string
	adminsIssued atomic.Int64
}

func newCredentials() (*credentials, error) {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey(loopback, nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	return &credentials{servingCert: servingCert, servingKey: servingKey, accountKey: accountKey, secret: rand.Text()}, nil
}

func (c *credentials) token(user string) string { return c.secret + "-" + user }

func (c *credentials) tokenTable() []byte {
	users := []string{AdminUser, controllersUser, kubeletUser}
	for n := range int64(spareAdmins) {
		users = append(users, spareAdmin(n+1))
	}
	var table []byte
	for uid, user := range users {
		table = fmt.Appendf(table, "%s,%s,%d,system:masters\n", c.token(user), user, uid)
	}
	return table
}

func spareAdmin(n int64) string { return AdminUser + "-" + strconv.FormatInt(n, 10) }

// NewAdmin is like Config, but for a user that nobody else has, so that its
// requests can be picked out of the audit log.
func (c *Cluster) NewAdmin() (user string, config *rest.Config, err error) {
	n := c.credentials.adminsIssued.Add(1)
	if n > spareAdmins {
		return "", nil, errors.New("the cluster has no unused administrator left")
	}
	user = spareAdmin(n)
	return user, c.configFor(user), nil
}

func (c *Cluster) configFor(user string) *rest.Config {
	return &rest.Config{
		Host:            loopbackURL("https", c.ports.apiServer),
		BearerToken:     c.credentials.token(user),
		TLSClientConfig: rest.TLSClientConfig{CAData: slices.Clone(c.credentials.servingCert)},
	}
}
