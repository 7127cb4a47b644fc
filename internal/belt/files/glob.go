package files

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"toolrail/internal/workspace"
	"toolrail/tool"
)

const defaultPaths = 500

type globArgs struct {
	Pattern string `json:"pattern" min:"1" max:"1024" jsonschema:"As in **/*.go or src/*.{ts,tsx}; * alone lists a folder"`
	Path    string `json:"path,omitzero" jsonschema:"The folder to look in"`
	Ignored bool   `json:"include_ignored,omitzero"`
	Limit   int    `json:"limit,omitzero" min:"1" max:"1000000"`

	folders bool // List folders even for a pattern with **.
}

type listing struct {
	Paths []string `json:"paths" jsonschema:"Sorted, from the workspace's root; a folder ends in a slash"`
	Total int      `json:"total" jsonschema:"How many there are, shown or not"`
}

func (l listing) Text() string {
	if l.Total == 0 {
		return "No files match. (* stays within one folder, and ** goes through all.)"
	}
	return strings.Join(l.Paths, "\n") + more(len(l.Paths), l.Total, "paths")
}

func more(shown, total int, things string) string {
	if shown == total {
		return ""
	}
	return fmt.Sprintf("\n[The first %d of %d %s. Narrow the search, or raise limit.]", shown, total, things)
}

func (b *belt) globTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "glob", Kind: tool.Read, Safety: tool.Safe,
		Description: "Find files by name, or list a folder. Leaves out what .gitignore does.",
		Keywords:    "ls directory tree filename",
	}, func(_ context.Context, env tool.Env, in globArgs) (tool.Plan, error) {
		folder, _ := in.split()
		return touching(env, folder, tool.Read)
	}, func(ctx context.Context, env tool.Env, in globArgs) (listing, error) {
		return b.glob(ctx, env.Files(), in)
	})
}

// split moves the pattern's leading plain folders into the path, so that only they are walked.
func (in globArgs) split() (folder, pattern string) {
	folder, pattern = doublestar.SplitPattern(strings.TrimSuffix(filepath.ToSlash(in.Pattern), "/"))
	if filepath.IsAbs(folder) || in.Path == "" {
		return folder, pattern
	}
	return in.Path + "/" + folder, pattern
}

func (b *belt) glob(ctx context.Context, files tool.Files, in globArgs) (listing, error) {
	folder, pattern := in.split()
	if err := checkGlob("pattern", pattern); err != nil {
		return listing{}, err
	}
	prefix, err := prefixOf(files, folder)
	if err != nil {
		return listing{}, err
	}
	deep, levels := strings.Contains(pattern, "**"), strings.Count(pattern, "/")
	found := firstN[string]{limit: cmp.Or(in.Limit, defaultPaths), compare: strings.Compare}
	err = files.Walk(ctx, folder, tool.WalkOptions{Ignored: in.Ignored}, func(e tool.Entry) error {
		below, isFolder := strings.TrimPrefix(e.Path(), prefix), e.Type().IsDir()
		switch {
		case !doublestar.MatchUnvalidated(pattern, below):
		case !isFolder && !strings.HasSuffix(in.Pattern, "/"):
			found.add(1, e.Path())
		case isFolder && (!deep || in.folders || strings.HasSuffix(in.Pattern, "/")):
			found.add(1, e.Path()+"/")
		}
		if isFolder && !deep && strings.Count(below, "/") >= levels {
			return fs.SkipDir
		}
		return nil
	})
	if tool.CodeOf(err) == tool.CodeNotFound { // A folder in the pattern may be missing; the path may not.
		_, err = files.Stat(cmp.Or(in.Path, "."))
	}
	return listing{found.sorted(), found.total}, err
}

// checkGlob refuses a malformed pattern, and one whose alternatives would multiply.
func checkGlob(argument, pattern string) error {
	if !doublestar.ValidatePattern(pattern) {
		return tool.Invalidf("$.%s has an unclosed [ or {", argument).WithHint(`Write \[ or \{ for the character itself.`)
	}
	if strings.Count(pattern, "{") > 4 || strings.Count(pattern, "**") > 4 {
		return tool.Invalidf("$.%s has more than 4 sets of alternatives, or more than 4 of **", argument)
	}
	return nil
}

// prefixOf returns what the paths of the entries below a folder start with.
func prefixOf(files tool.Files, folder string) (string, error) {
	root, _ := files.Resolve(".")
	actual, err := files.Resolve(folder)
	rel, _ := workspace.Rel(root, actual)
	return strings.TrimPrefix(rel+"/", "./"), err
}

// firstN keeps the items that sort first, of any number that goroutines add.
type firstN[T any] struct {
	limit   int
	compare func(a, b T) int

	mu    sync.Mutex
	items []T
	total int
}

// add takes items, which count for n in the total.
func (f *firstN[T]) add(n int, items ...T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.items, f.total = append(f.items, items...), f.total+n
	if len(f.items) > 2*f.limit+64 {
		f.items = f.sorted()
	}
}

func (f *firstN[T]) sorted() []T {
	slices.SortFunc(f.items, f.compare)
	return f.items[:min(len(f.items), f.limit)]
}
