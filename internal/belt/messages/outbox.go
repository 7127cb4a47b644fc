// Package messages sends an agent's words to the channels that an operator has set up.
package messages

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"toolrail/internal/notify"
	"toolrail/internal/store"
)

// A row is one part of a message. Those of a channel go in order. Whoever takes one moves its time past the attempt's end, so no other does.
const table = `CREATE TABLE outbox (
	seq      INTEGER PRIMARY KEY,
	id       TEXT NOT NULL,
	org      TEXT NOT NULL,
	channel  TEXT NOT NULL,
	status   TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	next     BIGINT NOT NULL,
	created  BIGINT NOT NULL,
	error    TEXT NOT NULL,
	body     TEXT NOT NULL
);
CREATE INDEX outbox_queued ON outbox (org, channel, seq) WHERE status = 'queued';
CREATE INDEX outbox_by_id ON outbox (id);
CREATE INDEX outbox_by_age ON outbox (created)`

const (
	maxQueued = 1000
	// A message is tried for a day, and its outcome kept for a week.
	giveUp = 24 * time.Hour
	keep   = 7 * 24 * time.Hour
)

// A Channel is a named target.
type Channel struct {
	notify.Target `yaml:",inline"`
	// Org is whose agents may use it; default unless set.
	Org string `yaml:"org"`
}

// An Outbox stores messages until they are delivered.
type Outbox struct {
	DB       *store.DB
	Channels map[string]Channel
	// Expand fills in a reference to one of an organization's secrets.
	Expand func(org string) notify.Expand
	// Redact takes known secrets out of a text.
	Redact func(org, s string) string
	Log    *slog.Logger
}

// Migrate makes the table.
func (o *Outbox) Migrate(ctx context.Context) error { return o.DB.Migrate(ctx, "messages", table) }

// Serve delivers what is queued, until ctx ends.
func (o *Outbox) Serve(ctx context.Context, name string) {
	for {
		if err := o.drain(ctx, name); store.Notable(ctx, err) {
			o.Log.Warn("the outbox could not be read", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// drain sends a channel's parts until one has to wait.
func (o *Outbox) drain(ctx context.Context, name string) error {
	channel := o.Channels[name]
	for ctx.Err() == nil {
		var seq, next, created int64
		var attempts int
		var m notify.Message
		err := o.DB.QueryRowContext(ctx, `SELECT seq, next, created, attempts, body FROM outbox WHERE org = $1 AND channel = $2 AND status = 'queued' ORDER BY seq LIMIT 1`,
			channel.Org, name).Scan(&seq, &next, &created, &attempts, store.JSON{V: &m})
		if errors.Is(err, sql.ErrNoRows) || next > time.Now().UnixMilli() {
			return nil
		} else if err != nil {
			return err
		}
		taken, err := store.Changed(o.DB.ExecContext(ctx, `UPDATE outbox SET next = $1, attempts = attempts + 1 WHERE seq = $2 AND attempts = $3 AND status = 'queued'`,
			time.Now().Add(2*notify.Attempt).UnixMilli(), seq, attempts))
		if !taken {
			return err
		}
		whole := context.WithoutCancel(ctx) // An attempt that is cut short may have arrived, and would be repeated.
		target, err := channel.Expanded(whole, o.Expand(channel.Org))
		if time.Since(time.UnixMilli(created)) > giveUp {
			err = errors.New("it could not be delivered within a day")
		} else if err == nil {
			err = target.Send(whole, m)
		}
		if err := o.settle(whole, name, seq, m.ID, attempts, err); err != nil {
			return err
		}
	}
	return nil
}

func (o *Outbox) settle(ctx context.Context, name string, seq int64, id string, attempts int, failure error) (err error) {
	if failure == nil {
		_, err = o.DB.ExecContext(ctx, `UPDATE outbox SET status = 'sent', error = '', body = '{}' WHERE seq = $1`, seq)
		return err
	}
	why := o.Redact(o.Channels[name].Org, failure.Error())
	if passing, retry := errors.AsType[notify.Passing](failure); retry {
		wait := max(passing.Wait, min(time.Second<<min(attempts, 12), 15*time.Minute))
		_, err = o.DB.ExecContext(ctx, `UPDATE outbox SET next = $1, error = $2 WHERE seq = $3`, time.Now().Add(wait).UnixMilli(), why, seq)
		return err
	}
	o.Log.Warn("a message was not delivered", "channel", name, "message", id, "error", why)
	_, err = o.DB.ExecContext(ctx, `UPDATE outbox SET status = 'failed', error = $1 WHERE id = $2 AND channel = $3 AND status = 'queued'`, why, id, name)
	return err
}
