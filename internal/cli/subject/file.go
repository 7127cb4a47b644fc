package subject

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"toolrail/internal/check/lint"
	"toolrail/internal/conf"
	"toolrail/internal/source/container"
	"toolrail/internal/source/registryfile"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// file reads a registry, a manifest or a list of tools, and tells them apart by their first entry.
func (s *Subject) file(ctx context.Context) error {
	saved, err := os.ReadFile(s.Name)
	if err != nil {
		return err
	}
	content := text.Decode(saved)
	if err := wire.Decode(content, new(wire.Raw)); err != nil {
		return fmt.Errorf("it is not valid JSON: %s", wire.Explain(err))
	}
	root, _ := wire.Split(content)
	var first wire.Object
	if entries := wire.Items(root.Get("tools")); len(entries) > 0 {
		first, _ = wire.Split(entries[0])
	}
	switch {
	case first.Get("id") != nil && first.Get("name") == nil:
		err = s.registry(ctx, wire.Items(root.Get("tools")))
	case first.Get("entrypoint") != nil, first.Get("argv") != nil:
		err = s.manifest(content)
	default:
		s.Tools, err = lint.List(content)
	}
	if err != nil {
		s.flag("source-invalid", "", tool.AsError(err).Message)
	}
	s.lint()
	s.Report.Locate(content)
	if mended, count := s.Report.Mend(content); s.opts.Fix && count > 0 {
		return s.save(ctx, saved, mended, count)
	}
	return nil
}

// save writes the mended file, and reads it afresh.
func (s *Subject) save(ctx context.Context, was, mended []byte, count int) error {
	path, err := filepath.EvalSymlinks(s.Name)
	if err != nil {
		return err
	}
	root, err := workspace.Root(filepath.Dir(path))
	if err != nil {
		return err
	}
	err = workspace.Unjudged(root).Update(ctx, filepath.Base(path), func(now []byte) ([]byte, error) {
		if string(now) != string(was) {
			return nil, errors.New("it changed while it was being checked, and was left as it is")
		}
		return mended, nil
	})
	if err != nil {
		return err
	}
	s.opts.Fix, s.Tools, s.Report = false, nil, lint.Report{Fixed: count}
	return s.file(ctx)
}

func (s *Subject) manifest(content []byte) error {
	m, err := container.Parse(content)
	if err != nil {
		return err
	}
	for i, def := range m.Defs() {
		t := fromDef(def)
		t.At = fmt.Sprint("/tools/", i)
		s.Tools = append(s.Tools, t)
	}
	for _, warning := range m.Warnings {
		s.flag("manifest", "", warning)
	}
	return nil
}

func (s *Subject) registry(ctx context.Context, written []wire.Raw) error {
	for i, raw := range written { // Read apart from the loader, which stops at the first fault.
		fields, _ := wire.Split(raw)
		var e registryfile.Entry
		_ = wire.Decode(raw, &e)
		e.Input, e.Output = fields.Get("inputs_schema"), fields.Get("outputs_schema")
		t := toolOf(e)
		t.At = fmt.Sprint("/tools/", i)
		s.Tools = append(s.Tools, t)
	}
	entries, err := registryfile.Read(s.Name)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(s.Name))
	for i, e := range entries {
		s.Tools[i].Kind, s.Tools[i].Preconditions = e.Kind, e.Preconditions
		if !e.IsEndpoint() {
			entries[i].Entrypoint = conf.Locate(dir, e.Entrypoint)
		}
	}
	if err != nil {
		return err
	}
	return s.entries(ctx, entries)
}
