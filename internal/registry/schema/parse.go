package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"toolrail/internal/text"
	"toolrail/tool"
)

// Limits on one JSON value.
const (
	MaxBytes = 16 << 20
	MaxDepth = 64
	// Numbers are compared exactly, which takes time by their magnitude.
	maxDigits   = 400
	maxExponent = 400
)

// Args is a call's arguments, parsed once.
type Args struct {
	// Raw is the bytes that Value was read from, and so what may be forwarded.
	Raw []byte
	// Value holds numbers as [json.Number].
	Value map[string]any
}

// ParseArgs reads a call's arguments. Nothing and null are an empty object,
// and an object inside a JSON string is that object.
func ParseArgs(raw []byte) (Args, error) {
	for unwrapped := false; ; unwrapped = true {
		if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
			raw = []byte("{}")
		}
		v, err := Parse(raw)
		if err != nil {
			return Args{}, err
		}
		switch v := v.(type) {
		case map[string]any:
			return Args{raw, v}, nil
		case string:
			if raw = []byte(v); !unwrapped {
				continue
			}
		}
		return Args{}, tool.Invalidf("the arguments must be a JSON object").WithHint(`Write them as {"name": "value"}.`)
	}
}

// Without returns the arguments less some of their members.
func (a Args) Without(names ...string) Args {
	for _, name := range names {
		delete(a.Value, name)
	}
	a.Raw = a.Canonical()
	return a
}

// Canonical returns the same bytes for any spacing and order of the same arguments.
func (a Args) Canonical() []byte {
	var out bytes.Buffer
	enc := json.NewEncoder(&out) // It sorts keys and writes a json.Number as it is.
	enc.SetEscapeHTML(false)
	_ = enc.Encode(a.Value) // A parsed value always encodes.
	return bytes.TrimSpace(out.Bytes())
}

type parser struct {
	jsontext.Decoder
	input bytes.Buffer
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// Parse reads one JSON value with its numbers exact. It refuses duplicate keys
// and whatever is past a limit.
func Parse(raw []byte) (any, error) {
	if len(raw) > MaxBytes {
		return nil, tool.Errorf(tool.CodeTooLarge, "the JSON is %d bytes, and the limit is %d MiB", len(raw), MaxBytes>>20).
			WithHint("Send the data in parts.")
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.input = *bytes.NewBuffer(raw)
	p.Reset(&p.input)
	v, err := p.value()
	if err == nil {
		if _, err = p.ReadToken(); errors.Is(err, io.EOF) {
			return v, nil
		}
		return nil, tool.Invalidf("there is more text after the JSON value")
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(bad, jsontext.ErrDuplicateName) {
			return nil, tool.Invalidf("%s is given twice", pointerPath(bad.JSONPointer)).WithHint("Give each key once.")
		}
		line, column := text.Position(raw, int(bad.ByteOffset))
		return nil, tool.Invalidf("not valid JSON at line %d, column %d: %v", line, column, bad.Err)
	}
	if errors.Is(err, io.EOF) {
		return nil, tool.Invalidf("there is no JSON value")
	}
	return nil, err
}

func (p *parser) value() (any, error) {
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return p.number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	case 'n':
		return nil, nil
	}
	if p.StackDepth() > MaxDepth {
		return nil, tool.Errorf(tool.CodeTooLarge, "the JSON is nested more than %d deep", MaxDepth).WithHint("Flatten it.")
	}
	if token.Kind() == '[' {
		return p.array()
	}
	return p.object()
}

func (p *parser) number(digits string) (any, error) {
	exponent := 0
	if e := strings.IndexAny(digits, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(digits[e+1:]) // Out of range gives the extreme.
	}
	if len(digits) > maxDigits || exponent > maxExponent || exponent < -maxExponent {
		return nil, tool.Errorf(tool.CodeTooLarge, "%s is a number with more than %d digits", pointerPath(p.StackPointer()), maxDigits).
			WithHint("Send it as a string.")
	}
	return json.Number(digits), nil
}

func (p *parser) array() (any, error) {
	list := []any{}
	for p.PeekKind() != ']' {
		v, err := p.value()
		if err != nil {
			return nil, err
		}
		list = append(list, v)
	}
	_, err := p.ReadToken()
	return list, err
}

func (p *parser) object() (any, error) {
	object := map[string]any{}
	for {
		token, err := p.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		if object[name], err = p.value(); err != nil {
			return nil, err
		}
	}
}

func pointerPath(p jsontext.Pointer) string {
	var names []string
	for name := range p.Tokens() {
		names = append(names, name)
	}
	return path(names)
}

// path writes a place in the arguments as $.items[2].name.
func path(names []string, more ...string) string {
	out := "$"
	for _, name := range append(names[:len(names):len(names)], more...) {
		if _, err := strconv.ParseUint(name, 10, 32); err == nil {
			out += fmt.Sprintf("[%s]", name)
		} else {
			out += "." + text.Short(name, 80)
		}
	}
	return out
}
