package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"toolrail/tool"
)

const (
	maxPath  = 4096
	maxLinks = 40
)

// Root returns the canonical form of a folder that is to be a workspace.
func Root(dir string) (string, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(Canonical(root)) // Only Canonical follows a Windows junction.
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no folder %s", dir)
	} else if err != nil {
		return "", fmt.Errorf("opening the workspace: %w", err)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", dir)
	}
	return root, nil
}

// Implied is [Root] for a folder that nobody chose on purpose. It returns ""
// for the home folder and those above it, which hold too much to hand over.
func Implied(dir string) string {
	root, err := Root(dir)
	if err != nil || root == filepath.Dir(root) {
		return ""
	}
	if home, err := os.UserHomeDir(); err == nil {
		if _, holdsHome := Rel(root, Canonical(home)); holdsHome {
			return ""
		}
	}
	return root
}

// Rel returns a clean absolute path as seen from root, with forward slashes,
// and whether it is root or lies below it.
func Rel(root, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, root)
	switch {
	case !ok || root == "":
		return "", false
	case rest == "":
		return ".", true
	case os.IsPathSeparator(rest[0]):
		return filepath.ToSlash(rest[1:]), true
	}
	return filepath.ToSlash(rest), os.IsPathSeparator(root[len(root)-1])
}

// Spellings returns the absolute paths by which a rule could know a file: as
// it was named and, if links lead elsewhere, where it really is, which is last.
func Spellings(root, path string) ([]string, error) {
	if len(path) > maxPath || strings.ContainsRune(path, 0) {
		return nil, tool.Errorf(tool.CodeInvalidArguments, "a path must be under %d bytes, with no NUL in it", maxPath)
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, _ := os.UserHomeDir()
		path = home + path[1:]
	}
	if path != "" && os.IsPathSeparator(path[0]) && !filepath.IsAbs(path) { // On Windows it lacks a drive.
		path = filepath.VolumeName(root) + path
	}
	if !filepath.IsAbs(path) {
		path = root + string(filepath.Separator) + path // Not joined: link/.. is not the link's folder.
	}
	named, actual := filepath.Clean(path), Canonical(path)
	if named == actual {
		return []string{named}, nil
	}
	return []string{named, actual}, nil
}

// Canonical resolves the links in an absolute path as the system would, even
// where the path, or a link's target, does not exist yet.
func Canonical(path string) string {
	const sep = string(filepath.Separator)
	split := func(path string) (top string, names []string) {
		volume := filepath.VolumeName(path)
		return volume + sep, strings.Split(filepath.FromSlash(path[len(volume):]), sep)
	}
	done, todo := split(path)
	for links := 0; len(todo) > 0; {
		name := todo[0]
		next := filepath.Join(done, name)
		todo = todo[1:]
		if name == "" || name == "." {
			continue
		}
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			done = next
			continue
		}
		links++
		top, names := split(target)
		if filepath.IsAbs(target) {
			done = top
		}
		todo = append(names, todo...)
	}
	return spelled(done)
}

// explain words a system error about a path for the caller.
func explain(path string, err error) error {
	cause := err
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		cause = pathErr.Err
	}
	if _, told := errors.AsType[*tool.Error](err); told || err == nil {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return tool.Errorf(tool.CodeNotFound, "%s: %w", path, fs.ErrNotExist).WithHint("Find the file with glob.")
	}
	return tool.Errorf(tool.CodeFailed, "%s: %w", path, cause)
}
