package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

func openIn(dir *os.File, name string) (*os.File, error) {
	if err := plain(dir, name); err != nil {
		return nil, err
	}
	return os.Open(join(dir, name))
}

// plain refuses links, and the spellings by which Windows reaches a file under
// another name: streams, trailing dots and spaces, and 8.3 names.
func plain(dir *os.File, name string) error {
	if strings.Contains(name, ":") || strings.TrimRight(name, ". ") != name || !filepath.IsLocal(name) {
		return errors.New("not a plain file name")
	}
	if _, err := os.Readlink(join(dir, name)); err == nil { // EvalSymlinks leaves a junction as it is.
		return errors.New("a link")
	}
	long, err := filepath.EvalSymlinks(join(dir, name))
	if err == nil && !strings.EqualFold(long, join(dir, name)) {
		return errors.New("a link or a short name")
	}
	return err
}

func createIn(dir *os.File, name string, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
}

func mkdirIn(dir *os.File, name string) error {
	if err := plain(dir, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Mkdir(join(dir, name), 0o777)
}

func removeIn(dir *os.File, name string) error { return os.Remove(join(dir, name)) }

func renameIn(dir *os.File, from, to string) error { return os.Rename(join(dir, from), join(dir, to)) }

// tryLock locks a file that stands for the folder. It fails with errHeld if another holds it.
func tryLock(dir *os.File) (unlock func(), err error) {
	name := fmt.Sprintf("toolrail-%x.lock", sha256.Sum256([]byte(strings.ToLower(dir.Name()))))
	lock := flock.New(filepath.Join(os.TempDir(), name))
	if ok, err := lock.TryLock(); !ok {
		return nil, cmp.Or(err, errHeld)
	}
	return func() { lock.Close() }, nil
}

func keepOwner(*os.File, fs.FileInfo) {}
