package testcluster

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
)

// egressConfig sends what the API server addresses to a Service through the
// proxy at a socket.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// startEgressProxy starts the proxy that keeps an API server without aggregator
// routing from dialling cluster IPs.
func (c *Cluster) startEgressProxy() error {
	socket := c.path(egressSocket)
	err := os.WriteFile(c.path(egressConfigFile), fmt.Appendf(nil, egressConfig, socket), 0o600)
	if err != nil {
		return err
	}
	c.egress, err = net.Listen("unix", socket)
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(c.egress, http.HandlerFunc(connectToLoopback)) }() // until Stop
	return nil
}

// connectToLoopback answers a CONNECT request, and refuses any other host.
func connectToLoopback(w http.ResponseWriter, r *http.Request) {
	host := r.URL.Hostname()
	isLoopback := host == "localhost" || host == loopback
	if !isLoopback {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	backend, err := net.Dial("tcp", net.JoinHostPort(loopback, r.URL.Port()))
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer backend.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// Whichever side hangs up ends the tunnel, and there is nobody to tell why.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(backend, client)
		_ = backend.Close()
	}()
	_, _ = io.Copy(client, backend)
}
