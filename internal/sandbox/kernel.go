package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/sandbox/guest"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Kernel is what virtual machines boot.
type Kernel struct {
	// ID names its folder, which holds the kernel, and an initrd with the guest.
	ID string `json:"id"`
	// Accel is kvm, or tcg for emulation.
	Accel     string `json:"accel"`
	Arguments string `json:"arguments"`
	// Toolrail is the version whose guest it has.
	Toolrail string `json:"toolrail"`

	dir string
}

// Kernel returns the one that was prepared.
func (m *Manager) Kernel() (k Kernel, err error) {
	content, err := os.ReadFile(filepath.Join(m.Machines, "kernel.json"))
	if err != nil || wire.Decode(content, &k) != nil || k.Toolrail != wire.Version {
		return k, tool.Errorf(tool.CodeUnavailable, "no kernel has been prepared for this version's virtual machines").
			WithHint("An operator can run: toolrail sandbox prepare IMAGE")
	}
	k.dir = filepath.Join(m.Machines, k.ID)
	return k, nil
}

// modules are those that a machine may need, in the order to try. A kernel has the others built in.
var modules = []string{"virtio", "virtio_ring", "virtio_mmio", "virtio_blk", "virtio_console", "overlay", "crc16", "crc32c_generic", "mbcache", "jbd2", "ext4"}

// kvmWait is how long a boot under KVM may take. Where KVM is nested, it may open and yet run nothing.
const kvmWait = 5 * time.Second

// PrepareMachine makes a kernel file, by default the newest in /boot, the one
// that virtual machines boot. It proves that by booting an image, with KVM if that works.
func (m *Manager) PrepareMachine(ctx context.Context, vmlinuz, image string, say func(string)) (k Kernel, err error) {
	if _, err := exec.LookPath(qemu); err != nil || runtime.GOARCH != "amd64" {
		return k, tool.Errorf(tool.CodeUnavailable, "virtual machines need %s, on an x86-64 machine", qemu).WithHint("On Debian, install qemu-system-x86.")
	}
	k = Kernel{ID: text.ID(12), Toolrail: wire.Version}
	k.dir = filepath.Join(m.Machines, k.ID)
	defer func() {
		if err != nil {
			os.RemoveAll(k.dir)
		}
	}()
	if k.Arguments, err = m.packKernel(cmp.Or(vmlinuz, newestKernel()), k.dir); err != nil {
		return k, err
	}
	say("making the root filesystem of " + image)
	if _, err := m.Image(ctx, image, Machine); err != nil {
		return k, err
	}
	for _, k.Accel = range []string{"kvm", "tcg"} {
		limit := map[string]time.Duration{"kvm": kvmWait, "tcg": startLimit}[k.Accel]
		say("booting with " + k.Accel)
		if err = m.tryKernel(ctx, k, image, limit); err == nil {
			return k, m.adopt(k)
		}
	}
	return k, err
}

func (m *Manager) tryKernel(ctx context.Context, k Kernel, image string, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	spec := m.Bare()
	spec.Place, spec.trying = Place{Machine, image}, &k
	s, err := m.Start(ctx, spec)
	if err == nil {
		s.Close()
	}
	return err
}

// machineMemory is a virtual machine's cap unless it is given one.
const machineMemory = 256 << 20

func (m *Manager) adopt(k Kernel) error {
	old, _ := m.Kernel()
	draft := filepath.Join(k.dir, "kernel.json")
	if err := errors.Join(os.WriteFile(draft, wire.Encode(k), 0o600), os.Rename(draft, filepath.Join(m.Machines, "kernel.json"))); err != nil || old.ID == "" {
		return err
	}
	return os.RemoveAll(filepath.Join(m.Machines, old.ID))
}

func newestKernel() string {
	found, _ := filepath.Glob("/boot/vmlinuz-*")
	made := func(path string) time.Time {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime()
		}
		return time.Time{}
	}
	return slices.MaxFunc(append([]string{"/boot/vmlinuz"}, found...), func(a, b string) int { return made(a).Compare(made(b)) })
}

// packKernel fills a kernel's folder, and returns its command line.
func (m *Manager) packKernel(vmlinuz, dir string) (arguments string, err error) {
	content, err := os.ReadFile(vmlinuz)
	if err != nil {
		return "", tool.Errorf(tool.CodeNotFound, "reading the kernel: %w", err).
			WithHint("Give --kernel a boot/vmlinuz-VERSION that has lib/modules/VERSION beside boot, as in Debian's cloud kernel package, unpacked.")
	}
	k, err := m.kit()
	if err != nil {
		return "", err
	}
	vmlinuz, _ = filepath.EvalSymlinks(vmlinuz)
	version, top := strings.TrimPrefix(filepath.Base(vmlinuz), "vmlinuz-"), filepath.Dir(filepath.Dir(vmlinuz))
	for _, lib := range []string{"lib", "usr/lib"} {
		_ = filepath.WalkDir(filepath.Join(top, lib, "modules", version, "kernel"), func(path string, _ fs.DirEntry, _ error) error {
			if name, _, isModule := strings.Cut(filepath.Base(path), ".ko"); isModule && slices.Contains(modules, name) {
				k.files[fmt.Sprintf("%s/%02d-%s", guest.ModulesDir, slices.Index(modules, name), filepath.Base(path))] = path
			}
			return nil
		})
	}
	initrd, err := archive(k.files)
	arguments = "console=ttyS0 quiet panic=-1 reboot=t no_timer_check cryptomgr.notests " + clockRate() +
		" GOMAXPROCS=2 rdinit=" + k.argv[0] + " -- " + strings.Join(append(k.argv[1:], guest.AsInit), " ")
	return arguments, errors.Join(err, os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "kernel"), content, 0o600), os.WriteFile(filepath.Join(dir, "initrd"), initrd, 0o600))
}

// clockRate tells the kernel the processor's, which under emulation it can hang in measuring.
func clockRate() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "bogomips" { // Twice the timestamp counter's MHz.
			if mips, err := strconv.ParseFloat(strings.TrimSpace(value), 64); err == nil {
				return fmt.Sprintf("tsc_early_khz=%.0f tsc=reliable", mips*500)
			}
		}
	}
	return ""
}

// archive packs files in the "newc" cpio format, which is what an initrd is.
func archive(files map[string]string) ([]byte, error) {
	var b bytes.Buffer
	add := func(name string, mode int, content []byte) {
		fmt.Fprintf(&b, "070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00", 0, mode, 0, 1, 0, len(content), 0, len(name)+1, 0, name)
		b.Write(make([]byte, -b.Len()&3))
		b.Write(content)
		b.Write(make([]byte, -b.Len()&3))
	}
	add(kitDir, 0o040755, nil)
	add(guest.ModulesDir, 0o040755, nil)
	for inside, path := range files {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		add(inside, 0o100755, content)
	}
	add("TRAILER!!!", 0, nil)
	return b.Bytes(), nil
}
