package testcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// PoolVariable is the environment variable that has the socket of a [Pool].
const PoolVariable = "KUBEGONE_TEST_POOL"

// A Pool lends clusters to other processes, so that test packages need not each
// start one. A cluster has one borrower at a time, because kubegone searches
// every namespace for controllers, and is reset for the next. The pool starts a
// cluster only when it has none free.
type Pool struct {
	listener net.Listener
	log      io.Writer
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu            sync.Mutex
	free          []*pooledCluster
	started, lent int
}

type pooledCluster struct {
	*Cluster
	initial objectSet
}

// A loan is what a borrower is told. It lasts until the borrower hangs up.
type loan struct {
	Error       string
	Dir         string
	Version     string
	Port        int
	Secret      string
	ServingCert []byte
	// AuditOffset is where the requests of earlier borrowers end.
	AuditOffset int64
}

// StartPool lends clusters at a Unix socket until Stop. Log receives a line for
// each cluster that could not be reset, and a count at the end.
func StartPool(socket string, log io.Writer) (*Pool, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pool{listener: listener, log: log, cancel: cancel}
	p.running.Go(func() {
		for {
			borrower, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.lend(ctx, borrower) })
		}
	})
	return p, nil
}

// Stop ends every loan and stops every cluster.
func (p *Pool) Stop() {
	_ = p.listener.Close()
	p.cancel()
	p.running.Wait()
	for _, c := range p.free {
		c.Stop()
	}
	logf(p.log, "control planes started: %d, for borrowers: %d", p.started, p.lent)
}

func (p *Pool) lend(ctx context.Context, borrower net.Conn) {
	defer borrower.Close()
	defer context.AfterFunc(ctx, func() { _ = borrower.Close() })()
	c, err := p.take(ctx)
	if err != nil {
		_ = json.NewEncoder(borrower).Encode(loan{Error: err.Error()})
		return
	}
	// A failure to write or read means that the borrower is gone, as EOF does.
	_ = json.NewEncoder(borrower).Encode(c.loan())
	_, _ = io.Copy(io.Discard, borrower)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, c)
	p.lent++
}

// take returns a free cluster that could be reset, or else a new one.
func (p *Pool) take(ctx context.Context) (*pooledCluster, error) {
	used := p.popFree()
	if used != nil {
		err := used.reset(ctx, used.initial)
		if err == nil {
			return used, nil
		}
		logf(p.log, "replacing a cluster that could not be reset: %v", err)
		used.Stop()
	}
	c, err := Start(ctx, Options{Lean: true})
	if err != nil {
		return nil, err
	}
	initial, err := c.currentObjects(ctx)
	if err != nil {
		c.Stop()
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.started++
	return &pooledCluster{Cluster: c, initial: initial}, nil
}

func (p *Pool) popFree() *pooledCluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		return nil
	}
	c := p.free[0]
	p.free = p.free[1:]
	return c
}

func (c *Cluster) loan() loan {
	auditLog, err := os.Stat(c.path(auditLogFile))
	if err != nil {
		return loan{Error: err.Error()}
	}
	return loan{
		Dir: c.dir, Version: c.version.String(), Port: c.ports.apiServer,
		Secret: c.credentials.secret, ServingCert: c.credentials.servingCert, AuditOffset: auditLog.Size(),
	}
}

// Borrow returns a cluster of the pool at a socket. It is the caller's alone
// until Stop, or the end of the process, gives it back. It cannot be restarted.
func Borrow(socket string) (_ *Cluster, err error) {
	pool, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, fmt.Errorf("reaching the pool of clusters: %w", err)
	}
	defer func() {
		if err != nil {
			_ = pool.Close()
		}
	}()
	var lent loan
	err = json.NewDecoder(pool).Decode(&lent)
	if err != nil {
		return nil, fmt.Errorf("borrowing a cluster: %w", err)
	}
	if lent.Error != "" {
		return nil, fmt.Errorf("borrowing a cluster: %s", lent.Error)
	}
	release, err := version.Parse(lent.Version)
	if err != nil {
		return nil, err
	}
	return &Cluster{
		pool: pool, dir: lent.Dir, version: release, ports: ports{apiServer: lent.Port},
		credentials: &credentials{secret: lent.Secret, servingCert: lent.ServingCert},
		audit:       auditReader{offset: lent.AuditOffset},
	}, nil
}

// giveBack returns once the pool has the cluster again, which it says by
// hanging up. A pool that has gone needs nothing back.
func (c *Cluster) giveBack() {
	_ = c.pool.CloseWrite()
	_, _ = io.Copy(io.Discard, c.pool)
	_ = c.pool.Close()
}
