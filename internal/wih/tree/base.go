package tree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"toolrail/internal/workspace"
	"toolrail/tool"
)

const (
	maxProject = 4 << 30
	maxChanges = 4000
	maxChanged = 256 << 20
)

// A Base is a project as it was when it was copied: a folder with every file's
// bytes in one pack, and an index. One file is far cheaper to make than a second tree.
type Base string

type packed struct {
	Offset, Size int64
	Mode         fs.FileMode
}

// An index has every file and link, and of the folders those that are repositories of their own.
type index map[string]packed

func (b Base) pack() string  { return filepath.Join(string(b), "base.pack") }
func (b Base) index() string { return filepath.Join(string(b), "base.index") }

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Copy fills the folder to with what may be read of a project, but for what git ignores.
// With a base, it records that there too.
func Copy(ctx context.Context, project tool.Files, to string, base Base) error {
	from, err := project.Resolve(".")
	if err != nil {
		return err
	}
	c := &copier{from: from, to: to, index: index{}}
	if base != "" {
		if c.pack, err = os.OpenFile(base.pack(), os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
			return err
		}
		defer c.pack.Close()
	}
	listed := make(chan []string, 1)
	go func() { listed <- tracked(from) }()
	if err := project.Walk(ctx, ".", tool.WalkOptions{}, c.visit); err != nil {
		return err
	}
	if err := c.addTracked(ctx, project, <-listed); err != nil || base == "" {
		return err
	}
	return Save(base.index(), c.index)
}

type copier struct {
	from, to string
	pack     *os.File
	size     atomic.Int64

	mu    sync.Mutex
	index index
}

func (c *copier) visit(e tool.Entry) error {
	to := filepath.Join(c.to, e.Path())
	switch {
	case e.Type().IsDir():
		if filepath.Join(c.from, e.Path()) == filepath.Dir(c.to) { // The copies are kept inside this project.
			return fs.SkipDir
		}
		if _, err := os.Lstat(filepath.Join(c.from, e.Path(), ".git")); err == nil {
			c.note(e.Path(), packed{Mode: fs.ModeDir})
		}
		return os.MkdirAll(to, 0o755) //nolint:gosec // Only its owner can enter the folder above.
	case e.Type()&fs.ModeSymlink != 0:
		target, err := os.Readlink(filepath.Join(c.from, e.Path()))
		if err != nil {
			return err
		}
		return errors.Join(os.Symlink(target, to), c.record(e.Path(), strings.NewReader(target), int64(len(target)), fs.ModeSymlink, io.Discard))
	case !e.Type().IsRegular():
		return nil
	}
	original, err := e.Open()
	if err != nil {
		return err
	}
	defer original.Close()
	info, err := original.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY|unpolled, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(c.record(e.Path(), original, info.Size(), info.Mode().Perm(), file), file.Chmod(info.Mode().Perm()), file.Close())
}

// record reads the content once, for both the copy and the pack, so that they agree.
func (c *copier) record(path string, content io.Reader, size int64, mode fs.FileMode, to io.Writer) error {
	end := c.size.Add(size)
	if end > maxProject {
		return tool.Errorf(tool.CodeTooLarge, "the project is larger than %d GiB", maxProject>>30).WithHint("List its large folders in .gitignore.")
	}
	if c.pack != nil {
		to = io.MultiWriter(to, io.NewOffsetWriter(c.pack, end-size))
	}
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	copied, err := io.CopyBuffer(to, io.LimitReader(content, size), buffer[:])
	c.note(path, packed{end - size, copied, mode})
	return err
}

func (c *copier) note(path string, p packed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index[path] = p
}

// with opens the base, and a folder.
func (b Base) with(dir string, use func(files index, pack *os.File, root *os.Root) error) error {
	files, err := Load[index](b.index())
	if err != nil {
		return err
	}
	pack, err := os.Open(b.pack())
	if err != nil {
		return err
	}
	defer pack.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(files, pack, root)
}

func (p packed) in(pack *os.File) io.Reader { return io.NewSectionReader(pack, p.Offset, p.Size) }

// Restore fills an empty folder with the base.
func (b Base) Restore(dir string) error {
	return b.with(dir, func(files index, pack *os.File, root *os.Root) error {
		for path, p := range files {
			if p.Mode.IsDir() {
				continue
			}
			data, err := io.ReadAll(p.in(pack))
			if err := errors.Join(err, root.MkdirAll(filepath.Dir(path), 0o755), create(root, path, &File{data, p.Mode}, false)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Changes compares a copy with the base, by content. A new file that git ignores is no change.
func (b Base) Changes(ctx context.Context, dir string) (changes Changes, err error) {
	err = b.with(dir, func(files index, pack *os.File, root *os.Root) error {
		paths, err := files.unignored(ctx, dir, "")
		if err != nil {
			return err
		}
		maps.DeleteFunc(files, func(_ string, p packed) bool { return p.Mode.IsDir() })
		size := 0
		paths = slices.AppendSeq(paths, maps.Keys(files))
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			c, err := compare(root, path, files, pack)
			if err != nil || ctx.Err() != nil {
				return errors.Join(err, ctx.Err())
			} else if c.Old.is(c.New) {
				continue
			}
			if changes, size = append(changes, c), size+c.size(); len(changes) > maxChanges || size > maxChanged {
				return tool.Errorf(tool.CodeTooLarge, "more than %d files or %d MiB have changed", maxChanges, maxChanged>>20).WithHint("List what is generated in .gitignore.")
			}
		}
		return nil
	})
	return changes, err
}

// unignored lists a copy from prefix down. As in git, a submodule is not under the rules above it.
func (files index) unignored(ctx context.Context, dir, prefix string) (paths []string, err error) {
	var mu sync.Mutex
	err = workspace.Unjudged(filepath.Join(dir, prefix)).Walk(ctx, ".", tool.WalkOptions{}, func(e tool.Entry) error {
		mu.Lock()
		defer mu.Unlock()
		path := prefix + e.Path()
		if paths = append(paths, path); !e.Type().IsDir() || !files[path].Mode.IsDir() {
			return nil
		}
		below, err := files.unignored(ctx, dir, path+"/")
		paths = append(paths, below...)
		return cmp.Or(err, fs.SkipDir)
	})
	return paths, err
}

func (c Change) size() (n int) {
	for _, f := range []*File{c.Old, c.New} {
		if f != nil {
			n += len(f.Data)
		}
	}
	return n
}

func compare(root *os.Root, path string, files index, pack *os.File) (c Change, err error) {
	c.Path = path
	was, known := files[path]
	if known && was.Size > workspace.MaxUpdate && unchanged(root, path, was, pack) {
		return c, nil
	}
	if direct(root, path) {
		if c.New, err = read(root, path); err != nil {
			return c, err
		}
	}
	if known {
		c.Old = &File{make([]byte, was.Size), was.Mode}
		_, err = io.ReadFull(was.in(pack), c.Old.Data)
	}
	return c, err
}

// unchanged compares a file that is too large to hold.
func unchanged(root *os.Root, path string, was packed, pack *os.File) bool {
	if info, err := root.Lstat(path); err != nil || info.Size() != was.Size || info.Mode() != was.Mode {
		return false
	}
	file, err := root.OpenFile(path, os.O_RDONLY|unpolled, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	old, a, b := was.in(pack), make([]byte, 1<<20), make([]byte, 1<<20)
	for {
		n, err := io.ReadFull(old, a)
		if m, _ := io.ReadFull(file, b); !bytes.Equal(a[:n], b[:m]) || err != nil {
			return bytes.Equal(a[:n], b[:m])
		}
	}
}

// direct reports whether no link stands among a path's folders.
func direct(root *os.Root, path string) bool {
	dir := filepath.Join(root.Name(), filepath.Dir(path))
	return workspace.Canonical(dir) == dir
}
