package cluster

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"toolrail/internal/store"
	"toolrail/tool"
)

// missed is how lately an agent must have used its home to be told that it is gone.
const missed = 30 * time.Minute

// An Owner has its live things on one replica, its home: the one that first needed to have any.
// Without an agent it is a whole organization, whose things have ids, and are missed by those.
type Owner struct{ Org, Agent string }

// PostHome sends a request to an owner's home. It returns no response if that is this replica, or has now become it.
func (c *Cluster) PostHome(ctx context.Context, o Owner, path string, body func() []byte) (*http.Response, error) {
	m := c.member()
	for m != nil {
		home, idle, err := c.home(ctx, m, o)
		if err != nil || home.id == m.id {
			return nil, err
		}
		if home.address != "" { // Even if it has lapsed, as all do while the database is away.
			resp, err := post(ctx, home, path, body())
			if !errors.Is(err, errNotSent) {
				return resp, err
			}
			if alive, err := c.awaited(ctx, home, err); err != nil {
				return nil, err
			} else if alive {
				return nil, tool.Errorf(tool.CodeUnavailable, "the call was not run, because the replica that has your browser and sandboxes cannot be reached").
					WithHint("Repeat it in %v.", life)
			}
		}
		moved, err := store.Changed(c.db.ExecContext(ctx, `UPDATE homes SET replica = $3 WHERE org = $1 AND agent = $2 AND replica = $4`, o.Org, o.Agent, m.id, home.id))
		if err != nil {
			return nil, err
		}
		if moved && o.Agent != "" && idle < missed {
			return nil, tool.Errorf(tool.CodeUnavailable, "the call was not run, because the replica that had your browser and sandboxes has stopped").
				WithHint("Open pages, background commands and the shell's working directory went with it. Repeat the call to start afresh.")
		}
	}
	return nil, nil
}

// home returns an owner's home, which has no address if it has left, and how long it has gone unused.
func (c *Cluster) home(ctx context.Context, m *member, o Owner) (home peer, idle time.Duration, err error) {
	var alive bool
	var millis int64
	home.from = m
	err = c.db.QueryRowContext(ctx, `SELECT replica, COALESCE(address, ''), COALESCE(alive_until, 0) > `+store.Now+`, `+store.Now+` - used_at
		FROM homes LEFT JOIN replicas ON id = replica WHERE org = $1 AND agent = $2`, o.Org, o.Agent).Scan(&home.id, &home.address, &alive, &millis)
	idle = time.Duration(millis) * time.Millisecond
	homeless := errors.Is(err, sql.ErrNoRows)
	if homeless || err == nil && alive && idle > time.Minute {
		_, err = c.db.ExecContext(ctx, `INSERT INTO homes VALUES ($1, $2, $3, `+store.Now+`) ON CONFLICT (org, agent) DO UPDATE SET used_at = excluded.used_at`, o.Org, o.Agent, m.id)
	}
	if homeless && err == nil {
		return c.home(ctx, m, o) // A rival may have been first.
	}
	return home, idle, err
}

func post(ctx context.Context, to peer, path string, body []byte) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := to.RoundTrip(r)
	if err != nil && !errors.Is(err, errNotSent) {
		return nil, ErrLost
	}
	return resp, err
}
