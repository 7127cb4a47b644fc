// Package office is the tools that read and edit DOCX and XLSX files.
package office

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"toolrail/internal/document"
	"toolrail/internal/document/ooxml"
	"toolrail/tool"
)

type belt struct{ documents *document.Reader }

type envelope struct {
	OK   bool           `json:"ok"`
	Data map[string]any `json:"data"`
}

type file struct {
	Path string `json:"path" min:"1"`
}

type saving struct {
	Output string `json:"output_path,omitzero" jsonschema:"Where to save; without it, over the file"`
	Track  *bool  `json:"track_changes,omitzero" jsonschema:"false makes the changes to a DOCX file unmarked"`
}

type part struct {
	Sheet string `json:"sheet,omitzero"`
	Range string `json:"range,omitzero" jsonschema:"As in A1:D20"`
}

type args struct {
	Action string `json:"action" enum:"read,edit"`
	file
	part
	Patches []patch `json:"patches,omitzero" max:"200" jsonschema:"For a DOCX file"`
	Edits   []edit  `json:"edits,omitzero" max:"100000" jsonschema:"For an XLSX file"`
	saving

	// want is the type that the file must have, if any, and bare asks for no Markdown.
	want string
	bare bool
}

func off(flag *bool) bool { return flag != nil && !*flag }

// Tools returns office, and the same jobs under the ids that registry files use.
func Tools(documents *document.Reader) []tool.Tool {
	b := &belt{documents}
	return []tool.Tool{
		tool.NewPlanned(tool.Def{
			Name: "office", Listing: tool.Deferred, Keywords: "docx xlsx pptx spreadsheet workbook cells tracked changes",
			Description: "Read a Word, Excel or PowerPoint file, or edit a Word or Excel file and keep the rest of it as it is.",
		}, plan, b.run),
		contract(b, "office.docx.read", tool.Read, "Read a DOCX file.", func(in struct {
			file
			Markdown *bool `json:"as_markdown,omitzero"`
		}) args {
			return args{Action: "read", file: in.file, want: ooxml.DOCX, bare: off(in.Markdown)}
		}),
		contract(b, "office.xlsx.read", tool.Read, "Read a sheet of an XLSX file.", func(in struct {
			file
			part
			Table *bool `json:"as_table,omitzero"`
		}) args {
			return args{Action: "read", file: in.file, part: in.part, want: ooxml.XLSX, bare: off(in.Table)}
		}),
		contract(b, "office.docx.write", tool.Write, "Edit a DOCX file.", func(in struct {
			file
			saving
			Patches []patch `json:"patches" min:"1" max:"200"`
		}) args {
			return args{Action: "edit", file: in.file, saving: in.saving, Patches: in.Patches, want: ooxml.DOCX}
		}),
		contract(b, "office.xlsx.write", tool.Write, "Set cells of an XLSX file.", func(in struct {
			file
			saving
			Edits []edit `json:"edits" min:"1" max:"100000"`
		}) args {
			return args{Action: "edit", file: in.file, saving: in.saving, Edits: in.Edits, want: ooxml.XLSX}
		}),
	}
}

func contract[In any](b *belt, name string, kind tool.Kind, description string, convert func(In) args) tool.Tool {
	def := tool.Def{Name: name, SameAs: "office", Kind: kind, Description: description, Listing: tool.Unlisted}
	if kind == tool.Read {
		def.Safety = tool.Safe
	}
	return tool.NewPlanned(def,
		func(ctx context.Context, env tool.Env, in In) (tool.Plan, error) { return plan(ctx, env, convert(in)) },
		func(ctx context.Context, env tool.Env, in In) (envelope, error) { return b.run(ctx, env, convert(in)) })
}

func plan(_ context.Context, env tool.Env, in args) (tool.Plan, error) {
	p := tool.Plan{Kind: tool.Read, Safety: tool.Safe, Effects: []tool.Effect{{Kind: tool.Read, Path: in.Path}}}
	output := cmp.Or(in.Output, in.Path)
	if in.Action == "edit" {
		p = tool.Plan{Effects: append(p.Effects, tool.Effect{Kind: tool.Write, Path: output})}
	}
	if !strings.EqualFold(path.Ext(output), path.Ext(in.Path)) {
		return p, tool.Invalidf("$.output_path must end in %s, as the file does: nothing is converted", path.Ext(in.Path))
	}
	_, err := env.Files().Resolve(in.Path)
	_, err1 := env.Files().Resolve(output)
	return p, cmp.Or(err, err1)
}

func (in args) open(content []byte) (*ooxml.Package, error) {
	p, err := ooxml.Open(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Path, err)
	}
	if in.want != "" && p.Type != in.want {
		return nil, tool.Invalidf("%s is another kind of Office file", in.Path).WithHint("The office tool reads any.")
	}
	return p, nil
}

func (b *belt) run(ctx context.Context, env tool.Env, in args) (envelope, error) {
	source, err := document.Load(env.Files(), in.Path)
	if err != nil {
		return envelope{}, err
	}
	if in.Action == "edit" {
		return change(ctx, env, in, source.Content)
	}
	p, err := in.open(source.Content)
	if err != nil {
		return envelope{}, err
	}
	if p.Type == ooxml.XLSX {
		data, err := readSheet(ctx, p, in)
		return envelope{true, data}, err
	}
	view := document.Main
	if in.bare {
		view = document.Plain
	}
	d, err := b.documents.Read(ctx, source, view)
	return envelope{true, map[string]any{"content": d.Text}}, err
}

// change applies every edit or none.
func change(ctx context.Context, env tool.Env, in args, content []byte) (envelope, error) {
	output := cmp.Or(in.Output, in.Path)
	from, _ := env.Files().Resolve(in.Path)
	to, _ := env.Files().Resolve(output)
	data := map[string]any{"output_path": output}
	return envelope{true, data}, env.Files().Update(ctx, output, func(old []byte) (changed []byte, err error) {
		if from == to { // Another editor may have had its turn since.
			content = old
		}
		switch p, err := in.open(content); {
		case err != nil:
			return nil, err
		case p.Type == ooxml.DOCX && len(in.Patches) > 0 && len(in.Edits) == 0:
			data["applied"], data["tracked"] = len(in.Patches), !off(in.Track)
			return patchDocument(ctx, p, in.Patches, &reviser{track: !off(in.Track), author: env.Caller().Agent})
		case p.Type == ooxml.XLSX && len(in.Edits) > 0 && len(in.Patches) == 0:
			changed, data["changes"], err = editCells(ctx, p, in.Edits)
			return changed, err
		}
		return nil, tool.Invalidf("a DOCX file takes patches, an XLSX file takes edits, and a PPTX file can only be read")
	})
}
