package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"toolrail/tool"
)

type editorArgs struct {
	Command    string  `json:"command" enum:"view,create,str_replace,insert,undo,undo_edit"`
	Path       string  `json:"path" min:"1"`
	FileText   *string `json:"file_text,omitzero" jsonschema:"For create: the content"`
	Old        string  `json:"old_str,omitzero" jsonschema:"For str_replace: text that occurs exactly once"`
	New        *string `json:"new_str,omitzero" jsonschema:"For str_replace and insert: the new text"`
	InsertText *string `json:"insert_text,omitzero" jsonschema:"For insert: another name for new_str"`
	InsertLine *int    `json:"insert_line,omitzero" min:"0" jsonschema:"For insert: the line to insert after; 0 is the top"`
	Range      []int   `json:"view_range,omitzero" min:"2" max:"2" jsonschema:"For view: the first and last line; -1 is the end"`
}

func (b *belt) editorTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "str_replace_editor", Kind: tool.Write, Safety: tool.Caution, Listing: tool.Deferred,
		Description: "View a file with line numbers, create one, replace or insert text in one, or undo the last such change.",
	}, planEditor, b.editor)
}

func planEditor(_ context.Context, env tool.Env, in editorArgs) (plan tool.Plan, err error) {
	change, err := in.change()
	switch {
	case err != nil:
	case in.Command == "view":
		plan, err = touching(env, in.Path, tool.Read)
		plan.Kind, plan.Safety, plan.SameAs = tool.Read, tool.Safe, "read"
	case in.Command == "create":
		plan, err = changing(env, in.Path, change, tool.Write)
		plan.SameAs = "write"
	case change != nil:
		plan, err = changing(env, in.Path, change, tool.Read, tool.Write)
		plan.SameAs = "edit"
	default:
		plan, err = touching(env, in.Path, tool.Read, tool.Write)
		plan.SameAs = "edit"
	}
	return plan, err
}

// change returns what the command does to its file, and nil for view and undo.
func (in editorArgs) change() (change, error) {
	needs := func(argument string) error { return tool.Invalidf("$.%s is required for %s", argument, in.Command) }
	added := cmp.Or(in.New, in.InsertText)
	switch in.Command {
	case "create":
		if in.FileText == nil {
			return nil, needs("file_text")
		}
		return func(old []byte) ([]byte, error) {
			if old != nil {
				return nil, tool.Errorf(tool.CodeConflict, "%s exists already", in.Path).WithHint("Change it with str_replace.")
			}
			return []byte(*in.FileText), nil
		}, nil
	case "str_replace":
		if in.Old == "" {
			return nil, needs("old_str")
		}
		return editArgs{Path: in.Path, Old: in.Old, New: *cmp.Or(in.New, new(string))}.change(new(edited)), nil
	case "insert":
		if in.InsertLine == nil {
			return nil, needs("insert_line")
		}
		if added == nil {
			return nil, needs("new_str")
		}
		return func(old []byte) ([]byte, error) { return insert(in.Path, old, *in.InsertLine, *added) }, nil
	}
	return nil, nil
}

func (b *belt) editor(ctx context.Context, env tool.Env, in editorArgs) (any, error) {
	if in.Command == "view" {
		return b.view(ctx, env.Files(), in)
	}
	actual, err := env.Files().Resolve(in.Path)
	if err != nil {
		return "", err
	}
	file := fileOf(env.Caller(), actual)
	change, _ := in.change()
	if change == nil {
		return "Undid the last change to " + in.Path + ".", b.history.undo(ctx, env, file)
	}
	before, after, err := apply(ctx, env, in.Path, change)
	if err != nil {
		return "", err
	}
	done := "Edited " + in.Path
	if before == nil {
		done = "Created " + in.Path
	}
	if err := b.history.push(context.WithoutCancel(ctx), file, before, after); err != nil {
		return fmt.Sprintf("%s, but this cannot be undone: %v", done, err), nil
	}
	return done + ".", nil
}

func insert(path string, file []byte, after int, added string) ([]byte, error) {
	if err := editable(path, file, added); err != nil {
		return nil, err
	}
	at := len(file) - len(bytes.TrimPrefix(file, []byte("\uFEFF")))
	for n := range after {
		if at == len(file) {
			return nil, tool.Invalidf("$.insert_line is past the end of %s, which has %d lines", path, n)
		}
		line, _, _ := bytes.Cut(file[at:], []byte("\n"))
		at = min(at+len(line)+1, len(file))
	}
	if added = strings.TrimSuffix(added, "\n"); after > 0 && file[at-1] != '\n' {
		added = "\n" + added // The last line had no end, and the new last line has none.
	} else {
		added += "\n"
	}
	return bytes.Join([][]byte{file[:at], []byte(withLineEnds(added, file, span{at, at})), file[at:]}, nil), nil
}

func (b *belt) view(ctx context.Context, files tool.Files, in editorArgs) (any, error) {
	if info, err := files.Stat(in.Path); err == nil && info.IsDir() {
		return b.glob(ctx, files, globArgs{Pattern: "{*,*/*}", Path: in.Path})
	}
	args := readArgs{Path: in.Path}
	if in.Range != nil {
		first, last := in.Range[0], in.Range[1]
		if first < 1 || last != -1 && last < first {
			return nil, tool.Invalidf("$.view_range must be [first, last], from line 1, with last at least first or -1")
		}
		args.Offset, args.Limit = first, max(last-first+1, 0)
	}
	p, err := read(ctx, files, args, b.page*3/4) // The numbers take room too.
	if err != nil || p.image != nil {
		return p, err
	}
	var out strings.Builder
	number := p.First
	for line := range strings.Lines(p.Content) {
		fmt.Fprintf(&out, "%d: %s\n", number, strings.TrimRight(line, "\r\n"))
		number++
	}
	if args.Limit > 0 && p.Last == in.Range[1] {
		p.Next = 0
	}
	return strings.TrimSuffix(out.String(), "\n") + p.footer(), nil
}
