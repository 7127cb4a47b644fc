package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	embedded "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"toolrail/tool"
)

// File is the SQLite database in a state directory.
const File = "toolrail.db"

// sqlite keeps its mark and its keys in files beside the database.
type sqlite struct {
	db      *sql.DB
	dir     string
	changes *mark
}

// OpenFile opens a SQLite file with some of the driver's parameters.
func OpenFile(path string, parameters url.Values) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: parameters.Encode()}
	return sql.Open("sqlite", dsn.String())
}

func openSQLite(ctx context.Context, dir string) (*sql.DB, engine, error) {
	changes, err := openMark(filepath.Join(dir, "changes"))
	if err != nil {
		return nil, nil, fmt.Errorf("opening the state directory: %w", err)
	}
	s, path := &sqlite{dir: dir, changes: changes}, filepath.Join(dir, File)
	if err := s.connect(ctx, path); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("opening %s: %w", path, full(err)), s.close())
	}
	return s.db, s, nil
}

func (s *sqlite) connect(ctx context.Context, path string) (err error) {
	// SQLite does not wait for a rival while it switches a new file to WAL.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	// Made here so that it, and the files SQLite keeps beside it, are private.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	}
	s.db, err = OpenFile(path, url.Values{
		"_pragma": {"busy_timeout(20000)", "page_size(8192)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(1)"},
		"_txlock": {"immediate"},
	})
	if err != nil {
		return err
	}
	s.db.SetMaxIdleConns(8)
	if _, err := s.db.ExecContext(ctx, migrationsTable); err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// full names the cause of the errors that a full disk gives.
func full(err error) error {
	if e, ok := errors.AsType[*embedded.Error](err); ok && (e.Code() == codes.SQLITE_FULL || e.Code() == codes.SQLITE_IOERR_SHMSIZE) {
		return tool.Errorf(tool.CodeUnavailable, "%w", err).WithHint("The state directory's disk is full. Make room, then try again.")
	}
	return err
}

func (s *sqlite) begin(ctx context.Context, _ string) (*sql.Tx, error) { return s.db.BeginTx(ctx, nil) }
func (s *sqlite) note(context.Context, *sql.Tx) error                  { return nil }
func (s *sqlite) announce() error                                      { return s.changes.renew() }
func (s *sqlite) mark(context.Context) (uint64, error)                 { return s.changes.read(), nil }
func (s *sqlite) define(step string) string                            { return step }
func (s *sqlite) key(_ context.Context, name string) ([]byte, error)   { return fileKey(s.dir, name) }
func (s *sqlite) close() error                                         { return s.changes.file.Close() }
