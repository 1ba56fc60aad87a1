// Package credplugin runs kubeconfig credential plugins under a context.
package credplugin

import (
	"context"
	"crypto/tls"
	"errors"

	"k8s.io/client-go/rest"
)

// Plugin runs one kubeconfig's exec credential plugin and caches its answer.
type Plugin struct{}

// Credential is what a plugin answered. Either part may be missing.
type Credential struct {
	Token       string
	Certificate *tls.Certificate
}

// New returns the plugin of config.ExecProvider without running it.
func New(*rest.Config) (*Plugin, error) { return &Plugin{}, nil }

// Credential returns the cached credential, or runs the plugin.
func (p *Plugin) Credential(context.Context) (*Credential, error) { return nil, errors.ErrUnsupported }

// Reject drops credential from the cache, after the server refused it.
func (p *Plugin) Reject(*Credential) {}
