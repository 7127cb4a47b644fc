// Package workspace is a tool's only way to files. It confines every path to
// one folder, and has each read and write judged where it happens.
//
// A path is first resolved and judged, and then opened without following any
// link, so a link swapped in between the two leads nowhere.
package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"toolrail/tool"
)

// Files implements [tool.Files].
type Files struct {
	root  string
	check func(tool.Effect) error
}

// New returns the files below root, which is canonical, or "" for a caller
// that has no workspace. check is given canonical paths.
func New(root string, check func(tool.Effect) error) *Files {
	return &Files{root, check}
}

// Unjudged is [New] for what Toolrail itself, or the operator, reads and writes.
func Unjudged(root string) *Files { return New(root, func(tool.Effect) error { return nil }) }

// ErrNone is the error of a caller that has no workspace.
var ErrNone = tool.Errorf(tool.CodeUnavailable, "there is no workspace").
	WithHint("Start Toolrail in a project, not the home folder, or with --workspace DIR. An organization needs a workspace in the configuration.")

// Resolve implements [tool.Files].
func (f *Files) Resolve(path string) (string, error) { return f.judge(path) }

// judge returns where a path leads, if that is inside and the caller may do
// each of kinds to it.
func (f *Files) judge(path string, kinds ...tool.Kind) (string, error) {
	if f.root == "" {
		return "", ErrNone
	}
	spellings, err := Spellings(f.root, path)
	if err != nil {
		return "", err
	}
	actual := spellings[len(spellings)-1]
	if _, inside := Rel(f.root, actual); !inside {
		return "", tool.Errorf(tool.CodeDenied, "%s is outside the workspace", path).WithHint("Use a path under %s.", f.root)
	}
	for _, kind := range kinds {
		for _, p := range spellings {
			if err := f.check(tool.Effect{Kind: kind, Path: p}); err != nil {
				return "", err
			}
		}
	}
	return actual, nil
}

// Stat implements [tool.Files].
func (f *Files) Stat(path string) (fs.FileInfo, error) {
	actual, err := f.judge(path, tool.Read)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(actual)
	return info, explain(path, err)
}

// Open implements [tool.Files].
func (f *Files) Open(path string) (*os.File, error) {
	actual, err := f.judge(path, tool.Read)
	if err != nil {
		return nil, err
	}
	file, err := f.open(actual, false)
	if err != nil {
		return nil, explain(path, err)
	}
	if _, err := regular(path, file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// open descends from the root to a canonical path, following no link. With
// mkdir it makes each name on the way as a folder.
func (f *Files) open(actual string, mkdir bool) (*os.File, error) {
	at, err := os.Open(f.root)
	rel, _ := Rel(f.root, actual)
	if err != nil || rel == "." {
		return at, err
	}
	for name := range strings.SplitSeq(rel, "/") {
		if mkdir {
			_ = mkdirIn(at, name) // If that mattered, opening it fails.
		}
		next, err := openIn(at, name)
		at.Close()
		if err != nil {
			return nil, err
		}
		at = next
	}
	return at, nil
}

func regular(path string, file *os.File) (fs.FileInfo, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, explain(path, err)
	case info.IsDir():
		return nil, tool.Errorf(tool.CodeInvalidArguments, "%s is a folder", path).WithHint("List it with glob, or name a file in it.")
	case !info.Mode().IsRegular():
		return nil, tool.Errorf(tool.CodeInvalidArguments, "%s is a device, pipe or socket, not a file", path)
	}
	return info, nil
}

func join(dir *os.File, name string) string {
	return strings.TrimSuffix(dir.Name(), string(filepath.Separator)) + string(filepath.Separator) + name
}
