// Package cluster lets the replicas that serve one PostgreSQL find each other, for the
// few things that live in one process: sessions, browsers and sandboxes. There is no leader.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/conf"
	"toolrail/internal/store"
)

const tables = `CREATE TABLE replicas (id TEXT PRIMARY KEY, address TEXT NOT NULL, alive_until BIGINT NOT NULL);
CREATE TABLE homes (org TEXT NOT NULL, agent TEXT NOT NULL, replica TEXT NOT NULL, used_at BIGINT NOT NULL, PRIMARY KEY (org, agent))`

const (
	beat = time.Second
	// life is how long a replica that cannot be reached is waited for, after its last beat.
	life = 5 * time.Second
)

// Config is the cluster section.
type Config struct {
	// Key encrypts the keys that PostgreSQL holds: 32 random characters or more, the same in every process. Default one made in the state directory.
	Key string `yaml:"key"`
	// Listen is where a replica hears from the others. Default any free port of serve's host.
	Listen string `yaml:"listen"`
	// Advertise is the HOST:PORT at which the others reach that. Default the address from which it reaches the database.
	Advertise string `yaml:"advertise"`
	// Linger is how long serve takes new calls after a signal, if /readyz is being watched. Default 5s.
	Linger conf.Duration `yaml:"linger"`
	// Drain is how long running calls then have to finish. Default 5s, or 20s on PostgreSQL.
	Drain conf.Duration `yaml:"drain"`
}

// A Cluster is one process's view of the replicas. Until it joins them, and when it is nil, the process is alone.
type Cluster struct {
	db  *store.DB
	log *slog.Logger

	self      atomic.Pointer[member]
	addresses sync.Map // By id, of those that were last reached.
	told      sync.Map // The ids of those that the operator has been warned of.
}

type member struct {
	id, address string
	client      *http.Transport
}

// Open returns the cluster, or nil on SQLite.
func Open(ctx context.Context, db *store.DB, log *slog.Logger) (*Cluster, error) {
	if !db.Postgres() {
		return nil, nil
	}
	return &Cluster{db: db, log: log}, db.Migrate(ctx, "cluster", tables)
}

func (c *Cluster) member() *member {
	if c == nil {
		return nil
	}
	return c.self.Load()
}

// Count returns the number of replicas that are serving.
func (c *Cluster) Count(ctx context.Context) (n int, err error) {
	if c != nil {
		err = c.db.QueryRowContext(ctx, `SELECT COUNT(*) FROM replicas WHERE alive_until > `+store.Now).Scan(&n)
	}
	return n, err
}

// Join makes this process a replica, until the listener is closed. The others' requests
// arrive there, and it admits only those that have the cluster's key.
func (c *Cluster) Join(ctx context.Context, cfg Config, serving net.Addr) (net.Listener, error) {
	host, _, _ := net.SplitHostPort(serving.String())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(cfg.Listen, net.JoinHostPort(host, "0")))
	if err != nil {
		return nil, conf.Errorf("cluster.listen", "%v", err)
	}
	at := *listener.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		if at.IP = c.db.LocalIP(ctx); at.IP == nil {
			at.IP = net.IPv4(127, 0, 0, 1)
		}
	}
	m := &member{id: text.ID(10), address: cmp.Or(cfg.Advertise, at.String())}
	secure, err := c.tlsConfig()
	if err == nil {
		m.client = transport(secure)
		err = errors.Join(c.forgetOld(ctx), c.beat(ctx, m))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("joining the other replicas: %w", err), listener.Close())
	}
	c.self.Store(m)
	return &door{tls.NewListener(listener, secure), sync.OnceFunc(c.stay(ctx, m))}, nil
}

// A door leaves the cluster before it closes, so that the others do not wait for a replica that will not be back.
type door struct {
	net.Listener
	leave func()
}

func (d *door) Close() error {
	d.leave()
	return d.Listener.Close()
}

func (c *Cluster) beat(ctx context.Context, m *member) error {
	ctx, cancel := store.Patiently(ctx)
	defer cancel()
	_, err := c.db.ExecContext(ctx, `INSERT INTO replicas VALUES ($1, $2, `+store.Now+` + $3)
		ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until`, m.id, m.address, life.Milliseconds())
	return err
}

func (c *Cluster) forgetOld(ctx context.Context) error {
	_, err := c.db.ExecContext(ctx, `WITH lost AS (DELETE FROM replicas WHERE alive_until < `+store.Now+` - $1)
		DELETE FROM homes WHERE used_at < `+store.Now+` - $1 AND replica NOT IN (SELECT id FROM replicas)`, (24 * time.Hour).Milliseconds())
	return err
}

// stay keeps a member alive, and tells the operator when the database goes and comes back.
func (c *Cluster) stay(ctx context.Context, m *member) (leave func()) {
	leaving, left := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(left)
		for away := false; ; {
			select {
			case <-leaving:
				return
			case <-time.After(beat):
			}
			err := c.beat(ctx, m)
			if err != nil && !away {
				c.log.Error("the database is not available, so calls are refused", "error", store.Cause(err))
			} else if err == nil && away {
				c.log.Warn("the database is back")
			}
			away = err != nil
		}
	}()
	return func() {
		close(leaving)
		<-left
		ctx, cancel := store.Patiently(ctx)
		defer cancel()
		_, _ = c.db.ExecContext(ctx, `DELETE FROM replicas WHERE id = $1`, m.id) // Otherwise it lapses.
		m.client.CloseIdleConnections()
	}
}
