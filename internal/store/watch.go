package store

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// watch makes a connection give up on a database that has fallen silent, which the system
// takes many minutes to notice. A statement that is only slow may take as long as it needs.
func watch(cfg *pgconn.Config) {
	plain := cfg.Copy()
	answers := func() bool {
		probe, err := pgconn.ConnectConfig(context.Background(), plain)
		if err == nil {
			_ = probe.Close(context.Background())
		}
		_, refused := errors.AsType[*pgconn.PgError](err)
		return err == nil || refused
	}
	cfg.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := plain.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watched{c, answers}, nil
	}
}

// A watched connection is closed when a read has waited long, and a new connection gets no answer either.
type watched struct {
	net.Conn
	answers func() bool
}

func (w watched) Read(p []byte) (int, error) {
	var done atomic.Bool
	defer done.Store(true)
	defer time.AfterFunc(patience, func() {
		for ; !done.Load(); time.Sleep(patience) {
			if !w.answers() && !done.Load() {
				w.Close()
			}
		}
	}).Stop()
	return w.Conn.Read(p)
}
