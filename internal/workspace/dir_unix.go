//go:build unix

package workspace

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openIn opens a name in dir without following a link or waiting on a pipe.
func openIn(dir *os.File, name string) (*os.File, error) {
	return openAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
}

func createIn(dir *os.File, name string, perm fs.FileMode) (*os.File, error) {
	return openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, uint32(perm))
}

func openAt(dir *os.File, name string, flags int, perm uint32) (*os.File, error) {
	for {
		fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, perm)
		if err == nil {
			return os.NewFile(uintptr(fd), join(dir, name)), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

func mkdirIn(dir *os.File, name string) error { return unix.Mkdirat(int(dir.Fd()), name, 0o777) }

func removeIn(dir *os.File, name string) error { return unix.Unlinkat(int(dir.Fd()), name, 0) }

func renameIn(dir *os.File, from, to string) error {
	return unix.Renameat(int(dir.Fd()), from, int(dir.Fd()), to)
}

// tryLock takes the folder's own lock, which leaves no file behind. It fails
// with errHeld if another holds it.
func tryLock(dir *os.File) (unlock func(), err error) {
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errHeld
	} else if err != nil {
		return nil, nil //nolint:nilerr // NFS cannot lock a folder. Update still notices a change under it.
	}
	return func() { _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) }, nil
}

// keepOwner gives file the owner of the one it replaces, if we are allowed to.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
