// Package system is the tools by which an agent reads about the Toolrail that it runs in. None changes anything.
package system

import (
	"context"
	"io/fs"
	"strings"
	"sync"

	"toolrail/docs"
	"toolrail/internal/registry/search"
	"toolrail/internal/text"
	"toolrail/tool"
)

type docsArgs struct {
	Action string `json:"action" enum:"list,read,search" jsonschema:"list the pages, read one, or search them all"`
	Doc    string `json:"doc,omitzero" max:"200" jsonschema:"A page's name, for read"`
	Query  string `json:"query,omitzero" max:"1000" jsonschema:"What to look for, for search"`
}

type section struct {
	Doc     string `json:"doc"`
	Heading string `json:"heading"`
	Text    string `json:"text,omitzero"`
}

type manual struct {
	pages    map[string]string
	contents []section
	sections []section
	index    *search.Index
}

var readManual = sync.OnceValue(func() *manual {
	m := &manual{pages: map[string]string{}}
	var documents []search.Document
	names, _ := fs.Glob(docs.Manual, "*.md") // Embedded files cannot fail to be read.
	references, _ := fs.Glob(docs.Manual, "*/*.md")
	for _, name := range append(names, references...) {
		page, _ := docs.Manual.ReadFile(name)
		name = strings.TrimSuffix(name, ".md")
		m.pages[name] = string(page)
		_, titled, _ := strings.Cut("\n"+string(page), "\n# ") // A reference starts with a note to its editors.
		for i, part := range strings.Split(titled, "\n## ") {
			heading, body, _ := strings.Cut(part, "\n")
			if i == 0 {
				m.contents = append(m.contents, section{Doc: name, Heading: heading})
			}
			m.sections = append(m.sections, section{name, heading, text.Short(strings.TrimSpace(body), 2000)})
			documents = append(documents, search.Document{Name: name + " " + heading, Description: body})
		}
	}
	m.index = search.NewIndex(documents)
	return m
})

// Docs returns os_docs.
func Docs() tool.Tool {
	return tool.New(tool.Def{
		Name: "os_docs", Kind: tool.Read, Safety: tool.Safe, Listing: tool.Deferred, Keywords: "help documentation",
		Description: "Search or read the manual of Toolrail, the runtime that gives you your tools.",
	}, func(_ context.Context, _ tool.Env, in docsArgs) (any, error) {
		m := readManual()
		switch page, found := m.pages[strings.TrimSuffix(in.Doc, ".md")]; {
		case in.Action == "list":
			return m.contents, nil
		case in.Action == "read" && found:
			return page, nil
		case in.Action == "read":
			return nil, tool.Errorf(tool.CodeNotFound, "the manual has no page %q", in.Doc).WithHint("The action list gives their names.")
		case strings.TrimSpace(in.Query) == "":
			return nil, tool.Errorf(tool.CodeInvalidArguments, "search needs a query")
		}
		var hits []section
		for _, i := range m.index.Search(in.Query, 5, func(int) bool { return true }) {
			hits = append(hits, m.sections[i])
		}
		return hits, nil
	})
}
