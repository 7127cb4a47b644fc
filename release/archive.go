package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"strings"
	"time"
)

// A file is an archive's entry. A link's content is its target.
type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// A format makes an archive whose entries are root's and all of one time.
type format func(files []file, at time.Time) ([]byte, error)

func tarOf(files []file, at time.Time) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range withFolders(files) {
		h := &tar.Header{Name: f.name, Mode: int64(f.mode.Perm()), ModTime: at, Uname: "root", Gname: "root", Format: tar.FormatGNU}
		switch f.mode.Type() {
		case fs.ModeDir:
			h.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			h.Typeflag, h.Linkname, f.content = tar.TypeSymlink, string(f.content), nil
		}
		h.Size = int64(len(f.content))
		if err := w.WriteHeader(h); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return gzipped(out.Bytes()), err
}

// withFolders puts each folder before the first file in it.
func withFolders(files []file) (all []file) {
	made := map[string]bool{}
	for _, f := range files {
		dir := ""
		for name := range strings.SplitAfterSeq(f.name, "/") {
			if dir += name; strings.HasSuffix(dir, "/") && !made[dir] {
				all, made[dir] = append(all, file{dir, fs.ModeDir | 0o755, nil}), true
			}
		}
		all = append(all, f)
	}
	return all
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	level := gzip.DefaultCompression
	if len(content) < 1<<20 { // Debian wants the best for documents; on a binary it is slow and gains little.
		level = gzip.BestCompression
	}
	w, _ := gzip.NewWriterLevel(&out, level)
	_, _ = w.Write(content) // A buffer takes anything.
	w.Close()
	return out.Bytes()
}

func zipOf(files []file, at time.Time) ([]byte, error) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range files {
		h := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: at}
		h.SetMode(f.mode)
		entry, err := w.CreateHeader(h)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
