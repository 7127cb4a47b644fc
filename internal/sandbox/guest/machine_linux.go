package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func inMachine() bool { return os.Getpid() == 1 && os.Args[len(os.Args)-1] == AsInit }

// boot does a machine's init: it makes the disk, under a layer in memory, the root.
func boot() (port *os.File, err error) {
	err = inOrder(
		loadModules,
		func() error { return mountNew("devtmpfs", "/dev", unix.MS_NOSUID, "") },
		func() error { return os.Mkdir("/lower", 0o755) },
		func() error {
			return soon(func() error { return mount("/dev/vda", "/lower", "ext4", unix.MS_RDONLY, "") })
		},
		func() error { return overlay("size=50%", "") },
		func() error { return mount("/dev", "/new/dev", "", unix.MS_MOVE, "") },
		func() error { return os.Chdir("/new") },
		func() error {
			return errors.Join(mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), os.Chdir("/"))
		},
		func() error { return mountNew("proc", "/proc", inert, "") },
		func() error { return mountNew("devpts", "/dev/pts", unix.MS_NOSUID, "ptmxmode=666") },
		func() error { return mountNew("tmpfs", "/dev/shm", inert, "") },
		func() error { return linkStreams("") },
		raiseLoopback,
		func() error { return soon(func() (err error) { port, err = openPort(); return err }) },
	)
	return port, err
}

// loadModules goes round until no more load, since one may need another.
func loadModules() error {
	left, _ := filepath.Glob(ModulesDir + "/*")
	for before := 0; len(left) != before; {
		var failed []string
		for _, path := range left {
			flags := 0
			if filepath.Ext(path) != ".ko" {
				flags = unix.MODULE_INIT_COMPRESSED_FILE
			}
			fd, _ := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
			if unix.FinitModule(fd, "", flags) != nil {
				failed = append(failed, path)
			}
			unix.Close(fd)
		}
		before, left = len(left), failed
	}
	return nil // What needs one that failed says so.
}

// soon tries until a device has appeared.
func soon(try func() error) (err error) {
	for range 2000 {
		if err = try(); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return err
}

func linkStreams(root string) (err error) {
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, root+"/dev/"+name))
	}
	return err
}

func openPort() (*os.File, error) {
	ports, _ := filepath.Glob("/dev/vport*")
	if len(ports) == 0 {
		return nil, errors.New("there is no virtio serial port")
	}
	fd, err := unix.Open(ports[0], unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	state := []unix.PollFd{{Fd: int32(fd)}}
	if _, _ = unix.Poll(state, 0); state[0].Revents&unix.POLLHUP != 0 { // A read would take it for the end.
		return nil, errors.Join(errors.New("the host has not connected"), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "host"), nil
}

func resume(r *Resume) error {
	if !inMachine() {
		return nil
	}
	random, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(random)
	entropy := struct { // struct rand_pool_info
		bits, size int32
		seed       [32]byte
	}{256, 32, r.Seed}
	for _, request := range []uintptr{unix.RNDADDENTROPY, unix.RNDRESEEDCRNG} {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(random), request, uintptr(unsafe.Pointer(&entropy))); errno != 0 {
			return fmt.Errorf("seeding the random numbers: %w", errno)
		}
	}
	return unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(r.Now)))
}
