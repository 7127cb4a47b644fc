// Package parse finds what a shell script would do: each command, those in
// substitutions and in other commands' arguments too, and each redirection.
// It only decides when to ask. The sandbox is the boundary.
package parse

import (
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolrail/tool"
)

const (
	// MaxScript bounds a script's length.
	MaxScript = 4 << 20
	// maxDepth bounds commands within commands' arguments.
	maxDepth = 16
	// maxNesting bounds the parser's frames, and the depth of its tree. A stack
	// that overflows is no panic: it ends the process.
	maxNesting = 10_000
)

// A Script is what parsing found.
type Script struct {
	Effects []tool.Effect
	// Deletions are its recursive deletes, which only a look at the files can judge.
	Deletions []Deletion
}

// A Deletion is a recursive delete.
type Deletion struct {
	// Effect is its place in Effects.
	Effect int
	Dir    string
	// Targets are shell words that may hold patterns, but run nothing.
	Targets []string
}

type finder struct {
	Script
	seen map[string]bool
	// dir is where commands run, or "" once that is known only at run time.
	dir   string
	depth int
}

// Parse reads a bash script that starts in dir.
func Parse(script, dir string) (Script, error) {
	if len(script) > MaxScript {
		return Script{}, tool.Errorf(tool.CodeTooLarge, "the command is longer than %d MiB", MaxScript>>20).WithHint("Write the data to a file first.")
	}
	if strings.ContainsRune(script, 0) {
		return Script{}, tool.Errorf(tool.CodeInvalidArguments, "the command holds a NUL byte").WithHint(`Have printf '\0' make one.`)
	}
	f := &finder{dir: dir, seen: map[string]bool{}}
	if err := f.script(script); err != nil {
		return Script{}, tool.Errorf(tool.CodeInvalidArguments, "the command was not run, because it cannot be read as bash: %w", err).
			WithHint("Mend it at that line and column.")
	}
	return f.Script, nil
}

func (f *finder) script(source string) error {
	// Bash takes a carriage return for part of a word, where the parser would drop it.
	source = strings.ReplaceAll(source, "\r", "\u240D")
	file, err := syntax.NewParser().Parse(shallow{strings.NewReader(strings.ToValidUTF8(source, "\uFFFD"))}, "")
	if err != nil {
		return err
	}
	return f.walk(file)
}

var errTooDeep = errors.New("it is nested too deep, or chains thousands of commands")

// shallow ends the input of a parser that has recursed too far. It is read a kilobyte at a time.
type shallow struct{ io.Reader }

func (s shallow) Read(p []byte) (int, error) {
	if runtime.Callers(maxNesting, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return s.Reader.Read(p)
}

func (f *finder) walk(root syntax.Node) (err error) {
	var outer []string // For each open node, the folder to go back to after it.
	const stay = "\x00"
	syntax.Walk(root, func(node syntax.Node) bool {
		if node != nil && len(outer) == maxNesting {
			err = errTooDeep
			return false
		}
		back := stay
		switch node := node.(type) {
		case nil:
			if back, outer = outer[len(outer)-1], outer[:len(outer)-1]; back != stay {
				f.dir = back
			}
			return true
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			back = f.dir
		case *syntax.Stmt:
			f.statement(node)
		case *syntax.Assign:
			if node.Name != nil && steersCommands(node.Name.Value) {
				f.add(commandEffect([]word{{text: node.Name.Value + "=" + wordOf(node.Value).text, known: true}}))
			}
		}
		outer = append(outer, back)
		return true
	})
	return err
}

// steersCommands reports whether a variable changes what an allowed command runs.
func steersCommands(name string) bool {
	return strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_") || strings.HasPrefix(name, "GIT_CONFIG") ||
		slices.Contains([]string{"PATH", "BASH_ENV", "ENV", "PS4", "NODE_OPTIONS", "GIT_EXEC_PATH", "GIT_EXTERNAL_DIFF", "GIT_SSH_COMMAND"}, name)
}

func (f *finder) statement(s *syntax.Stmt) {
	var input *word
	for _, r := range s.Redirs {
		switch f.redirect(r); r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			input = new(hereDocument(r.Hdoc))
		case syntax.WordHdoc:
			input = new(wordOf(r.Word))
		}
	}
	if call, ok := s.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		words := make([]word, len(call.Args))
		for i, arg := range call.Args {
			words[i] = wordOf(arg)
		}
		f.command(words, input)
	}
}

func (f *finder) redirect(r *syntax.Redirect) {
	target := wordOf(r.Word)
	kinds := []tool.Kind{tool.Write}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.DplIn:
		return
	case syntax.DplOut:
		if target.known && strings.Trim(target.text, "0123456789-") == "" {
			return
		}
	case syntax.RdrIn:
		kinds = []tool.Kind{tool.Read}
	case syntax.RdrInOut:
		kinds = []tool.Kind{tool.Read, tool.Write}
	}
	if _, piped := r.Word.Parts[0].(*syntax.ProcSubst); piped || target.known && isStream(target.text) {
		return
	}
	for _, kind := range kinds {
		if path := f.locate(target); path != "" {
			f.add(tool.Effect{Kind: kind, Path: path})
		} else {
			f.add(tool.Effect{Kind: kind, Command: []string{r.Op.String(), target.text}, Unresolved: true, Known: 1})
		}
	}
}

func isStream(path string) bool {
	return slices.Contains([]string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/zero", "/dev/urandom"}, path) ||
		strings.TrimRight(path, "0123456789") == "/dev/fd/"
}

// locate returns the absolute path that a word names, or "" if that is known only at run time.
func (f *finder) locate(w word) string {
	switch {
	case !w.known || w.text == "" || len(w.text) > 2048 || len(f.dir) > 2000:
		return ""
	case filepath.IsAbs(w.text):
		return w.text
	case f.dir == "":
		return ""
	}
	return f.dir + "/" + w.text // Not joined: link/.. is not the link's folder.
}

// add notes an effect once.
func (f *finder) add(e tool.Effect) {
	if key := e.String() + e.Why; !f.seen[key] {
		f.seen[key], f.Effects = true, append(f.Effects, e)
	}
}
