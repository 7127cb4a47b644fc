// Package store opens the database that Toolrail's processes share, migrates it
// and runs transactions. The database is SQLite, in the state directory, or
// PostgreSQL.
//
// Each feature owns its SQL, one text for both, with $1 placeholders and times as
// Unix milliseconds. For that, PostgreSQL is made to behave as SQLite does: write
// transactions take turns, integers have 64 bits, booleans are integers, and
// text holds any bytes and sorts by them.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// InUse is a file of the state directory. Each process that has the database open holds a shared lock on it.
const InUse = "in-use.lock"

// DB is the shared database, and this process's state directory.
type DB struct {
	*sql.DB
	engine   engine
	dir      string
	using    *flock.Flock
	lane     string
	writing  *sync.Mutex // Queues this process's transactions, which would otherwise poll, or hold a connection each.
	applied  map[string]int
	prepared *prepared
}

// An engine is what differs between the databases.
type engine interface {
	// begin starts a transaction that is the only writer of a lane.
	begin(ctx context.Context, lane string) (*sql.Tx, error)
	// A change calls note before it commits, and announce after. From then on, mark differs in every process.
	note(ctx context.Context, tx *sql.Tx) error
	announce() error
	mark(ctx context.Context) (uint64, error)
	// define returns a migration's step in the database's own types.
	define(step string) string
	key(ctx context.Context, name string) ([]byte, error)
	close() error
}

// Open opens the SQLite database in a state directory, making both if need be.
func Open(ctx context.Context, dir string) (*DB, error) { return OpenOn(ctx, dir, Server{}) }

// OpenOn is [Open] for the database on a PostgreSQL server, if one is named.
func OpenOn(ctx context.Context, dir string, server Server) (*DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the state directory: %w", err)
	}
	using := flock.New(filepath.Join(dir, InUse))
	if err := using.RLock(); err != nil {
		return nil, fmt.Errorf("opening the state directory: %w", err)
	}
	db, err := connect(ctx, dir, server.orTestServer(dir))
	if err != nil {
		return nil, errors.Join(err, using.Close())
	}
	db.using = using
	return db, nil
}

func connect(ctx context.Context, dir string, server Server) (db *DB, err error) {
	db = &DB{dir: dir, writing: new(sync.Mutex)}
	if server.URL == "" {
		db.DB, db.engine, err = openSQLite(ctx, dir)
		db.prepared = &prepared{byText: map[string]*sql.Stmt{}}
	} else {
		db.DB, db.engine, err = openPostgres(ctx, dir, server)
	}
	if err != nil {
		return nil, err
	}
	if db.applied, err = versions(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database: %w", err), db.Close())
	}
	return db, nil
}

// Dir returns the state directory.
func (db *DB) Dir() string { return db.dir }

// Postgres reports whether the database is PostgreSQL.
func (db *DB) Postgres() bool {
	_, is := db.engine.(*postgres)
	return is
}

// Either picks the text for this database, where one text cannot serve both.
func (db *DB) Either(sqlite, postgres string) string {
	if db.Postgres() {
		return postgres
	}
	return sqlite
}

// Lane returns the database for a busy feature whose tables no other writes. On
// PostgreSQL its transactions take turns only with each other.
func (db *DB) Lane(name string) *DB {
	if !db.Postgres() {
		return db
	}
	lane := *db
	lane.lane, lane.writing = name, new(sync.Mutex)
	return &lane
}

// Key returns a random key, made on first use, that a copy of the database does not give away.
func (db *DB) Key(name string) ([]byte, error) { return db.engine.key(context.Background(), name) }

// Close closes the database.
func (db *DB) Close() error {
	err := errors.Join(db.engine.close(), db.DB.Close())
	if db.using != nil {
		err = errors.Join(err, db.using.Close())
	}
	return err
}

// Tx runs fn in a write transaction, and commits if it returns nil.
func (db *DB) Tx(ctx context.Context, fn func(*sql.Tx) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	tx, err := db.engine.begin(ctx, db.lane)
	if err != nil {
		return fmt.Errorf("starting a transaction: %w", full(err))
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	if err := fn(tx); err != nil {
		return full(err)
	}
	return full(undecided(tx.Commit()))
}
