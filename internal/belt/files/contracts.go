package files

import (
	"context"
	"path"
	"strings"

	"toolrail/tool"
)

// everything is the limit of a contract that has no way to say that it was cut.
const everything = 1_000_000

type pathArgs struct {
	Path string `json:"path" min:"1"`
}

type listArgs struct {
	Path      string `json:"path"`
	Recursive bool   `json:"recursive,omitzero"`
}

type searchArgs struct {
	Pattern string `json:"pattern" min:"1" max:"4096"`
	Path    string `json:"path,omitzero"`
	Glob    string `json:"glob,omitzero" max:"1024"`
}

// contracts returns the same jobs under the ids and shapes that registry files use.
func (b *belt) contracts() []tool.Tool {
	def := func(name, sameAs, description string) tool.Def {
		return tool.Def{Name: name, SameAs: sameAs, Description: description, Kind: tool.Read, Safety: tool.Safe, Listing: tool.Unlisted}
	}
	writeDef := def("fs.write", "write", "Create or replace a file.")
	writeDef.Kind, writeDef.Safety = tool.Write, tool.Caution

	return []tool.Tool{
		tool.NewPlanned(def("fs.read", "read", "Read a whole text file."),
			func(_ context.Context, env tool.Env, in pathArgs) (tool.Plan, error) {
				return touching(env, in.Path, tool.Read)
			}, readWhole),
		tool.NewPlanned(writeDef, planWrite, func(ctx context.Context, env tool.Env, in writeArgs) (any, error) {
			_, err := write(ctx, env, in)
			return nil, err
		}),
		tool.NewPlanned(def("fs.list", "glob", "List a folder."),
			func(_ context.Context, env tool.Env, in listArgs) (tool.Plan, error) {
				return touching(env, in.Path, tool.Read)
			}, b.list),
		tool.NewPlanned(def("grep.search", "grep", "Search the text of files."),
			func(_ context.Context, env tool.Env, in searchArgs) (tool.Plan, error) {
				return touching(env, in.Path, tool.Read)
			}, search),
	}
}

func readWhole(ctx context.Context, env tool.Env, in pathArgs) (map[string]string, error) {
	p, err := read(ctx, env.Files(), readArgs{Path: in.Path}, maxText)
	switch {
	case p.image != nil:
		err = tool.Invalidf("%s is an image", in.Path).WithHint("Look at it with read.")
	case p.Next > 0:
		err = tool.Errorf(tool.CodeTooLarge, "%s is larger than %d MiB", in.Path, maxText>>20).WithHint("Page through it with read.")
	}
	return map[string]string{"content": p.Content}, err
}

func (b *belt) list(ctx context.Context, env tool.Env, in listArgs) (map[string][]string, error) {
	args := globArgs{Pattern: "*", Path: in.Path, Ignored: !in.Recursive, Limit: everything, folders: true}
	if in.Recursive {
		args.Pattern = "**"
	}
	found, err := b.glob(ctx, env.Files(), args)
	prefix, _ := prefixOf(env.Files(), path.Clean(in.Path))
	for i, p := range found.Paths {
		found.Paths[i] = strings.TrimPrefix(p, prefix)
	}
	return map[string][]string{"entries": found.Paths}, whole(found.Total, err)
}

func search(ctx context.Context, env tool.Env, in searchArgs) (map[string][]string, error) {
	found, err := grep(ctx, env, grepArgs{Pattern: in.Pattern, Path: in.Path, Glob: in.Glob, Limit: everything})
	lines := make([]string, len(found.Matches))
	for i, m := range found.Matches {
		lines[i] = m.String()
	}
	return map[string][]string{"matches": lines}, whole(found.Total, err)
}

func whole(total int, err error) error {
	if total > everything {
		return tool.Errorf(tool.CodeTooLarge, "there are %d results, and the most is %d", total, everything).WithHint("Narrow the search.")
	}
	return err
}
