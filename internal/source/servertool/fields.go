package servertool

import (
	"cmp"
	"encoding/json"
	"strings"

	"toolrail/internal/registry"
	"toolrail/internal/registry/schema"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// Fields are what an administrator sets. An update keeps those that it leaves out.
type Fields struct {
	Name        *string            `json:"name,omitzero"`
	Description *string            `json:"description,omitzero" max:"4096"`
	Runtime     *run.Language      `json:"runtime,omitzero" jsonschema:"bash, python, node or rust"`
	Source      *string            `json:"source,omitzero" max:"1048576"`
	Entrypoint  *string            `json:"entrypoint,omitzero" max:"256"`
	Env         *map[string]string `json:"env,omitzero"`
	Network     *bool              `json:"network_enabled,omitzero"`
	Timeout     *int               `json:"timeout_secs,omitzero"`
	Backend     *sandbox.Backend   `json:"backend,omitzero" jsonschema:"process, image, engine, vm or kube"`
	Image       *string            `json:"image,omitzero"`
	Input       json.RawMessage    `json:"input_schema,omitzero"`
}

// change applies fields to a record, and checks what comes of it.
func (s *Store) change(r *Record, f Fields) (err error) {
	run.Set(&r.Name, f.Name)
	run.Set(&r.Description, f.Description)
	run.Set(&r.Runtime, f.Runtime)
	run.Set(&r.Source, f.Source)
	run.Set(&r.Entrypoint, f.Entrypoint)
	run.Set(&r.Backend, f.Backend)
	run.Set(&r.Image, f.Image)
	run.Set(&r.Network, f.Network)
	run.Set(&r.Timeout, f.Timeout)
	if f.Input != nil && string(f.Input) != "null" {
		r.Input = wire.Raw(f.Input)
	}
	if err := s.check(r); err != nil || f.Env == nil && r.sealed != nil {
		return err
	}
	var env map[string]string
	run.Set(&env, f.Env)
	r.Env, r.sealed, err = s.env(r).Replace(env)
	return err
}

func (s *Store) check(r *Record) error {
	if err := cmp.Or(run.CheckName(r.Name), r.Runtime.Check()); err != nil {
		return err
	}
	taken := s.Registry.Loaded(r.Org).Find(r.Name)
	switch {
	case taken != nil && taken.Source.Tier == registry.Core:
		return tool.Errorf("invalid_name", "the name %s is reserved", r.Name).WithHint("Choose another.")
	case strings.TrimSpace(r.Source) == "":
		return tool.Errorf("missing_source", "source is required").WithHint("Give the script's text.")
	case r.Input == nil:
	case r.Input.Kind() != '{':
		return tool.Errorf(tool.CodeInvalidArguments, "input_schema must be a JSON Schema object")
	default:
		if _, err := schema.Compile(r.Input, false); err != nil {
			return tool.Errorf(tool.CodeInvalidArguments, "input_schema: %w", err)
		}
	}
	return cmp.Or(run.CheckTimeout(r.Timeout), r.Check())
}
