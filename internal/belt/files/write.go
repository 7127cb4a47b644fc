package files

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/aymanbagabas/go-udiff"

	"toolrail/internal/secret"
	"toolrail/tool"
)

// maxDiff is the size of the largest file whose change an approver is shown as a diff.
const maxDiff = 1 << 20

// A change makes a file's new content of its old, which is nil if there is no file.
type change func(old []byte) ([]byte, error)

type writeArgs struct {
	Path    string `json:"path" min:"1"`
	Content string `json:"content"`
}

func (in writeArgs) change([]byte) ([]byte, error) { return []byte(in.Content), nil }

type written struct {
	Path    string `json:"path"`
	Bytes   int    `json:"bytes"`
	Created bool   `json:"created"`
}

func (w written) Text() string { return fmt.Sprintf("Wrote %d bytes to %s.", w.Bytes, w.Path) }

func writeTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "write", Kind: tool.Write, Safety: tool.Caution,
		Description: "Create a file, with any missing folders, or replace all of one. To change part of a file, use edit.",
		Keywords:    "save new overwrite",
	}, planWrite, write)
}

func planWrite(_ context.Context, env tool.Env, in writeArgs) (tool.Plan, error) {
	return changing(env, in.Path, in.change, tool.Write)
}

func write(ctx context.Context, env tool.Env, in writeArgs) (written, error) {
	old, content, err := apply(ctx, env, in.Path, in.change)
	return written{in.Path, len(content), old == nil}, err
}

// apply makes a change, and returns the file as it was and as it is.
func apply(ctx context.Context, env tool.Env, path string, change change) (before, after []byte, err error) {
	err = env.Files().Update(ctx, path, func(old []byte) (content []byte, err error) {
		before = old
		if after, err = change(old); err == nil && old != nil && bytes.Count(after, []byte(secret.Mask)) > bytes.Count(old, []byte(secret.Mask)) {
			err = tool.Invalidf("the new text holds %s, which would replace a secret that you were not shown", secret.Mask).
				WithHint("Use edit on the lines around it.")
		}
		return after, err
	})
	return before, after, err
}

// changing is [touching] with a diff of the change for the approver.
func changing(env tool.Env, path string, change change, kinds ...tool.Kind) (tool.Plan, error) {
	plan, err := touching(env, path, kinds...)
	plan.Preview = func() (preview tool.Preview) {
		var old []byte
		file, err := env.Files().Open(path)
		if err == nil {
			defer file.Close()
			old, err = io.ReadAll(io.LimitReader(file, maxDiff+1))
		}
		if err != nil && tool.CodeOf(err) != tool.CodeNotFound || len(old) > maxDiff {
			return preview
		}
		if content, err := change(old); err == nil && len(content) <= maxDiff {
			preview.Diff = udiff.Unified(path, path, string(old), string(content))
		}
		return preview
	}
	return plan, err
}
