package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"toolrail/tool"
)

// Alone keeps every other process out of a state directory, until it is released.
func Alone(dir string) (release func() error, err error) {
	lock := flock.New(filepath.Join(dir, InUse))
	if alone, err := lock.TryLock(); err != nil || !alone {
		return nil, cmp.Or(err, error(tool.Errorf(tool.CodeConflict, "a Toolrail is using %s", dir).WithHint("Stop serve, and the clients that run toolrail mcp.")))
	}
	return lock.Close, nil
}

// A Reindexer fills a feature's full-text index, which the two databases keep differently.
type Reindexer func(ctx context.Context, from, to *sql.Tx) error

// Move copies a state directory's SQLite database and keys over what a server
// holds, all or nothing, and counts the rows. Both must have been migrated.
func Move(ctx context.Context, dir string, server Server, reindexers ...Reindexer) (rows int64, err error) {
	release, err := Alone(dir)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, release()) }()
	source, err := connect(ctx, dir, Server{})
	if err != nil {
		return 0, err
	}
	defer source.Close()
	target, err := connect(ctx, dir, server)
	if err != nil {
		return 0, err
	}
	defer target.Close()
	err = source.Tx(ctx, func(from *sql.Tx) error {
		return target.Change(ctx, func(to *sql.Tx) (err error) {
			rows, err = copyTables(ctx, from, to)
			for _, reindex := range append(reindexers, target.copyKeys) {
				if err == nil {
					err = reindex(ctx, from, to)
				}
			}
			return err
		})
	})
	return rows, err
}

// copyTables goes in the order that the tables were made, which puts each after those that it refers to.
func copyTables(ctx context.Context, from, to *sql.Tx) (rows int64, err error) {
	tables, err := Column[string](ctx, from, `SELECT s.name FROM sqlite_schema s JOIN pragma_table_list l ON l.name = s.name
		WHERE l.type = 'table' AND s.name NOT LIKE 'sqlite%' AND s.name != 'migrations' ORDER BY s.rowid`)
	if err == nil {
		_, err = to.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0; TRUNCATE `+strings.Join(tables, ", ")+` CASCADE`)
	}
	if err != nil {
		return 0, err
	}
	for _, table := range tables {
		n, err := Copy(ctx, from, to, `SELECT * FROM `+table, table, nil)
		if rows += n; err != nil {
			return 0, fmt.Errorf("copying %s: %w", table, err)
		}
	}
	counters, err := Column[string](ctx, to, `SELECT format('SELECT setval(pg_get_serial_sequence(%1$L, %2$L), MAX(%2$I)) FROM %1$I', table_name, column_name)
		FROM information_schema.columns WHERE table_schema = current_schema() AND is_identity = 'YES'`)
	if err == nil {
		_, err = to.ExecContext(ctx, strings.Join(counters, ";"))
	}
	return rows, err
}

// Copy inserts into a table the rows of a query, each as adapt leaves it unless that is nil.
func Copy(ctx context.Context, from Querier, to *sql.Tx, query, table string, adapt func(row []any) ([]any, error)) (n int64, err error) {
	const batchValues, batchBytes = 2000, 4 << 20
	var values []any
	var tuples []string
	size := 0
	flush := func() (err error) {
		if len(tuples) > 0 {
			_, err = to.ExecContext(ctx, `INSERT INTO `+table+` VALUES `+strings.Join(tuples, ", "), values...)
		}
		values, tuples, size = values[:0], tuples[:0], 0
		return err
	}
	err = Each(ctx, from, func(rows *sql.Rows) error {
		row, err := scanAny(rows)
		if err == nil && adapt != nil {
			row, err = adapt(row)
		}
		places := make([]string, len(row))
		for i, v := range row {
			values = append(values, v)
			places[i], size = fmt.Sprint("$", len(values)), size+sizeOf(v)
		}
		if n, tuples = n+1, append(tuples, "("+strings.Join(places, ", ")+")"); err != nil || len(values) < batchValues && size < batchBytes {
			return err
		}
		return flush()
	}, query)
	if err != nil {
		return 0, err
	}
	return n, flush()
}

func scanAny(rows *sql.Rows) ([]any, error) {
	columns, err := rows.Columns()
	row, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		into[i] = &row[i]
	}
	err = cmp.Or(err, rows.Scan(into...))
	for i, v := range row {
		if blob, ok := v.([]byte); ok && blob == nil { // The driver's empty blob, which is not NULL.
			row[i] = []byte{}
		}
	}
	return row, err
}

func sizeOf(v any) int {
	text, _ := v.(string)
	blob, _ := v.([]byte)
	return len(text) + len(blob)
}

// copyKeys wraps the state directory's keys, and puts them in place of the server's.
func (db *DB) copyKeys(ctx context.Context, _, to *sql.Tx) error {
	files, err := os.ReadDir(db.dir)
	for _, file := range files {
		name, isKey := strings.CutSuffix(file.Name(), keySuffix)
		if !isKey {
			continue
		}
		key, err := fileKey(db.dir, name)
		if err == nil {
			_, err = to.ExecContext(ctx, `INSERT INTO keys VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2`,
				name, db.engine.(*postgres).wrap.Seal(nil, nil, key, []byte(name)))
		}
		if err != nil {
			return err
		}
	}
	return err
}
