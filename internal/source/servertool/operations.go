package servertool

import (
	"context"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/belt/ops"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/run"
	"toolrail/tool"
)

type createArgs struct {
	ops.InOrg
	Fields
}

type idArgs struct {
	ops.InOrg
	ID string `json:"id" min:"1"`
}

type updateArgs struct {
	idArgs
	Fields
}

// operation makes an administrator's operation on one organization's tools.
func operation[In interface {
	For(tool.Caller) (string, error)
}, Out any](name string, kind tool.Kind, description string, act func(ctx context.Context, org string, in In) (Out, error)) tool.Tool {
	t := ops.New(name, tool.Admin, kind, description, func(ctx context.Context, c tool.Caller, in In) (out Out, err error) {
		org, err := in.For(c)
		if err != nil {
			return out, err
		}
		return act(ctx, org, in)
	})
	t.Credentials = []string{"env"}
	return t
}

// Operations returns those that manage server tools, and [Execute].
func (s *Store) Operations() []tool.Tool {
	return []tool.Tool{
		operation("server_tools.list", tool.Read, "List the server tools.", func(ctx context.Context, org string, _ ops.InOrg) (ops.List[Record], error) {
			return ops.ListOf(list(ctx, s.DB, org))
		}),
		operation("server_tools.get", tool.Read, "Show a server tool.", func(ctx context.Context, org string, in idArgs) (Record, error) {
			all, err := list(ctx, s.DB, org)
			if err != nil {
				return Record{}, err
			}
			return find(all, in.ID)
		}),
		operation("server_tools.create", tool.Write, "Store a script as a tool.", func(ctx context.Context, org string, in createArgs) (Record, error) {
			return s.save(ctx, org, "", in.Fields)
		}),
		operation("server_tools.update", tool.Write, "Change a server tool.", func(ctx context.Context, org string, in updateArgs) (Record, error) {
			return s.save(ctx, org, in.ID, in.Fields)
		}),
		operation("server_tools.delete", tool.Write, "Delete a server tool.", func(ctx context.Context, org string, in idArgs) (any, error) {
			return nil, s.remove(ctx, org, in.ID)
		}),
		tool.New(tool.Def{
			Name: Execute, Role: tool.Admin, Kind: tool.Exec, Timeout: time.Hour + run.Margin, Credentials: []string{"env"},
			Description: "Run a script once, in a sandbox that holds nothing else.",
		}, s.execute),
		ops.New("sandbox.capabilities", tool.Admin, tool.Read, "Say which backends work.", s.capabilities),
	}
}

type capabilities struct {
	OK       bool              `json:"ok"`
	Backends []sandbox.Backend `json:"backends"`
}

func (s *Store) capabilities(ctx context.Context, _ tool.Caller, _ struct{}) (capabilities, error) {
	backends := s.Sandboxes.Backends(ctx)
	return capabilities{len(backends) > 0, backends}, nil
}

// Execute names the operation that runs a script once. It reports each line of
// output as progress, after "stdout " or "stderr ".
const Execute = "sandbox.execute"

type executeArgs struct {
	Code     string            `json:"code" min:"1"`
	Language string            `json:"language" jsonschema:"bash, python, node or rust"`
	Timeout  *int              `json:"timeout_secs,omitzero"`
	Env      map[string]string `json:"env,omitempty"`
	Network  bool              `json:"network_enabled,omitzero"`
	sandbox.Place
}

// An Execution is the result of [Execute].
type Execution struct {
	run.Output
	Millis  int64  `json:"duration_ms"`
	Session string `json:"session_id"`
}

func (s *Store) execute(ctx context.Context, env tool.Env, in executeArgs) (Execution, error) {
	language, err := run.LanguageOf(in.Language)
	if err != nil {
		return Execution{}, tool.Errorf("invalid_runtime", "language must be bash, python, node or rust")
	}
	seconds, lines, began := 30, 0, time.Now()
	run.Set(&seconds, in.Timeout)
	if err := run.CheckTimeout(seconds); err != nil {
		return Execution{}, err
	}
	if err := run.CheckEnv(in.Env); err != nil {
		return Execution{}, err
	}
	out, err := s.start(ctx, env, job{run.Script{Language: language, Code: in.Code}, run.Options{
		Timeout: time.Duration(seconds) * time.Second,
		Line: func(stream, line string) {
			lines++
			env.Progress(tool.Progress{Done: float64(lines), Message: stream + " " + line})
		},
	}, in.Env, in.Network, in.Place})
	return Execution{out, time.Since(began).Milliseconds(), "sbx_" + text.ID(16)}, err
}
