package wih

import (
	"context"
	"crypto/rand"
	"database/sql"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// Standing is the WIH that keeps a caller's call out of any that it has entered.
const Standing = "standing"

// Confined reports whether the caller was put in a WIH, which it then cannot leave.
func Confined(c tool.Caller) bool { return c.WIH != "" && c.WIH != Standing }

var process = sync.OnceValue(rand.Text)

// holder is who enters a WIH. Local clients may share an agent's name, so each process counts by itself.
func holder(c tool.Caller) string {
	if c.Remote {
		return strings.Join([]string{c.Org, c.Agent, c.User, c.Workspace}, "\n")
	}
	return strings.Join([]string{c.Org, c.Agent, process(), c.Workspace}, "\n")
}

func (s *Store) loadActive(ctx context.Context) (map[string]string, error) {
	active := map[string]string{}
	return active, store.Each(ctx, s.db, func(rows *sql.Rows) error {
		var holder, id string
		err := rows.Scan(&holder, &id)
		active[holder] = id
		return err
	}, `SELECT holder, wih FROM active_wihs`)
}

// Current returns the id of the WIH that a caller is in, or "".
func (s *Store) Current(ctx context.Context, c tool.Caller) (string, error) {
	if c.WIH != "" {
		return strings.TrimPrefix(c.WIH, Standing), nil
	}
	active, err := s.active.Get(ctx)
	if len(active) == 0 {
		return "", err
	}
	return active[holder(c)], nil
}

// Use puts the caller's next calls in a WIH, or with "" back in its project.
func (s *Store) Use(ctx context.Context, c tool.Caller, id string) error {
	if id == "" {
		return s.change(ctx, `DELETE FROM active_wihs WHERE holder = $1`, holder(c))
	}
	return s.change(ctx, `INSERT INTO active_wihs VALUES ($1, $2) ON CONFLICT (holder) DO UPDATE SET wih = excluded.wih`, holder(c), id)
}

// managing are the tools that act on WIHs from outside, and that no tool list takes away.
var managing = []string{"wih", "autoland", "tasks"}

// Enter returns the caller as it is for a tool of these names, with the WIH that it works in, if any.
func (s *Store) Enter(ctx context.Context, c tool.Caller, names []string, native bool, need []tool.Precondition) (tool.Caller, *Unit, error) {
	if id, err := s.Current(ctx, c); id == "" {
		return c, nil, err
	}
	u, err := s.Own(ctx, c, "")
	if err != nil {
		return c, nil, unmet(tool.WIHValid, "%s", tool.AsError(err).Message).WithHint("Only the agent that opened a WIH can work in it, from its project.")
	}
	c.Workspace = u.Project
	if native && slices.ContainsFunc(names, func(name string) bool { return slices.Contains(managing, name) }) {
		return c, nil, nil
	}
	switch {
	case len(u.Tools) > 0 && !slices.ContainsFunc(u.Tools, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return text.Match(pattern, name) })
	}):
		return c, nil, tool.Errorf(tool.CodeDenied, "%s is not among the tools of %s", names[0], u.ID).WithHint("Those are: %s.", text.Join(u.Tools))
	case u.Status == Passed && slices.Contains(need, tool.WIHClosedPass):
		return c, nil, nil
	case u.Status != Opened:
		return c, nil, unmet(tool.WIHValid, "the status of %s is %s", u.ID, u.Status).WithHint("Land it with autoland, or reopen it with wih use.")
	}
	if u.Task != "" {
		if status, err := s.TaskStatus(ctx, u.Org, u.Task); err != nil || status != "in_progress" {
			return c, nil, unmet(tool.TaskRunning, "task %s is not in progress", u.Task).WithHint("Start it with tasks, or close the WIH.")
		}
	}
	c.WIH, c.Workspace = u.ID, u.Root
	return c, u, s.here(u)
}

// Permits returns an error for a write in the copy that its globs do not cover. The standing WIH, nil, permits all.
func (u *Unit) Permits(e tool.Effect) error {
	if u == nil || e.Path == "" || e.Kind == tool.Read || e.Kind == tool.Exec {
		return nil
	}
	if path, inside := workspace.Rel(u.Root, e.Path); inside && !u.covers(path) {
		return u.uncovered(path)
	}
	return nil
}

func (u *Unit) covers(path string) bool {
	return len(u.Globs) == 0 || slices.ContainsFunc(u.Globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
	})
}

func (u *Unit) uncovered(paths ...string) error {
	return unmet(tool.PathMatchesGlobs, "%s may not change %s", u.ID, text.Short(text.Line(text.Join(paths)), 1000)).WithHint("It may write only %q.", u.Globs)
}
