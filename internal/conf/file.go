package conf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"toolrail/internal/text"
)

// A File is a YAML (or JSON) file of settings.
type File struct {
	Path    string
	Content []byte

	// Blanks lists the settings that are written with no value, or with "".
	Blanks []string

	lines map[string]int // By a setting's path.
}

// Read decodes a file into a struct, and refuses a key that the struct lacks.
// It returns the File even with an error.
func Read(path string, into any) (*File, error) {
	f := &File{Path: path, lines: map[string]int{}}
	content, err := os.ReadFile(path)
	if err != nil {
		return f, fmt.Errorf("reading settings: %w", err)
	}
	f.Content = bytes.ReplaceAll(text.Decode(content), []byte("\r\n"), []byte("\n"))
	tree, err := parser.ParseBytes(f.Content, 0)
	if err != nil {
		return f, f.explainYAML(err, into)
	}
	read := false
	for _, doc := range tree.Docs {
		if doc.Body == nil {
			continue
		}
		if read {
			return f, fmt.Errorf("%s:%d: the file holds a second document; remove the --- before it", path, doc.Body.GetToken().Position.Line)
		}
		read = true
		if err := keysAsText(doc.Body); err != nil {
			return f, f.explainYAML(err, into)
		}
		ast.Walk(noter{f}, doc.Body)
		if err := yaml.NodeToValue(keepText(doc.Body, reflect.TypeOf(into)), into, yaml.DisallowUnknownField()); err != nil {
			return f, f.explainYAML(err, into)
		}
	}
	return f, nil
}

// UnmarshalYAML implements [yaml.NodeUnmarshaler], to know where a fault is. A
// timeout may be bare milliseconds, since entries are copied from MCP clients' files.
func (d *Duration) UnmarshalYAML(n ast.Node) error {
	written := n.GetToken().Value
	if ms, err := strconv.ParseUint(written, 10, 32); err == nil && ms >= 1000 && strings.HasSuffix(pathOf(n), ".timeout") {
		written += "ms"
	}
	if err := d.UnmarshalText([]byte(written)); err != nil {
		return Errorf(pathOf(n), "%v", err)
	}
	return nil
}

func pathOf(n ast.Node) string {
	return strings.NewReplacer("'", "", `"`, "").Replace(strings.TrimPrefix(n.GetPath(), "$."))
}

// A noter fills in a file's lines and blanks.
type noter struct{ *File }

func (f noter) Visit(n ast.Node) ast.Visitor {
	path := pathOf(n)
	if _, seen := f.lines[path]; !seen && n.GetToken() != nil {
		f.lines[path] = n.GetToken().Position.Line
	}
	if setting, ok := n.(*ast.MappingValueNode); ok {
		if s, isText := setting.Value.(*ast.StringNode); isText && s.Value == "" || setting.Value.Type() == ast.NullType {
			f.Blanks = append(f.Blanks, pathOf(setting.Key))
		}
	}
	return f
}

// Dir is the folder that the file's relative paths start from.
func (f *File) Dir() string { return filepath.Dir(f.Path) }

// Line returns the line of a setting, or of the nearest section that holds it, or 0.
func (f *File) Line(setting string) int {
	for setting != "" && f.lines[setting] == 0 {
		setting = setting[:max(strings.LastIndexAny(setting, ".["), 0)]
	}
	return f.lines[setting]
}

// Explain adds the file and line to an [Error] about one of its settings, and leaves any other error alone.
func (f *File) Explain(err error) error {
	if bad, ok := errors.AsType[*Error](err); ok && f.Line(bad.Path) > 0 {
		return fmt.Errorf("%s:%d: %w", f.Path, f.Line(bad.Path), err)
	}
	return err
}

func (f *File) explainYAML(err error, into any) error {
	if _, ours := errors.AsType[*Error](err); ours {
		return f.Explain(err)
	}
	bad, ok := errors.AsType[yaml.Error](err)
	if !ok || bad.GetToken() == nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	at, problem := bad.GetToken(), bad.GetMessage()
	if _, unknown := errors.AsType[*yaml.UnknownFieldError](err); unknown {
		problem = fmt.Sprintf("%q is not a setting here", at.Value)
		keys := map[string]bool{}
		keysOf(reflect.TypeOf(into), keys, map[reflect.Type]bool{})
		if near := text.Closest(at.Value, maps.Keys(keys)); near == at.Value {
			problem += "; check its indentation"
		} else if near != "" {
			problem += fmt.Sprintf("; did you mean %q?", near)
		}
	} else if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		found := map[string]string{"[": "a list", "-": "a list", "{": "a section", ":": "a section"}[at.Value]
		problem = cmp.Or(found, strconv.Quote(at.Value)) + " is not " + wanted(wrong.DstType)
	}
	line := ""
	if lines := strings.Split(string(f.Content), "\n"); at.Position.Line <= len(lines) {
		line = strings.TrimLeft(lines[at.Position.Line-1], " -{")
	}
	if strings.HasPrefix(line, "\t") {
		problem = "YAML is indented with spaces, and this line has a tab"
	} else if strings.Contains(line, "\u00A0") {
		problem += "; the line holds a no-break space, so type its spaces again"
	}
	line, value, _ := strings.Cut(line, ":") // The value may be a secret.
	if value = strings.TrimSpace(value); strings.IndexAny(value, "*!@`%") == 0 {
		problem += "; put quotes around a value that starts with " + value[:1]
	}
	return fmt.Errorf("%s:%d: %s (at %s)", f.Path, at.Position.Line, problem, text.Line(text.Short(line, 40)))
}

func wanted(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	case reflect.Int, reflect.Int64, reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list, as in [a, b]"
	}
	return "of the form that this setting takes"
}

// keysOf gathers every key of a configuration, for suggestions.
func keysOf(t reflect.Type, keys map[string]bool, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		keysOf(t.Elem(), keys, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
				keys[name] = true
			}
			keysOf(field.Type, keys, seen)
		}
	}
}
