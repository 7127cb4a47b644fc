package tool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var schemaOptions = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
}}

func mustSchema(t reflect.Type) json.RawMessage {
	s, err := schemaOf(t)
	if err != nil {
		panic(fmt.Sprintf("tool: describing %v: %v", t, err))
	}
	return s
}

// outputSchema describes a struct, and returns nil for any other output.
func outputSchema(t reflect.Type) json.RawMessage {
	if t.Kind() != reflect.Struct {
		return nil
	}
	s, _ := schemaOf(t) // An output need not be describable: it may be recursive.
	return s
}

func schemaOf(t reflect.Type) (json.RawMessage, error) {
	s, err := jsonschema.ForType(t, schemaOptions)
	if err != nil {
		return nil, err
	}
	if err := refine(s, t, ""); err != nil {
		return nil, err
	}
	return appendSchema(nil, s), nil
}

// appendSchema writes the keywords that a Go type can give, as the library would.
// The library takes 10 ms over the native tools, at every start.
func appendSchema(b []byte, s *jsonschema.Schema) []byte {
	if s.Not != nil {
		return append(b, "false"...)
	}
	start := len(b)
	key := func(name string) []byte { return append(b, `,"`+name+`":`...) }
	put := func(name string, value any) {
		if !reflect.ValueOf(value).IsZero() {
			encoded, _ := json.Marshal(value) // Texts and finite numbers always encode.
			b = append(key(name), encoded...)
		}
	}
	put("type", s.Type)
	put("type", s.Types)
	if s.Properties != nil {
		b = append(key("properties"), '{')
		for _, name := range s.PropertyOrder {
			quoted, _ := json.Marshal(name)
			b = append(appendSchema(append(append(b, quoted...), ':'), s.Properties[name]), ',')
		}
		b = append(bytes.TrimSuffix(b, []byte(",")), '}')
	}
	if s.Items != nil {
		b = appendSchema(key("items"), s.Items)
	}
	put("description", s.Description)
	put("enum", s.Enum)
	put("minimum", s.Minimum)
	put("maximum", s.Maximum)
	put("minLength", s.MinLength)
	put("maxLength", s.MaxLength)
	put("minItems", s.MinItems)
	put("maxItems", s.MaxItems)
	put("required", s.Required)
	if s.AdditionalProperties != nil {
		b = appendSchema(key("additionalProperties"), s.AdditionalProperties)
	}
	if put("contentEncoding", s.ContentEncoding); len(b) == start {
		return append(b, "true"...)
	}
	b[start] = '{' // In place of the first comma.
	return append(b, '}')
}

// refine applies the tags of t's fields to s. It also drops "null" from each
// type, since some model providers refuse a list of types.
func refine(s *jsonschema.Schema, t reflect.Type, tag reflect.StructTag) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if types := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" }); len(types) == 1 {
		s.Type, s.Types = types[0], nil
	}
	if err := bound(s, tag); err != nil {
		return err
	}
	if enum, ok := tag.Lookup("enum"); ok {
		choice := s
		if s.Items != nil {
			choice = s.Items
		}
		for v := range strings.SplitSeq(enum, ",") {
			choice.Enum = append(choice.Enum, v)
		}
	}
	switch {
	case s.Items != nil:
		return refine(s.Items, t.Elem(), "")
	case t.Kind() == reflect.Map && s.AdditionalProperties != nil:
		return refine(s.AdditionalProperties, t.Elem(), "")
	case t.Kind() == reflect.Struct && s.Type == "object":
		return refineFields(s, t)
	}
	return nil
}

func refineFields(s *jsonschema.Schema, t reflect.Type) error {
	if s.Properties == nil {
		s.Properties = map[string]*jsonschema.Schema{}
	}
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			name = f.Name
		}
		if p := s.Properties[name]; p != nil {
			if err := refine(p, f.Type, f.Tag); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	}
	return nil
}

func bound(s *jsonschema.Schema, tag reflect.StructTag) error {
	for _, b := range []struct {
		tag           string
		number        **float64
		length, items **int
	}{
		{"min", &s.Minimum, &s.MinLength, &s.MinItems},
		{"max", &s.Maximum, &s.MaxLength, &s.MaxItems},
	} {
		text, ok := tag.Lookup(b.tag)
		if !ok {
			continue
		}
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
			return fmt.Errorf("tag %s: %q is not a number", b.tag, text)
		}
		switch s.Type {
		case "string":
			*b.length = new(int(n))
		case "array":
			*b.items = new(int(n))
		default:
			*b.number = &n
		}
	}
	return nil
}
