package store

import (
	"context"
	"database/sql"
	"fmt"
)

const migrationsTable = `CREATE TABLE IF NOT EXISTS migrations (feature TEXT PRIMARY KEY, version INTEGER NOT NULL)`

func versions(ctx context.Context, q Querier) (map[string]int, error) {
	applied := map[string]int{}
	return applied, Each(ctx, q, func(rows *sql.Rows) error {
		var feature string
		var version int
		err := rows.Scan(&feature, &version)
		applied[feature] = version
		return err
	}, `SELECT feature, version FROM migrations`)
}

// New reports whether the database held nothing when it was opened.
func (db *DB) New() bool { return len(db.applied) == 0 }

// Migrate runs those of a feature's steps that the database has not seen, all
// or none. A released step is never edited: a change is a new step at the end.
func (db *DB) Migrate(ctx context.Context, feature string, steps ...string) error {
	if db.applied[feature] == len(steps) {
		return nil
	}
	err := db.Tx(ctx, func(tx *sql.Tx) error {
		var done int
		err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM migrations WHERE feature = $1`, feature).Scan(&done)
		if err != nil {
			return err
		}
		if done > len(steps) {
			return fmt.Errorf("%s was written by a newer Toolrail; upgrade this one", db.Either(db.dir, "the database"))
		}
		for _, step := range steps[done:] {
			if _, err := tx.ExecContext(ctx, db.engine.define(step)); err != nil {
				return err
			}
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO migrations VALUES ($1, $2)
			ON CONFLICT (feature) DO UPDATE SET version = excluded.version`, feature, len(steps))
		return err
	})
	if err != nil {
		return fmt.Errorf("migrating the %s tables: %w", feature, err)
	}
	return nil
}
