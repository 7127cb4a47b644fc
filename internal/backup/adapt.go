package backup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"toolrail/internal/store"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
)

func openDatabase(path, mode string) (*sql.DB, error) {
	return store.OpenFile(path, url.Values{"mode": {mode}})
}

// standing returns, as a JSON list, what a query finds in the state that is
// being replaced. One that is missing or damaged vouches for nothing.
func standing(ctx context.Context, path, query string) string {
	db, err := openDatabase(path, "ro")
	if err != nil {
		return "[]"
	}
	defer db.Close()
	found, err := store.Column[string](ctx, db, query)
	if err != nil || found == nil {
		return "[]"
	}
	return string(wire.Encode(found))
}

// adapt checks the database that is staged in dir, and fits it for use there and now.
func (r *Restored) adapt(ctx context.Context, dir string, keepTokens bool) (err error) {
	db, err := openDatabase(filepath.Join(staging(dir), store.File), "rw")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var verdict string
	if err := db.QueryRowContext(ctx, `PRAGMA quick_check`).Scan(&verdict); err != nil || verdict != "ok" {
		return errors.Join(fmt.Errorf("it is damaged: %s", verdict), err)
	}
	work := workspace.Canonical(places(dir)["work"]) + string(filepath.Separator)
	if _, err := db.ExecContext(ctx, `UPDATE wihs SET body = json_set(body, '$.root', $1 || id)`, work); err != nil {
		return err
	}
	return r.disarm(ctx, db, filepath.Join(dir, store.File), keepTokens)
}

// disarm ends every right that may have been spent or revoked since the
// backup. Only the former database can say that one was not.
func (r *Restored) disarm(ctx context.Context, db *sql.DB, former string, keepTokens bool) (err error) {
	change := func(query string, args ...any) (n int64) {
		var result sql.Result
		if err == nil {
			result, err = db.ExecContext(ctx, query, args...)
		}
		if err == nil {
			n, err = result.RowsAffected()
		}
		return n
	}
	now := time.Now().UnixMilli()
	change(`UPDATE approvals SET status = 'expired', expires_at = MIN(expires_at, $1) WHERE status IN ('pending', 'approved')`, now)
	change(`DELETE FROM sessions`)
	change(`UPDATE tokens SET revoked_at = $1 WHERE revoked_at = 0 AND digest IN (SELECT value FROM json_each($2))`,
		now, standing(ctx, former, `SELECT digest FROM tokens WHERE revoked_at != 0`))
	if !keepTokens {
		r.Tokens = change(`UPDATE tokens SET revoked_at = $1 WHERE revoked_at = 0 AND digest NOT IN (SELECT value FROM json_each($2))`,
			now, standing(ctx, former, `SELECT digest FROM tokens`))
	}
	r.Grants = change(`DELETE FROM grants WHERE id NOT IN (SELECT value FROM json_each($1))`, standing(ctx, former, `SELECT id FROM grants`))
	return err
}
