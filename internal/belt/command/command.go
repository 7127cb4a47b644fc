// Package command lets a tool run a program in its caller's sandbox, under the caller's rules for bash.
package command

import (
	"context"
	"strings"
	"time"

	"toolrail/internal/text"

	"toolrail/tool"
)

// Line returns a command of which the shell will interpret no word.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = text.ShellWord(w)
	}
	return strings.Join(quoted, " ")
}

// Ran is how a command ended.
type Ran struct {
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Exit      int    `json:"exit_code"`
	Truncated bool   `json:"truncated"`
}

// Missing reports whether the shell found no such program.
func (r Ran) Missing() bool { return r.Exit == 127 }

// Run runs a command to its end.
func Run(ctx context.Context, env tool.Env, limit time.Duration, line string) (ran Ran, err error) {
	result, err := env.Call(ctx, "bash", map[string]any{"command": line, "timeout": limit.Seconds()})
	if err == nil {
		err = result.Decode(&ran)
	}
	return ran, err
}
