// Package cron runs tool calls on a schedule.
package cron

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"time"

	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

const tables = `CREATE TABLE jobs (
	id   TEXT PRIMARY KEY,
	org  TEXT NOT NULL,
	next BIGINT NOT NULL,
	body TEXT NOT NULL
);
CREATE INDEX jobs_due ON jobs (next) WHERE next > 0;
CREATE TABLE job_runs (
	seq     INTEGER PRIMARY KEY,
	job     TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
	started BIGINT NOT NULL,
	status  TEXT NOT NULL,
	output  TEXT NOT NULL
);
CREATE INDEX job_runs_of ON job_runs (job, seq);
CREATE TABLE scheduler (one INTEGER PRIMARY KEY, alive_until BIGINT NOT NULL)`

const (
	maxJobs  = 1000
	keptRuns = 100
	// A scheduler says every beat that it is alive, for two more.
	beat = 15 * time.Second
	// overlong is when a run that has not reported must have lost its process.
	overlong = 2*time.Hour + time.Minute
)

// A Payload is a call.
type Payload struct {
	Tool string         `json:"tool" min:"1"`
	Args map[string]any `json:"args,omitzero"`
}

// A Job is a call with its schedule, and the caller that it is made as.
type Job struct {
	ID       string      `json:"id"`
	Name     string      `json:"name"`
	Enabled  bool        `json:"enabled"`
	Schedule Schedule    `json:"schedule"`
	Payload  wire.Raw    `json:"payload"`
	Owner    tool.Caller `json:"owner"`
	// Next is zero for a job that is disabled, or has no run left.
	Next time.Time `json:"nextRunAt,omitzero"`
	Last *Run      `json:"lastRun,omitzero"`
}

// A Run is one firing. Its status is running, ok or an error's code.
type Run struct {
	Started time.Time `json:"startedAt"`
	Status  string    `json:"status"`
	Output  string    `json:"output,omitzero"`
}

// Jobs keeps and fires every organization's jobs.
type Jobs struct {
	DB *store.DB
	// Call makes a job's call, as its owner is now.
	Call func(ctx context.Context, owner tool.Caller, name string, args any) (*tool.Result, error)
	// Vet returns an error for a call that could never be made.
	Vet func(ctx context.Context, owner tool.Caller, name string, args wire.Raw) error
	// Drain is how long a running job has to finish, once Serve is to end.
	Drain time.Duration
	Log   *slog.Logger
}

// Migrate makes the tables.
func (j *Jobs) Migrate(ctx context.Context) error { return j.DB.Migrate(ctx, "cron", tables) }

func jobsWhere(ctx context.Context, q store.Querier, condition string, args ...any) ([]*Job, error) {
	return store.All(ctx, q, func(rows *sql.Rows, job **Job) error {
		*job = new(Job)
		return rows.Scan(store.JSON{V: *job})
	}, `SELECT body FROM jobs WHERE `+condition, args...)
}

func save(ctx context.Context, tx *sql.Tx, job *Job) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO jobs VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET next = excluded.next, body = excluded.body`,
		job.ID, job.Owner.Org, store.Time{T: &job.Next}, store.JSON{V: job})
	return err
}

// runs returns a job's last runs, from the newest.
func (j *Jobs) runs(ctx context.Context, id string, limit int) ([]*Run, error) {
	return store.All(ctx, j.DB, func(rows *sql.Rows, r **Run) error {
		*r = new(Run)
		err := rows.Scan(store.Time{T: &(*r).Started}, &(*r).Status, &(*r).Output)
		if (*r).Started = (*r).Started.UTC(); (*r).Status == "running" && time.Since((*r).Started) > overlong {
			(*r).Status = "interrupted"
		}
		return err
	}, `SELECT started, status, output FROM job_runs WHERE job = $1 ORDER BY seq DESC LIMIT $2`, id, limit)
}

func begin(ctx context.Context, tx *sql.Tx, job *Job) (seq int64, err error) {
	_, err = tx.ExecContext(ctx, `DELETE FROM job_runs WHERE job = $1 AND seq <= (SELECT seq FROM job_runs WHERE job = $1 ORDER BY seq DESC LIMIT 1 OFFSET $2)`, job.ID, keptRuns-1)
	if err == nil {
		err = tx.QueryRowContext(ctx, `INSERT INTO job_runs (job, started, status, output) VALUES ($1, $2, 'running', '') RETURNING seq`, job.ID, time.Now().UnixMilli()).Scan(&seq)
	}
	return seq, err
}

// perform makes the job's call, and records how it went.
func (j *Jobs) perform(ctx context.Context, job *Job, seq int64, call func(name string, args wire.Raw) (*tool.Result, error)) (*Run, error) {
	payload, _ := wire.Split(job.Payload)
	run := &Run{Started: time.Now().UTC().Truncate(time.Second), Status: "ok"}
	if result, err := call(payload.Text("tool"), argsOf(payload)); err != nil {
		failure := tool.AsError(err)
		run.Status, run.Output = string(failure.Code), failure.Message+"\n"+failure.Hint
	} else {
		run.Output = result.String()
	}
	run.Output = text.Short(run.Output, 2000)
	_, err := j.DB.ExecContext(context.WithoutCancel(ctx), `UPDATE job_runs SET status = $1, output = $2 WHERE seq = $3 AND job = $4`, run.Status, run.Output, seq, job.ID)
	return run, err
}

func argsOf(payload wire.Object) wire.Raw { return payload.Object("args").Raw() }

// Serve fires jobs until ctx ends, and then waits for those that are running.
func (j *Jobs) Serve(ctx context.Context) {
	var firing sync.WaitGroup
	var running sync.Map
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		defer time.AfterFunc(j.Drain, abandon).Stop()
		firing.Wait()
		abandon()
	}()
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for beaten := (time.Time{}); ctx.Err() == nil; {
		due, err := jobsWhere(ctx, j.DB, `next > 0 AND next <= $1 ORDER BY next`, time.Now().UnixMilli())
		for _, job := range due {
			if _, busy := running.LoadOrStore(job.ID, true); !busy {
				firing.Go(func() {
					defer running.Delete(job.ID)
					if err := j.fire(calls, job.ID); err != nil && ctx.Err() == nil {
						j.Log.Warn("a job could not be fired", "job", job.ID, "error", err)
					}
				})
			}
		}
		if time.Since(beaten) > beat && err == nil {
			beaten = time.Now()
			_, err = j.DB.ExecContext(ctx, `INSERT INTO scheduler VALUES (1, $1) ON CONFLICT (one) DO UPDATE SET alive_until = excluded.alive_until`, beaten.Add(2*beat).UnixMilli())
		}
		if store.Notable(ctx, err) {
			j.Log.Warn("the schedules could not be read", "error", err)
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

// fire moves a job that is due on to its next run, and only then makes the
// call. So one process makes it, once, and all the runs that were missed become that one.
func (j *Jobs) fire(ctx context.Context, id string) error {
	var job *Job
	var seq int64
	err := j.DB.Tx(ctx, func(tx *sql.Tx) error {
		due, err := jobsWhere(ctx, tx, `id = $1 AND next > 0 AND next <= $2`, id, time.Now().UnixMilli())
		if len(due) == 0 {
			return err
		}
		job = due[0]
		job.Next, _ = job.Schedule.Next(time.Now()) // One that can no longer be read has no next run.
		seq, err = begin(ctx, tx, job)
		return cmp.Or(err, save(ctx, tx, job))
	})
	if job == nil || err != nil {
		return err
	}
	_, err = j.perform(ctx, job, seq, func(name string, args wire.Raw) (*tool.Result, error) {
		return j.Call(ctx, job.Owner, name, string(args))
	})
	return err
}

func (j *Jobs) served(ctx context.Context) (alive bool) {
	_ = j.DB.QueryRowContext(ctx, `SELECT alive_until > $1 FROM scheduler`, time.Now().UnixMilli()).Scan(&alive) // No row is no scheduler.
	return alive
}
