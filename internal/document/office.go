package document

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"path"
	"strings"

	"toolrail/internal/document/ooxml"
	"toolrail/tool"
)

// MaxFile bounds a document that is read whole.
const MaxFile = 64 << 20

// ReadAll reads a document of up to [MaxFile] bytes.
func ReadAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if len(content) > MaxFile {
		return nil, tool.Errorf(tool.CodeTooLarge, "the file is larger than %d MiB", MaxFile>>20).WithHint("Split it.")
	}
	return content, err
}

// Load returns a file of the workspace as a source.
func Load(files tool.Files, name string) (Source, error) {
	file, err := files.Open(name)
	if err != nil {
		return Source{}, err
	}
	defer file.Close()
	content, err := ReadAll(file)
	return Source{Content: content, Type: TypeOf(name)}, err
}

// TypeOf returns the media type that a file's name claims, or "" where the content must decide.
func TypeOf(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".html", ".htm", ".xhtml":
		return "text/html"
	case ".md", ".markdown":
		return "text/markdown"
	case ".txt":
		return "text/plain"
	case ".csv", ".tsv":
		return "text/csv"
	}
	return ""
}

func readOffice(ctx context.Context, content []byte, view View) (d Document, err error) {
	p, err := ooxml.Open(content)
	if err != nil {
		return d, err
	}
	switch d.Type = p.Type; p.Type {
	case ooxml.DOCX:
		d.Text, err = readDOCX(ctx, p, view)
	case ooxml.PPTX:
		d.Text, err = readPPTX(ctx, p)
	default:
		d.Text, err = readXLSX(ctx, p)
	}
	if d.Text = strings.TrimSpace(d.Text); len(d.Text) > maxText {
		return Document{}, errTooMuchText()
	}
	return d, err
}

func errTooMuchText() error {
	return tool.Errorf(tool.CodeTooLarge, "the file holds more than %d MiB of text", maxText>>20)
}

func readPPTX(ctx context.Context, p *ooxml.Package) (string, error) {
	links, err := p.Links(p.Main)
	main, err1 := p.Tree(p.Main)
	if err := cmp.Or(err, err1); err != nil {
		return "", err
	}
	var out strings.Builder
	number := 0
	for id := range main.Child("presentation", "sldIdLst").All("sldId") {
		part := ""
		for _, a := range id.Attrs {
			if a.Name.Local == "id" && a.Name.Space != "" {
				part = links.First(a.Value)
			}
		}
		slide, err := p.Tree(part)
		its, err1 := p.Links(part)
		notes, err2 := p.Tree(its.First("notesSlide"))
		if err := cmp.Or(err, err1, err2, ctx.Err()); err != nil {
			return "", err
		}
		number++
		fmt.Fprintf(&out, "[Slide %d]\n", number)
		if writeSlide(&out, slide, notes); out.Len() > maxText {
			return "", errTooMuchText()
		}
	}
	return out.String(), nil
}

func writeSlide(out *strings.Builder, slide, notes *ooxml.Node) {
	role := func(shape *ooxml.Node) string { return shape.Child("nvSpPr", "nvPr", "ph").Attr("type") }
	for shape := range slide.All("sp", "tbl") {
		switch said := paragraphs(shape, "\n"); {
		case shape.Name == "tbl":
			writeRows(out, tableRows(shape), false)
		case said == "" || role(shape) == "sldNum":
		case role(shape) == "title" || role(shape) == "ctrTitle":
			out.WriteString("## " + strings.Join(strings.Fields(said), " ") + "\n\n")
		default:
			out.WriteString(said + "\n\n")
		}
	}
	for shape := range notes.All("sp") {
		if said := paragraphs(shape, "\n"); role(shape) == "body" && said != "" {
			out.WriteString("Notes: " + said + "\n\n")
		}
	}
}

var cellEscapes = strings.NewReplacer("|", `\|`, "\r", "", "\n", " ")

// Table returns rows as a Markdown table whose head is the first.
func Table(rows [][]string) string {
	var out strings.Builder
	writeRows(&out, rows, false)
	return out.String()
}

func writeRows(out *strings.Builder, rows [][]string, plain bool) {
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	head := true
	for _, row := range rows {
		if len(row) == 0 {
			continue
		} else if plain {
			out.WriteString(strings.Join(row, "\t") + "\n")
			continue
		}
		for _, cell := range row {
			out.WriteString("| " + cellEscapes.Replace(cell) + " ")
		}
		if head {
			out.WriteString(strings.Repeat("| ", width-len(row)) + "|\n" + strings.Repeat("|---", width))
		}
		head = false
		out.WriteString("|\n")
	}
	out.WriteString("\n")
}

// CSVTable returns separated values as a Markdown table. The separator is
// whichever of comma, semicolon and tab the first line has most of, since a
// spreadsheet chooses it by language.
func CSVTable(values string) (string, error) {
	first, _, _ := strings.Cut(values, "\n")
	r := csv.NewReader(strings.NewReader(values))
	r.LazyQuotes, r.FieldsPerRecord = true, -1
	for _, separator := range ";\t" {
		if strings.Count(first, string(separator)) > strings.Count(first, string(r.Comma)) {
			r.Comma = separator
		}
	}
	rows, err := r.ReadAll()
	return Table(rows), err
}

// Packaged reports whether a file starts as a PDF or an Office file does.
func Packaged(head []byte) bool { return ooxml.Claims(head) || bytes.HasPrefix(head, []byte("%PDF-")) }
