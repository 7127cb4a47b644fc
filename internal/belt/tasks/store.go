// Package tasks is an organization's task board.
package tasks

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/store"
	"toolrail/tool"
)

// Every list is read in the order of an index, so that no call takes longer as the board grows.
const tables = `CREATE TABLE tasks (
	seq      INTEGER PRIMARY KEY,
	org      TEXT NOT NULL,
	number   BIGINT NOT NULL,
	status   TEXT NOT NULL,
	rank     INTEGER NOT NULL,
	team     TEXT NOT NULL,
	assignee TEXT NOT NULL,
	parent   TEXT NOT NULL,
	project  INTEGER NOT NULL,
	due      BIGINT NOT NULL,
	body     TEXT NOT NULL,
	UNIQUE (org, number)
);
CREATE INDEX tasks_listed ON tasks (org, status, rank, seq);
CREATE INDEX tasks_of_nobodys_team ON tasks (org, status, rank, seq) WHERE team = '';
CREATE INDEX tasks_of_team ON tasks (org, team, status, rank, seq) WHERE team != '';
CREATE INDEX tasks_unclaimed ON tasks (org, team, seq) WHERE status = 'pending' AND assignee = '' AND project = 0;
CREATE INDEX tasks_of_parent ON tasks (org, parent, seq) WHERE parent != '';
CREATE INDEX tasks_projects ON tasks (org, seq) WHERE project = 1;
CREATE INDEX tasks_due ON tasks (org, due) WHERE due > 0 AND status IN ('pending', 'in_progress', 'blocked');
CREATE TABLE task_needs (
	task  INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
	needs INTEGER NOT NULL REFERENCES tasks,
	PRIMARY KEY (task, needs)
);
CREATE INDEX task_needed ON task_needs (needs);
CREATE TABLE task_counts (org TEXT NOT NULL, status TEXT NOT NULL, n BIGINT NOT NULL, PRIMARY KEY (org, status));
CREATE TABLE task_numbers (org TEXT PRIMARY KEY, last BIGINT NOT NULL);
`

// Stored boards may have triggers that keep the counts.
const untrigger = `DROP TRIGGER IF EXISTS task_added; DROP TRIGGER IF EXISTS task_moved; DROP TRIGGER IF EXISTS task_removed`

const maxTasks = 1_000_000

// The statuses.
const (
	pending    = "pending"
	inProgress = "in_progress"
	blocked    = "blocked"
	completed  = "completed"
	failed     = "failed"
	cancelled  = "cancelled"
)

var (
	statuses   = []string{inProgress, pending, blocked, completed, failed, cancelled}
	unfinished = statuses[:3:3]
	priorities = []string{"urgent", "high", "normal", "low", "background"}
)

// A Task is one thing to do. A project is a task that others have as their parent.
type Task struct {
	ID          string    `json:"id"`
	Title       string    `json:"title"`
	Status      string    `json:"status"`
	Priority    string    `json:"priority"`
	Description string    `json:"description,omitzero"`
	Assignee    string    `json:"assignee,omitzero"`
	Team        string    `json:"teamId,omitzero"`
	Parent      string    `json:"parentTaskId,omitzero"`
	Project     bool      `json:"project,omitzero"`
	Due         time.Time `json:"dueAt,omitzero"`
	Tags        []string  `json:"tags,omitempty"`
	Needs       []string  `json:"dependsOn,omitempty"`
	// Waiting says that the task is blocked by its dependencies, and not by hand.
	Waiting bool      `json:"waiting,omitzero"`
	Notes   string    `json:"notes,omitzero"`
	Creator string    `json:"createdBy"`
	Created time.Time `json:"createdAt"`
	Updated time.Time `json:"updatedAt"`

	seq     int64
	counted string // The status under which the board counts it.
}

// A Board holds every organization's tasks.
type Board struct{ db *store.DB }

// Open returns the board kept in db.
func Open(ctx context.Context, db *store.DB) (*Board, error) {
	return &Board{db.Lane("tasks")}, db.Migrate(ctx, "tasks", tables+db.Either(sqliteWords, postgresWords), db.Either(untrigger, ""))
}

// Status returns a task's status.
func (b *Board) Status(ctx context.Context, org, id string) (string, error) {
	t, err := view{ctx, b.db, b.db, org}.get(id)
	return t.Status, err
}

// A view is one organization's tasks, for one call.
type view struct {
	ctx context.Context
	db  *store.DB
	q   store.Querier
	org string
}

// where selects tasks. $1 is the organization.
func (v view) where(rest string, args ...any) ([]*Task, error) {
	return store.All(v.ctx, v.q, func(rows *sql.Rows, t **Task) error {
		*t = new(Task)
		return rows.Scan(&(*t).seq, &(*t).counted, store.JSON{V: *t})
	}, `SELECT seq, status, body FROM `+rest, append([]any{v.org}, args...)...)
}

const idPrefix = "task_"

func (v view) get(id string) (*Task, error) {
	if id == "" {
		return &Task{}, tool.Errorf(tool.CodeInvalidArguments, "taskId is required").WithHint("Find it with the list or search action.")
	}
	number, _ := strconv.ParseInt(strings.TrimPrefix(id, idPrefix), 10, 64)
	found, err := v.where(`tasks WHERE org = $1 AND number = $2`, number)
	if err == nil && len(found) == 0 {
		err = tool.Errorf(tool.CodeNotFound, "there is no task %q", id).WithHint("Find its id with the list or search action.")
	}
	if err != nil {
		return &Task{}, err
	}
	return found[0], nil
}

func (v view) counts() (map[string]int, error) {
	counts := map[string]int{}
	for _, status := range statuses {
		counts[status] = 0
	}
	return counts, store.Each(v.ctx, v.q, func(rows *sql.Rows) error {
		var status string
		var n int
		err := rows.Scan(&status, &n)
		counts[status] = n
		return err
	}, `SELECT status, n FROM task_counts WHERE org = $1`, v.org)
}
