package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"toolrail/internal/registry/schema"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// An Entry is a tool as the registry holds it. It must not change once added.
type Entry struct {
	tool.Tool
	// ID names the tool in the audit and in grants. It is Name unless set.
	ID string
	// Original is an attached server's own definition, which is listed as it
	// came but for its name.
	Original wire.Raw
	// Unportable says that some model providers refuse any list that holds the tool.
	Unportable bool
	// Rate bounds how often one caller may call the tool.
	Rate Rate
	// Describe, if set, words the description anew for each view.
	Describe func(*View) string

	portable string
	schema   func() (*schema.Schema, error)
	digest   func() string
	listing  func() wire.Raw
}

// A Rate is a number of calls a minute, and how many may come at once. Zero is no bound.
type Rate struct {
	PerMinute int `json:"per_minute" yaml:"perMinute"`
	Burst     int `json:"burst" yaml:"burst"`
}

// Entries wraps tools that need nothing but their definition.
func Entries(tools ...tool.Tool) []*Entry {
	entries := make([]*Entry, len(tools))
	for i, t := range tools {
		entries[i] = &Entry{Tool: t}
	}
	return entries
}

// prepare checks an entry and fills in its defaults. What is costly waits for
// first use, so that thousands of tools cost nothing at start.
func (e *Entry) prepare() error {
	if e.schema != nil {
		return nil
	}
	e.ID, e.Kind, e.Safety = cmp.Or(e.ID, e.Name), cmp.Or(e.Kind, tool.Write), cmp.Or(e.Safety, tool.Caution)
	if len(e.Input) == 0 {
		e.Input = []byte(`{"type":"object","properties":{}}`)
	}
	if err := e.check(); err != nil {
		return tool.Errorf(tool.CodeInvalidArguments, "tool %q: %w", e.Name, err)
	}
	e.portable = Portable(e.Name)
	e.schema = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(e.Input, e.Strict) })
	e.listing = sync.OnceValue(e.render)
	e.digest = sync.OnceValue(func() string {
		return Digest(wire.Encode([]any{e.ID, e.Description, wire.Raw(e.Input), e.Kind, e.Safety, e.Preconditions, e.Effects, string(e.Original)}))
	})
	return nil
}

func (e *Entry) check() error {
	switch {
	case e.Name == "":
		return fmt.Errorf("it has no name")
	case e.Run == nil:
		return fmt.Errorf("it has no Run function")
	case !slices.Contains(tool.Kinds, e.Kind):
		return fmt.Errorf("its kind %q is not one of %s", e.Kind, text.Join(tool.Kinds))
	case !slices.Contains(tool.Safeties, e.Safety):
		return fmt.Errorf("its safety level %q is not one of %s", e.Safety, text.Join(tool.Safeties))
	}
	for _, p := range e.Preconditions {
		if !slices.Contains(tool.Preconditions, p) {
			return fmt.Errorf("its precondition %q is not one of %s", p, text.Join(tool.Preconditions))
		}
	}
	return nil
}

// Digest returns a digest of JSON that ignores spacing and the order of keys.
func Digest(raw wire.Raw) string {
	if v, err := schema.Parse(raw); err == nil {
		raw = schema.Args{Value: map[string]any{"": v}}.Canonical()
	}
	return text.Sum(raw)[:32]
}

// Schema returns the compiled input schema.
func (e *Entry) Schema() (*schema.Schema, error) { return e.schema() }

// Digest changes whenever the definition does.
func (e *Entry) Digest() string { return e.digest() }

// PortableName is the name that MCP clients and model providers are given.
func (e *Entry) PortableName() string { return e.portable }

// MCP returns the definition as tools/list gives it.
func (e *Entry) MCP() wire.Raw { return e.listing() }

// Unready returns what set-up the tool lacks, or nil.
func (e *Entry) Unready() error {
	if e.Ready == nil {
		return nil
	}
	return e.Ready()
}

func (e *Entry) render() wire.Raw {
	if original, _ := wire.Split(e.Original); original != nil {
		// Some servers write null for what they leave out, which clients refuse.
		original = slices.DeleteFunc(original, func(m wire.Member) bool { return m.Value.Kind() == 'n' })
		return original.With("name", wire.Quote(e.portable)).With("inputSchema", wire.Raw(e.Input)).Raw()
	}
	type hints struct {
		ReadOnly    bool `json:"readOnlyHint"`
		Destructive bool `json:"destructiveHint,omitzero"`
	}
	return wire.Encode(struct {
		Name        string   `json:"name"`
		Title       string   `json:"title,omitempty"`
		Description string   `json:"description,omitempty"`
		Input       wire.Raw `json:"inputSchema"`
		Hints       hints    `json:"annotations"`
	}{e.portable, e.Title, e.Description, wire.Raw(e.Input), hints{e.Kind == tool.Read, e.Kind == tool.Destructive}})
}

// maxPortable leaves room, under the 64 that clients allow, for the prefix that they add.
const maxPortable = 44

// Portable returns a name that every client accepts. One that had to change
// ends in a digest of the original, so it is the same in every run and differs
// from the others whatever else is attached.
func Portable(name string) string {
	if len(name) <= maxPortable && clean(name) == name {
		return name
	}
	return PortablePrefix(name) + "_" + text.Sum(name)[:6]
}

// PortablePrefix returns how the portable form of any name with this prefix starts.
func PortablePrefix(prefix string) string { return text.Cut(clean(prefix), maxPortable-7) }

func clean(name string) string {
	letter := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	clean := strings.Map(func(r rune) rune {
		if letter(r) || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if clean == "" || !letter(rune(clean[0])) {
		clean = "t" + clean
	}
	return clean
}
