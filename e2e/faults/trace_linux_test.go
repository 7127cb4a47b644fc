package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"toolrail/internal/testkit"
)

// killBefore runs a command under ptrace, and sends it SIGKILL as it enters its
// nth system call that changes a file or writes to a socket or a pipe. Between
// two of those nothing differs outside the process, so trying each n tries
// every moment. If there is some input, the count starts when that is read.
// It returns what was printed, and whether the command got that far.
func killBefore(t *testing.T, cmd *exec.Cmd, input []byte, n int) (printed string, killed bool) {
	t.Helper()
	runtime.LockOSThread() // The tracer is a thread.
	defer runtime.UnlockOSThread()
	out, err := os.CreateTemp(t.TempDir(), "")
	testkit.Check(t, err)
	defer out.Close()
	in, feed, err := os.Pipe()
	testkit.Check(t, err)
	defer in.Close()
	_, err = feed.Write(input)
	testkit.Check(t, errors.Join(err, feed.Close()))
	cmd.Stdin = in
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); err != nil {
		testkit.Lacking(t, "this test needs ptrace: %v", err)
	}
	pid := cmd.Process.Pid
	defer cmd.Process.Release() //nolint:errcheck // It is reaped below.
	for counting := input == nil; ; {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if testkit.Check(t, err); thread == pid && !status.Stopped() {
			break
		}
		signal := status.StopSignal()
		switch signal {
		case unix.SIGTRAP | 0x80:
			number, args := entering(thread)
			counting = counting || number == unix.SYS_READ && args[0] == 0
			if signal = 0; counting && changes(thread, number, args) {
				n--
			}
		case unix.SIGTRAP, unix.SIGSTOP: // The program, or a thread, has begun.
			signal = 0
			_ = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
		}
		if killed = n <= 0; killed {
			_ = unix.Kill(pid, unix.SIGKILL)
		} else if status.Stopped() {
			_ = unix.PtraceSyscall(thread, int(signal)) // The thread may be gone.
		}
	}
	content, err := os.ReadFile(out.Name())
	testkit.Check(t, err)
	return string(content), killed
}

// entering returns the system call that a stopped thread is about to make, or -1.
func entering(thread int) (number int, args [6]uint64) {
	var info struct { // struct ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
		args   [6]uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 || info.op != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return -1, args
	}
	return int(info.number), info.args
}

// changes reports whether a system call changes something outside its process.
func changes(thread, number int, args [6]uint64) bool {
	switch number {
	case unix.SYS_OPENAT:
		return args[2]&unix.O_CREAT != 0
	case unix.SYS_WRITE:
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, args[0]))
		return !strings.HasPrefix(target, "anon_inode:") // The runtime wakes itself that way.
	case unix.SYS_PWRITE64, unix.SYS_FSYNC, unix.SYS_FTRUNCATE, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINKAT, unix.SYS_UNLINKAT:
		return true
	}
	return false
}
