package wih

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/store"
	"toolrail/internal/wih/tree"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

const unitTables = `CREATE TABLE wihs (
	id         TEXT PRIMARY KEY,
	org        TEXT NOT NULL,
	status     TEXT NOT NULL,
	changed_at BIGINT NOT NULL,
	body       TEXT NOT NULL
);
CREATE INDEX wihs_by_status ON wihs (status);
CREATE TABLE active_wihs (holder TEXT PRIMARY KEY, wih TEXT NOT NULL REFERENCES wihs ON DELETE CASCADE)`

const (
	maxOpen = 50
	// keep is how long a WIH that has ended can be shown and rolled back.
	keep = 30 * 24 * time.Hour
)

// A Status is where a WIH stands.
type Status string

// The statuses. The last two hold only while the project is being written.
const (
	Opened     Status = "open"
	Passed     Status = "pass"
	Abandoned  Status = "abandoned"
	Landed     Status = "landed"
	RolledBack Status = "rolled_back"
	landing    Status = "landing"
	undoing    Status = "rolling_back"
)

// A Unit is an explicit WIH. All but its status is fixed when it is opened.
type Unit struct {
	ID      string    `json:"wih_id"`
	Status  Status    `json:"status"`
	Title   string    `json:"title"`
	Org     string    `json:"org"`
	Agent   string    `json:"agent"`
	Project string    `json:"project"`
	Root    string    `json:"root"`
	Globs   []string  `json:"write_globs,omitempty"`
	Tools   []string  `json:"tools,omitempty"`
	Task    string    `json:"task_id,omitempty"`
	Checks  []string  `json:"checks,omitempty"`
	Created time.Time `json:"created_at"`
}

// records is the folder with a WIH's base, frozen changes and journal, which no tool can reach.
func (s *Store) records(id string) string { return filepath.Join(s.db.Dir(), "wih", id) }

func (s *Store) base(u *Unit) tree.Base { return tree.Base(s.records(u.ID)) }

// here refuses a WIH whose files this process does not have, as when replicas do not share a state directory.
func (s *Store) here(u *Unit) error {
	if _, err := os.Stat(s.records(u.ID)); err != nil {
		return tool.Errorf(tool.CodeUnavailable, "the files of %s are not on this machine", u.ID).
			WithHint("Replicas that serve WIHs must share their state directory. To work outside it meanwhile, use wih leave.")
	}
	return nil
}

// Create gives u an id, and a copy of what its opener may read of the project.
func (s *Store) Create(ctx context.Context, u *Unit, project tool.Files) error {
	if err := s.makeRoom(ctx, u.Org); err != nil {
		return err
	}
	u.ID, u.Status, u.Created = "wih_"+text.ID(12), Opened, time.Now().UTC().Truncate(time.Second)
	u.Root = filepath.Join(workspace.Canonical(s.db.Dir()+"-work"), u.ID) // Beside the state directory, which tools cannot enter.
	err := errors.Join(os.MkdirAll(u.Root, 0o700), os.MkdirAll(s.records(u.ID), 0o700))
	if err == nil {
		err = tree.Copy(ctx, project, u.Root, s.base(u))
	}
	if err == nil {
		err = s.change(ctx, `INSERT INTO wihs VALUES ($1, $2, $3, $4, $5)`, u.ID, u.Org, u.Status, time.Now().UnixMilli(), store.JSON{V: u})
	}
	if err != nil {
		s.discard(u)
	}
	return err
}

func (s *Store) change(ctx context.Context, statement string, args ...any) error {
	return s.db.Change(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

func (s *Store) discard(u *Unit) {
	for _, dir := range []string{u.Root, u.trial(), s.records(u.ID)} {
		_ = workspace.RemoveAll(dir) // What is left does no harm.
	}
}

// makeRoom forgets what ended long ago. Work that has not ended is never thrown away, so it is capped.
func (s *Store) makeRoom(ctx context.Context, org string) error {
	old, err := s.where(ctx, `status IN ('abandoned', 'landed', 'rolled_back') AND changed_at < $1`, time.Now().Add(-keep).UnixMilli())
	for _, u := range old {
		s.discard(u)
		err = cmp.Or(err, s.change(ctx, `DELETE FROM wihs WHERE id = $1`, u.ID))
	}
	return cmp.Or(err, s.checkRoom(ctx, org))
}

func (s *Store) checkRoom(ctx context.Context, org string) error {
	open, err := s.where(ctx, `status IN ('open', 'pass') AND org = $1`, org)
	if len(open) >= maxOpen {
		return tool.Errorf(tool.CodeTooLarge, "%d WIHs are open or waiting to land", maxOpen).WithHint("Land some, or close them with abandon.")
	}
	return err
}

func (s *Store) where(ctx context.Context, condition string, args ...any) ([]*Unit, error) {
	return store.All(ctx, s.db, func(rows *sql.Rows, u **Unit) error {
		*u = new(Unit)
		return rows.Scan(store.JSON{V: *u}, &(*u).Status)
	}, `SELECT body, status FROM wihs WHERE `+condition+` ORDER BY changed_at DESC LIMIT 500`, args...)
}

// List returns an organization's WIHs, or with "" everybody's, from the last changed.
func (s *Store) List(ctx context.Context, org string) ([]*Unit, error) {
	return s.where(ctx, `$1 IN ('', org)`, org)
}

// Find returns a WIH of an organization, or with "" of any.
func (s *Store) Find(ctx context.Context, org, id string) (*Unit, error) {
	found, err := s.where(ctx, `id = $1 AND $2 IN ('', org)`, id, org)
	if len(found) == 0 {
		return nil, cmp.Or(err, error(errUnknown(id)))
	}
	return found[0], nil
}

func errUnknown(id string) *tool.Error {
	return tool.Errorf(tool.CodeNotFound, "you have no WIH %q in this project", id).WithHint("List yours with wih list.")
}

// OwnedBy reports whether the caller opened the WIH, in the project that it is in now.
func (u *Unit) OwnedBy(c tool.Caller) bool {
	return u.Org == c.Org && u.Agent == c.Agent && (c.Workspace == u.Project || c.Workspace == u.Root)
}

// Own returns one of the caller's WIHs: that of an id, or with "" the one that it is in.
func (s *Store) Own(ctx context.Context, c tool.Caller, id string) (*Unit, error) {
	current, err := s.Current(ctx, c)
	switch id = cmp.Or(id, current); {
	case err != nil:
		return nil, err
	case id == "":
		return nil, tool.Errorf(tool.CodeInvalidArguments, "wih_id is required, since you are in no WIH").WithHint("List yours with wih list.")
	case Confined(c) && id != c.WIH:
		return nil, tool.Errorf(tool.CodeDenied, "you are confined to %s", c.WIH)
	}
	u, err := s.Find(ctx, c.Org, id)
	if err == nil && !u.OwnedBy(c) {
		return nil, errUnknown(id)
	}
	return u, err
}

// Move changes a WIH's status, if it is one of from. Nobody stays in one that is no longer open.
func (s *Store) Move(ctx context.Context, u *Unit, to Status, from ...Status) error {
	return s.db.Change(ctx, func(tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, `SELECT status FROM wihs WHERE id = $1`, u.ID).Scan(&u.Status); err != nil {
			return err
		}
		if !slices.Contains(from, u.Status) {
			return errStatus(u, from[0])
		}
		u.Status = to
		_, err := tx.ExecContext(ctx, `UPDATE wihs SET status = $1, changed_at = $2 WHERE id = $3`, to, time.Now().UnixMilli(), u.ID)
		if err == nil && to != Opened {
			_, err = tx.ExecContext(ctx, `DELETE FROM active_wihs WHERE wih = $1`, u.ID)
		}
		return err
	})
}

func errStatus(u *Unit, want Status) *tool.Error {
	return tool.Errorf(tool.CodeConflict, "the status of %s is %s, not %s", u.ID, u.Status, want).
		WithHint("A WIH is open, passes by wih close, lands by autoland, and can then be rolled back.")
}
