package clients

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"toolrail/internal/wire"
)

type entries = wire.Object

// A jsonFile is JSON with comments and trailing commas, whose servers are under this key.
type jsonFile string

func parseJSON(content string) (hujson.Value, error) {
	if strings.TrimSpace(content) == "" {
		content = "{}"
	}
	root, err := hujson.Parse([]byte(strings.TrimRight(content, "\n") + "\n")) // A last comment needs its line end.
	if err != nil {
		return root, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if root.Value.Kind() != '{' {
		return root, errors.New("it is not a JSON object")
	}
	return root, nil
}

func (key jsonFile) pointer(name string) string {
	return string(jsontext.Pointer("").AppendToken(string(key)).AppendToken(name))
}

func (key jsonFile) servers(content string) (entries, error) {
	root, err := parseJSON(content)
	if err != nil {
		return nil, err
	}
	root.Minimize()
	top, err := wire.Split(root.Pack())
	if err != nil {
		return nil, err
	}
	servers, err := wire.Split(top.Get(string(key)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	for _, server := range servers {
		if root.Find(key.pointer(server.Name)) == nil {
			return nil, fmt.Errorf("the name %q is not valid UTF-8; save the file in that encoding", server.Name)
		}
	}
	return servers, nil
}

func (key jsonFile) source(content, name string) string {
	root, _ := parseJSON(content)
	return strings.TrimSpace(root.Find(key.pointer(name)).String())
}

func (key jsonFile) write(_ string, entry launch) string { return spaced(wire.Encode(entry)) }

// spaced returns JSON on one line, as a person would type it.
func spaced(raw wire.Raw) string {
	raw = raw.Clone()
	_ = raw.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)) // It was just encoded.
	return string(raw)
}

func (key jsonFile) add(content, name, source string) (string, error) {
	root, err := parseJSON(content)
	if err != nil {
		return "", err
	}
	entry, err := hujson.Parse([]byte(source + "\n"))
	if err != nil {
		return "", err
	}
	top := root.Value.(*hujson.Object)
	step := indentOf(top, "  ")
	if root.Find("/"+string(key)) == nil {
		appendMember(top, string(key), new(hujson.Object), "", step)
	}
	holder := root.Find("/" + string(key))
	if holder.Value.Kind() != '{' { // It is null.
		holder.Value = new(hujson.Object)
	}
	servers := holder.Value.(*hujson.Object)
	appendMember(servers, name, entry.Value, step, indentOf(servers, step+step))
	return root.String(), nil
}

// indentOf returns how an object's members are indented, or fallback.
func indentOf(o *hujson.Object, fallback string) string {
	if len(o.Members) == 0 {
		return fallback
	}
	before := string(o.Members[0].Name.BeforeExtra)
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return cmp.Or(line[:len(line)-len(strings.TrimLeft(line, " \t"))], fallback)
}

// appendMember puts a member on a line of its own, after any comment that ends the object.
func appendMember(o *hujson.Object, name string, value hujson.ValueTrimmed, outer, inner string) {
	member := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name)}, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value}}
	member.Name.BeforeExtra = hujson.Extra(strings.TrimRight(string(o.AfterExtra), " \t\n") + "\n" + inner)
	if n := len(o.Members); n > 0 && o.Members[n-1].Value.AfterExtra != nil {
		member.Value.AfterExtra = hujson.Extra{} // The file has trailing commas.
	}
	o.Members, o.AfterExtra = append(o.Members, member), hujson.Extra("\n"+outer)
}

// remove keeps the comments around the entry, which may be about its neighbours.
func (key jsonFile) remove(content, name string) (string, error) {
	root, err := parseJSON(content)
	if err != nil {
		return "", err
	}
	o := root.Find("/" + string(key)).Value.(*hujson.Object)
	for i, m := range o.Members {
		if m.Name.Value.(hujson.Literal).String() != name {
			continue
		}
		following := &o.AfterExtra
		if i+1 < len(o.Members) {
			following = &o.Members[i+1].Name.BeforeExtra
		} else if i > 0 && m.Value.AfterExtra != nil && o.Members[i-1].Value.AfterExtra == nil {
			o.Members[i-1].Value.AfterExtra = hujson.Extra{}
		} else if i > 0 && m.Value.AfterExtra == nil { // The one before must not gain a trailing comma.
			m.Name.BeforeExtra = append(append(hujson.Extra{}, o.Members[i-1].Value.AfterExtra...), m.Name.BeforeExtra...)
			o.Members[i-1].Value.AfterExtra = nil
		}
		if comments := strings.TrimRight(string(m.Name.BeforeExtra), " \t\n"); comments != "" {
			*following = hujson.Extra(comments + "\n" + strings.TrimPrefix(string(*following), "\n"))
		}
		o.Members = append(o.Members[:i], o.Members[i+1:]...)
		break
	}
	return root.String(), nil
}
