package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"toolrail/internal/audit"
	"toolrail/internal/testkit"
)

// inOwnMounts runs the test again in a mount namespace of its own, and reports whether this is that run.
func inOwnMounts(t *testing.T) bool {
	const inside = "TOOLRAIL_TEST_OWN_MOUNTS"
	if os.Getenv(inside) != "" {
		return true
	}
	testkit.OnlySQLite(t)
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-binary="+*binary)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inside+"=1"), t.Output(), t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		testkit.Lacking(t, "this test needs user namespaces: %v", err)
	}
	testkit.Check(t, cmd.Wait())
	return false
}

// A disk is a small file system.
type disk struct {
	t      *testing.T
	filler string
}

func mountDisk(t *testing.T, dir string) disk {
	testkit.Check(t, os.MkdirAll(dir, 0o700))
	testkit.Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m,mode=700"))
	t.Cleanup(func() { testkit.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return disk{t, filepath.Join(dir, "filler")}
}

// fill leaves only so many bytes free.
func (d disk) fill(room int64) {
	if err := os.WriteFile(d.filler, make([]byte, 17<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk: %v", err)
	}
	info, err := os.Stat(d.filler)
	testkit.Check(d.t, err)
	testkit.Check(d.t, os.Truncate(d.filler, info.Size()-room))
}

func (d disk) free() { testkit.Check(d.t, os.Remove(d.filler)) }

// saysFull checks that a failure names its cause.
func saysFull(t *testing.T, what string, failure string) {
	t.Helper()
	if !strings.Contains(failure, "no space left on device") && !strings.Contains(failure, "full") {
		t.Errorf("%s, on a full disk: %s", what, failure)
	}
}

func TestFullDiskUnderTheState(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	s := newSite(t, askAboutEdits)
	d := mountDisk(t, s.Home)
	v := s.serve()
	var effects []*effect
	var facts, written []string
	// With some room, the disk fills at another point of a call each time.
	for _, room := range []int64{0, 8 << 10, 40 << 10, 150 << 10} {
		e := s.newEffect(len(effects))
		if effects = append(effects, e); !e.approve(v, v) {
			t.Fatal("with room, an edit could not be approved")
		}
		d.fill(room)
		for refused := 0; refused < 3; {
			name := fmt.Sprint("file-", len(written), "-", refused)
			fact := fmt.Sprint("fact ", room, " ", name)
			if a := v.call("memory_store", args{"fact": fact}); a.Success {
				facts = append(facts, fact)
			} else {
				saysFull(t, "memory_store", a.String())
			}
			if a := v.call("write", args{"path": name, "content": strings.Repeat("x", 1000)}); a.Success {
				written = append(written, name)
			} else if refused++; s.read(name) != "" {
				t.Errorf("%s was refused, and written", name)
			} else {
				saysFull(t, "write", a.String())
			}
		}
		if a := v.call("edit", e.args()); a.Success {
			e.acknowledged++
		} else {
			saysFull(t, "an approved edit", a.String())
		}
		if out, err := s.command("call", "write", "path=new", "content=x").CombinedOutput(); err != nil {
			saysFull(t, "a new process", string(out))
		}
		d.free()
		e.race([]*server{v, v})
		v.must("memory_store", args{"fact": fmt.Sprint("there is room again after ", room)})
	}
	l := s.ledger()
	s.hold(l, effects)
	for _, name := range written {
		if l.count("write", name, audit.OK, audit.Unknown) != 1 {
			t.Errorf("%s was written, and has no record", name)
		}
	}
	for _, fact := range facts {
		testkit.Contains(t, v.must("memory_store", args{"fact": fact}), `"duplicate":true`)
	}
}

func TestFullDiskAtTheFirstStartAndAtTheEnd(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	s := newSite(t, "")
	d := mountDisk(t, s.Home)
	for room := int64(0); ; room += 4<<10 + 2*room {
		d.fill(room)
		out, err := s.command("call", "write", "path=first", "content=x").CombinedOutput()
		if d.free(); err == nil {
			break
		}
		saysFull(t, fmt.Sprint("a start with ", room, " bytes"), string(out))
	}
	v := s.serve()
	v.must("write", args{"path": "last", "content": "x"})
	d.fill(0)
	v.end(syscall.SIGTERM)
	d.free()
	if l := s.ledger(); l.count("write", "first", audit.Started) == 0 || l.count("write", "last", audit.OK) != 1 {
		t.Errorf("the audit lacks a call: %+v", l)
	}
}

func TestFullDiskUnderTheWorkspace(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	s := newSite(t, "")
	d := mountDisk(t, s.Workspace)
	v, large := s.serve(), strings.Repeat("x", 100<<10)
	s.write("old", "|")
	calls := []call{
		{"write", args{"path": "new", "content": large}},
		{"edit", args{"path": "old", "old_string": "|", "new_string": large}},
		{"str_replace_editor", args{"command": "insert", "path": "old", "insert_line": 0, "new_str": large}},
		{"write", args{"path": "old", "content": large}},
	}
	d.fill(16 << 10)
	for _, c := range calls {
		saysFull(t, c.name, v.call(c.name, c.with).String())
		if left, _ := os.ReadDir(s.Workspace); s.read("old") != "|" || len(left) != 2 {
			t.Errorf("%s left %v, and %.20q in the file", c.name, left, s.read("old"))
		}
	}
	testkit.Contains(t, v.must("read", args{"path": "old"}), "|")
	d.free()
	for _, c := range calls {
		v.must(c.name, c.with)
	}
}
