package kubegone

import (
	"cmp"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Client reaches one cluster. It is safe for concurrent use, and one for each
// cluster is enough: it keeps connections and discovery between calls.
type Client apiclient.Client

// New returns a client with connections of its own, without contacting the cluster. The
// config means what it does to client-go, with these differences:
//
//   - With neither a RateLimiter nor a positive QPS there is no rate limit, only a limit on
//     the requests in flight, which the server's 429 answers lower.
//   - Timeout ends an attempt once the server has been silent for so long, and the request is
//     then tried again. Each attempt counts as a request in client-go's metrics.
//   - Without a warning handler, the server's warnings are not logged.
//   - APIPath, GroupVersion and the content settings are not used, and "kubegone" is added to
//     the default UserAgent.
//   - No redirect is followed, and a login in Host is not sent.
//   - A dead HTTP/2 connection is noticed within seconds, and a rotated CAFile at once.
//   - A call's deadline holds even if a Transport, a wrapper or a credential plugin hangs,
//     and includes the time that a person spends logging in. On Linux, a plugin that the call
//     started is killed then; elsewhere, later calls wait for it.
func New(config *rest.Config) (*Client, error) {
	return asClient(apiclient.New(config))
}

// NewForConfigAndClient is like [New], but sends every request through httpClient. As in
// client-go, that brings the credentials, TLS and proxy, and the config's own are not used.
// It is not changed or closed. The deadline holds all the same, but a dead connection, a
// rotated CA and a credential plugin that hangs are left to it.
func NewForConfigAndClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	return asClient(apiclient.NewForConfigAndClient(config, httpClient))
}

// NewForManager returns a client with the connections and the scheme of a
// controller-runtime manager or cluster.
func NewForManager(manager interface {
	GetConfig() *rest.Config
	GetHTTPClient() *http.Client
	GetScheme() *runtime.Scheme
}) (*Client, error) {
	client, err := NewForConfigAndClient(manager.GetConfig(), manager.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return client.WithScheme(manager.GetScheme()), nil
}

// NewForClientset returns a client with the connections and the rate limit of a clientset,
// such as a kubernetes.Interface. The compiler infers the type parameter.
func NewForClientset[D interface{ RESTClient() rest.Interface }](clientset interface{ Discovery() D }) (*Client, error) {
	shared, _ := clientset.Discovery().RESTClient().(*rest.RESTClient)
	if shared == nil {
		return nil, fmt.Errorf("%w: a %T has no connections to share; package kubegonetest has a client for fakes", ErrInvalidInput, clientset)
	}
	config := &rest.Config{Host: shared.Get().URL().String(), RateLimiter: shared.GetRateLimiter()}
	return NewForConfigAndClient(config, cmp.Or(shared.Client, http.DefaultClient))
}

func asClient(client *apiclient.Client, err error) (*Client, error) {
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidInput, err)
	}
	return (*Client)(client), nil
}

// WithScheme returns a client that looks up the kinds of typed objects in scheme, in place
// of client-go's. The two clients share their connections and rate limit.
func (c *Client) WithScheme(scheme *runtime.Scheme) *Client {
	return (*Client)((*apiclient.Client)(c).WithScheme(scheme))
}

// Close drops the client's idle connections, which otherwise time out by
// themselves. The client stays usable. The goroutines with which client-go watches a CertFile
// and a KeyFile go on.
func (c *Client) Close() { (*apiclient.Client)(c).Close() }

// String keeps the client's credentials from being printed.
func (*Client) String() string { return "kubegone.Client" }
