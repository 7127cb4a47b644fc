package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Raw is one JSON value, undecoded.
type Raw = jsontext.Value

// An Object is a JSON object whose values stay as they were written. It is how
// a relay reads or changes one member and passes on the rest whole.
type Object []Member

// A Member is a name and its value.
type Member struct {
	Name  string
	Value Raw
}

// ErrNotObject is the error for valid JSON of another type.
var ErrNotObject = errors.New("not a JSON object")

// lenient lets through, below the level being split, what a peer may send and
// only the reader of that part should judge.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type splitter struct {
	jsontext.Decoder
	input bytes.Buffer
}

var splitters = sync.Pool{New: func() any { return new(splitter) }}

// Split checks that raw is one JSON object and returns its members, which
// share raw's memory. No JSON at all, or null, is an empty object.
func Split(raw Raw) (Object, error) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	}
	s := splitters.Get().(*splitter)
	defer splitters.Put(s)
	s.input = *bytes.NewBuffer(raw)
	s.Reset(&s.input, lenient)
	if token, err := s.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != '{' {
		return nil, ErrNotObject
	}
	const fewMembers = 16 // As many as the protocol's own objects have, which need no map.
	var later map[string]bool
	object := make(Object, 0, 4)
	for s.PeekKind() != '}' {
		quoted, err := s.ReadValue()
		if err != nil {
			return nil, err
		}
		name := intern(quoted)
		value, err := s.ReadValue()
		if err != nil {
			return nil, err
		}
		if object[:min(len(object), fewMembers)].Get(name) != nil || later[name] {
			return nil, fmt.Errorf("%q is given twice", name)
		}
		if len(object) == fewMembers {
			later = map[string]bool{}
		}
		if later != nil {
			later[name] = true
		}
		end := int(s.InputOffset())
		object = append(object, Member{name, raw[end-len(value) : end : end]})
	}
	if _, err := s.ReadToken(); err != nil {
		return nil, err
	}
	if _, err := s.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more text after the JSON object")
	}
	return object, nil
}

// common holds the names that every call carries, to spare allocating them.
var common = map[string]string{}

func init() {
	for _, name := range []string{
		"jsonrpc", "id", "method", "params", "result", "name", "arguments", "_meta", "content", "isError",
		"structuredContent", "resultType", "2.0", "tools/call", MetaVersion, MetaCapabilities, MetaClient, Modern,
	} {
		common[`"`+name+`"`] = name
	}
}

func intern(quoted Raw) string {
	if s, ok := common[string(quoted)]; ok {
		return s
	}
	if quoted.Kind() != '"' {
		return ""
	}
	var buf [64]byte
	s, _ := jsontext.AppendUnquote(buf[:0], quoted) // It mends invalid UTF-8.
	return string(s)
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) Raw {
	for i := range o {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return nil
}

// Unquote returns a JSON string's text, and "" for any other value.
func Unquote(value Raw) string { return intern(value) }

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return intern(o.Get(name)) }

// Is reports whether a member is true.
func (o Object) Is(name string) bool { return string(o.Get(name)) == "true" }

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object {
	inner, _ := Split(o.Get(name))
	return inner
}

// With returns a copy with one member set, in its old place if it had one. A
// nil value removes the member.
func (o Object) With(name string, value Raw) Object {
	i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	switch {
	case i < 0 && value == nil:
		return o
	case i < 0:
		return append(slices.Clip(o), Member{name, value})
	case value == nil:
		return slices.Delete(slices.Clone(o), i, i+1)
	}
	o = slices.Clone(o)
	o[i].Value = value
	return o
}

// Raw returns the object as JSON. Members with a nil value are left out.
func (o Object) Raw() Raw {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	b := append(make([]byte, 0, size), '{')
	for _, m := range o {
		if m.Value == nil {
			continue
		}
		if len(b) > 1 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, m.Name)
		b = append(append(b, ':'), m.Value...)
	}
	return append(b, '}')
}

// Quote returns a string as JSON.
func Quote(s string) Raw {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(s)+len(s)/16+2), s) // It mends invalid UTF-8.
	return quoted
}

// Array joins values into a JSON array.
func Array(values []Raw) Raw { return enclose("[", values, "]") }

// List returns an object whose one member, which needs no escaping, is an array.
func List(name string, values []Raw) Raw { return enclose(`{"`+name+`":[`, values, "]}") }

func enclose(start string, values []Raw, end string) Raw {
	size := len(start) + len(end)
	for _, v := range values {
		size += len(v) + 1
	}
	b := append(make([]byte, 0, size), start...)
	for i, v := range values {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, v...)
	}
	return append(b, end...)
}

// Items returns the values of a JSON array, and nil for anything else.
func Items(array Raw) (items []Raw) {
	if array.Kind() == '[' {
		_ = Decode(array, &items)
	}
	return items
}

// Encode returns a value of Toolrail's own making as JSON.
func Encode(v any) Raw {
	raw, err := json.Marshal(v, lenient, json.Deterministic(true))
	if err != nil {
		panic(fmt.Sprintf("wire: encoding %T: %v", v, err))
	}
	return raw
}

// Decode reads JSON into a value, matching names exactly.
func Decode(raw Raw, into any) error { return json.Unmarshal(raw, into, lenient) }
