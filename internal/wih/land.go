package wih

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"toolrail/internal/workspace"

	"github.com/gofrs/flock"

	"toolrail/internal/wih/tree"
	"toolrail/tool"
)

// A Checker runs a WIH's checks in a folder, and returns an error unless all pass.
type Checker func(ctx context.Context, u *Unit, dir string) error

// The files that a WIH's records gain.
const (
	frozenFile  = "frozen"  // the changes that passed
	landedFile  = "landed"  // the steps that brought them into the project
	undoingFile = "undoing" // the steps that took them out again
)

func (s *Store) file(u *Unit, name string) string { return filepath.Join(s.records(u.ID), name) }

func (u *Unit) trial() string { return u.Root + "-check" }

// lock holds off every other close, landing and rollback in a project, in all processes.
func (s *Store) lock(project string) *flock.Flock {
	return flock.New(filepath.Join(s.db.Dir(), "wih", fmt.Sprintf("%x.lock", sha256.Sum256([]byte(project)))))
}

// locked runs act under a lock, with u as it is by then.
func (s *Store) locked(ctx context.Context, lock *flock.Flock, u *Unit, act func() error) error {
	if err := s.here(u); err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	now, err := s.Find(ctx, "", u.ID)
	if err != nil {
		return err
	}
	u.Status = now.Status
	return act()
}

// Changes returns what a WIH has changed: so far, or once it has passed, in the state that did.
func (s *Store) Changes(ctx context.Context, u *Unit) (tree.Changes, error) {
	if err := s.here(u); err != nil {
		return nil, err
	}
	if u.Status == Opened || u.Status == Abandoned {
		return s.base(u).Changes(ctx, u.Root)
	}
	return tree.Load[tree.Changes](s.file(u, frozenFile))
}

// Close freezes the changes, checks that state in a clean folder, and only then sets PASS.
func (s *Store) Close(ctx context.Context, u *Unit, check Checker) error {
	return s.locked(ctx, flock.New(s.file(u, "lock")), u, func() error {
		if u.Status != Opened {
			return errStatus(u, Opened)
		}
		changes, err := s.Changes(ctx, u)
		if err != nil {
			return err
		}
		var outside []string
		for _, c := range changes {
			if !u.covers(c.Path) {
				outside = append(outside, c.Path)
			}
		}
		if outside != nil {
			return u.uncovered(outside...)
		}
		if err := try(ctx, u, s.base(u).Restore, changes, check); err != nil {
			return err
		}
		if err := tree.Save(s.file(u, frozenFile), changes); err != nil {
			return err
		}
		return s.Move(ctx, u, Passed, Opened)
	})
}

// Reopen lets work go on in a WIH that has not landed.
func (s *Store) Reopen(ctx context.Context, u *Unit) error {
	return s.locked(ctx, flock.New(s.file(u, "lock")), u, func() error {
		if u.Status == Abandoned || u.Status == RolledBack {
			if err := s.checkRoom(ctx, u.Org); err != nil {
				return err
			}
		}
		return s.Move(ctx, u, Opened, Opened, Passed, Abandoned, RolledBack)
	})
}

// try fills the trial folder, makes changes there and runs the checks. The folder itself stays, since a warm sandbox holds it.
func try(ctx context.Context, u *Unit, fill func(dir string) error, changes tree.Changes, check Checker) error {
	if len(u.Checks) == 0 {
		return nil
	}
	empty := func() error {
		entries, _ := os.ReadDir(u.trial())
		err := os.MkdirAll(u.trial(), 0o700)
		for _, e := range entries {
			err = errors.Join(err, workspace.RemoveAll(filepath.Join(u.trial(), e.Name())))
		}
		return err
	}
	defer empty() //nolint:errcheck // The next trial reports it.
	if err := empty(); err != nil {
		return err
	}
	if err := fill(u.trial()); err != nil {
		return err
	}
	if err := changes.Apply(u.trial()); err != nil {
		return err
	}
	return check(ctx, u, u.trial())
}

// Steps returns what a landing, or a rollback, would do to the project as it is now.
func (s *Store) Steps(u *Unit, back bool) (tree.Changes, error) {
	name, want := frozenFile, Passed
	if back {
		name, want = landedFile, Landed
	}
	if u.Status != want && !back {
		return nil, unmet(tool.WIHClosedPass, "the status of %s is %s", u.ID, u.Status).WithHint("Only a WIH that wih close has passed can land, and only once.")
	} else if u.Status != want {
		return nil, errStatus(u, want)
	}
	if err := s.here(u); err != nil {
		return nil, err
	}
	changes, err := tree.Load[tree.Changes](s.file(u, name))
	if back { // It puts back the user's own links, wherever they lead.
		changes = changes.Reverse()
	} else {
		err = cmp.Or(err, changes.CheckLinks())
	}
	if err != nil {
		return nil, err
	}
	return changes.Merge(u.Project)
}

// A Landing says how a WIH is brought into its project, or taken out again.
type Landing struct {
	Back bool
	// Project is the caller's view of it.
	Project tool.Files
	Check   Checker
	// Permit judges the steps, which may differ from those that were planned.
	Permit func(tree.Changes) error
}

// Land takes all the steps or none.
func (s *Store) Land(ctx context.Context, u *Unit, l Landing) (steps tree.Changes, err error) {
	journal, during, after := landedFile, landing, Landed
	if l.Back {
		journal, during, after = undoingFile, undoing, RolledBack
	}
	act := func() error {
		if steps, err = s.Steps(u, l.Back); err != nil {
			return err
		}
		if err := l.Permit(steps); err != nil {
			return err
		}
		if !l.Back {
			if err := try(ctx, u, func(dir string) error { return tree.Copy(ctx, l.Project, dir, "") }, steps, l.Check); err != nil {
				return err
			}
		}
		if err := tree.Save(s.file(u, journal), steps); err != nil {
			return err
		}
		if err := s.Move(ctx, u, during, u.Status); err != nil {
			return err
		}
		ctx := context.WithoutCancel(ctx) // From here it is finished, or undone.
		if err := steps.Apply(u.Project); err != nil {
			return errors.Join(err, s.undo(ctx, u))
		}
		return s.Move(ctx, u, after, during)
	}
	err = s.locked(ctx, s.lock(u.Project), u, func() error {
		if err := s.undoAll(ctx, u.Project); err != nil {
			return err
		}
		return s.locked(ctx, flock.New(s.file(u, "lock")), u, act)
	})
	return steps, err
}

// undo puts the project back as it was before a landing or rollback that did not finish.
func (s *Store) undo(ctx context.Context, u *Unit) error {
	journal, before := landedFile, Passed
	if u.Status == undoing {
		journal, before = undoingFile, Landed
	}
	steps, err := tree.Load[tree.Changes](s.file(u, journal))
	if err == nil {
		err = steps.Undo(u.Project)
	}
	if err != nil {
		return fmt.Errorf("undoing the unfinished landing of %s: %w", u.ID, err)
	}
	return s.Move(ctx, u, before, u.Status)
}

const unfinished = `status IN ('landing', 'rolling_back')`

// undoAll needs the project's lock, which shows that whoever was writing is gone.
func (s *Store) undoAll(ctx context.Context, project string) error {
	units, err := s.where(ctx, unfinished)
	for _, u := range units {
		if u.Project == project && s.here(u) == nil {
			err = cmp.Or(err, s.undo(ctx, u))
		}
	}
	return err
}

// Recover undoes the landings whose processes were killed.
func (s *Store) Recover(ctx context.Context) error {
	units, err := s.where(ctx, unfinished)
	for _, u := range units {
		lock := s.lock(u.Project)
		if free, _ := lock.TryLock(); free {
			err = errors.Join(err, s.undoAll(ctx, u.Project), lock.Close())
		}
	}
	return err
}
