package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/text/transform"

	"toolrail/internal/text"
)

const (
	scanBuffer = 256 << 10
	// shownLine is how much of a long line is shown around its match.
	shownLine = 500
)

var scanBuffers = sync.Pool{New: func() any { return new([scanBuffer]byte) }}

// A scan searches one file, a buffer of whole lines at a time.
type scan struct {
	*matcher
	automaton *automaton
	args      *grepArgs
	path      string

	found []match
	count int
	// line is the number of the line at counted, a place in the buffer. Lines
	// are counted only when a match, or the buffer's end, calls for it.
	line, counted int
	// shown is the last line that is already a match or in one's context.
	shown int
}

func (s *scan) run(ctx context.Context, file *os.File) error {
	pooled := scanBuffers.Get().(*[scanBuffer]byte)
	defer scanBuffers.Put(pooled)
	s.automaton = s.automata.Get().(*automaton)
	defer s.automata.Put(s.automaton)
	var r io.Reader = file
	buf, from := pooled[:0], 0
	s.line = 1
	for first := true; ctx.Err() == nil; first = false {
		n, err := r.Read(buf[len(buf):cap(buf)])
		end := errors.Is(err, io.EOF) || r == io.Reader(file) && len(buf)+n < cap(buf) // A file gives all that it has.
		if err != nil && !end {
			return fmt.Errorf("reading %s: %w", s.path, err)
		}
		if buf = buf[:len(buf)+n]; first && n > 0 && buf[0] >= 0xEF { // It may start with a byte-order mark.
			r, buf = transform.NewReader(io.NewSectionReader(file, 0, 1<<62), text.Decoder()), buf[:0]
			continue
		}
		if s.line == 1 && bytes.IndexByte(text.Cut(buf, sniffed), 0) >= 0 {
			return nil
		}
		lines := buf
		if !end && len(buf) < maxText { // Past that, a line is searched in pieces.
			lines = buf[:bytes.LastIndexByte(buf, '\n')+1]
		}
		if s.search(lines, from); end || s.args.FilesOnly && s.count > 0 {
			return nil
		}
		// Keep the lines that a next match could need before it.
		keep := len(lines)
		for i := 0; i < s.args.Context && keep > 0 && len(lines)-keep < maxText/2; i++ {
			keep = bytes.LastIndexByte(lines[:keep-1], '\n') + 1
		}
		s.lineAt(lines, len(lines))
		from, s.counted = len(lines)-keep, len(lines)-keep
		if buf = buf[:copy(buf, buf[keep:])]; len(buf) > cap(buf)/2 {
			buf = slices.Grow(buf, cap(buf))
		}
	}
	return ctx.Err()
}

func (s *scan) lineAt(lines []byte, at int) int {
	s.line, s.counted = s.line+bytes.Count(lines[s.counted:at], []byte("\n")), at
	return s.line
}

// search finds the matches in lines[from:].
func (s *scan) search(lines []byte, from int) {
	var next [maxNeedles]int // Where each needle stands next, plus one.
	for from < len(lines) && (!s.args.FilesOnly || s.count == 0) {
		start := from
		wantsAfter := len(s.found) > 0 && s.shown < s.found[len(s.found)-1].Line+s.args.Context
		if s.needles != nil && !wantsAfter {
			at := s.nextNeedle(lines, from, &next)
			if at == len(lines) {
				return
			}
			start = from + bytes.LastIndexByte(lines[from:at], '\n') + 1
		}
		line, _, _ := bytes.Cut(lines[start:], []byte("\n"))
		from = start + len(line) + 1
		switch line = bytes.TrimSuffix(line, []byte("\r")); {
		case s.matches(line):
			s.add(lines, start, line)
		case wantsAfter:
			last := &s.found[len(s.found)-1]
			last.After = append(last.After, excerpt(line, 0))
			s.shown++
		}
	}
}

func (s *scan) matches(line []byte) bool {
	verdict := s.automaton.match(line)
	return verdict == matched || verdict == tooBig && s.Match(line)
}

func (s *scan) nextNeedle(lines []byte, from int, next *[maxNeedles]int) int {
	at := len(lines)
	for i := range s.needles {
		if next[i] <= from {
			if next[i] = from + 1 + s.needles[i].index(lines[from:]); next[i] == from {
				next[i] = len(lines) + 1
			}
		}
		at = min(at, next[i]-1)
	}
	return at
}

func (s *scan) add(lines []byte, start int, line []byte) {
	if s.count++; len(s.found) >= s.args.Limit {
		s.shown = s.found[len(s.found)-1].Line + s.args.Context
		return
	}
	m := match{Path: s.path, Line: s.lineAt(lines, start)}
	if len(line) <= shownLine {
		m.Text = string(line)
	} else {
		m.Text = excerpt(line, s.FindIndex(line)[0])
	}
	for end := start; end > 0 && len(m.Before) < min(s.args.Context, m.Line-1-s.shown); {
		begin := bytes.LastIndexByte(lines[:end-1], '\n') + 1
		m.Before, end = append(m.Before, excerpt(bytes.TrimRight(lines[begin:end], "\r\n"), 0)), begin
	}
	slices.Reverse(m.Before)
	s.found, s.shown = append(s.found, m), m.Line
}

// excerpt returns the part of a line around a place in it.
func excerpt(line []byte, at int) string {
	if skipped := len(text.Cut(line, max(at-shownLine/4, 0))); skipped > 0 {
		return "…" + excerpt(line[skipped:], 0)
	}
	return text.Short(string(text.Cut(line, shownLine+4)), shownLine)
}
