package reference

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/testkit"
)

func settings(p *page, rig *testkit.Rig) {
	p.line("# Settings reference")
	p.paragraph("Every key of `toolrail.yaml`. [Configuration](../configuration.md) says where the file is, how values are written, and which\n" +
		"page explains each section. `NAME` is a name of your choice, and `[]` an item of a list.")
	w := &walk{page: p, first: map[reflect.Type]string{}, parsed: map[string]map[string]*ast.TypeSpec{}}
	w.fields("", reflect.ValueOf(rig.Config))
	p.table("Key | Type | Default | Meaning", w.rows)
}

// A walk goes through the configuration's types, with their source beside it.
type walk struct {
	*page
	rows [][]string
	// first is where each struct's keys were given.
	first  map[reflect.Type]string
	parsed map[string]map[string]*ast.TypeSpec
}

func key(f reflect.StructField) (name string, inline bool) {
	name, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
	return name, options == "inline"
}

func (w *walk) fields(prefix string, v reflect.Value) {
	for f, value := range v.Fields() {
		name, inline := key(f)
		switch {
		case inline && w.first[f.Type] != "":
			w.rows = append(w.rows, []string{code(prefix + "…"), "", "", "The keys of " + code(w.first[f.Type]) + "."})
		case inline:
			w.fields(prefix, value)
		case name != "" && name != "-":
			w.setting(prefix+name, value, w.comment(v.Type(), f))
		}
	}
}

var statedDefault = regexp.MustCompile(` Default:? ([^.]+)\.$`)

func (w *walk) setting(path string, v reflect.Value, meaning string) {
	var fallback string
	if m := statedDefault.FindStringSubmatch(meaning); m != nil {
		meaning, fallback = strings.TrimSuffix(meaning, m[0]), m[1]
	}
	if d, timed := v.Interface().(conf.Duration); timed && d != 0 {
		fallback = duration(time.Duration(d))
	} else if !v.IsZero() && v.Comparable() && v.Kind() != reflect.Struct {
		fallback = fmt.Sprint(v)
	}
	words, below, inner := describe(v.Type())
	if seen := w.first[inner]; seen != "" {
		words, inner = words+", as "+code(seen), nil
	}
	w.rows = append(w.rows, []string{code(path), words, fallback, meaning})
	if inner != nil {
		if w.first[inner] = path + below; v.Type() != inner {
			v = reflect.Zero(inner)
		}
		w.fields(path+below+".", v)
	}
}

// describe words a type, and gives the struct inside it, if any, with the path that leads there.
func describe(t reflect.Type) (words, path string, inner reflect.Type) {
	if _, parsed := reflect.PointerTo(t).MethodByName("UnmarshalText"); parsed {
		return strings.ToLower(t.Name()), "", nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return "section", "", t
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Slice:
		words, path, inner = describe(t.Elem())
		return "list of " + words, "[]" + path, inner
	case reflect.Map:
		words, path, inner = describe(t.Elem())
		return "map of " + words, ".NAME" + path, inner
	case reflect.String:
		return "string", "", nil
	case reflect.Bool:
		return "boolean", "", nil
	case reflect.Interface:
		return "any", "", nil
	}
	return "number", "", nil
}

// comment returns the comment on a field, or one on a field above that names it, with keys for Go's names.
func (w *walk) comment(owner reflect.Type, f reflect.StructField) (found string) {
	for _, field := range w.source(owner).Type.(*ast.StructType).Fields.List {
		doc := strings.Join(strings.Fields(cmp.Or(field.Doc.Text(), field.Comment.Text())), " ")
		own := len(field.Names) > 0 && field.Names[0].Name == f.Name
		if own && doc != "" || regexp.MustCompile(`(, |and |\. )`+f.Name+`\b`).MatchString(doc) {
			found = doc
		}
		if own {
			break
		}
	}
	// The row names the subject already.
	if m := regexp.MustCompile(`^` + f.Name + `(?:, if set,)? (?:(?:is|are) (.)|([b-z]|a[^n]))(.*)`).FindStringSubmatch(found); m != nil {
		found = m[1] + m[2] + m[3]
		if !regexp.MustCompile(`^\S+(,| or) `).MatchString(found) { // A list of values keeps its case.
			found = strings.ToUpper(found[:1]) + found[1:]
		}
	}
	return regexp.MustCompile(`^[A-Z]\w*|\b[A-Z][a-z]\w*`).ReplaceAllStringFunc(prose(found), func(word string) string {
		sibling, _ := owner.FieldByName(word)
		if name, _ := key(sibling); name != "" && name != "-" {
			return code(name)
		}
		return word
	})
}

func (w *walk) source(t reflect.Type) *ast.TypeSpec {
	if w.parsed[t.PkgPath()] == nil {
		specs := map[string]*ast.TypeSpec{}
		files, _ := filepath.Glob(filepath.Join("../..", strings.TrimPrefix(t.PkgPath(), "toolrail/"), "*.go"))
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			testkit.Check(w.t, err)
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.TypeSpec); ok && !strings.HasSuffix(name, "_test.go") {
					specs[spec.Name.Name] = spec
				}
			}
		}
		w.parsed[t.PkgPath()] = specs
	}
	spec := w.parsed[t.PkgPath()][t.Name()]
	if spec == nil {
		w.t.Fatalf("a section of the configuration needs a named type, and this is none: %s", t)
	}
	return spec
}
