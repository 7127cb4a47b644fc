package approval

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/conf"
	"toolrail/internal/notify"
	"toolrail/internal/store"
	"toolrail/tool"
)

const tables = `
CREATE TABLE approvals (
	id         TEXT PRIMARY KEY,
	org        TEXT NOT NULL,
	agent      TEXT NOT NULL,
	digest     TEXT NOT NULL,
	status     TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL,
	decided_by TEXT NOT NULL DEFAULT '',
	decided_at BIGINT NOT NULL DEFAULT 0,
	reason     TEXT NOT NULL DEFAULT '',
	call       TEXT NOT NULL
);
CREATE INDEX approvals_digest ON approvals (digest, expires_at);
CREATE INDEX approvals_expiry ON approvals (expires_at, status, org, agent);
CREATE TABLE grants (
	id         TEXT PRIMARY KEY,
	org        TEXT NOT NULL,
	agent      TEXT NOT NULL,
	workspace  TEXT NOT NULL,
	tool       TEXT NOT NULL,
	definition TEXT NOT NULL,
	effect     TEXT NOT NULL,
	rule       TEXT NOT NULL,
	granted_by TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL
)`

const (
	// maxPending bounds one agent's requests that wait at a time.
	maxPending = 100
	// keepFor is how long a request can be looked at after it lapses.
	keepFor = 7 * 24 * time.Hour
	// denialStands is how long after an agent hears "no" it may ask again.
	denialStands = time.Minute
)

// Config is the approvals section of the configuration.
type Config struct {
	// TTL is how long a request waits, and then how long its answer holds. Default 1h.
	TTL conf.Duration `yaml:"ttl"`
	// GrantTTL is how long "always" lasts. Default 90d.
	GrantTTL conf.Duration `yaml:"grantTtl"`
	// Notify lists who is told of every new request.
	Notify []notify.Target `yaml:"notify"`
}

// Store keeps requests and grants.
type Store struct {
	// Asked, if set, hears of each new request, once. It must not block.
	Asked func(Request)

	db            *store.DB
	ttl, grantTTL time.Duration
	grants        *store.Cache[map[Scope]Grant]
}

// Open returns the requests and grants kept in db.
func Open(ctx context.Context, db *store.DB, cfg Config) (*Store, error) {
	s := &Store{db: db, ttl: cfg.TTL.Or(time.Hour), grantTTL: cfg.GrantTTL.Or(90 * 24 * time.Hour)}
	s.grants = store.NewCache(db, s.loadGrants)
	return s, db.Migrate(ctx, "approval", tables)
}

func find(ctx context.Context, q store.Querier, where string, args ...any) ([]Request, error) {
	return store.All(ctx, q, func(rows *sql.Rows, r *Request) error {
		err := rows.Scan(&r.ID, &r.Status, store.Time{T: &r.Created}, store.Time{T: &r.Expires},
			&r.By, store.Time{T: &r.At}, &r.Reason, store.JSON{V: &r.Call})
		if (r.Status == Pending || r.Status == Approved) && time.Now().After(r.Expires) {
			r.Status = Expired
		}
		return err
	}, `SELECT id, status, created_at, expires_at, decided_by, decided_at, reason, call FROM approvals WHERE `+where, args...)
}

// Claim settles a call against what is stored, in one transaction. It returns
//   - a Spent request, if one was approved for all that the call asks; of any
//     number of callers in any processes, one gets it;
//   - a Denied one, while a denial stands;
//   - or else a Pending one, with fresh true if it is new.
func (s *Store) Claim(ctx context.Context, call Call) (r Request, fresh bool, err error) {
	return s.settle(ctx, call, true)
}

// Request is [Store.Claim] for a call that is over: it spends nothing.
func (s *Store) Request(ctx context.Context, call Call) (r Request, fresh bool, err error) {
	return s.settle(ctx, call, false)
}

func (s *Store) settle(ctx context.Context, call Call, spend bool) (r Request, fresh bool, err error) {
	err = s.db.Tx(ctx, func(tx *sql.Tx) error {
		now := time.Now()
		live, err := find(ctx, tx, `digest = $1 AND expires_at > $2 AND status NOT IN ('spent', 'granted') ORDER BY created_at`, call.Digest, now.UnixMilli())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(live, func(r Request) bool {
			return r.Subject == call.Subject && !slices.ContainsFunc(call.Asks, func(a Ask) bool { return !r.Covers(a) })
		})
		if fresh = i < 0; fresh {
			r = Request{ID: "apr_" + text.ID(12), Status: Pending, Call: call, Created: now, Expires: now.Add(s.ttl)}
			return insert(ctx, tx, &r)
		}
		switch r = live[i]; {
		case r.Status == Approved && spend:
			r.Status = Spent
			_, err = tx.ExecContext(ctx, `UPDATE approvals SET status = 'spent' WHERE id = $1`, r.ID)
		case r.Status == Denied:
			_, err = tx.ExecContext(ctx, `UPDATE approvals SET expires_at = $1 WHERE id = $2 AND expires_at > $1`,
				now.Add(denialStands).UnixMilli(), r.ID)
		}
		return err
	})
	if fresh && err == nil && s.Asked != nil {
		s.Asked(r)
	}
	return r, fresh, err
}

// Spend takes an approved request for a call whose asks are not known yet.
func (s *Store) Spend(ctx context.Context, digest string) (*Request, error) {
	approved, err := find(ctx, s.db, `digest = $1 AND expires_at > $2 AND status = 'approved' ORDER BY created_at DESC LIMIT 1`,
		digest, time.Now().UnixMilli())
	if len(approved) == 0 || err != nil {
		return nil, err
	}
	var won bool
	err = s.db.Tx(ctx, func(tx *sql.Tx) (err error) {
		won, err = store.Changed(tx.ExecContext(ctx, `UPDATE approvals SET status = 'spent' WHERE id = $1 AND status = 'approved'`, approved[0].ID))
		return err
	})
	if !won || err != nil {
		return nil, err
	}
	return &approved[0], nil
}

func insert(ctx context.Context, tx *sql.Tx, r *Request) error {
	var waiting int
	err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM approvals WHERE expires_at > $1 AND status = 'pending' AND org = $2 AND agent = $3`,
		r.Created.UnixMilli(), r.Caller.Org, r.Caller.Agent).Scan(&waiting)
	if err != nil {
		return err
	}
	if waiting >= maxPending {
		return tool.Errorf(tool.CodeRateLimited, "%d of this agent's calls are waiting for approval already", waiting).
			WithHint("A person must decide some of them first: toolrail approvals")
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM approvals WHERE expires_at < $1`, r.Created.Add(-keepFor).UnixMilli()); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO approvals (id, org, agent, digest, status, created_at, expires_at, call)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, r.ID, r.Caller.Org, r.Caller.Agent, r.Digest, r.Status,
		r.Created.UnixMilli(), r.Expires.UnixMilli(), store.JSON{V: r.Call})
	return err
}

// Get returns a request of one organization, or ("") of any.
func (s *Store) Get(ctx context.Context, org, id string) (Request, error) {
	return get(ctx, s.db, org, id)
}

func get(ctx context.Context, q store.Querier, org, id string) (Request, error) {
	found, err := find(ctx, q, `id = $1 AND $2 IN ('', org)`, id, org)
	if err != nil {
		return Request{}, err
	}
	if len(found) == 0 {
		return Request{}, tool.Errorf(tool.CodeNotFound, "Approval request not found").WithHint("See those that wait with: toolrail approvals")
	}
	return found[0], nil
}

// Waiting returns the pending requests of one organization, or ("") of all, oldest first.
func (s *Store) Waiting(ctx context.Context, org string) ([]Request, error) {
	return find(ctx, s.db, `expires_at > $1 AND status = 'pending' AND $2 IN ('', org) ORDER BY created_at`, time.Now().UnixMilli(), org)
}

// Count returns the number of pending requests in each organization that has had any lately.
func (s *Store) Count(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	return counts, store.Each(ctx, s.db, func(rows *sql.Rows) error {
		var org string
		var n int
		err := rows.Scan(&org, &n)
		counts[org] = n
		return err
	}, `SELECT org, COUNT(CASE WHEN status = 'pending' AND expires_at > $1 THEN 1 END) FROM approvals GROUP BY org`, time.Now().UnixMilli())
}

// Decided returns the latest requests that a person answered, newest first.
func (s *Store) Decided(ctx context.Context, org string) ([]Request, error) {
	return find(ctx, s.db, `decided_at > 0 AND $1 IN ('', org) ORDER BY decided_at DESC LIMIT 50`, org)
}

// Owner returns the organization of a request or a grant, or "" if there is none with that id.
func (s *Store) Owner(ctx context.Context, id string) (org string) {
	_ = s.db.QueryRowContext(ctx, `SELECT org FROM approvals WHERE id = $1 UNION SELECT org FROM grants WHERE id = $1`, id).Scan(&org)
	return org
}

// Wait returns when a request is no longer pending, or ctx ends.
func (s *Store) Wait(ctx context.Context, id string) {
	for pending := true; pending; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		err := s.db.QueryRowContext(ctx, `SELECT status = 'pending' AND expires_at > $1 FROM approvals WHERE id = $2`,
			time.Now().UnixMilli(), id).Scan(&pending)
		pending = pending && err == nil
	}
}

// An Answer is a person's word on a request.
type Answer struct {
	Approve bool
	// Always leaves a grant for each effect that was asked about.
	Always bool
	Reason string
}

// Decide answers a pending request of one organization, or ("") of any. An
// answer is final, and nobody answers their own request.
func (s *Store) Decide(ctx context.Context, org, id string, by tool.Caller, answer Answer) (r Request, err error) {
	err = s.db.Change(ctx, func(tx *sql.Tx) error {
		if r, err = get(ctx, tx, org, id); err != nil {
			return err
		}
		if r.Status != Pending {
			return tool.Errorf(tool.CodeConflict, "request %s is already %s", id, r.Status).WithHint("A repeat of the call makes a new one.")
		}
		if answer.Approve && by.Remote && by.Org == r.Caller.Org && by.Agent == r.Caller.Agent {
			return tool.Errorf(tool.CodeDenied, "%s made this request, and cannot approve it", by.Agent).
				WithHint("Use another approver's token, or run: toolrail approve %s", id)
		}
		r.Status, r.Decision = Denied, Decision{by.Agent, time.Now(), answer.Reason}
		if r.Expires = r.At.Add(s.ttl); answer.Approve {
			r.Status = Approved
		}
		if answer.Approve && answer.Always {
			if err := s.grant(ctx, tx, &r); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `UPDATE approvals SET status = $1, decided_by = $2, decided_at = $3, reason = $4, expires_at = $5
			WHERE id = $6`, r.Status, r.By, r.At.UnixMilli(), r.Reason, r.Expires.UnixMilli(), id)
		return err
	})
	return r, err
}
