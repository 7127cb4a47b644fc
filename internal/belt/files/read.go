package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"toolrail/internal/document"
	"toolrail/internal/text"
	"toolrail/tool"
)

const (
	// maxImage is the most that model providers take in one image.
	maxImage = 5 << 20
	// sniffed is how far into a file a NUL marks it as binary.
	sniffed = 8 << 10
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

type readArgs struct {
	Path   string `json:"path" min:"1" jsonschema:"Relative to the workspace, or absolute"`
	Offset int    `json:"offset,omitzero" min:"0" jsonschema:"The first line to return, counting from 1"`
	Limit  int    `json:"limit,omitzero" min:"1" jsonschema:"The most lines to return"`
}

type page struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	First   int    `json:"start_line,omitzero"`
	Last    int    `json:"end_line,omitzero"`
	Next    int    `json:"next_offset,omitzero" jsonschema:"Where the next page starts; absent on the last"`
	Note    string `json:"note,omitzero"`

	image []tool.Media
}

func (p page) Media() []tool.Media { return p.image }

func (p page) Text() string { return p.Content + p.footer() }

func (p page) footer() (s string) {
	if p.Note != "" {
		s = "\n[" + p.Note + "]"
	}
	if p.Next > 0 {
		s += fmt.Sprintf("\n[Lines %d to %d. There is more from line %d.]", p.First, p.Last, p.Next)
	}
	return s
}

func (b *belt) readTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "read", Kind: tool.Read, Safety: tool.Safe,
		Description: "Read a text, PDF or Office file, a page at a time, or look at an image.",
		Keywords:    "open view show cat file contents",
	}, func(_ context.Context, env tool.Env, in readArgs) (tool.Plan, error) {
		return touching(env, in.Path, tool.Read)
	}, func(ctx context.Context, env tool.Env, in readArgs) (page, error) {
		if packaged(env.Files(), in.Path) {
			return b.readDocument(ctx, env.Files(), in)
		}
		return read(ctx, env.Files(), in, b.page)
	})
}

// packaged reports whether a file is a PDF or an Office file. Reading it tells why it cannot be opened.
func packaged(files tool.Files, path string) bool {
	if !slices.Contains([]string{".pdf", ".docx", ".docm", ".xlsx", ".xlsm", ".pptx", ".doc", ".xls", ".ppt", ""}, strings.ToLower(filepath.Ext(path))) {
		return false
	}
	file, err := files.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 8)
	n, _ := file.ReadAt(head, 0)
	return document.Packaged(head[:n])
}

func (b *belt) readDocument(ctx context.Context, files tool.Files, in readArgs) (page, error) {
	source, err := document.Load(files, in.Path)
	if err != nil {
		return page{}, err
	}
	d, err := b.documents.Read(ctx, source, document.Main)
	if err != nil {
		return page{}, fmt.Errorf("%s: %w", in.Path, err)
	}
	p, err := readLines(ctx, bufio.NewReader(strings.NewReader(d.Text)), in, b.page)
	p.Note = "This is the document's text, not its bytes: write and edit cannot change it."
	return p, err
}

// read returns whole lines up to about size bytes, and always at least one.
func read(ctx context.Context, files tool.Files, in readArgs, size int) (page, error) {
	file, err := files.Open(in.Path)
	if err != nil {
		return page{}, err
	}
	defer file.Close()
	head := make([]byte, 512)
	n, _ := file.ReadAt(head, 0)
	mime := http.DetectContentType(head[:n])
	if slices.Contains(imageTypes, mime) {
		return readImage(in.Path, mime, file)
	}
	r := bufio.NewReaderSize(transform.NewReader(file, text.Decoder()), 2*sniffed)
	if start, _ := r.Peek(sniffed); bytes.IndexByte(start, 0) >= 0 || mime == "application/pdf" {
		return page{}, tool.Invalidf("%s is not text or an image: it is %s", in.Path, mime).WithHint("Convert it to text first.")
	}
	return readLines(ctx, r, in, size)
}

func readImage(path, mime string, r io.Reader) (page, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxImage+1))
	if len(data) > maxImage {
		return page{}, tool.Errorf(tool.CodeTooLarge, "%s is an image of over %d MiB", path, maxImage>>20).WithHint("Scale it down first.")
	}
	return page{Path: path, Note: fmt.Sprintf("An %s of %d bytes.", mime, len(data)), image: []tool.Media{{MIME: mime, Data: data}}}, err
}

func readLines(ctx context.Context, r *bufio.Reader, in readArgs, size int) (page, error) {
	p := page{Path: in.Path, First: max(in.Offset, 1)}
	var content []byte
	line, start := 1, 0 // The line being read, and where it starts in content.
	for ctx.Err() == nil {
		part, err := r.ReadSlice('\n')
		if line >= p.First && len(part) > 0 {
			if full := len(content)+len(part) > size || in.Limit > 0 && line-p.First >= in.Limit; full && line > p.First {
				content, p.Last, p.Next = content[:start], line-1, line
				break
			}
			if content, p.Last = append(content, part...), line; len(content) > maxText {
				return p, tool.Errorf(tool.CodeTooLarge, "line %d of %s is longer than %d MiB", line, in.Path, maxText>>20).WithHint("Search it with grep.")
			}
		}
		if err == nil {
			line, start = line+1, len(content)
		} else if errors.Is(err, io.EOF) {
			if lines := line - 1 + min(len(part), 1); p.First > max(lines, 1) {
				return p, tool.Invalidf("line %d is past the end of %s, which has %d lines", p.First, in.Path, lines)
			}
			break
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return p, fmt.Errorf("reading %s: %w", in.Path, err)
		}
	}
	if p.Content = string(content); p.Content == "" {
		p.First, p.Note = 0, "The file is empty."
	} else if !utf8.Valid(content) {
		p.Content, p.Note = string([]rune(p.Content)), "The file is not UTF-8. The bytes that are not show as \uFFFD; edit leaves them as they are."
	}
	return p, ctx.Err()
}
