package tasks

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/tool"
)

// A change is one transaction on an organization's tasks.
type change struct {
	view
	tx    *sql.Tx
	agent string
}

func (c change) exec(statement string, args ...any) error {
	_, err := c.tx.ExecContext(c.ctx, statement, args...)
	return err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func conflict(format string, args ...any) *tool.Error {
	return tool.Errorf(tool.CodeConflict, format, args...)
}

func (c change) add(in args, project bool) (*Task, error) {
	t := &Task{Status: pending, Priority: "normal", Project: project, Creator: c.agent, Created: now()}
	if in.Title == nil {
		return nil, missing("title")
	}
	var number, held int64
	err := c.tx.QueryRowContext(c.ctx, `INSERT INTO task_numbers VALUES ($1, 1) ON CONFLICT (org) DO UPDATE SET last = task_numbers.last + 1
		RETURNING last, (SELECT coalesce(sum(n), 0) FROM task_counts WHERE org = $1)`, c.org).Scan(&number, &held)
	if held >= maxTasks {
		return nil, tool.Errorf(tool.CodeTooLarge, "the board holds %d tasks", maxTasks).WithHint("Delete finished ones.")
	}
	if err == nil {
		t.ID = fmt.Sprint(idPrefix, number)
		err = c.tx.QueryRowContext(c.ctx, `INSERT INTO tasks (org, number, status, rank, team, assignee, parent, project, due, body)
			VALUES ($1, $2, 'pending', 2, '', '', '', $3, 0, '{}') RETURNING seq`, c.org, number, project).Scan(&t.seq)
	}
	if err != nil {
		return nil, err
	}
	return t, c.update(t, in)
}

// update sets the fields that were given.
func (c change) update(t *Task, in args) (err error) {
	if in.Title != nil {
		if t.Title = strings.TrimSpace(*in.Title); t.Title == "" {
			return missing("title")
		}
	}
	if len(in.Priority) > 1 || len(in.Status) > 1 {
		return tool.Errorf(tool.CodeInvalidArguments, "a task has one status and one priority").WithHint("A list of them is for the list action.")
	}
	t.Priority = cmp.Or(strings.Join(in.Priority, ""), t.Priority)
	set(&t.Description, in.Description)
	set(&t.Team, in.Team)
	set(&t.Tags, in.Tags)
	if in.Assignee.given {
		t.Assignee = in.Assignee.text
	}
	if in.Due.given {
		if t.Due, err = parseDue(in.Due); err != nil {
			return err
		}
	}
	if in.Parent != "" {
		err = c.adopt(t, in.Parent)
	}
	if err == nil && in.Needs != nil {
		err = c.depend(t, *in.Needs)
	}
	if err == nil && len(in.Status) == 1 && in.Status[0] != t.Status {
		return cmp.Or(c.move(t, in.Status[0]), c.index(t))
	}
	return cmp.Or(err, c.save(t), c.index(t))
}

func set[T any](field *T, given *T) {
	if given != nil {
		*field = *given
	}
}

func (c change) save(t *Task) error {
	if t.Updated = now(); t.Status != t.counted {
		err := c.count(t.Status, +1)
		if t.counted != "" {
			err = cmp.Or(err, c.count(t.counted, -1))
		}
		if t.counted = t.Status; err != nil {
			return err
		}
	}
	return c.exec(`UPDATE tasks SET status = $1, rank = $2, team = $3, assignee = $4, parent = $5, due = $6, body = $7 WHERE seq = $8`,
		t.Status, slices.Index(priorities, t.Priority), t.Team, t.Assignee, t.Parent, store.Time{T: &t.Due}, store.JSON{V: t}, t.seq)
}

// count keeps the board's counts, so that reading them takes no longer as it grows.
func (c change) count(status string, by int) error {
	return c.exec(`INSERT INTO task_counts VALUES ($1, $2, $3) ON CONFLICT (org, status) DO UPDATE SET n = task_counts.n + $3`, c.org, status, by)
}

func (c change) adopt(t *Task, parent string) error {
	above, err := c.get(parent)
	for t.Parent = above.ID; err == nil; above, err = c.get(above.Parent) {
		if above.ID == t.ID {
			return conflict("%s would be its own ancestor", t.ID).WithHint("Choose a parent that is not below it.")
		} else if above.Parent == "" {
			break
		}
	}
	return err
}

// depend replaces a task's dependencies.
func (c change) depend(t *Task, ids []string) error {
	if err := c.exec(`DELETE FROM task_needs WHERE task = $1`, t.seq); err != nil {
		return err
	}
	t.Needs = nil
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		needed, err := c.get(id)
		if err != nil {
			return err
		}
		var cycle bool // Upward from this task, since a new one has nothing above it.
		err = c.tx.QueryRowContext(c.ctx, `WITH RECURSIVE above (seq) AS (SELECT CAST($1 AS BIGINT) UNION SELECT task FROM task_needs JOIN above ON needs = above.seq)
			SELECT EXISTS (SELECT 1 FROM above WHERE seq = $2)`, t.seq, needed.seq).Scan(&cycle)
		if cycle {
			return conflict("%s cannot depend on %s: that would be a cycle", t.ID, needed.ID).WithHint("Remove the dependency that leads back first.")
		}
		if err := cmp.Or(err, c.exec(`INSERT INTO task_needs VALUES ($1, $2) ON CONFLICT DO NOTHING`, t.seq, needed.seq)); err != nil {
			return err
		}
		t.Needs = append(t.Needs, needed.ID)
	}
	return c.settle(t)
}

func (c change) awaited(t *Task) (ids []string, err error) {
	open, err := c.where(`task_needs CROSS JOIN tasks WHERE seq = needs AND task = $2 AND org || '' = $1 AND status != 'completed' ORDER BY needs`, t.seq)
	for _, needed := range open {
		ids = append(ids, needed.ID)
	}
	return ids, err
}

// settle blocks or releases a task that has not started, by its dependencies.
func (c change) settle(t *Task) error {
	awaited, err := c.awaited(t)
	if t.Status == pending || t.Waiting {
		if t.Status, t.Waiting = pending, len(awaited) > 0; t.Waiting {
			t.Status = blocked
		}
	}
	return err
}

// move sets a status, and settles the tasks that depend on this one.
func (c change) move(t *Task, status string) error {
	if status == inProgress || status == completed {
		if awaited, err := c.awaited(t); len(awaited) > 0 || err != nil {
			return cmp.Or(err, error(conflict("%s waits for %s", t.ID, text.Join(awaited)).WithHint("Complete those first, or update its dependsOn.")))
		}
	}
	t.Status, t.Waiting = status, false
	if err := cmp.Or(c.settle(t), c.save(t)); err != nil {
		return err
	}
	dependents, err := c.dependents(t)
	for _, d := range dependents {
		err = cmp.Or(err, c.settle(d), c.save(d))
	}
	return err
}

func (c change) dependents(t *Task) ([]*Task, error) {
	return c.where(`task_needs CROSS JOIN tasks WHERE seq = task AND needs = $2 AND org || '' = $1`, t.seq)
}

// advance is start, complete, block and fail.
func (c change) advance(t *Task, status, notes string) error {
	switch {
	case !slices.Contains(unfinished, t.Status):
		return conflict("%s is already %s", t.ID, t.Status).WithHint("To reopen it, update its status to pending.")
	case status == inProgress && t.Status == inProgress && t.Assignee != c.agent && t.Assignee != "":
		return conflict("%s is already being done by %s", t.ID, t.Assignee).WithHint("Claim another, or update its assignee.")
	case status == inProgress:
		t.Assignee = cmp.Or(t.Assignee, c.agent)
	}
	t.Notes = cmp.Or(notes, t.Notes)
	return c.move(t, status)
}

func (c change) claim(id, team string) (t *Task, err error) {
	if id == "" {
		oldest, err := c.where(c.by("tasks_unclaimed")+` WHERE org = $1 AND team = $2 AND status = 'pending' AND assignee = '' AND project = 0 ORDER BY seq LIMIT 1`, team)
		if len(oldest) == 0 {
			return nil, cmp.Or(err, error(tool.Errorf(tool.CodeNotFound, "no task is waiting to be claimed").WithHint("A team's tasks need its teamId.")))
		}
		t = oldest[0]
	} else if t, err = c.get(id); err != nil {
		return nil, err
	} else if t.Status != pending || t.Assignee != "" {
		return nil, conflict("%s is %s, and assigned to %s", t.ID, t.Status, cmp.Or(t.Assignee, "nobody")).WithHint("Only a pending, unassigned task can be claimed.")
	}
	return t, c.advance(t, inProgress, "")
}

func (c change) remove(t *Task) error {
	dependents, err := c.dependents(t)
	children, other := c.children(t.ID, 1)
	if held := append(dependents, children...); len(held) > 0 {
		return conflict("%s still refers to %s", held[0].ID, t.ID).WithHint("Delete or update that first, or cancel this one instead.")
	}
	if err := cmp.Or(err, other); err != nil {
		return err
	}
	return cmp.Or(c.exec(`DELETE FROM tasks WHERE seq = $1`, t.seq), c.exec(`DELETE FROM task_words WHERE rowid = $1`, t.seq), c.count(t.counted, -1))
}

func (c change) createProject(in args) ([]*Task, error) {
	if len(in.Tasks) == 0 {
		return nil, missing("tasks")
	}
	project, err := c.add(in, true)
	made := []*Task{project}
	for i := 0; i < len(in.Tasks) && err == nil; i++ {
		var t *Task
		part := in.Tasks[i]
		t, err = c.add(args{Title: &part.Title, Description: &part.Description, Priority: part.Priority, Team: in.Team, Parent: project.ID}, false)
		made = append(made, t)
	}
	return made, err
}
