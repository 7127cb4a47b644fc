// Package scaffold writes the first files of a new tool.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"toolrail/internal/text"

	"toolrail/internal/conf"
)

// Each file's name ends in .txt, so that none is taken for part of this module.
//
//go:embed templates
var templates embed.FS

// next is what to do with each kind, once it is written.
var next = map[string]string{
	"ts":        "toolrail add {{dir}}/mod.ts\ntoolrail call {{name}} text='one two'",
	"go":        "cd {{dir}} && go mod tidy && go build .\ntoolrail test --live -- ./{{name}}\n# Then, in toolrail.yaml: mcpServers: {{{name}}: {command: /path/to/{{name}}}}",
	"container": "toolrail lint {{dir}}/manifest.json\ntoolrail image build {{dir}}\ntoolrail call {{name}} text='one two'",
	"skill":     "Keep {{dir}} where your agent reads skills, such as .claude/skills.",
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,43}$`)

// Write makes the folder dir, whose last part names the tool, and returns the next steps.
func Write(kind, dir string) (string, error) {
	if err := conf.OneOf("the kind", kind, "ts", "go", "container", "skill"); err != nil {
		return "", err
	}
	dir = filepath.Clean(dir)
	name := filepath.Base(dir)
	if !validName.MatchString(name) {
		return "", fmt.Errorf("%q cannot name a tool: use up to 44 of a-z, 0-9, _ and -, such as count_words", name)
	}
	if kind != "skill" {
		name = strings.ReplaceAll(name, "-", "_")
	}
	if held, err := os.ReadDir(dir); len(held) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is there already; choose another name", dir)
	}
	fill := strings.NewReplacer("{{name}}", name, "{{dir}}", shellWord(dir))
	files, err := fs.Glob(templates, "templates/"+kind+"/*")
	err = errors.Join(err, os.MkdirAll(dir, 0o750))
	for _, file := range files {
		content, _ := templates.ReadFile(file) // It was just listed.
		to := filepath.Join(dir, strings.TrimSuffix(path.Base(file), ".txt"))
		err = errors.Join(err, os.WriteFile(to, []byte(fill.Replace(string(content))), 0o644)) //nolint:gosec // Source code, for anybody to read.
	}
	return fill.Replace("Wrote {{dir}}. Next:\n" + next[kind]), err
}

var plainPath = regexp.MustCompile(`^[\w./\\:-]+$`)

// shellWord quotes a path that a shell would not read as it is.
func shellWord(dir string) string {
	if plainPath.MatchString(dir) {
		return dir
	}
	return text.ShellWord(dir)
}
