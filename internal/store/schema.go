package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const ownTables = migrationsTable + `;
CREATE TABLE keys (name TEXT PRIMARY KEY, sealed BYTEA NOT NULL);
CREATE TABLE changes (mark BIGINT NOT NULL);
INSERT INTO changes VALUES (1)`

// A schema is where a connection to PostgreSQL makes its tables.
type schema struct {
	name, encoding string
	exists, ours   bool
	// table is one of those that it holds, not counting extensions'.
	table string
}

func lookAtSchema(ctx context.Context, row func(context.Context, string, ...any) *sql.Row) (s schema, err error) {
	err = row(ctx, `SELECT COALESCE(current_schema(), current_setting('search_path')), current_setting('server_encoding'), current_schema() IS NOT NULL,
		COUNT(*) FILTER (WHERE relname IN ('migrations', 'keys', 'changes')) = 3, COALESCE(MIN(relname::TEXT), '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = current_schema() AND relkind = 'r'
		AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')`).Scan(&s.name, &s.encoding, &s.exists, &s.ours, &s.table)
	if !s.exists { // The last of the path, which by default is public.
		last := strings.TrimSpace(s.name[strings.LastIndex(s.name, ",")+1:])
		if s.name = strings.Trim(last, `"`); s.name == last {
			s.name = strings.ToLower(last)
		}
	}
	return s, err
}

// setUp makes the store's own tables, and the schema if it is missing.
func (p *postgres) setUp(ctx context.Context) error {
	s, err := lookAtSchema(ctx, p.db.QueryRowContext)
	switch p.schema = s.name; {
	case err != nil || s.ours:
		return err
	case s.encoding != "UTF8":
		return fmt.Errorf("its encoding is %s; make one with: CREATE DATABASE NAME ENCODING 'UTF8' TEMPLATE template0", s.encoding)
	case s.table != "":
		return fmt.Errorf("the schema %s holds something else's tables, such as %s; give Toolrail its own by adding search_path=NAME to the URL's options", s.name, s.table)
	}
	err = p.makeTables(ctx)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "42501" {
		return fmt.Errorf("%s; Toolrail makes its own tables, so its role must own the database, or the schema that search_path names", refusal.Message)
	}
	return err
}

func (p *postgres) makeTables(ctx context.Context) error {
	tx, err := p.begin(ctx, "")
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	s, err := lookAtSchema(ctx, tx.QueryRowContext)
	if err == nil && !s.exists {
		if _, err = tx.ExecContext(ctx, `CREATE SCHEMA IF NOT EXISTS `+pgx.Identifier{s.name}.Sanitize()); err == nil {
			s, err = lookAtSchema(ctx, tx.QueryRowContext)
		}
	}
	if err != nil || s.ours { // Made by a rival.
		return err
	}
	if _, err := tx.ExecContext(ctx, p.define(ownTables)); err != nil {
		return err
	}
	return tx.Commit()
}
