// Package document turns pages and files into text that a model can read.
package document

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klippa-app/go-pdfium"
	"golang.org/x/net/html/charset"

	"toolrail/internal/document/ooxml"
	"toolrail/tool"
)

// CodeUnreadable is the code for content of a type that holds no text, or that is damaged.
const CodeUnreadable = ooxml.CodeUnreadable

// maxText bounds the text that is made of one source.
const maxText = 16 << 20

// A Source is some bytes, with what is known of them.
type Source struct {
	Content []byte
	// Type is a Content-Type header. If it says nothing, the content decides.
	Type string
	// URL, if set, is what relative links start from.
	URL *url.URL
}

// A View says what to make of a web page. A DOCX file has [Plain] and [Main]; other types have one reading.
type View string

// The views.
const (
	Main   View = "markdown" // the main content, as Markdown
	Full   View = "full"     // the whole page, as Markdown
	Plain  View = "text"     // the main content, without markup
	Markup View = "html"     // the page as it was sent
)

// A Document is what was read.
type Document struct {
	Title, Text string
	// Type is the source's media type.
	Type string
	// Links holds a web page's links.
	Links []*url.URL
}

// A Reader reads documents. It is safe for concurrent use.
type Reader struct {
	pdfium func() (pdfium.Pool, error)
}

// NewReader returns a reader. Its PDF engine takes seconds to compile, so that
// waits for the first PDF, and is kept in cacheDir, which no agent may write.
func NewReader(cacheDir string) *Reader {
	return &Reader{sync.OnceValues(func() (pdfium.Pool, error) { return startPDFium(cacheDir) })}
}

// Read reads a web page, a PDF, a DOCX, XLSX or PPTX file, or a text.
func (r *Reader) Read(ctx context.Context, s Source, view View) (d Document, err error) {
	switch d.Type = s.mediaType(); {
	case d.Type == "application/pdf":
		return r.readPDF(ctx, s.Content)
	case ooxml.Claims(s.Content):
		return readOffice(ctx, s.Content, view)
	case !Textual(d.Type):
		return d, tool.Errorf(CodeUnreadable, "it is %s (%d bytes), which holds no text to read", d.Type, len(s.Content))
	}
	if d.Text, err = s.decode(); err != nil || view == Markup || d.Type != "text/html" && d.Type != "application/xhtml+xml" {
		return d, err
	}
	err = d.readHTML(ctx, s.URL, cmp.Or(view, Main))
	return d, err
}

// Textual reports whether a media type is one of text.
func Textual(mediaType string) bool {
	_, subtype, _ := strings.Cut(mediaType, "/")
	switch subtype = subtype[strings.LastIndexAny(subtype, "+-")+1:]; subtype {
	case "json", "ndjson", "xml", "javascript", "yaml", "toml", "sh", "sql":
		return true
	}
	return strings.HasPrefix(mediaType, "text/")
}

// mediaType believes what was declared, unless that is vague, or claims text for what is not.
func (s Source) mediaType() string {
	declared, _, _ := mime.ParseMediaType(s.Type)
	sniffed, _, _ := mime.ParseMediaType(http.DetectContentType(s.Content))
	binary := sniffed == "application/pdf" || bytes.IndexByte(s.Content[:min(len(s.Content), 512)], 0) >= 0 && !strings.Contains(strings.ToLower(s.Type), "utf-16")
	if declared == "" || strings.HasSuffix(declared, "/octet-stream") || Textual(declared) && binary && !Textual(sniffed) {
		return sniffed
	}
	return declared
}

// decode reads text in the encoding that its byte-order mark, header, XML
// declaration or meta element gives. With none it is UTF-8 if it can be.
func (s Source) decode() (string, error) {
	contentType := s.Type
	if bytes.HasPrefix(s.Content, []byte("<?xml")) && !strings.Contains(contentType, "charset") {
		prolog := xml.NewDecoder(bytes.NewReader(s.Content))
		prolog.CharsetReader = func(label string, in io.Reader) (io.Reader, error) {
			contentType = "text/xml; charset=" + label
			return in, nil
		}
		_, _ = prolog.RawToken()
	}
	encoding, name, certain := charset.DetermineEncoding(s.Content, contentType)
	if !certain && name == "windows-1252" && utf8.Valid(s.Content) { // It judges by the first kilobyte alone.
		return string(s.Content), nil
	}
	text, err := encoding.NewDecoder().Bytes(s.Content)
	return strings.ToValidUTF8(strings.TrimPrefix(string(text), "\ufeff"), "\ufffd"), err // What looks like UTF-8 is passed through unchecked.
}
