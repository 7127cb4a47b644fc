package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"toolrail/tool"
)

// A connector is pgx's, with values as SQLite has them and outages told as such.
type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	raw, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, outage(err)
	}
	return conn{raw.(*stdlib.Conn)}, nil
}

type conn struct{ *stdlib.Conn }

func (conn) CheckNamedValue(arg *driver.NamedValue) (err error) {
	arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	switch v := arg.Value.(type) {
	case string:
		arg.Value = escape(v)
	case bool:
		if arg.Value = int64(0); v {
			arg.Value = int64(1)
		}
	}
	return err
}

func (c conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.Conn.ExecContext(ctx, query, args)
	return result, classify(ctx, err)
}

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	found, err := c.Conn.QueryContext(ctx, query, args)
	return rows{found, ctx}, classify(ctx, err)
}

func (c conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	begun, err := c.Conn.BeginTx(ctx, opts)
	return transaction{begun, ctx}, classify(ctx, err)
}

// PrepareContext does nothing yet, since pgx prepares each text once for a connection.
func (c conn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return statement{conn: c, query: query}, nil
}

type statement struct {
	driver.Stmt // For the methods that take no context, which are never called.
	conn        conn
	query       string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

func (s statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

type transaction struct {
	driver.Tx
	ctx context.Context
}

func (t transaction) Commit() error { return classify(t.ctx, t.Tx.Commit()) }

type rows struct {
	driver.Rows
	ctx context.Context
}

func (r rows) Next(into []driver.Value) error {
	if err := r.Rows.Next(into); err == io.EOF { //nolint:errorlint // One that is wrapped is a cut connection.
		return err
	} else if err != nil {
		return classify(r.ctx, err)
	}
	for i, v := range into {
		if s, ok := v.(string); ok && strings.Contains(s, escapeMark) {
			into[i] = unescape(s)
		}
	}
	return nil
}

var errSilent = errors.New("the database did not answer")

// classify makes an outage of an error that says nothing about the statement.
func classify(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil && !errors.Is(context.Cause(ctx), errSilent) {
		return err
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes of connections, of resources and of an operator's doing; a standby; and our own timeouts.
		for _, prefix := range []string{"08", "53", "57P", "25006", "25P03", "55P03"} {
			if strings.HasPrefix(refusal.Code, prefix) {
				return outage(err)
			}
		}
		if refusal.Code == "42P05" || refusal.Code == "26000" { // A prepared statement is there already, or is gone.
			return fmt.Errorf("%w; behind a pooler, add default_query_exec_mode=cache_describe to the database URL's options", err)
		}
		return err
	}
	if _, network := errors.AsType[net.Error](err); network || ctx.Err() != nil || pgconn.SafeToRetry(err) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return outage(err)
	}
	return err
}

// An unreachable keeps the database's address and user out of what callers are told.
type unreachable struct{ cause error }

func (unreachable) Error() string   { return "the database is not available" }
func (u unreachable) Unwrap() error { return u.cause }

func outage(err error) error {
	return tool.Errorf(tool.CodeUnavailable, "%w", unreachable{Cause(err)}).WithHint("Try again shortly. Toolrail reconnects by itself.")
}

// undecided keeps a commit whose answer was lost from passing for one that failed.
func undecided(err error) error {
	if u, out := errors.AsType[unreachable](err); out {
		return tool.Errorf(tool.CodeUnavailable, "%w, and may have saved this before it went", u).WithHint("Check before you repeat it. Toolrail reconnects by itself.")
	}
	return err
}

// Cause returns what is behind an outage, for the operator's eyes, and any other error as it is.
func Cause(err error) error {
	if u, ok := errors.AsType[unreachable](err); ok {
		return u.cause
	}
	return err
}

// Notable reports whether a loop that polls should log an error. An outage is told once, by the replica.
func Notable(ctx context.Context, err error) bool {
	_, out := errors.AsType[unreachable](err)
	return err != nil && ctx.Err() == nil && !out
}
