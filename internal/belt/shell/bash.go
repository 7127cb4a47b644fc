package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/run"
	"toolrail/tool"
)

type bashArgs struct {
	Command    string  `json:"command,omitzero"`
	Timeout    float64 `json:"timeout,omitzero" min:"0" max:"3600" jsonschema:"Seconds, by default 30. With job, how long to wait for its end"`
	Background bool    `json:"background,omitzero" jsonschema:"Keep running as a job, such as a server"`
	Job        int     `json:"job,omitzero" jsonschema:"Instead of a command, get this job's new output"`
	Kill       bool    `json:"kill,omitzero" jsonschema:"End the job"`
	Restart    bool    `json:"restart,omitzero" jsonschema:"First end all jobs and start afresh"`
}

func (in bashArgs) timeout() time.Duration { return time.Duration(in.Timeout * float64(time.Second)) }

type bashResult struct {
	Result
	// Cwd is set where the next command starts in another folder than this one did.
	Cwd     string `json:"cwd,omitzero"`
	Job     int    `json:"job,omitzero"`
	Running bool   `json:"running,omitzero"`
}

func (r bashResult) Text() string {
	switch text := r.Output.Text(); {
	case r.Running:
		return fmt.Sprintf("%s\n[job %d is running]", text, r.Job)
	case r.Job != 0:
		return fmt.Sprintf("%s\n[job %d has ended]", text, r.Job)
	case r.Cwd != "":
		return fmt.Sprintf("%s\n[now in %s]", text, r.Cwd)
	default:
		return text
	}
}

func (b *belt) bashTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "bash", Kind: tool.Exec, Keywords: "shell command terminal run execute git test build install",
		Description: "Run a bash command in a sandbox that holds the workspace. The working directory persists between calls; variables do not. " +
			"There is no terminal or input. Reaching a new host asks the user.",
	}, b.planBash, b.bash)
}

func (b *belt) planBash(ctx context.Context, env tool.Env, in bashArgs) (plan tool.Plan, err error) {
	plan.Timeout = cmp.Or(in.timeout(), run.DefaultTimeout) + run.Margin
	switch {
	case in.Job != 0 && (in.Command != "" || in.Restart || in.Background):
		return plan, tool.Invalidf("job cannot be given with command, background or restart").WithHint("Make two calls.")
	case in.Kill && in.Job == 0:
		return plan, tool.Invalidf("kill needs job").WithHint("Give the number that the background call returned.")
	case in.Job != 0:
		return plan, nil
	case strings.TrimSpace(in.Command) == "" && !in.Restart:
		return plan, tool.Invalidf("$.command is required").WithHint("Give a command to run, or the number of a job.")
	case !in.Restart:
		plan.Subject = b.session(env.Caller()).where() // An approved command must not be repeated in another folder.
	}
	plan.Effects, err = b.effects(ctx, env, in.Command, plan.Subject)
	return plan, err
}

func (b *belt) bash(ctx context.Context, env tool.Env, in bashArgs) (bashResult, error) {
	s := b.session(env.Caller())
	if in.Job != 0 {
		return s.attend(ctx, in)
	}
	if in.Restart {
		b.boxes.Stop(env.Caller())
		s.moveTo("")
	}
	dir := s.where()
	box, release, err := b.boxes.For(ctx, env.Caller(), granted(env, in.Command, dir)...)
	if err != nil {
		return bashResult{}, err
	}
	cmd := bashCommand(box, in.Command, dir)
	if in.Background {
		return s.startJob(ctx, env, box, cmd, release)
	}
	defer release()
	out, err := run.Call(ctx, env, box, cmd, run.Options{Timeout: in.timeout()})
	if err != nil { // The folder stays, so that the call can be repeated as it was.
		return bashResult{}, s.explain(err, dir)
	}
	result := bashResult{Result: resultOf(out)}
	if now := strings.TrimSuffix(out.Report, "\n"); filepath.IsAbs(now) && now != cmp.Or(dir, box.Dir()) {
		result.Cwd = now
		if now == box.Dir() {
			now = ""
		}
		s.moveTo(now)
	}
	return result, nil
}

// explain deals with a working directory that has gone. The command is not run
// elsewhere instead, where it would mean something else.
func (s *session) explain(err error, dir string) error {
	if dir == "" || !errors.Is(err, sandbox.ErrNoDir) {
		return err
	}
	s.moveTo("")
	return tool.Errorf(tool.CodeNotFound, "the command was not run, because the working directory %s has gone", dir).
		WithHint("The next command starts in the workspace.")
}

type runArgs struct {
	Command string `json:"command" min:"1"`
	Cwd     string `json:"cwd,omitzero"`
	Millis  int    `json:"timeout_ms,omitzero" min:"1" max:"3600000"`
}

func (in runArgs) dir(env tool.Env) (string, error) {
	if in.Cwd == "" {
		return "", nil
	}
	return env.Files().Resolve(in.Cwd)
}

// runTool is bash under the registry's contract, which keeps no working directory.
func (b *belt) runTool() tool.Tool {
	def := tool.Def{
		Name: "shell.run", Aliases: []string{"shell.exec", "shell.eval"}, SameAs: "bash", Kind: tool.Exec, Listing: tool.Unlisted,
		Description: "Run a shell command in the sandbox.",
	}
	return tool.NewPlanned(def, func(ctx context.Context, env tool.Env, in runArgs) (tool.Plan, error) {
		plan := tool.Plan{Timeout: cmp.Or(time.Duration(in.Millis)*time.Millisecond, run.DefaultTimeout) + run.Margin}
		dir, err := in.dir(env)
		if err == nil {
			plan.Effects, err = b.effects(ctx, env, in.Command, dir)
		}
		return plan, err
	}, func(ctx context.Context, env tool.Env, in runArgs) (out run.Output, err error) {
		dir, err := in.dir(env)
		if err != nil {
			return out, err
		}
		box, release, err := b.boxes.For(ctx, env.Caller(), granted(env, in.Command, dir)...)
		if err != nil {
			return out, err
		}
		defer release()
		out, err = run.Call(ctx, env, box, bashCommand(box, in.Command, dir), run.Options{Timeout: time.Duration(in.Millis) * time.Millisecond})
		for _, note := range out.Notes { // The contract has no field for them.
			out.Stderr += "[sandbox] " + note + "\n"
		}
		out.Notes = nil
		return out, err
	})
}
