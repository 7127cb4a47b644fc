package clients

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"toolrail/internal/wire"
)

// A tomlFile holds each server as a table under mcp_servers. The library drops
// comments, so the text is spliced, and then read again to see that only the
// one entry changed.
type tomlFile struct{}

const tomlKey = "mcp_servers"

// parseTOML returns the servers, and everything else.
func parseTOML(content string) (servers, rest map[string]any, err error) {
	err = toml.Unmarshal([]byte(content), &rest)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := bad.Position()
		err = fmt.Errorf("line %d, column %d: %s", line, column, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	servers, isTable := rest[tomlKey].(map[string]any)
	if err == nil && !isTable && rest[tomlKey] != nil {
		err = errors.New(tomlKey + " is not a table")
	}
	delete(rest, tomlKey)
	return servers, rest, err
}

func (tomlFile) servers(content string) (entries, error) {
	servers, _, err := parseTOML(content)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(servers, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("%s holds a value that no server's settings take, such as inf or nan: %w", tomlKey, err)
	}
	return wire.Split(encoded)
}

// split parts a server's tables from the rest of the file. Comments that end
// a table go with the rest: they are usually about what follows.
func (tomlFile) split(content, name string) (entry, rest string) {
	inside, held := false, ""
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		if header := map[string]any{}; strings.HasPrefix(trimmed, "[") && toml.Unmarshal([]byte(line), &header) == nil {
			servers, _ := header[tomlKey].(map[string]any)
			_, inside = servers[name]
			if rest, held = rest+held, ""; inside && strings.HasSuffix(rest, "\n\n") {
				rest = rest[:len(rest)-1] // The blank line before a table goes with it.
			}
		}
		switch {
		case !inside:
			rest += line
		case trimmed == "" || trimmed[0] == '#':
			held += line
		default:
			entry, held = entry+held+line, ""
		}
	}
	return entry, rest + held
}

func (f tomlFile) source(content, name string) string {
	entry, _ := f.split(content, name)
	return entry
}

func (tomlFile) write(name string, entry launch) string {
	body, _ := toml.Marshal(entry) // Strings always encode.
	return "[" + tomlKey + "." + name + "]\n" + string(body)
}

func (tomlFile) add(content, name, source string) (string, error) {
	edited := strings.TrimLeft(strings.TrimRight(content, "\n")+"\n\n", "\n") + strings.TrimRight(source, "\n") + "\n"
	return edited, differsOnlyBy(edited, content, name)
}

func (f tomlFile) remove(content, name string) (string, error) {
	_, edited := f.split(content, name)
	return edited, differsOnlyBy(content, edited, name)
}

// differsOnlyBy returns an error unless one file is another plus one server.
func differsOnlyBy(with, without, name string) error {
	more, restWith, errWith := parseTOML(with)
	fewer, restWithout, errWithout := parseTOML(without)
	_, has := more[name]
	delete(more, name)
	same := func(a, b map[string]any) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }
	if errWith != nil || errWithout != nil || !has || !same(more, fewer) || !same(restWith, restWithout) {
		return fmt.Errorf("its servers are not written as [%s.NAME] tables, so %s cannot be changed safely; do it by hand", tomlKey, name)
	}
	return nil
}
