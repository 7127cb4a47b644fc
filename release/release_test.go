package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"toolrail/internal/testkit"
	"toolrail/internal/wire"
)

func TestThisMachinesPackagesDoTheMainJob(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test unpacks Linux packages; elsewhere, install one and pass -installed")
	}
	testkit.OnlySQLite(t)
	dpkg, out, u := testkit.Need(t, "dpkg-deb"), t.TempDir(), newUser(t, "")
	if _, err := os.Stat("../.git"); err != nil {
		testkit.Lacking(t, "a release is built from a git checkout")
	}
	testkit.Check(t, release{source: "..", out: out}.make([]string{"linux/" + runtime.GOARCH}))
	name := fmt.Sprintf("toolrail_%s_linux_%s", wire.Version, runtime.GOARCH)
	archive, deb := name+".tar.gz", fmt.Sprintf("toolrail_%s_%s.deb", wire.Version, runtime.GOARCH)
	for _, name := range []string{archive, deb} {
		testkit.Contains(t, read(t, out, "SHA256SUMS"), fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, out, name))), name))
	}
	u.must("tar", "-xf", filepath.Join(out, archive), "-C", out)
	u.must(dpkg, "--extract", filepath.Join(out, deb), out)
	testkit.Contains(t, u.must(dpkg, "--field", filepath.Join(out, deb)), "Version: "+debVersion(), "Architecture: "+runtime.GOARCH)
	testkit.Contains(t, read(t, out, name, "THIRD-PARTY.txt"), "======== Go: LICENSE", "======== github.com/spf13/cobra ")
	for _, program := range []string{name + "/toolrail", "usr/bin/toolrail"} {
		actual, err := filepath.EvalSymlinks(filepath.Join(out, program))
		testkit.Check(t, err)
		guest, err := elf.Open(actual + "-guest")
		testkit.Check(t, err)
		if guest.Close(); guest.Section(".interp") != nil {
			t.Errorf("the guest beside %s needs a C library", program)
		}
		mainJob(t, filepath.Join(out, program))
	}
}

func TestArchivesDependOnTheirContentsAlone(t *testing.T) {
	c, at := &contents{program: []byte("program")}, time.Unix(1_700_000_000, 0).UTC()
	encode := func() (all [][]byte) {
		for _, f := range []format{zipOf, tarOf, release{}.debOf("arm64")} {
			content, err := f(c.portable("top", "toolrail.exe"), at)
			testkit.Check(t, err)
			all = append(all, content)
		}
		return all
	}
	first := encode()
	time.Sleep(2 * time.Second) // A zip's clock is that coarse.
	for i, again := range encode() {
		if !bytes.Equal(again, first[i]) {
			t.Errorf("format %d gave other bytes the second time", i)
		}
	}
	zipped, err := zip.NewReader(bytes.NewReader(first[0]), int64(len(first[0])))
	testkit.Check(t, err)
	program, err := fs.ReadFile(zipped, "top/toolrail.exe")
	testkit.Check(t, err)
	testkit.Contains(t, string(program), "program")
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	testkit.Check(t, err)
	return string(content)
}
