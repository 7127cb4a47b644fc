package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"toolrail/internal/store"
	"toolrail/tool"
)

// RestoreOptions say how a backup is restored.
type RestoreOptions struct {
	// Replace allows a state directory that is not empty.
	Replace bool
	// KeepTokens vouches that no token was revoked after the backup.
	KeepTokens bool
	// Identities is called for the keys to an encrypted backup.
	Identities func() ([]age.Identity, error)
}

// Restored is what came of a restore.
type Restored struct {
	// Replaced is the folder that holds the former state, or "".
	Replaced string
	// Tokens and Grants count those that were ended, because they could not be shown to stand.
	Tokens, Grants int64
}

// Restore makes a backup the state in dir. All of it is unpacked and checked
// before anything is moved, and nothing that was there is deleted.
func Restore(ctx context.Context, from io.Reader, dir string, opts RestoreOptions) (done Restored, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return done, err
	}
	release, err := store.Alone(dir)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, release()) }()
	aside := "replaced-" + time.Now().UTC().Format(stamp)
	there, err := os.ReadDir(dir)
	if err != nil {
		return done, err
	}
	if slices.ContainsFunc(there, func(e fs.DirEntry) bool { return !stays(e.Name()) }) {
		if done.Replaced = filepath.Join(dir, folder, aside); !opts.Replace {
			return done, tool.Errorf(tool.CodeConflict, "%s is not empty", dir).WithHint("--replace sets aside all that it holds.")
		}
	}
	u := &unpacker{places: places(dir), roots: map[string]*os.Root{}}
	defer u.close()
	if err := u.read(ctx, from, opts.Identities); err != nil {
		return done, fmt.Errorf("nothing was restored, because the backup cannot be read: %w", err)
	}
	if err := done.adapt(ctx, dir, opts.KeepTokens); err != nil {
		return done, fmt.Errorf("nothing was restored, because the backup's database cannot be used: %w", err)
	}
	return done, u.swap(aside)
}

var errForeign = errors.New("it is not one of Toolrail's")

func staging(dir string) string { return filepath.Join(dir, folder, "restoring") }

// An unpacker fills a staging folder within each place.
type unpacker struct {
	places map[string]string
	roots  map[string]*os.Root
}

func (u *unpacker) close() {
	for place, root := range u.roots {
		root.Close()
		_ = os.RemoveAll(staging(u.places[place])) // The next restore tries again.
	}
}

func (u *unpacker) read(ctx context.Context, from io.Reader, identities func() ([]age.Identity, error)) error {
	buffered := bufio.NewReader(from)
	from = buffered
	if start, _ := buffered.Peek(4); string(start) == "age-" {
		keys, err := identities()
		if err != nil {
			return err
		}
		if from, err = age.Decrypt(buffered, keys...); err != nil {
			return err
		}
	}
	plain, err := gzip.NewReader(from)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return errForeign
	} else if err != nil {
		return err
	}
	for entries := tar.NewReader(plain); ctx.Err() == nil; {
		h, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && len(u.roots) > 0:
			_, err = io.Copy(io.Discard, plain) // The checksum is at the very end.
			return err
		case err != nil:
			return err
		case len(u.roots) == 0 && (h.Name != database || h.Typeflag != tar.TypeReg):
			return errForeign
		}
		if err := u.add(h, entries); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (u *unpacker) rootOf(place string) (root *os.Root, err error) {
	if u.roots[place] != nil {
		return u.roots[place], nil
	}
	dir := staging(u.places[place])
	if err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	if root, err = os.OpenRoot(dir); err == nil {
		u.roots[place] = root
	}
	return root, err
}

func (u *unpacker) add(h *tar.Header, content io.Reader) error {
	place, name, _ := strings.Cut(h.Name, "/")
	if top, _, _ := strings.Cut(name, "/"); u.places[place] == "" || !fs.ValidPath(strings.ToValidUTF8(name, "?")) || stays(top) {
		return fmt.Errorf("%.200q is not a path that a backup holds", h.Name)
	}
	root, err := u.rootOf(place)
	if err != nil {
		return err
	}
	mode := fs.FileMode(h.Mode).Perm()
	switch h.Typeflag {
	case tar.TypeDir:
		return cmp.Or(root.Mkdir(name, 0o700), root.Chmod(name, mode|0o700))
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, name)
	case tar.TypeLink:
		return root.Link(strings.TrimPrefix(h.Linkname, place+"/"), name)
	}
	f, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close(), root.Chtimes(name, h.ModTime, h.ModTime))
}

// stays reports whether a name at the top of a place is untouched by a restore.
func stays(name string) bool { return name == folder || name == store.InUse || name == "lost+found" }

// swap moves each place's entries aside and the staged ones in, or on a failure
// moves them all back. A place itself may be a mount point, and so stays.
func (u *unpacker) swap(aside string) (err error) {
	var moved [][2]string
	move := func(from, to string) {
		entries, failed := os.ReadDir(from)
		err = cmp.Or(err, failed)
		for _, e := range entries {
			if pair := [2]string{filepath.Join(from, e.Name()), filepath.Join(to, e.Name())}; err == nil && !stays(e.Name()) {
				if err = cmp.Or(os.MkdirAll(to, 0o700), os.Rename(pair[0], pair[1])); err == nil {
					moved = append(moved, pair)
				}
			}
		}
	}
	for place := range u.roots {
		dir := u.places[place]
		move(dir, filepath.Join(dir, folder, aside))
		move(staging(dir), dir)
	}
	if err != nil {
		for _, pair := range slices.Backward(moved) {
			err = errors.Join(err, os.Rename(pair[1], pair[0]))
		}
	}
	return err
}
