package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http/httpguts"
)

// Split takes the objects that encoding/json does, but for a name given twice, and finds the same members.
func FuzzSplit(f *testing.F) {
	many := "{"
	for i := range 70 {
		many += fmt.Sprintf(`"k%d":%d,`, i, i)
	}
	for _, seed := range []string{` {"a" : [1, {"a":1,"a":2}], "\u0062":"\ud800"} `, `{"a":1,"\u0061":2}`, `{}x`, `[1]`, many + `"k69":0}`, many + `"":0}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want map[string]json.RawMessage
		o, err := Split(data)
		if json.Unmarshal(data, &want) != nil || want == nil {
			if len(o) > 0 {
				t.Fatalf("%q gave %q", data, o)
			}
			return
		}
		if err != nil && !strings.Contains(err.Error(), "twice") || err == nil && len(o) != len(want) {
			t.Fatalf("%q gave %d members of %d: %v", data, len(o), len(want), err)
		}
		again, _ := Split(o.Raw())
		for _, m := range o {
			if !bytes.Equal(m.Value, want[m.Name]) || !bytes.Equal(m.Value, again.Get(m.Name)) {
				t.Fatalf("in %q, %q is %q", data, m.Name, m.Value)
			}
		}
	})
}

// Events are those of the HTML standard's algorithm, however the bytes arrive.
func FuzzEvents(f *testing.F) {
	for _, seed := range []string{
		"event: message\r\nid: 1\r\ndata: a\r\ndata:b\r\n\r\n: note\n\ndata: cut", "\uFEFFdata: a\n\n", "data: a\rdata: b\r\rdata: c\r\r\n",
		"data\ndata\n\ndata:  a\nretry: -5\n\n", "data: " + strings.Repeat("long", 5000) + "\n\n",
	} {
		f.Add(seed)
	}
	lineEnd := regexp.MustCompile("\r\n|\r|\n")
	f.Fuzz(func(t *testing.T, stream string) {
		var want []string
		name, data := "", ""
		lines := lineEnd.Split(strings.TrimPrefix(stream, "\uFEFF"), -1)
		for _, line := range lines[:max(len(lines)-1, 0)] {
			switch field, value, _ := strings.Cut(line, ":"); {
			case line == "":
				want, name, data = append(want, name+"|"+strings.TrimSuffix(data, "\n")), "", ""
			case field == "event":
				name = strings.TrimPrefix(value, " ")
			case field == "data":
				data += strings.TrimPrefix(value, " ") + "\n"
			}
		}
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got []string
			err := readEvents(r, func(e event) {
				if got = append(got, e.name+"|"+string(e.data)); e.retry < 0 {
					t.Errorf("retry is %v", e.retry)
				}
			})
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("%.200q gave %.200q, %v; want %.200q", stream, got, err, want)
			}
		}
	})
}

func TestAnEventOfManyShortLinesIsBounded(t *testing.T) {
	short := strings.Repeat("data: "+strings.Repeat("x", 8<<10)+"\n", 128)
	var parts []io.Reader
	for range MaxResult>>20 + 1 {
		parts = append(parts, strings.NewReader(short))
	}
	parts = append(parts, strings.NewReader("data: "+strings.Repeat("x", 64<<10)+"\n\n"))
	if err := readEvents(io.MultiReader(parts...), func(e event) { t.Errorf("got %d bytes", len(e.data)) }); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

// Each line arrives whole, or is refused without harm to the next.
func FuzzLines(f *testing.F) {
	f.Add("\uFEFF{}\r\n\n  \n@\n{\"id\":7,\"params\":\"@@\"}\nlast")
	f.Fuzz(func(t *testing.T, input string) {
		const limit = 100_000
		input = strings.Replace(input, "@", strings.Repeat("x", 70_000), 4)
		var got, want []string
		for line := range strings.Lines(input) {
			if trimmed := strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); len(line) > limit {
				want = append(want, "")
			} else if trimmed != "" {
				want = append(want, trimmed)
			}
		}
		err := ReadLines(strings.NewReader(input), limit, func(line []byte, err error) {
			if err != nil && json.Valid(TooLong(line).Append(nil)) {
				line = nil
			}
			got = append(got, string(line))
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
		}
	})
}

// Any text goes in a header, and is read back as itself alone.
func FuzzHeader(f *testing.F) {
	f.Add("é\r\nX: 1", "=?base64?YQ==?=")
	f.Add("=?base64?YQ==?=", "a")
	f.Add("=?base64?=", " a")
	f.Fuzz(func(t *testing.T, value, other string) {
		h := http.Header{HeaderName: {encodeHeader(value)}}
		if !httpguts.ValidHeaderFieldValue(h.Get(HeaderName)) || !HeaderIs(h, HeaderName, value) || HeaderIs(h, HeaderName, other) != (other == value) {
			t.Fatalf("%q became %q", value, h)
		}
	})
}
