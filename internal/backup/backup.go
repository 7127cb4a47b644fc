// Package backup takes snapshots of a state directory that is in use, and restores them.
//
// A backup is a gzipped tar, in an age envelope if it is encrypted. Its first
// entry is the database, and the rest are under state/ and work/.
package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"toolrail/internal/conf"
	"toolrail/internal/store"
	"toolrail/tool"
)

const (
	// folder holds, in the state directory and so out of agents' reach, the backups and what a restore replaced.
	folder      = "backups"
	defaultKeep = 10
	stamp       = "20060102T150405.000Z"
)

// places returns the folders that are backed up, by their names in the archive.
func places(state string) map[string]string {
	return map[string]string{"state": state, "work": state + "-work"}
}

// Config is the backup section.
type Config struct {
	// Recipients lists age public keys to encrypt to. Passphrase is the other way to encrypt.
	Recipients []string `yaml:"recipients"`
	Passphrase string   `yaml:"passphrase"`
	// Keep is how many backups stay. Default 10.
	Keep int `yaml:"keep"`
}

// Check finds the faults in the section.
func (c Config) Check() error {
	if c.Keep < 0 {
		return conf.Errorf("backup.keep", "must be positive")
	}
	if c.Passphrase != "" && len(c.Recipients) > 0 {
		return conf.Errorf("backup.passphrase", "cannot be used with recipients; choose one")
	}
	if _, err := c.recipients(); err != nil {
		return conf.Errorf("backup.recipients", "each must be a public key from `age-keygen -pq`, starting with age1pq1")
	}
	return nil
}

func (c Config) recipients() ([]age.Recipient, error) {
	if len(c.Recipients) == 0 {
		return nil, nil
	}
	return age.ParsePostQuantumRecipients(strings.NewReader(strings.Join(c.Recipients, "\n")))
}

// ErrPostgres is the answer where the state is not all in the state directory.
var ErrPostgres = tool.Errorf(tool.CodeUnavailable, "the state is on PostgreSQL, which Toolrail neither backs up nor restores").
	WithHint("Use pg_dump, and keep the cluster key with it.")

// A Maker takes backups.
type Maker struct {
	Config Config
	DB     *store.DB
	// Flush brings the audit's journals into the database.
	Flush  func(context.Context) error
	Expand func(ctx context.Context, name, setting string) (string, error)
}

// Info describes a backup.
type Info struct {
	Path      string    `json:"path"`
	Bytes     int64     `json:"bytes"`
	Taken     time.Time `json:"taken_at"`
	Encrypted bool      `json:"encrypted"`
}

func (m *Maker) dir() string { return filepath.Join(m.DB.Dir(), folder) }

// List returns the backups, from the oldest.
func (m *Maker) List() (all []Info, err error) {
	entries, err := os.ReadDir(m.dir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		name, encrypted := strings.CutSuffix(e.Name(), ".age")
		taken, foreign := time.Parse("toolrail-"+stamp+".tgz", name)
		if info, gone := e.Info(); foreign == nil && gone == nil {
			all = append(all, Info{filepath.Join(m.dir(), e.Name()), info.Size(), taken, encrypted})
		}
	}
	return all, err
}

// Create takes a backup while every process carries on, and then drops the oldest.
func (m *Maker) Create(ctx context.Context) (Info, error) {
	if m.DB.Postgres() {
		return Info{}, ErrPostgres
	}
	recipients, err := m.recipients(ctx)
	if err = cmp.Or(err, os.MkdirAll(m.dir(), 0o700), m.Flush(ctx)); err != nil {
		return Info{}, err
	}
	scratch, err := os.MkdirTemp(m.dir(), "taking-")
	if err != nil {
		return Info{}, err
	}
	defer os.RemoveAll(scratch)
	made := Info{Taken: time.Now().UTC().Truncate(time.Millisecond), Encrypted: recipients != nil}
	if made.Path = filepath.Join(m.dir(), "toolrail-"+made.Taken.Format(stamp)+".tgz"); made.Encrypted {
		made.Path += ".age"
	}
	snapshot, draft := filepath.Join(scratch, store.File), filepath.Join(scratch, "draft")
	if err := m.snapshot(ctx, snapshot); err != nil {
		return Info{}, fmt.Errorf("copying the database: %w", err)
	}
	if made.Bytes, err = m.write(ctx, draft, snapshot, recipients); err != nil {
		return Info{}, fmt.Errorf("writing the backup: %w", err)
	}
	if err := os.Rename(draft, made.Path); err != nil {
		return Info{}, err
	}
	all, err := m.List()
	for _, old := range all[:max(len(all)-cmp.Or(m.Config.Keep, defaultKeep), 0)] {
		if old.Path != made.Path { // The clock may have been set back.
			err = errors.Join(err, os.RemoveAll(old.Path))
		}
	}
	return made, err
}

// snapshot copies the database at a moment when no WIH is landing. A restored
// Toolrail would take such a landing for a crashed one, and undo it in the project.
func (m *Maker) snapshot(ctx context.Context, path string) error {
	for range 5 {
		if _, err := m.DB.ExecContext(ctx, `VACUUM INTO $1`, path); err != nil {
			return err
		}
		db, err := openDatabase(path, "ro")
		if err != nil {
			return err
		}
		var landing bool
		err = db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM wihs WHERE status IN ('landing', 'rolling_back'))`).Scan(&landing)
		if err = errors.Join(err, db.Close()); err != nil || !landing {
			return err
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		time.Sleep(300 * time.Millisecond)
	}
	return tool.Errorf(tool.CodeConflict, "a WIH is being landed").WithHint("Try again once it has.")
}

func (m *Maker) recipients(ctx context.Context) ([]age.Recipient, error) {
	if m.Config.Passphrase == "" {
		return m.Config.recipients()
	}
	passphrase, err := m.Expand(ctx, "passphrase", m.Config.Passphrase)
	if err != nil {
		return nil, fmt.Errorf("backup.passphrase: %w", err)
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

func (m *Maker) write(ctx context.Context, path, snapshot string, recipients []age.Recipient) (size int64, err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 1<<16)
	out, seal := io.Writer(buffered), func() error { return nil }
	if recipients != nil {
		sealed, err := age.Encrypt(buffered, recipients...)
		if err != nil {
			return 0, err
		}
		out, seal = sealed, sealed.Close
	}
	packed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // The level is valid.
	w := &writer{Writer: tar.NewWriter(packed), large: map[likeness][]written{}}
	if err := w.all(ctx, m.DB.Dir(), snapshot); err != nil {
		return 0, err
	}
	if err := errors.Join(w.Close(), packed.Close(), seal(), buffered.Flush(), file.Sync()); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}
