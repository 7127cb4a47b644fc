package container

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"toolrail/internal/identity"
	"toolrail/internal/registry"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Parser makes a result of what a tool printed.
type Parser func(stdout string) (any, error)

// SetParser has this process parse one tool's output by a function, or for "" that of every tool that has no other.
func (s *Store) SetParser(name string, parse Parser) { s.parsers.Store(name, parse) }

func (c *Capability) timeout() time.Duration { return time.Duration(c.Timeout.value) * time.Second }

func (c *Capability) schema() json.RawMessage {
	type property struct {
		Type        string     `json:"type"`
		Description string     `json:"description,omitzero"`
		Enum        []wire.Raw `json:"enum,omitempty"`
		Default     wire.Raw   `json:"default,omitzero"`
	}
	properties, required := wire.Object{}, []string{}
	for _, p := range c.Parameters {
		if properties = properties.With(p.Name, wire.Encode(property{p.Type, p.Description, p.Enum, p.Default})); p.Required.value && p.Default == nil {
			required = append(required, p.Name)
		}
	}
	return json.RawMessage(wire.Encode(struct {
		Type       string   `json:"type"`
		Properties wire.Raw `json:"properties"`
		Required   []string `json:"required,omitempty"`
	}{"object", properties.Raw(), required}))
}

func (c *Capability) def(toolbox string) tool.Def {
	description := c.Description
	for _, hint := range [][2]string{{"Use when: ", c.TriggerWhen}, {"Avoid when: ", c.AvoidWhen}} {
		if hint[1] != "" {
			description += "\n" + hint[0] + hint[1]
		}
	}
	return tool.Def{
		Name: c.Name, Description: description, Keywords: strings.Join(append([]string{toolbox, c.Category, c.TriggerWhen}, c.Tags...), " "),
		Kind: tool.Exec, Safety: tool.Caution, Input: c.schema(), Strict: true, Timeout: c.timeout() + run.Margin, Untrusted: c.Network != "none",
	}
}

func (s *Store) entry(image Image, c Capability) *registry.Entry {
	def, refusal := c.def(image.Name), s.Policy.admitTool(c) // The policy may have been tightened since.
	def.Ready = func() error { return refusal }
	return &registry.Entry{Tool: tool.Tool{
		Def: def,
		Run: func(ctx context.Context, env tool.Env, raw json.RawMessage) (*tool.Result, error) {
			args, _ := wire.Split(wire.Raw(raw))
			out, err := s.run(ctx, env, image, c, args, false)
			if err != nil {
				return nil, err
			}
			result, _, err := s.result(c, out)
			return result, err
		},
	}}
}

// run runs a tool in a sandbox in which nothing has run before. A smoke test gets no network.
func (s *Store) run(ctx context.Context, env tool.Env, image Image, c Capability, args wire.Object, smoke bool) (out run.Output, err error) {
	cmd := sandbox.Command{Dir: image.Dir}
	if cmd.Args, cmd.Env, err = c.command(args); err != nil {
		return out, err
	}
	spec := s.Sandboxes.Bare()
	spec.Place, spec.Memory = sandbox.Place{Backend: s.Policy.Backend, Image: image.Digest}, cmp.Or(c.memory, s.Policy.MaxMemory, spec.Memory)
	spec.Pull = image.onNodes()
	if c.Network != "none" && !smoke {
		s.Sandboxes.Online(&spec, identity.DefaultOrg)
		spec.Bridge = c.Network
	}
	var box *sandbox.Sandbox
	done := func() { box.Close() }
	if smoke {
		box, err = s.Sandboxes.Start(ctx, spec)
	} else {
		box, done, err = s.Sandboxes.Fresh(ctx, fmt.Sprint(image.Digest, c.Network, int64(spec.Memory)), spec)
	}
	if err != nil {
		return out, err
	}
	defer done()
	return run.Call(ctx, env, box, cmd, run.Options{Timeout: c.timeout()})
}

// result parses a tool's output. If that fails the result is the output as it is, and unparsed says why.
func (s *Store) result(c Capability, out run.Output) (result *tool.Result, unparsed, err error) {
	printed := strings.TrimSpace(out.Stdout)
	if out.ExitCode != 0 && printed == "" {
		out.Stderr = text.Short(out.Stderr, 2000)
		return nil, nil, tool.Errorf(tool.CodeFailed, "%s exited %d: %s", c.Name, out.ExitCode, run.Output{Stderr: out.Stderr, Notes: out.Notes}.Text())
	}
	parse := c.parse
	for _, name := range []string{"", c.Name} {
		if custom, ok := s.parsers.Load(name); ok && (name != "" || c.Parser == "text") {
			parse = custom.(Parser)
		}
	}
	value, unparsed := parse(out.Stdout)
	if unparsed != nil {
		value, out.Notes = printed, append(out.Notes, "the output is given as it is, because it could not be parsed: "+unparsed.Error())
	}
	if out.ExitCode == 0 && out.Notes == nil {
		result, err = tool.NewResult(value)
	} else {
		result, err = tool.NewResult(struct {
			Output   any      `json:"output"`
			ExitCode int      `json:"exit_code"`
			Stderr   string   `json:"stderr,omitzero"`
			Notes    []string `json:"notes,omitempty"`
		}{value, out.ExitCode, text.Short(out.Stderr, 2000), out.Notes})
	}
	return result, unparsed, err
}

func (c *Capability) parse(stdout string) (any, error) {
	switch printed := strings.TrimSpace(stdout); c.Parser {
	case "json":
		var value wire.Raw
		err := decode([]byte(printed), &value)
		return value, err
	case "lines":
		return strings.FieldsFunc(stdout, func(r rune) bool { return r == '\n' || r == '\r' }), nil
	case "regex":
		return c.matches(stdout), nil
	default:
		return cmp.Or(printed, "(no output)"), nil
	}
}

// matches gives an object of each match's named groups, or where there are none its text.
func (c *Capability) matches(stdout string) []any {
	found := []any{}
	for _, groups := range c.pattern.FindAllStringSubmatch(stdout, -1) {
		named := map[string]string{}
		for i, name := range c.pattern.SubexpNames() {
			if name != "" {
				named[name] = groups[i]
			}
		}
		if found = append(found, named); len(named) == 0 {
			found[len(found)-1] = groups[0]
		}
	}
	return found
}

// Defs returns the manifest's tools as a model would be shown them.
func (m *Manifest) Defs() (defs []tool.Def) {
	for _, c := range m.Tools {
		defs = append(defs, c.def(m.Name))
	}
	return defs
}
