package clients

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"toolrail/internal/text"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// keptBackups is how many of one file's backups are kept.
const keptBackups = 20

// A file is one that is being edited, as UTF-8 with plain line ends.
type file struct {
	path          string
	onDisk        []byte
	before, after string
}

func open(path string) (*file, error) {
	onDisk, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	content := strings.ReplaceAll(string(text.Decode(onDisk)), "\r\n", "\n")
	return &file{path, onDisk, content, content}, nil
}

// change applies an edit, or says which file it failed on.
func (f *file) change(content string, err error) error {
	if err != nil {
		return f.refuse(err)
	}
	f.after = content
	return nil
}

func (f *file) refuse(err error) error {
	return tool.Errorf(tool.CodeInvalidArguments, "%s: %w", f.path, err).WithHint("Nothing was changed.")
}

// save writes the file atomically, through any link, and returns where its
// backup is. Backups hold the keys that an import moves, so they go in the
// state directory, which no agent can read.
func (f *file) save(ctx context.Context, backups string) (backup string, err error) {
	if f.onDisk != nil {
		if backup, err = f.backUp(backups); err != nil {
			return "", fmt.Errorf("backing up %s: %w", f.path, err)
		}
	}
	content := f.after
	if strings.Contains(string(text.Decode(f.onDisk)), "\r\n") {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	actual := workspace.Canonical(f.path)
	if err := os.MkdirAll(filepath.Dir(actual), 0o700); err != nil {
		return "", err
	}
	return backup, workspace.Unjudged(filepath.Dir(actual)).Update(ctx, actual, func(now []byte) ([]byte, error) {
		if string(now) != string(f.onDisk) {
			return nil, tool.Errorf(tool.CodeConflict, "%s changed while it was being edited", f.path).WithHint("Close the client, and run this again.")
		}
		return []byte(content), nil
	})
}

func (f *file) backUp(dir string) (string, error) {
	dir = filepath.Join(dir, safeName(f.path))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	older, _ := os.ReadDir(dir)
	for _, old := range older[:max(len(older)-keptBackups+1, 0)] {
		os.Remove(filepath.Join(dir, old.Name()))
	}
	backup := filepath.Join(dir, time.Now().UTC().Format("20060102T150405.000000")+"-"+strings.TrimPrefix(filepath.Base(f.path), ".")+".bak")
	return backup, os.WriteFile(backup, f.onDisk, 0o600)
}
