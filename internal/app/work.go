package app

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"toolrail/internal/belt/cron"
	"toolrail/internal/belt/tasks"
	"toolrail/internal/belt/work"
	"toolrail/internal/gate"
	"toolrail/internal/identity"
	"toolrail/internal/registry"
	"toolrail/internal/registry/schema"
	"toolrail/internal/server/rest"
	"toolrail/internal/wih"
	"toolrail/internal/wire"
	"toolrail/tool"
)

var workRoutes = []rest.Route{
	{Method: "POST", Path: "/api/v1/rails/gate/autoland", Tool: "autoland", Under: "result"},
	{Method: "GET", Path: "/api/v1/tasks", Tool: "tasks.board"},
	{Method: "GET", Path: "/api/v1/wihs", Tool: "wihs.list"},
	{Method: "GET", Path: "/api/v1/wihs/{id}", Tool: "wihs.get"},
	{Method: "GET", Path: "/api/v1/jobs", Tool: "jobs.list"},
	{Method: "DELETE", Path: "/api/v1/jobs/{id}", Tool: "jobs.remove"},
}

func (a *App) addWork(ctx context.Context) error {
	board, err := tasks.Open(ctx, a.DB)
	jobs := &cron.Jobs{DB: a.DB, Call: a.fire, Vet: a.vet, Drain: a.drainFor(), Log: a.Log}
	if err := cmp.Or(err, jobs.Migrate(ctx)); err != nil {
		return err
	}
	a.background(jobs.Serve)
	a.Gate.WIH.TaskStatus = board.Status
	if err := a.Gate.WIH.Recover(ctx); err != nil {
		a.Log.Warn("a project may be half landed", "error", err)
	}
	belt := work.Belt{Store: a.Gate.WIH, Call: a.callAt("check")}
	return cmp.Or(
		a.addNative("work", append(belt.Tools(), board.Tool(), jobs.Tool())...),
		a.addCore("work operations", slices.Concat(belt.Operations(), jobs.Operations(), []tool.Tool{board.Operation()}), workRoutes...),
	)
}

// background has a server run a loop, and has Close end it and wait for it.
func (a *App) background(loop func(context.Context)) {
	life, end := context.WithCancel(context.Background())
	var running sync.Mutex
	a.serving = append(a.serving, func(ctx context.Context) {
		running.Lock()
		defer running.Unlock()
		defer context.AfterFunc(ctx, end)()
		loop(life)
	})
	a.onClose(func() error {
		end()
		running.Lock()
		defer running.Unlock()
		return nil
	})
}

// callAt makes the calls that Toolrail starts for a caller. The door names them in the audit.
func (a *App) callAt(door string) func(context.Context, tool.Caller, string, any) (*tool.Result, error) {
	return func(ctx context.Context, c tool.Caller, name string, args any) (*tool.Result, error) {
		encoded, err := tool.NewResult(args)
		if err != nil {
			return nil, err
		}
		return a.Gate.Call(ctx, gate.Request{Caller: c, Tool: name, Args: encoded.Value, Door: door, Whole: true})
	}
}

// fire makes a job's call. One that was made with a token ends with that token, and moves with its department and workspace.
func (a *App) fire(ctx context.Context, owner tool.Caller, name string, args any) (*tool.Result, error) {
	if owner.Remote && !strings.Contains(owner.Agent, ":") { // Only a token's name has no colon.
		tokens, err := a.Tokens.List(ctx, owner.Org)
		i := slices.IndexFunc(tokens, func(t identity.Token) bool {
			return t.Name == owner.Agent && (t.Expires.IsZero() || t.Expires.After(time.Now()))
		})
		if i < 0 {
			return nil, cmp.Or(err, error(tool.Errorf(tool.CodeUnauthorized, "the token of %s has been revoked, or has expired", owner.Agent)))
		}
		owner.Role, owner.Department = tokens[i].Role, tokens[i].Department
	}
	if owner.Remote && owner.Org != identity.DefaultOrg && !wih.Confined(owner) {
		owner = a.housed(owner)
	}
	return a.callAt("cron")(ctx, owner, name, args)
}

// vet refuses now a job that would only fail later, with nobody watching.
func (a *App) vet(ctx context.Context, owner tool.Caller, name string, written wire.Raw) error {
	ref, err := a.Gate.Registry.Resolve(ctx, owner.Org, name)
	if err != nil || ref.Role != "" {
		return registry.ErrUnknown(name)
	}
	input, err := ref.Schema()
	args, other := schema.ParseArgs(written)
	if err := cmp.Or(ref.Unready(), err, other); err != nil {
		return err
	}
	_, err = input.Check(args)
	return err
}
