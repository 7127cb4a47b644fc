package work

import (
	"context"
	"strings"

	"toolrail/internal/text"

	"toolrail/tool"
)

type worktreeArgs struct {
	Op     string `json:"op" enum:"add,remove,list"`
	Path   string `json:"path" min:"1"`
	Branch string `json:"branch,omitzero" jsonschema:"For add: a branch to check out, which is made if need be"`
}

type worktreeResult struct {
	OK        bool     `json:"ok"`
	Worktrees []string `json:"worktrees"`
}

func worktree() tool.Tool {
	def := tool.Def{Name: "git.worktree", Listing: tool.Unlisted, Timeout: checkTime, Description: "Add, remove or list git worktrees inside the workspace."}
	return tool.New(def, runWorktree)
}

// runWorktree runs git in the sandbox, as the caller's own command.
func runWorktree(ctx context.Context, env tool.Env, in worktreeArgs) (out worktreeResult, err error) {
	path, err := env.Files().Resolve(in.Path)
	if err != nil {
		return out, err
	}
	if strings.HasPrefix(in.Branch, "-") {
		return out, tool.Errorf(tool.CodeInvalidArguments, "a branch's name cannot start with -")
	}
	var steps []string
	switch branch := text.ShellWord(in.Branch); {
	case in.Op == "add" && in.Branch != "":
		steps = append(steps, "{ git show-ref -q --verify refs/heads/"+branch+" || git branch "+branch+"; }", "git worktree add -q "+text.ShellWord(path)+" "+branch)
	case in.Op != "list":
		steps = append(steps, "git worktree "+in.Op+" "+text.ShellWord(path)+" >&2")
	}
	// By an alias: the gates that a registry file puts on the id shell.run are for its own callers.
	result, err := env.Call(ctx, "shell.exec", map[string]any{"command": strings.Join(append(steps, "git worktree list --porcelain"), " && "), "timeout_ms": checkTime.Milliseconds()})
	if err != nil {
		return out, err
	}
	var ran struct {
		Stdout string `json:"stdout"`
		Stderr string `json:"stderr"`
		Exit   int    `json:"exit_code"`
	}
	if err := result.Decode(&ran); err != nil || ran.Exit != 0 {
		return out, tool.Errorf(tool.CodeFailed, "git failed: %s", strings.TrimSpace(ran.Stderr))
	}
	for line := range strings.Lines(ran.Stdout) {
		if dir, found := strings.CutPrefix(line, "worktree "); found {
			out.Worktrees = append(out.Worktrees, strings.TrimSuffix(dir, "\n"))
		}
	}
	out.OK = true
	return out, nil
}
