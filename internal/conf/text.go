package conf

import (
	"reflect"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
)

// keepText returns a node in which whatever is bound for a string of t stays as
// it was typed. YAML would make 1.1 of the version 1.10, and 83 of the code 0123.
func keepText(node ast.Node, t reflect.Type) ast.Node {
	if t == nil {
		return node
	}
	if t.Kind() == reflect.Pointer {
		return keepText(node, t.Elem())
	}
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		if t.Kind() == reflect.String {
			typed := ast.String(n.GetToken())
			typed.SetPath(n.GetPath())
			return typed
		}
	case *ast.AnchorNode:
		n.Value = keepText(n.Value, t)
	case *ast.SequenceNode:
		for i := 0; i < len(n.Values) && t.Kind() == reflect.Slice; i++ {
			n.Values[i] = keepText(n.Values[i], t.Elem())
		}
	case *ast.MappingNode:
		for _, m := range n.Values {
			m.Value = keepText(m.Value, member(t, m.Key.GetToken().Value))
		}
	}
	return node
}

// keysAsText makes every key the text that was typed. At a key of another type,
// the library would drop the whole section without a word.
func keysAsText(root ast.Node) error {
	for _, n := range ast.Filter(ast.MappingValueType, root) {
		switch m := n.(*ast.MappingValueNode); m.Key.(type) {
		case *ast.StringNode, *ast.MergeKeyNode:
		case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode, *ast.NullNode:
			typed := ast.String(m.Key.GetToken())
			typed.SetPath(m.Key.GetPath())
			m.Key = typed
		default:
			return &yaml.SyntaxError{Message: "a key must be plain or quoted text", Token: m.Key.GetToken()}
		}
	}
	return nil
}

// member returns the type of what a map or a struct holds under a key, or nil.
func member(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == key {
			return field.Type
		}
		if options == "inline" && member(field.Type, key) != nil {
			return member(field.Type, key)
		}
	}
	return nil
}
