package pg

import (
	"os"
	"syscall"
)

func unprivileged() *syscall.SysProcAttr { return nil }

func handOver(string) error { return nil }

func quit(pid int) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Kill()
	}
}
