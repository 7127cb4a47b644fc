package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Pod's first process is the guest, but its standard output goes to the node's logs. So the
// stream comes by `kubectl exec`, which nothing records, to a relay that joins the guest on this socket.
func podSocket() unix.Sockaddr { return &unix.SockaddrUnix{Name: "@" + Name} }

// furnishPod is a Pod's init container. It copies the guest to where the image's container finds it.
func furnishPod(cut bool) error {
	self, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		err = os.WriteFile(KitDir+"/"+Name, self, 0o755)
	}
	if err != nil || !cut {
		return err
	}
	if err := cutNetwork(); err != nil {
		return fmt.Errorf("%s: %w", CutFailed, err)
	}
	return nil
}

// cutNetwork takes down every interface but loopback. The Pod's other container lacks the right to raise one.
func cutNetwork() error {
	if os.Getpid() != 1 {
		return errors.New("this is not a container's first process")
	}
	table, err := os.ReadFile("/proc/net/dev")
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for line := range strings.Lines(string(table)) {
		if name, _, ok := strings.Cut(strings.TrimSpace(line), ":"); ok && name != "lo" {
			if err := lower(fd, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func lower(fd int, name string) error {
	device, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	read := func() error { return unix.IoctlIfreq(fd, unix.SIOCGIFFLAGS, device) }
	write := func() error {
		device.SetUint16(device.Uint16() &^ unix.IFF_UP)
		return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, device)
	}
	if err := inOrder(read, write, read); err != nil || device.Uint16()&unix.IFF_UP == 0 {
		return err
	}
	return errors.New("it stayed up")
}

// awaitRelay takes one connection, before any command has run, and never another.
func awaitRelay() (*os.File, error) {
	defer time.AfterFunc(Silence, func() { exit(errors.New("nobody came for this Pod")) }).Stop()
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(listener)
	if err := errors.Join(unix.Bind(listener, podSocket()), unix.Listen(listener, 1)); err != nil {
		return nil, err
	}
	for {
		if fd, _, err := unix.Accept(listener); err == nil {
			return pollable(fd), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

// relay joins its standard streams to the guest, until either ends or the host falls silent.
func relay() error {
	if err := syscall.Setuid(65534); err != nil { // So that commands can neither signal nor read it.
		return fmt.Errorf("giving up root: %w", err)
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = soon(func() error { return unix.Connect(fd, podSocket()) })
	}
	if err != nil {
		return fmt.Errorf("joining the guest: %w", err)
	}
	conn, ended := pollable(fd), make(chan error, 3)
	silence := time.AfterFunc(Silence, func() { ended <- errors.New("the host fell silent") })
	go func() { _, err := io.Copy(os.Stdout, conn); ended <- err }()
	go func() { _, err := io.Copy(heard{conn, silence}, os.Stdin); ended <- err }()
	return <-ended
}

// heard puts a timer off at each write.
type heard struct {
	io.Writer
	silence *time.Timer
}

func (h heard) Write(p []byte) (int, error) {
	h.silence.Reset(Silence)
	return h.Writer.Write(p)
}

// imageEnv returns the variables that a Pod's image sets, which are the guest's own but for what a kubelet adds.
func imageEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return strings.HasPrefix(name, "KUBERNETES_") || name == "HOSTNAME" || name == "HOME" || name == "GOMAXPROCS"
	})
}
