package clients

import (
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"toolrail/internal/source/upstream"
	"toolrail/internal/wire"
)

func FuzzJSONFile(f *testing.F) {
	for _, seed := range []string{
		"", `{"mcpServers": null}`, "{\"mcpServers\": {\"caf\xe9\": {}}}", "{\n\t// note\n\t\"mcpServers\": {\n\t\t\"a\": {\"url\": \"http://x\"}, // of a\n\t\t\"b/~\": {} /* of b */,\n\t},\n}",
		`{"other": 1e999, "mcpServers": {"a": {} // last` + "\n" + `, "\u0062": 1}} // end`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) { splices(t, jsonFile("mcpServers"), content, true) })
}

func FuzzTOMLFile(f *testing.F) {
	for _, seed := range []string{
		"", "model = 'x' # note\n\n[mcp_servers.a]\ncommand = \"a\"\n[mcp_servers.a.env]\nK = '''\n[mcp_servers.b]\n'''\n\n# about c\n[c]\nn = 1",
		"mcp_servers = {a = {command = 'a'}}", "[mcp_servers.a]\nwhen = 2027-01-01\nn = inf",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) { splices(t, tomlFile{}, content, false) })
}

// splices adds a server to a file, and then takes out each in turn and puts it back. No other may change.
func splices(t *testing.T, form format, content string, always bool) {
	had, err := form.servers(content)
	if err != nil || had.Get("toolrail") != nil {
		return
	}
	read := func(edited string, err error) map[string]string {
		servers, unread := form.servers(edited)
		if err != nil && !always {
			return nil
		} else if err != nil || unread != nil {
			t.Fatalf("%q became %q: %v, %v", content, edited, err, unread)
		}
		all := map[string]string{}
		for _, m := range servers {
			all[m.Name] = string(m.Value)
		}
		return all
	}
	changesOnly := func(name string, with, without map[string]string) {
		if with == nil || without == nil {
			return
		}
		if without[name] = with[name]; len(without[name]) == 0 || !reflect.DeepEqual(with, without) {
			t.Fatalf("in %q, changing %q gives %q and %q", content, name, with, without)
		}
	}
	added := read(form.add(content, "toolrail", form.write("toolrail", launch{Command: `C:\t "x"`, Args: []string{"mcp"}})))
	changesOnly("toolrail", added, read(content, nil))
	for _, m := range had {
		less, err := form.remove(content, m.Name)
		left := read(less, err)
		if left[m.Name] != "" {
			t.Fatalf("%q is still in %q", m.Name, less)
		}
		if changesOnly(m.Name, read(content, nil), left); err == nil {
			changesOnly(m.Name, read(form.add(less, m.Name, form.source(content, m.Name))), left)
		}
	}
}

// A server is added to Toolrail's own file with every line of it kept, or not at all.
func FuzzAddToConfig(f *testing.F) {
	for _, seed := range []string{"", "# note\nmode: locked\nmcpServers:\n    a: {url: x} # of a\n", "{mcpServers: {a: {}}}", "mcpServers: &s\n  ? a\n  : b\n---\n", "mcpServers: {}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		edited, err := addToConfig(content, "new", upstream.Config{Command: "a: #b"})
		if err != nil {
			return
		}
		var got map[string]any
		err = yaml.Unmarshal([]byte(edited), &got)
		if servers, _ := got[configKey].(map[string]any); err != nil || servers["new"] == nil || len(edited) < len(strings.Trim(content, "\n"))+len(wire.Quote("a: #b")) {
			t.Fatalf("%q became %q: %v", content, edited, err)
		}
	})
}
