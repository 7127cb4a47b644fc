package tasks

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed" // For the schema.
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/belt/ops"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

//go:embed schema.json
var schema []byte

type args struct {
	Action      string    `json:"action"`
	ID          string    `json:"taskId"`
	Project     string    `json:"projectId"`
	Title       *string   `json:"title"`
	Description *string   `json:"description"`
	Status      oneOrMore `json:"status"`
	Priority    oneOrMore `json:"priority"`
	Assignee    clearable `json:"assignee"`
	Due         clearable `json:"dueAt"`
	Tags        *[]string `json:"tags"`
	Needs       *[]string `json:"dependsOn"`
	Parent      string    `json:"parentTaskId"`
	Team        *string   `json:"teamId"`
	Notes       string    `json:"notes"`
	Reason      string    `json:"reason"`
	Query       string    `json:"query"`
	Limit       int       `json:"limit"`
	Finished    bool      `json:"includeCompleted"`
	Workers     bool      `json:"includeWorkerTasks"`
	Tasks       []struct {
		Title       string    `json:"title"`
		Description string    `json:"description"`
		Priority    oneOrMore `json:"priority"`
	} `json:"tasks"`
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		*o = oneOrMore{wire.Unquote(raw)}
		return nil
	}
	return wire.Decode(raw, (*[]string)(o))
}

// A clearable tells null from left out.
type clearable struct {
	given bool
	text  string
}

func (c *clearable) UnmarshalJSON(raw []byte) error {
	if c.given, c.text = true, wire.Unquote(raw); raw[0] != '"' && raw[0] != 'n' {
		c.text = string(raw)
	} else if c.text == "null" { // As key=null arrives.
		c.text = ""
	}
	return nil
}

// parseDue takes epoch milliseconds, a time with its zone, or a day, which ends at midnight UTC.
func parseDue(due clearable) (time.Time, error) {
	if due.text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, due.text)
	if day, notDay := time.Parse(time.DateOnly, due.text); notDay == nil {
		at, err = day.Add(24*time.Hour-time.Second), nil
	} else if millis, notNumber := strconv.ParseInt(due.text, 10, 64); notNumber == nil {
		at, err = time.UnixMilli(millis), nil
	}
	if err != nil || at.Year() < 2000 || at.Year() > 9999 { // Epoch seconds would fall in 1970.
		return at, tool.Errorf(tool.CodeInvalidArguments, "dueAt %q is impossible, or could mean more than one time", text.Short(due.text, 60)).
			WithHint("Write 2030-01-31, 2030-01-31T17:00:00+01:00, or epoch milliseconds.")
	}
	return at.UTC(), nil
}

func missing(name string) error {
	return tool.Errorf(tool.CodeInvalidArguments, "this action needs %s", name)
}

var reading = []string{"list", "search", "counts", "overdue", "project_list", "project_detail", "team_list"}

// Tool returns the tasks tool.
func (b *Board) Tool() tool.Tool {
	return tool.Tool{
		Def: tool.Def{
			Name: "tasks", Listing: tool.Deferred, Input: schema, Strict: true, Keywords: "todo ticket project backlog deadline board",
			Description: "Keep the task board that your organization's agents share: priorities, due dates, dependencies, projects and teams.",
		},
		Plan: func(_ context.Context, _ tool.Env, raw json.RawMessage) (plan tool.Plan, _ error) {
			if fields, _ := wire.Split(wire.Raw(raw)); slices.Contains(reading, fields.Text("action")) {
				plan.Kind, plan.Safety = tool.Read, tool.Safe
			} else if fields.Text("action") == "delete" {
				plan.Kind = tool.Destructive
			}
			return plan, nil
		},
		Run: b.run,
	}
}

func (b *Board) run(ctx context.Context, env tool.Env, raw json.RawMessage) (result *tool.Result, err error) {
	var in args
	if err := wire.Decode(wire.Raw(raw), &in); err != nil {
		return nil, tool.Errorf(tool.CodeInvalidArguments, "%s", wire.Explain(err))
	}
	c := env.Caller()
	if slices.Contains(reading, in.Action) {
		return view{ctx, b.db, b.db, c.Org}.answer(in)
	}
	var changed []*Task
	if err := b.db.Tx(ctx, func(tx *sql.Tx) (err error) {
		changed, err = change{view{ctx, b.db, tx, c.Org}, tx, c.Agent}.make(in)
		return err
	}); err != nil {
		return nil, err
	}
	if in.Action == "delete" {
		return &tool.Result{Value: []byte(wire.Encode(map[string]string{"deleted": changed[0].ID})), Text: "Deleted " + changed[0].ID + "."}, nil
	}
	return resultOf(changed[0], changed[1:], false), nil
}

func (c change) make(in args) ([]*Task, error) {
	var t *Task
	var err error
	switch team := ""; in.Action {
	case "project_create":
		return c.createProject(in)
	case "add":
		t, err = c.add(in, false)
	case "claim":
		set(&team, in.Team)
		t, err = c.claim(in.ID, team)
	default:
		if t, err = c.get(in.ID); err == nil {
			err = c.act(t, in)
		}
	}
	return []*Task{t}, err
}

func (c change) act(t *Task, in args) error {
	notes := cmp.Or(in.Reason, in.Notes)
	switch {
	case in.Action == "delete":
		return c.remove(t)
	case in.Action == "update":
		t.Notes = cmp.Or(notes, t.Notes)
		return c.update(t, in)
	case in.Action == "block" && notes == "":
		return missing("reason")
	}
	return c.advance(t, map[string]string{"start": inProgress, "complete": completed, "block": blocked, "fail": failed}[in.Action], notes)
}

func (v view) answer(in args) (_ *tool.Result, err error) {
	var first *Task
	var found []*Task
	limit := cmp.Or(in.Limit, 20)
	switch in.Action { // Each asks for one more, to know if there is.
	case "counts":
		counts, err := v.counts()
		return &tool.Result{Value: []byte(wire.Encode(counts))}, err
	case "search":
		found, err = v.search(in.Query, limit+1)
	case "overdue":
		found, err = v.overdue(limit + 1)
	case "project_list":
		found, err = v.projects(limit + 1)
	case "project_detail":
		if limit = cmp.Or(in.Limit, 200); in.Project+in.ID == "" {
			return nil, missing("projectId")
		}
		if first, err = v.get(cmp.Or(in.Project, in.ID)); err == nil {
			found, err = v.children(first.ID, limit+1)
		}
	default:
		in.Workers = in.Workers || in.Action == "team_list"
		found, err = v.list(in, limit+1)
	}
	if err != nil {
		return nil, err
	}
	return resultOf(first, found[:min(len(found), limit)], len(found) > limit), nil
}

// resultOf gives a model one line for each task of a list, and the whole of a single one.
func resultOf(task *Task, others []*Task, more bool) *tool.Result {
	var lines []string
	if task != nil {
		lines = slices.DeleteFunc([]string{task.line(), task.Description}, func(s string) bool { return s == "" })
	}
	for _, t := range others {
		lines = append(lines, t.line())
	}
	if more {
		lines = append(lines, "There are more: raise limit, or narrow the list.")
	}
	value := wire.Encode(struct {
		Task  *Task   `json:"task,omitzero"`
		Tasks []*Task `json:"tasks"`
		More  bool    `json:"more,omitzero"`
	}{task, others, more})
	return &tool.Result{Value: []byte(value), Text: cmp.Or(strings.Join(lines, "\n"), "No task matches.")}
}

func (t *Task) line() string {
	line := fmt.Sprintf("%s [%s, %s] %q", t.ID, t.Status, t.Priority, t.Title)
	due := ""
	if !t.Due.IsZero() {
		due = t.Due.Format(time.RFC3339)
	}
	for _, fact := range [][2]string{
		{"assignee", t.Assignee}, {"team", t.Team}, {"parent", t.Parent}, {"due", due}, {"tags", text.Join(t.Tags)}, {"depends on", text.Join(t.Needs)}, {"notes", text.Short(t.Notes, 200)},
	} {
		if fact[1] != "" {
			line += "; " + fact[0] + ": " + text.Line(fact[1])
		}
	}
	return line
}

type column struct {
	Status string  `json:"status"`
	Count  int     `json:"count"`
	Tasks  []*Task `json:"tasks"`
}

// Operation returns what the console shows: the first tasks of each status.
func (b *Board) Operation() tool.Tool {
	return ops.New("tasks.board", tool.Approver, tool.Read, "Show the task board.", func(ctx context.Context, c tool.Caller, in ops.InOrg) (board ops.List[column], err error) {
		v := view{ctx: ctx, db: b.db, q: b.db}
		if v.org, err = in.For(c); err != nil {
			return board, err
		}
		counts, err := v.counts()
		for _, status := range statuses {
			first, failure := v.list(args{Status: oneOrMore{status}, Workers: true}, 50)
			board.Items, err = append(board.Items, column{status, counts[status], first}), cmp.Or(err, failure)
		}
		return board, err
	})
}
