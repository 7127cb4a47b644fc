package files

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"toolrail/tool"
)

const defaultMatches = 200

type grepArgs struct {
	Pattern    string `json:"pattern" min:"1" max:"4096" jsonschema:"A regular expression (RE2), matched against each line"`
	Path       string `json:"path,omitzero" jsonschema:"The file or folder to search"`
	Glob       string `json:"glob,omitzero" max:"1024" jsonschema:"Only files like this, as in *.go; a leading ! leaves them out"`
	IgnoreCase bool   `json:"ignore_case,omitzero"`
	Literal    bool   `json:"literal,omitzero" jsonschema:"Take the pattern as plain text"`
	Context    int    `json:"context,omitzero" min:"0" max:"50" jsonschema:"Lines to show around each match"`
	FilesOnly  bool   `json:"files_only,omitzero" jsonschema:"Return each file's first match only"`
	Ignored    bool   `json:"include_ignored,omitzero"`
	Limit      int    `json:"limit,omitzero" min:"1" max:"1000000"`
}

type match struct {
	Path   string   `json:"path"`
	Line   int      `json:"line"`
	Text   string   `json:"text"`
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
}

func (m match) String() string { return fmt.Sprintf("%s:%d:%s", m.Path, m.Line, m.Text) }

type matches struct {
	Matches []match `json:"matches" jsonschema:"Sorted by path and line"`
	Total   int     `json:"total" jsonschema:"How many there are, shown or not"`
}

// Text is laid out as grep's is: colons mark a match, and dashes the lines around it.
func (found matches) Text() string {
	if found.Total == 0 {
		return "No matches."
	}
	var lines []string
	for _, m := range found.Matches {
		around := func(first int, texts []string) {
			for i, text := range texts {
				lines = append(lines, fmt.Sprintf("%s-%d-%s", m.Path, first+i, text))
			}
		}
		around(m.Line-len(m.Before), m.Before)
		lines = append(lines, m.String())
		around(m.Line+1, m.After)
	}
	return strings.Join(lines, "\n") + more(len(found.Matches), found.Total, "matches")
}

func (b *belt) grepTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "grep", Kind: tool.Read, Safety: tool.Safe,
		Description: "Search the text of files. Leaves out binary files and what .gitignore does.",
		Keywords:    "find regex code contents ripgrep",
	}, func(_ context.Context, env tool.Env, in grepArgs) (tool.Plan, error) {
		return touching(env, in.Path, tool.Read)
	}, grep)
}

func grep(ctx context.Context, env tool.Env, in grepArgs) (matches, error) {
	in.Path, in.Limit = cmp.Or(in.Path, "."), cmp.Or(in.Limit, defaultMatches)
	m, err := newMatcher(in.Pattern, in.Literal, in.IgnoreCase)
	if err != nil {
		return matches{}, err
	}
	wanted, err := fileFilter(env.Files(), in)
	if err != nil {
		return matches{}, err
	}
	found := firstN[match]{limit: in.Limit, compare: func(a, b match) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	}}
	err = env.Files().Walk(ctx, in.Path, tool.WalkOptions{Ignored: in.Ignored}, func(e tool.Entry) error {
		if !e.Type().IsRegular() || !wanted(e.Path()) {
			return nil
		}
		file, err := e.Open()
		if err != nil {
			return nil // It has gone, or its owner keeps it from us.
		}
		defer file.Close()
		s := scan{matcher: m, args: &in, path: e.Path()}
		if err := s.run(ctx, file); err != nil || s.count == 0 {
			return err
		}
		found.add(s.count, s.found...)
		return nil
	})
	return matches{found.sorted(), found.total}, err
}

// fileFilter matches a glob with no slash against a file's name, and any other
// against its path, from the workspace or from the folder searched.
func fileFilter(files tool.Files, in grepArgs) (func(string) bool, error) {
	glob, exclude := strings.CutPrefix(filepath.ToSlash(in.Glob), "!")
	glob = strings.TrimPrefix(glob, "./")
	prefix, err := prefixOf(files, in.Path)
	return func(file string) bool {
		if !strings.Contains(glob, "/") {
			return glob == "" || doublestar.MatchUnvalidated(glob, path.Base(file)) != exclude
		}
		return (doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(file, prefix))) != exclude
	}, cmp.Or(err, checkGlob("glob", glob))
}
