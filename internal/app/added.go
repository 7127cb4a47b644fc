package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"toolrail/internal/source/registryfile"
	"toolrail/internal/source/script"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// addedFile is the registry of `toolrail add`. It is in the state directory, where no agent can write.
const addedFile = "added.json"

func (a *App) findAdded(context.Context) error {
	path := filepath.Join(a.DB.Dir(), addedFile)
	_, err := os.Stat(path)
	if err == nil {
		a.Config.Registries = append(a.Config.Registries, path)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Modules returns what bundles and pins modules.
func (a *App) Modules(ctx context.Context) (*script.Host, error) {
	return script.Open(ctx, a.DB, a.Sandboxes, a.Vault)
}

// SetAdded replaces the added entry of an id, or with nil removes it. Processes that start afterwards see the change.
func (a *App) SetAdded(ctx context.Context, id string, e *registryfile.Entry) error {
	root, err := workspace.Root(a.DB.Dir())
	if err != nil {
		return err
	}
	return workspace.Unjudged(root).Update(ctx, addedFile, func(old []byte) ([]byte, error) {
		var file struct {
			Tools []registryfile.Entry `json:"tools"`
		}
		if old != nil {
			if err := wire.Decode(old, &file); err != nil {
				return nil, err
			}
		}
		had := len(file.Tools)
		file.Tools = slices.DeleteFunc(file.Tools, func(other registryfile.Entry) bool { return other.ID == id })
		switch {
		case e != nil:
			file.Tools = append(file.Tools, *e)
		case len(file.Tools) == had:
			return nil, tool.Errorf(tool.CodeNotFound, "no module was added as %s", id).WithHint("See: toolrail tools list")
		case len(file.Tools) == 0:
			return nil, nil
		}
		return wire.Encode(file), nil
	})
}

// Added reports whether a source of tools is the one that [App.SetAdded] writes.
func (a *App) Added(source string) bool { return source == filepath.Join(a.DB.Dir(), addedFile) }
