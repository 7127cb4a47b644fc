package cron

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/belt/ops"
	"toolrail/internal/store"
	"toolrail/internal/wih"
	"toolrail/internal/wire"
	"toolrail/tool"
)

type draft struct {
	Name     string    `json:"name,omitzero" max:"200"`
	Schedule *Schedule `json:"schedule,omitzero"`
	Payload  *Payload  `json:"payload,omitzero" jsonschema:"The call to make. It is judged each time, as yours"`
	Enabled  *bool     `json:"enabled,omitzero"`
}

type args struct {
	Action   string `json:"action" enum:"status,list,add,update,remove,run,runs"`
	Job      *draft `json:"job,omitzero" jsonschema:"For add, and the fields to change for update"`
	Patch    *draft `json:"patch,omitzero" jsonschema:"The same as job"`
	JobID    string `json:"jobId,omitzero"`
	ID       string `json:"id,omitzero" jsonschema:"The same as jobId"`
	Disabled bool   `json:"includeDisabled,omitzero"`
}

type outcome struct {
	Job     *Job   `json:"job,omitzero"`
	Jobs    []*Job `json:"jobs,omitzero"`
	Runs    []*Run `json:"runs,omitzero"`
	Serving *bool  `json:"serving,omitzero"`
	Warning string `json:"warning,omitzero"`
}

const maxPayload = 64 << 10

// Tool returns the cron tool.
func (j *Jobs) Tool() tool.Tool {
	def := tool.Def{
		Name: "cron", Listing: tool.Deferred, Keywords: "schedule reminder recurring timer later daily",
		Description: "Have a tool called later: once, at an interval, or by a cron expression in any time zone.",
	}
	t := tool.NewPlanned(def, plan, func(context.Context, tool.Env, args) (any, error) { return nil, nil })
	t.Run = func(ctx context.Context, env tool.Env, raw json.RawMessage) (*tool.Result, error) { // It needs the payload as written, since decoding rounds numbers.
		var in args
		if err := wire.Decode(wire.Raw(raw), &in); err != nil {
			return nil, tool.Invalidf("%s", wire.Explain(err))
		}
		fields, _ := wire.Split(wire.Raw(raw))
		payload := fields.Object("job").Get("payload")
		if in.Job == nil {
			in.Job, payload = in.Patch, fields.Object("patch").Get("payload")
		}
		out, err := j.act(ctx, env, in, payload)
		return &tool.Result{Value: json.RawMessage(wire.Encode(out))}, err
	}
	return t
}

func plan(_ context.Context, _ tool.Env, in args) (tool.Plan, error) {
	switch in.Action {
	case "status", "list", "runs":
		return tool.Plan{Kind: tool.Read, Safety: tool.Safe}, nil
	case "run":
		return tool.Plan{Timeout: time.Hour}, nil
	}
	return tool.Plan{}, nil
}

func owns(c tool.Caller, job *Job) bool {
	o := job.Owner
	return o.Org == c.Org && o.Agent == c.Agent && o.Remote == c.Remote && (!wih.Confined(c) || o.WIH == c.WIH)
}

// elsewhere refuses a caller in another workspace, who could otherwise act in the job's, or read what it found there.
func elsewhere(c tool.Caller, job *Job) error {
	if job.Owner.Workspace == c.Workspace {
		return nil
	}
	return tool.Errorf(tool.CodeConflict, "the job belongs to the workspace %s", job.Owner.Workspace).WithHint("From here you can only remove it.")
}

func (j *Jobs) act(ctx context.Context, env tool.Env, in args, payload wire.Raw) (out outcome, err error) {
	c, serving := env.Caller(), j.served(ctx)
	if in.Action == "status" || in.Action == "list" {
		out.Jobs, err = j.list(ctx, c.Org)
		out.Jobs = slices.DeleteFunc(append([]*Job{}, out.Jobs...), func(job *Job) bool { return !owns(c, job) || !job.Enabled && !in.Disabled })
		for _, job := range out.Jobs {
			if job.Last != nil && elsewhere(c, job) != nil {
				job.Last.Output = ""
			}
		}
		out.Serving = &serving
		return out, err
	}
	if in.Job != nil && in.Job.Payload != nil {
		written, _ := wire.Split(payload)
		if err := j.Vet(ctx, c, in.Job.Payload.Tool, argsOf(written)); err != nil {
			return out, err
		}
	}
	var seq int64
	err = j.DB.Tx(ctx, func(tx *sql.Tx) (err error) {
		if out.Job, err = find(ctx, tx, c, in); err != nil {
			return err
		}
		switch in.Action {
		case "add", "update":
			err = cmp.Or(revise(out.Job, in.Job, payload), save(ctx, tx, out.Job))
		case "remove":
			out.Job.Next = time.Time{}
			_, err = tx.ExecContext(ctx, `DELETE FROM jobs WHERE id = $1`, out.Job.ID)
		case "run":
			seq, err = begin(ctx, tx, out.Job)
		}
		return err
	})
	switch {
	case err != nil:
	case in.Action == "run":
		out.Job.Last, err = j.perform(ctx, out.Job, seq, func(name string, args wire.Raw) (*tool.Result, error) {
			return env.Call(ctx, name, string(args))
		})
	case in.Action == "runs":
		out.Runs, err = j.runs(ctx, out.Job.ID, keptRuns)
		out.Runs = append([]*Run{}, out.Runs...)
	case !serving && !out.Job.Next.IsZero():
		out.Warning = "No `toolrail serve` is running, so this job will not fire until one is."
	}
	return out, err
}

// find returns the job that a call is about, which for add is a new one.
func find(ctx context.Context, tx *sql.Tx, c tool.Caller, in args) (*Job, error) {
	if in.Action == "add" {
		var held int
		err := tx.QueryRowContext(ctx, `SELECT count(*) FROM jobs WHERE org = $1`, c.Org).Scan(&held)
		if held >= maxJobs {
			err = tool.Errorf(tool.CodeTooLarge, "the organization has %d jobs", maxJobs).WithHint("Remove those that have ended.")
		}
		c.WIH = cmp.Or(c.WIH, wih.Standing) // Wherever its creator has gone by then.
		return &Job{ID: "job_" + text.ID(12), Enabled: true, Owner: c}, err
	}
	id := cmp.Or(in.JobID, in.ID)
	found, err := jobsWhere(ctx, tx, `id = $1`, id)
	if len(found) == 0 || !owns(c, found[0]) {
		return nil, cmp.Or(err, error(tool.Errorf(tool.CodeNotFound, "you have no job %q", id).WithHint("Give a jobId from the list action.")))
	}
	if in.Action == "remove" {
		return found[0], nil
	}
	return found[0], elsewhere(c, found[0])
}

// revise keeps the next run unless the schedule changes, or the job is switched off or on.
func revise(job *Job, d *draft, payload wire.Raw) (err error) {
	switch {
	case d == nil, job.Payload == nil && (d.Schedule == nil || d.Payload == nil):
		return tool.Invalidf("this action needs job, and a new one needs its schedule and payload").WithHint(`Such as {"schedule": {"kind": "cron", "expr": "0 9 * * *"}, "payload": {"tool": "NAME", "args": {}}}.`)
	case len(payload) > maxPayload:
		return tool.Errorf(tool.CodeTooLarge, "a payload is limited to %d KiB", maxPayload>>10)
	case d.Payload != nil:
		job.Payload, job.Name = payload, cmp.Or(job.Name, d.Payload.Tool)
	}
	was := *job
	if job.Name = cmp.Or(d.Name, job.Name); d.Enabled != nil {
		job.Enabled = *d.Enabled
	}
	if d.Schedule != nil {
		if err := d.Schedule.check(); err != nil {
			return err
		}
		if job.Schedule = *d.Schedule; job.Schedule.Kind == "every" {
			job.Schedule.Anchor = cmp.Or(job.Schedule.Anchor, time.Now().UnixMilli())
		}
	}
	if job.Schedule != was.Schedule || job.Enabled && !was.Enabled {
		if job.Next, err = job.Schedule.Next(time.Now()); err == nil && job.Next.IsZero() {
			err = tool.Invalidf("that schedule has no run in the future").WithHint("It is now %s.", time.Now().UTC().Format(time.RFC3339))
		}
	}
	if !job.Enabled {
		job.Next = time.Time{}
	}
	return err
}

func (j *Jobs) list(ctx context.Context, org string) ([]*Job, error) {
	jobs, err := jobsWhere(ctx, j.DB, `$1 IN ('', org) ORDER BY next = 0, next`, org)
	for _, job := range jobs {
		last, failure := j.runs(ctx, job.ID, 1)
		if err = cmp.Or(err, failure); len(last) > 0 {
			job.Last = last[0]
		}
	}
	return jobs, err
}

// Operations returns what the console shows of jobs, and the way to remove anybody's.
func (j *Jobs) Operations() []tool.Tool {
	list := func(ctx context.Context, c tool.Caller, in ops.InOrg) (ops.List[*Job], error) {
		org, err := in.Within(c)
		if err != nil {
			return ops.List[*Job]{}, err
		}
		return ops.ListOf(j.list(ctx, org))
	}
	remove := func(ctx context.Context, c tool.Caller, in ops.ByID) (any, error) {
		org, _ := ops.InOrg{}.Within(c)
		return nil, j.DB.Tx(ctx, func(tx *sql.Tx) error {
			removed, err := store.Changed(tx.ExecContext(ctx, `DELETE FROM jobs WHERE id = $1 AND $2 IN ('', org)`, in.ID, org))
			if err == nil && !removed {
				err = tool.Errorf(tool.CodeNotFound, "there is no job %q", in.ID)
			}
			return err
		})
	}
	return []tool.Tool{
		ops.New("jobs.list", tool.Approver, tool.Read, "List the scheduled jobs.", list),
		ops.New("jobs.remove", tool.Admin, tool.Destructive, "Remove a scheduled job.", remove),
	}
}
