package subject

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"

	"toolrail/internal/app"
	"toolrail/internal/gate"
	"toolrail/internal/gate/approval"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

type object = map[string]any

// A scratch is a Toolrail with a state and a workspace of its own, which are thrown away.
type scratch struct {
	*app.App
	dir string
}

func (s *Subject) newScratch() (*scratch, error) {
	dir, err := os.MkdirTemp("", "toolrail-check-")
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(dir) })
	return &scratch{dir: dir}, os.Mkdir(filepath.Join(dir, "workspace"), 0o700)
}

func (x *scratch) write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(x.dir, name), content, 0o600)
}

func (s *Subject) start(ctx context.Context, x *scratch, config object) (err error) {
	if err := x.write("toolrail.yaml", wire.Encode(config)); err != nil {
		return err
	}
	x.App, err = app.Open(ctx, app.Options{
		Config: filepath.Join(x.dir, "toolrail.yaml"), Home: filepath.Join(x.dir, "state"), Workspace: filepath.Join(x.dir, "workspace"), Log: s.opts.App.Log,
	})
	if err == nil {
		s.closers = append(s.closers, func() { _ = x.Close() })
	}
	return err
}

// call approves whatever is asked. What must not happen is denied.
func (s *Subject) call(ctx context.Context, x *scratch, name string, args wire.Raw) (*tool.Result, error) {
	return x.Gate.Call(ctx, gate.Request{
		Caller: Options{App: x.App}.caller(), Tool: name, Args: args, Door: "cli", Whole: true, Timeout: s.opts.Timeout,
		Confirm: func(context.Context, *approval.Request) *approval.Answer { return &approval.Answer{Approve: true} },
	})
}

const maxCopy = 1 << 30

// copyWorkspace leaves out links, packages, what git ignores, and what the user's protections hide.
func (x *scratch) copyWorkspace(ctx context.Context, from *app.App) error {
	if from.Workspace == "" {
		return nil
	}
	protection := from.Gate.Policy().Protection()
	var copied atomic.Int64
	return workspace.Unjudged(from.Workspace).Walk(ctx, ".", tool.WalkOptions{}, func(e tool.Entry) error {
		original := filepath.Join(from.Workspace, e.Path())
		if e.Type().IsDir() && (path.Base(e.Path()) == "node_modules" || filepath.Base(original) == filepath.Base(x.dir)) {
			return fs.SkipDir
		}
		// A worktree's .git is a file, which leads to the real repository.
		if _, hidden := protection.Judge(from.Workspace, tool.Effect{Kind: tool.Read, Path: original}); hidden || !e.Type().IsRegular() || path.Base(e.Path()) == ".git" {
			return nil
		}
		size, err := copyFile(e, filepath.Join(x.Workspace, e.Path()))
		if copied.Add(size) > maxCopy {
			return tool.Errorf(tool.CodeUnavailable, "the workspace is too large to copy: it passes 1 GiB; name a smaller one with --workspace")
		}
		return err
	})
}

func copyFile(e tool.Entry, to string) (int64, error) {
	from, err := e.Open()
	if err != nil {
		return 0, err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, info.Mode().Perm())
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return io.Copy(file, io.LimitReader(from, maxCopy+1))
}
