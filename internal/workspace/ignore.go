package workspace

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"toolrail/internal/text"
)

const maxIgnoreFile = 1 << 20

// An ignoreFile is the rules of one .gitignore, over those of the folders above.
type ignoreFile struct {
	parent *ignoreFile
	prefix string
	rules  []ignoreRule
}

type ignoreRule struct {
	glob                      string
	keep, folders, fromItsTop bool
}

// ignoresAbove gathers the rules of the folders from the root down to, but
// not including, the one at prefix.
func (f *Files) ignoresAbove(prefix string) (ignores *ignoreFile) {
	for at := 0; at < len(prefix); at += strings.IndexByte(prefix[at:], '/') + 1 {
		dir, err := f.open(filepath.Join(f.root, prefix[:at]), false)
		if err != nil {
			break
		}
		_, err = os.Lstat(join(dir, ".git"))
		ignores = ignores.enter(dir, prefix[:at], err == nil, true)
		dir.Close()
	}
	return ignores
}

// enter returns the rules that hold inside dir. A repository starts afresh.
func (g *ignoreFile) enter(dir *os.File, prefix string, repository, hasIgnore bool) *ignoreFile {
	if repository {
		g = (*ignoreFile)(nil).with(prefix, readBelow(dir, ".git", "info", "exclude"))
	}
	if hasIgnore {
		g = g.with(prefix, readBelow(dir, ".gitignore"))
	}
	return g
}

func readBelow(dir *os.File, names ...string) string {
	file, err := openIn(dir, names[0])
	if err != nil {
		return ""
	}
	defer file.Close()
	if len(names) > 1 {
		return readBelow(file, names[1:]...)
	}
	if _, err := regular("", file); err != nil {
		return ""
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile))
	return string(text.Decode(content))
}

func (g *ignoreFile) with(prefix, content string) *ignoreFile {
	var rules []ignoreRule
	for line := range strings.Lines(content) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		glob := strings.TrimRight(line, " ")
		if backslashes := len(glob) - len(strings.TrimRight(glob, `\`)); backslashes%2 == 1 && glob != line {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		var r ignoreRule
		glob, r.keep = strings.CutPrefix(glob, "!")
		glob, r.folders = strings.CutSuffix(glob, "/")
		r.fromItsTop = strings.Contains(glob, "/")
		if r.glob = fromGit(strings.TrimPrefix(glob, "/")); r.glob != "" {
			rules = append(rules, r)
		}
	}
	if rules == nil {
		return g
	}
	return &ignoreFile{g, prefix, rules}
}

// excludes applies git's order: the nearest file wins, and in it the last rule.
func (g *ignoreFile) excludes(path string, folder bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; g != nil; g = g.parent {
		for _, r := range slices.Backward(g.rules) {
			subject := name
			if r.fromItsTop {
				subject = path[len(g.prefix):]
			}
			if (folder || !r.folders) && doublestar.MatchUnvalidated(r.glob, subject) {
				return !r.keep
			}
		}
	}
	return false
}
