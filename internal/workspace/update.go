package workspace

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"toolrail/internal/text"

	"toolrail/tool"
)

// MaxUpdate is the size of the largest file that can be changed.
const MaxUpdate = 64 << 20

var errHeld = errors.New("another holds the lock")

var errOvertaken = tool.Errorf(tool.CodeConflict, "another program keeps changing the file").WithHint("Try again when it is done.")

// Update implements [tool.Files].
func (f *Files) Update(ctx context.Context, path string, change func(old []byte) ([]byte, error)) error {
	actual, err := f.judge(path, tool.Write)
	if err != nil {
		return err
	}
	if actual == f.root {
		return tool.Errorf(tool.CodeInvalidArguments, "%q is the workspace itself", path).WithHint("Name a file in it.")
	}
	if os.IsPathSeparator(path[len(path)-1]) {
		return tool.Errorf(tool.CodeInvalidArguments, "%s names a folder", path).WithHint("Name a file in it; its folders are made with it.")
	}
	dir, err := f.open(filepath.Dir(actual), false)
	if errors.Is(err, fs.ErrNotExist) {
		// Make no folder for a change that refuses, or leaves, a missing file.
		if content, err := change(nil); err != nil || content == nil {
			return err
		}
		dir, err = f.open(filepath.Dir(actual), true)
	}
	if err != nil {
		return explain(path, err)
	}
	defer dir.Close()
	unlock, err := lock(ctx, dir)
	if err != nil {
		return err
	}
	if unlock != nil {
		defer unlock()
	}
	for range 5 {
		if err = update(dir, unlock != nil, filepath.Base(actual), path, change); !errors.Is(err, errOvertaken) {
			break
		}
	}
	return explain(path, err)
}

// lock waits for a folder's lock. unlock is nil on a file system that has none.
func lock(ctx context.Context, dir *os.File) (unlock func(), err error) {
	for wait := 100 * time.Microsecond; ; wait = min(2*wait, 10*time.Millisecond) {
		if unlock, err := tryLock(dir); !errors.Is(err, errHeld) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

func update(dir *os.File, locked bool, name, path string, change func([]byte) ([]byte, error)) error {
	old, info, err := current(dir, name, path)
	if err != nil {
		return err
	}
	content, err := change(old)
	switch {
	case err != nil:
		return err
	case (content == nil) == (old == nil) && bytes.Equal(content, old):
		return nil
	case info != nil && info.Mode().Perm()&0o222 == 0:
		return tool.Errorf(tool.CodeFailed, "%s is read-only", path).WithHint("Its owner must make it writable first.")
	case content == nil:
		return removeIn(dir, name)
	}
	temp := draft(dir, name, locked)
	err = writeNew(dir, temp, content, info)
	if err == nil && !unchanged(dir, name, info) {
		err = errOvertaken
	}
	if err == nil {
		err = renameIn(dir, temp, name)
	}
	if err != nil {
		_ = removeIn(dir, temp)
	}
	return err
}

// draft names the file that new content is written to first. Under the lock that
// is always the same one, so what a killed process left goes with the next change.
func draft(dir *os.File, name string, locked bool) string {
	if !locked {
		return ".toolrail-" + rand.Text()
	}
	temp := ".toolrail-" + text.Sum(name)[:24]
	_ = removeIn(dir, temp)
	return temp
}

// current returns a file's content and description, or nils if there is none.
func current(dir *os.File, name, path string) ([]byte, fs.FileInfo, error) {
	file, err := openIn(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := regular(path, file)
	if err != nil {
		return nil, nil, err
	}
	if info.Size() > MaxUpdate {
		return nil, nil, tool.Errorf(tool.CodeTooLarge, "%s is larger than %d MiB, the most that can be changed", path, MaxUpdate>>20)
	}
	content := make([]byte, info.Size())
	if _, err = io.ReadFull(file, content); errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = errOvertaken
	}
	return content, info, err
}

// writeNew makes a file that is on disk, and like old if there is one.
func writeNew(dir *os.File, name string, content []byte, old fs.FileInfo) error {
	perm := fs.FileMode(0o666)
	if old != nil {
		perm = 0o600
	}
	file, err := createIn(dir, name, perm)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if old != nil && err == nil {
		keepOwner(file, old)
		err = file.Chmod(old.Mode())
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// unchanged guards against writers that do not take our lock, such as an editor.
func unchanged(dir *os.File, name string, was fs.FileInfo) bool {
	now, err := os.Lstat(join(dir, name))
	if was == nil || err != nil {
		return was == nil && err != nil
	}
	return os.SameFile(was, now) && now.Size() == was.Size() && now.ModTime().Equal(was.ModTime())
}
