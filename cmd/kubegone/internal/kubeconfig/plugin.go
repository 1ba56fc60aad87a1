package kubeconfig

import (
	"io"
	"os"
	"time"

	"k8s.io/client-go/rest"
)

// preparePlugin applies kuberc's policy to the config's credential plugin, and gives
// the plugin a pipe for its standard error. client-go would give it ours, and a
// plugin that outlives the command would keep whoever reads that waiting.
func (f *Flags) preparePlugin(config *rest.Config) (err error) {
	config.ExecProvider.PluginPolicy, err = pluginPolicy()
	if err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	stderr, forwarded := os.Stderr, make(chan struct{})
	go func() {
		defer close(forwarded)
		_, _ = io.Copy(stderr, r)
	}()
	flush := func() {
		_ = w.Close()
		select {
		case <-forwarded:
		case <-time.After(50 * time.Millisecond): // the plugin, or something that it started, lives on
		}
	}
	f.flush.Store(&flush)

	// client-go notes os.Stderr when it first sees a plugin's config, and keeps it.
	os.Stderr = w
	defer func() { os.Stderr = stderr }()
	_, err = config.TransportConfig()
	return err
}

// Close lets what a credential plugin has written reach standard error.
func (f *Flags) Close() {
	flush := f.flush.Load()
	if flush != nil {
		(*flush)()
	}
}
