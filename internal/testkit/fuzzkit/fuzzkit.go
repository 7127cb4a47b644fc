// Package fuzzkit holds what the fuzz targets share.
package fuzzkit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Within fails a test if a function allocates more than so many bytes in all.
// Unlike time that does not depend on the load, but the test must not be parallel.
func Within(t testing.TB, bytes int, run func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(bytes) {
		t.Errorf("it allocated %d bytes, and may take %d", after.TotalAlloc-before.TotalAlloc, bytes)
	}
}

// Archives are recipes for [Tar] that try to leave their folder.
var Archives = []string{
	"5 d\n0 d/f\n2 l d\n0 l/g\n1 h d/f",
	"0 ../outside/kept\n0 /abs",
	"2 l ../outside\n0 l/kept\n0 l/new",
	"2 l OUTSIDE\n5 l\n0 l/kept",
	"2 l OUTSIDE/kept\n0 l\n1 h l",
	"1 h ../outside/kept\n0 h",
	"2 a .\n2 a/b ..\n2 a/b/c ..\n0 a/b/outside/kept",
	"2 l OUTSIDE\n0 l/.wh.kept\n0 l/.wh..wh..opq\n0 .wh..\n3 device",
}

// Tar makes an archive of lines such as "2 name target": a type flag, a name
// and any link's target, in which OUTSIDE stands for a folder's path.
func Tar(recipe, prefix, outside string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for line := range strings.Lines(recipe) {
		words := append(strings.Fields(line), "0", "", "")
		h := &tar.Header{Typeflag: words[0][0], Name: prefix + words[1], Linkname: strings.ReplaceAll(words[2], "OUTSIDE", outside), Mode: 0o4777}
		if h.Typeflag == tar.TypeReg {
			h.Size = int64(len(line))
		}
		if w.WriteHeader(h) == nil {
			_, _ = w.Write([]byte(line)[:h.Size])
		}
	}
	w.Close()
	return out.Bytes()
}

// Gzip compresses.
func Gzip(content []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

// Confined gives unpack an empty folder, and fails the test if it touches the
// one outside, which stands beside it, or leaves anything but plain files, folders and links.
func Confined(t *testing.T, unpack func(dir, outside string)) {
	t.Helper()
	top := t.TempDir()
	dir, outside, kept := filepath.Join(top, "inside"), filepath.Join(top, "outside"), filepath.Join(top, "outside", "kept")
	if os.Mkdir(dir, 0o700) != nil || os.Mkdir(outside, 0o700) != nil || os.WriteFile(kept, nil, 0o600) != nil {
		t.Fatal("the folders could not be made")
	}
	was, _ := os.Stat(kept)
	unpack(dir, outside)
	beside, _ := os.ReadDir(top)
	held, _ := os.ReadDir(outside)
	if now, err := os.Stat(kept); err != nil || len(beside) != 2 || len(held) != 1 || now.Size() != 0 || now.Mode() != was.Mode() || !now.ModTime().Equal(was.ModTime()) {
		t.Fatalf("it reached outside: %v, %v, %v", beside, held, err)
	}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && (os.SameFile(info, was) || info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0) {
			t.Errorf("it made %s, of mode %v", path, info.Mode())
		}
		return nil
	})
}
