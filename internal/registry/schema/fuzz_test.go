package schema_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"toolrail/internal/registry/schema"
	"toolrail/tool"
)

const fuzzedSchema = `{"type":"object","$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"},"id":{"type":"integer"}}}},
	"properties":{"path":{"type":"string","pattern":"^(?!x)"},"n":{"type":"number","maximum":5},"list":{"type":"array","items":{"$ref":"#/$defs/n"}},"any":{}}}`

// readsAs fails the test unless encoding/json, as a tool would use it, finds a value in some bytes.
func readsAs(t *testing.T, raw []byte, want any) {
	t.Helper()
	var got any
	dec := json.NewDecoder(bytes.NewReader(raw))
	if dec.UseNumber(); !json.Valid(raw) || dec.Decode(&got) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q was judged as %#v, and is read as %#v", raw, want, got)
	}
}

// What is forwarded is what was judged, under any schema, and passes again unchanged.
func FuzzArguments(f *testing.F) {
	for _, args := range []string{
		``, `"{\"path\": \"a\"}"`, `{"path":null,"n":1e0,"list":[{"next":{"id":null}}]}`, `{"path":"a","PATH":"b"}`, `{"n":1,"\u006e":9}`,
		`{"any":["\ud800",9007199254740993]}`, `{"n":1e999999999}`, `{"any":{"":"\u2028<"}}`, strings.Repeat(`{"any":`, 70),
	} {
		f.Add(fuzzedSchema, args)
	}
	f.Add(`{"$ref":"#"}`, `{"a":null}`)
	f.Add(`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"a":{"items":[{"anyOf":[{"required":["b"]},{"multipleOf":0.1}]}]}}}`, `{"a":[{"b":null}]}`)
	f.Fuzz(func(t *testing.T, definition, raw string) {
		args, err := schema.ParseArgs([]byte(raw))
		if code := tool.CodeOf(err); code == tool.CodeInvalidArguments || code == tool.CodeTooLarge {
			return
		} else if err != nil {
			t.Fatalf("%q: %s: %v", raw, code, err)
		}
		readsAs(t, args.Raw, args.Value)
		readsAs(t, args.Canonical(), args.Value)
		s, err := schema.Compile([]byte(definition), len(raw)%2 == 0)
		if err != nil {
			return
		}
		if args, err = s.Check(args); err != nil {
			return
		}
		readsAs(t, args.Raw, args.Value)
		again, _ := schema.ParseArgs(args.Raw)
		if again, err = s.Check(again); err != nil || !bytes.Equal(again.Raw, args.Raw) {
			t.Fatalf("%q passed as %q, and then as %q: %v", raw, args.Raw, again.Raw, err)
		}
	})
}

// What is typed as key=value is one JSON value, and a string stays as typed.
func FuzzFromText(f *testing.F) {
	f.Add("path", `"1", "n": 2`)
	f.Add("n", `1, "path": 2`)
	f.Add("list", ` [1] `)
	s, _ := schema.Compile([]byte(fuzzedSchema), false)
	f.Fuzz(func(t *testing.T, name, typed string) {
		value := s.FromText(name, typed)
		if !json.Valid(value) {
			t.Fatalf("%q became %q", typed, value)
		}
		if utf8.ValidString(typed) && (name == "path" || string(value) != typed) {
			readsAs(t, value, typed)
		}
	})
}
