// Package shell is the tools that run commands and scripts in the caller's sandbox.
package shell

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"toolrail/internal/belt/shell/parse"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/guest"
	"toolrail/internal/sandbox/run"
	"toolrail/tool"
)

// Names lists every name of the family's tools. They share a sandbox, so a path rule about one holds for all.
var Names = []string{"bash", "shell.run", "shell.exec", "shell.eval", "code_execution"}

type belt struct {
	boxes *sandbox.Manager

	mu       sync.Mutex
	sessions map[tool.Caller]*session
}

// A session is what one caller's commands share beside their sandbox.
type session struct {
	mu sync.Mutex
	// dir is where the last command ended, or "" at the start.
	dir  string
	jobs []*job
	next int
}

// Tools returns the family.
func Tools(boxes *sandbox.Manager) []tool.Tool {
	b := &belt{boxes: boxes, sessions: map[tool.Caller]*session{}}
	bash, exec, code := b.bashTool(), b.runTool(), b.codeTool()
	if runtime.GOOS == "windows" {
		bash.Ready, exec.Ready = needsWSL, needsWSL
		if boxes.Config.Scripts.Image == "" {
			code.Ready = needsWSL
		}
	}
	return []tool.Tool{bash, exec, code}
}

func needsWSL() error {
	return tool.Errorf(tool.CodeUnavailable, "commands and scripts need WSL: Toolrail has no sandbox for them on Windows").
		WithHint("Install the Linux build of Toolrail in WSL 2, and run it there.")
}

func (b *belt) session(c tool.Caller) *session {
	b.mu.Lock()
	defer b.mu.Unlock()
	c = tool.Caller{Org: c.Org, Agent: c.Agent, Workspace: c.Workspace}
	if b.sessions[c] == nil {
		b.sessions[c] = new(session)
	}
	return b.sessions[c]
}

func (s *session) where() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir
}

func (s *session) moveTo(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = dir
}

// effects returns what a script that starts in dir would do.
func (b *belt) effects(ctx context.Context, env tool.Env, script, dir string) ([]tool.Effect, error) {
	found, err := parse.Parse(run.ShellText(script), cmp.Or(dir, env.Caller().Workspace))
	if err != nil {
		return nil, err
	}
	for _, d := range found.Deletions {
		lost, err := b.wouldLose(ctx, env.Caller(), d)
		if err != nil {
			return nil, err
		}
		if lost != "" {
			found.Effects[d.Effect] = parse.Discards(found.Effects[d.Effect], "git could not bring back "+lost)
		}
	}
	return found.Effects, nil
}

// granted returns the redirections of a script that policy has let run.
func granted(env tool.Env, script, dir string) []tool.Effect {
	if !strings.ContainsAny(script, "<>") {
		return nil
	}
	found, _ := parse.Parse(run.ShellText(script), cmp.Or(dir, env.Caller().Workspace)) // Its plan has shown that it parses.
	return found.Effects
}

// maxArgument is under the 128 KiB that Linux allows one argument.
const maxArgument = 100 << 10

// bashCommand returns what runs a script, and reports the folder that it ends in.
func bashCommand(box *sandbox.Sandbox, script, dir string) sandbox.Command {
	// On the script's first line, so that its errors have its own line numbers.
	script = fmt.Sprintf("trap '{ builtin pwd >&%d; } 2>/dev/null' EXIT; %s", guest.ReportFD, run.ShellText(script))
	if len(script) <= maxArgument {
		return sandbox.Command{Args: []string{"bash", "-c", script}, Dir: dir}
	}
	scratch := box.Scratch()
	return sandbox.Command{Args: []string{"bash", scratch + "/bash"}, Dir: dir, Scratch: scratch, Files: map[string]string{"bash": script}}
}

// A Result is a command's output, with whether it succeeded.
type Result struct {
	run.Output
	Success bool `json:"success"`
}

func resultOf(out run.Output) Result { return Result{out, out.ExitCode == 0} }
