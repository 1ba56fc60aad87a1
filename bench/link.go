package main

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/bench/internal/relay"
	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// A link is how the measured clients reach the cluster.
type link struct {
	roundTrip time.Duration
	relay     *relay.Relay // nil for a direct link
	base      *rest.Config
	// home holds the kubeconfig and the caches of the commands.
	home string
}

func (l *lab) newLink(roundTrip time.Duration, relayed bool) (*link, error) {
	via := &link{roundTrip: roundTrip, base: l.cluster.Config(), home: filepath.Join(l.dir, l.uniqueName("home"))}
	if relayed {
		server, err := url.Parse(via.base.Host)
		if err != nil {
			return nil, err
		}
		if via.relay, err = relay.Start(server.Host, roundTrip); err != nil {
			return nil, err
		}
		l.onClose(via.relay.Close)
		server.Host = via.relay.Address()
		via.base.Host = server.String()
	}
	if err := os.Mkdir(via.home, 0o700); err != nil {
		return nil, err
	}
	return via, testcluster.WriteKubeconfig(via.kubeconfig(), via.base, "")
}

// config is for one run. Its own dialer keeps client-go from handing it the
// open connection of an earlier run.
func (k *link) config() *rest.Config {
	config := rest.CopyConfig(k.base)
	config.Dial = new(net.Dialer).DialContext
	return config
}

func (k *link) kubeconfig() string { return filepath.Join(k.home, "kubeconfig") }

// environment is all that a command sees: nothing of the user's.
func (k *link) environment() []string {
	return []string{"HOME=" + k.home, "KUBECONFIG=" + k.kubeconfig()}
}

// received returns the bytes that clients have been sent so far, if relayed.
func (k *link) received() int64 {
	if k.relay == nil {
		return 0
	}
	return k.relay.Received()
}

func (k *link) String() string { return k.roundTrip.String() }
