package store

import (
	"cmp"
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Now is PostgreSQL's clock in Unix milliseconds. It is the one clock that all replicas agree on.
const Now = `(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::BIGINT`

const (
	// connections bounds one process's. PostgreSQL allows 100 in all unless told otherwise.
	connections = 16
	// markLease is how long a process trusts the mark that it read, and so how long a
	// change waits before it is acknowledged. No message has to arrive for that to hold.
	markLease = 20 * time.Millisecond
	// patience is how long the database may take over something small.
	patience = 5 * time.Second
)

// A Server is a PostgreSQL database.
type Server struct {
	URL string
	// Key wraps the keys that the database holds. If it is empty, one is made in the state directory.
	Key string
}

// TestServer is set by the linker, to run the tests of every package on PostgreSQL.
var TestServer string

// orTestServer gives each state directory a schema of its own on the test server, if there is one.
func (s Server) orTestServer(dir string) Server {
	if s.URL == "" && TestServer != "" {
		s.URL = fmt.Sprintf("%s&search_path=test_%.12x", TestServer, sha256.Sum256([]byte(dir)))
	}
	return s
}

type postgres struct {
	db     *sql.DB
	schema string
	wrap   cipher.AEAD

	mu          sync.Mutex
	last        uint64
	failure     error
	trustedTill time.Time
}

const ownTables = migrationsTable + `;
CREATE TABLE keys (name TEXT PRIMARY KEY, sealed BYTEA NOT NULL);
CREATE TABLE changes (mark BIGINT NOT NULL);
INSERT INTO changes VALUES (1)`

func openPostgres(ctx context.Context, dir string, server Server) (*sql.DB, engine, error) {
	cfg, err := pgx.ParseConfig(server.URL)
	if err != nil { // Its message may hold the password.
		return nil, nil, errors.New("database is not a URL such as postgres://USER:PASSWORD@HOST/NAME; check its options, and write an @, :, / or % in the password as %40, %3A, %2F or %25")
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, patience)
	cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "toolrail")
	watch(&cfg.Config)
	p := new(postgres)
	if p.wrap, err = clusterCipher(dir, server.Key); err != nil {
		return nil, nil, err
	}
	p.db = sql.OpenDB(connector{stdlib.GetConnector(*cfg)})
	p.db.SetMaxOpenConns(connections)
	p.db.SetMaxIdleConns(connections)
	p.db.SetConnMaxIdleTime(time.Minute)
	if err := p.setUp(ctx, cfg.RuntimeParams["search_path"]); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("opening the database: %w", Cause(err)), p.db.Close())
	}
	return p.db, p, nil
}

// setUp makes the store's own tables, and the schema if the URL names one that is missing.
func (p *postgres) setUp(ctx context.Context, searchPath string) error {
	const look = `SELECT COALESCE(current_schema(), ''), current_setting('server_encoding'),
		EXISTS (SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'changes')`
	var encoding string
	var made bool
	if err := p.db.QueryRowContext(ctx, look).Scan(&p.schema, &encoding, &made); err != nil || made {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; make one with: CREATE DATABASE NAME ENCODING 'UTF8' TEMPLATE template0", encoding)
	}
	missing := p.schema == ""
	if missing {
		p.schema = cmp.Or(strings.ToLower(searchPath), "public")
	}
	tx, err := p.begin(ctx, "")
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	if missing {
		if _, err := tx.ExecContext(ctx, `CREATE SCHEMA IF NOT EXISTS `+pgx.Identifier{p.schema}.Sanitize()); err != nil {
			return err
		}
	}
	if err := tx.QueryRowContext(ctx, look).Scan(&p.schema, &encoding, &made); err != nil || made { // By a rival.
		return err
	}
	if _, err := tx.ExecContext(ctx, p.define(ownTables)); err != nil {
		return err
	}
	return tx.Commit()
}

// begin takes a lock that stands for the lane. The timeouts free it from a replica
// that has vanished, and free a caller from one that is stuck.
func (p *postgres) begin(ctx context.Context, lane string) (*sql.Tx, error) {
	tx, err := p.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	name := sha256.Sum256([]byte("toolrail " + p.schema + " " + lane))
	_, err = tx.ExecContext(ctx, `SELECT set_config('idle_in_transaction_session_timeout', '10s', true), set_config('lock_timeout', '20s', true),
		pg_advisory_xact_lock($1)`, int64(binary.BigEndian.Uint64(name[:])>>1))
	if err != nil {
		_ = tx.Rollback() // The first failure says why.
		return nil, err
	}
	return tx, nil
}

func (p *postgres) note(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE changes SET mark = mark + 1`)
	return err
}

func (p *postgres) announce() error {
	time.Sleep(markLease)
	return nil
}

func (p *postgres) mark(ctx context.Context) (uint64, error) {
	asked := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if asked.Before(p.trustedTill) {
		return p.last, p.failure
	}
	ctx, cancel := Patiently(ctx)
	defer cancel()
	p.trustedTill = time.Now().Add(markLease) // From before the read, which may see any moment after.
	if p.failure = p.db.QueryRowContext(ctx, `SELECT mark FROM changes`).Scan(&p.last); p.failure != nil {
		p.failure, p.trustedTill = outage(p.failure), time.Now().Add(markLease) // Those who queued meanwhile fail at once.
	}
	return p.last, p.failure
}

var postgresTypes = sync.OnceValue(func() *strings.Replacer {
	const counter = ` BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY`
	return strings.NewReplacer(` INTEGER PRIMARY KEY AUTOINCREMENT`, counter, ` INTEGER PRIMARY KEY`, counter,
		` INTEGER`, ` BIGINT`, ` BOOLEAN`, ` BIGINT`, ` TEXT`, ` TEXT COLLATE "C"`)
})

func (p *postgres) define(step string) string { return postgresTypes().Replace(step) }

func (p *postgres) close() error { return nil }

// LocalIP returns the address from which this machine reaches PostgreSQL, or nil.
func (db *DB) LocalIP(ctx context.Context) (ip net.IP) {
	c, err := db.Conn(ctx)
	if err != nil {
		return nil
	}
	defer c.Close()
	_ = c.Raw(func(raw any) error {
		if c, ok := raw.(conn); ok {
			if at, ok := c.Conn.Conn().PgConn().Conn().LocalAddr().(*net.TCPAddr); ok {
				ip = at.IP
			}
		}
		return nil
	})
	return ip
}
