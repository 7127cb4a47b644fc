package files

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"toolrail/internal/text"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

type editArgs struct {
	Path string `json:"path" min:"1"`
	Old  string `json:"old_string" min:"1" jsonschema:"The exact text to replace, with enough around it to occur once"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitzero" jsonschema:"Replace every occurrence"`
}

type edited struct {
	Path         string `json:"path"`
	Replacements int    `json:"replacements"`
	Line         int    `json:"line" jsonschema:"Where the first one starts"`
}

func (e edited) Text() string {
	if e.Replacements > 1 {
		return fmt.Sprintf("Made %d replacements in %s, the first at line %d.", e.Replacements, e.Path, e.Line)
	}
	return fmt.Sprintf("Edited %s at line %d.", e.Path, e.Line)
}

func editTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "edit", Kind: tool.Write, Safety: tool.Caution,
		Description: "Replace a piece of text in a file, leaving the rest as it is.",
		Keywords:    "change modify patch substitute",
	}, func(_ context.Context, env tool.Env, in editArgs) (tool.Plan, error) {
		return changing(env, in.Path, in.change(new(edited)), tool.Read, tool.Write)
	}, func(ctx context.Context, env tool.Env, in editArgs) (out edited, err error) {
		_, _, err = apply(ctx, env, in.Path, in.change(&out))
		return out, err
	})
}

// change returns the edit, which reports what it did in out.
func (in editArgs) change(out *edited) change {
	return func(file []byte) ([]byte, error) {
		if err := editable(in.Path, file, in.New); err != nil {
			return nil, err
		}
		spans, exact := find(file, in.Old, in.All)
		if len(spans) == 0 {
			return nil, notFound(in.Path, file, in.Old)
		}
		line := func(s span) int { line, _ := text.Position(file, s.start); return line }
		if len(spans) > 1 && !in.All {
			return nil, tool.Invalidf("the text to replace occurs more than once in %s: at lines %d and %d", in.Path, line(spans[0]), line(spans[1])).
				WithHint("Include more of the lines around it, or replace all.")
		}
		if len(file)+len(spans)*(len(in.New)-len(in.Old)) > workspace.MaxUpdate {
			return nil, tool.Errorf(tool.CodeTooLarge, "%s would grow past %d MiB", in.Path, workspace.MaxUpdate>>20)
		}
		*out = edited{in.Path, len(spans), line(spans[0])}
		content, copied := make([]byte, 0, len(file)+len(in.New)), 0
		for _, s := range spans {
			replacement := in.New
			if !exact {
				replacement = withLineEnds(in.New, file, s)
			}
			content, copied = append(append(content, file[copied:s.start]...), replacement...), s.end
		}
		return append(content, file[copied:]...), nil
	}
}

// editable refuses a file that adding some UTF-8 text to would damage.
func editable(path string, file []byte, added string) error {
	switch {
	case file == nil:
		return tool.Errorf(tool.CodeNotFound, "%s: %w", path, fs.ErrNotExist).WithHint("Create it with write.")
	case bytes.IndexByte(text.Cut(file, sniffed), 0) >= 0:
		return tool.Invalidf("%s is binary or UTF-16, and only UTF-8 text can be edited", path).WithHint("Convert it, or replace it with write.")
	case utf8.RuneCountInString(added) != len(added) && !utf8.Valid(file):
		return tool.Invalidf("%s is not UTF-8, so only ASCII can be added to it", path).WithHint("Convert it to UTF-8 first.")
	}
	return nil
}

type span struct{ start, end int }

// find returns where old stands in a file: everywhere if all, else the first
// two places, even if they overlap. A line end matches one of either style,
// unless old spells out its carriage returns and so matches exactly.
func find(file []byte, old string, all bool) (spans []span, exact bool) {
	if !bytes.Contains(file, []byte("\r\n")) && !strings.Contains(old, "\r\n") {
		return occurrences(file, old, all), true
	}
	if strings.Contains(old, "\r") {
		if spans = occurrences(file, old, all); spans != nil {
			return spans, true
		}
	}
	var dropped []int // Where in plain each carriage return stood.
	plain := make([]byte, 0, len(file))
	for line := range bytes.Lines(file) {
		if body, crlf := bytes.CutSuffix(line, []byte("\r\n")); crlf {
			plain = append(append(plain, body...), '\n')
			dropped = append(dropped, len(plain)-1)
		} else {
			plain = append(plain, line...)
		}
	}
	inFile := func(at int) int { before, _ := slices.BinarySearch(dropped, at); return at + before }
	spans = occurrences(plain, strings.ReplaceAll(old, "\r\n", "\n"), all)
	for i, s := range spans {
		spans[i] = span{inFile(s.start), inFile(s.end)}
	}
	return spans, false
}

func occurrences(file []byte, old string, all bool) (spans []span) {
	for from := 0; all || len(spans) < 2; {
		i := bytes.Index(file[from:], []byte(old))
		if i < 0 {
			break
		}
		spans = append(spans, span{from + i, from + i + len(old)})
		if from += i + 1; all {
			from += len(old) - 1
		}
	}
	return spans
}

// withLineEnds gives each line of some new text the end of the line that it
// takes the place of, and any further lines the end of the last.
func withLineEnds(added string, file []byte, s span) string {
	var out strings.Builder
	next := s.start
	end := "\n"
	if before := bytes.LastIndexByte(file[:next], '\n'); before > 0 && file[before-1] == '\r' {
		end = "\r\n"
	}
	for line := range strings.Lines(added) {
		body, ended := strings.CutSuffix(line, "\n")
		if !ended {
			return out.String() + line
		}
		if next == s.start || next < s.end {
			if i := bytes.IndexByte(file[next:], '\n'); i >= 0 {
				if next, end = next+i+1, "\n"; next > 1 && file[next-2] == '\r' {
					end = "\r\n"
				}
			}
		}
		out.WriteString(strings.TrimSuffix(body, "\r") + end)
	}
	return out.String()
}

// notFound says, where it can, why the text did not match.
func notFound(path string, file []byte, old string) error {
	err := tool.Invalidf("the text to replace is not in %s", path)
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	if needle := squeeze(old); needle != "" && strings.Contains(squeeze(string(file)), needle) {
		return err.WithHint("It is there with other spaces or tabs. Read the file and copy the text exactly.")
	}
	return err.WithHint("Read the file again: it may have changed.")
}
