package rate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"toolrail/internal/store"
	"toolrail/internal/wire"
)

// A folder keeps each caller's times in one small locked file, beside SQLite.
type folder string

func (dir folder) update(_ context.Context, caller string, change func(map[string]int64, int64) error) error {
	path := filepath.Join(string(dir), caller)
	lock := flock.New(path + ".lock")
	err := lock.Lock()
	if errors.Is(err, os.ErrNotExist) {
		err = errors.Join(os.MkdirAll(string(dir), 0o700), lock.Lock())
	}
	if err != nil {
		return fmt.Errorf("counting the call: %w", err)
	}
	defer lock.Close()
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("counting the call: %w", err)
	}
	defer f.Close()
	old, _ := io.ReadAll(f)
	full := map[string]int64{}
	_ = wire.Decode(old, &full) // New or torn, it starts with full buckets.
	if err := change(full, time.Now().UnixNano()); err != nil {
		return err
	}
	// Padded over the old text, because truncating makes some file systems flush.
	_, err = f.WriteAt(fmt.Appendf(nil, "%-*s", len(old), []byte(wire.Encode(full))), 0)
	return err
}

const table = `CREATE UNLOGGED TABLE rates (caller TEXT PRIMARY KEY, times TEXT NOT NULL)`

// rows keeps each caller's times in a row of PostgreSQL, by the server's clock.
type rows struct{ db *store.DB }

func (r rows) update(ctx context.Context, caller string, change func(map[string]int64, int64) error) error {
	ctx, cancel := store.Patiently(ctx)
	defer cancel()
	tx, err := r.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	var full map[string]int64
	var now int64
	// The timeout frees the row from a replica that has vanished.
	err = tx.QueryRowContext(ctx, `INSERT INTO rates VALUES ($1, '{}') ON CONFLICT (caller) DO UPDATE SET times = rates.times
		RETURNING times, `+store.Now+`, set_config('idle_in_transaction_session_timeout', '2s', true)`, caller).Scan(store.JSON{V: &full}, &now, new(string))
	if err == nil {
		err = change(full, time.UnixMilli(now).UnixNano())
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE rates SET times = $2 WHERE caller = $1`, caller, store.JSON{V: full})
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}
