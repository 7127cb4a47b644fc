package container

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"toolrail/internal/identity"
	"toolrail/internal/registry"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/oci"
	"toolrail/internal/store"
	"toolrail/internal/wire"
	"toolrail/tool"
)

var tables = []string{
	`CREATE TABLE images (name TEXT PRIMARY KEY, record TEXT NOT NULL, manifest TEXT NOT NULL, revision TEXT NOT NULL)`,
	`CREATE TABLE image_approvals (subject TEXT PRIMARY KEY, name TEXT NOT NULL)`,
}

// An Image is one that has been added.
type Image struct {
	// Name is its manifest's, unless it was given another.
	Name   string `json:"name"`
	Ref    string `json:"ref"`
	Digest string `json:"digest"`
	Dir    string `json:"working_dir"`
	// Pull names it by its manifest's digest, if it came from a registry. A cluster's nodes fetch it by that.
	Pull string `json:"pull,omitzero"`
	// Tools are those that passed their smoke test.
	Tools []string  `json:"tools"`
	Added time.Time `json:"added_at"`

	manifest string
}

// Options are what a [Store] works with.
type Options struct {
	Policy    Policy
	DB        *store.DB
	Registry  *registry.Registry
	Sandboxes *sandbox.Manager
	Files     *oci.Store
}

// A Store keeps the images, and keeps the registry up to date with their
// tools. They are the operator's: only the default organization has them.
type Store struct {
	Options
	revision *store.Cache[string]
	parsers  sync.Map
	engine   func() ([]string, error)

	// fetching lets one call at a time bring back an image's files.
	fetching sync.Mutex

	mu     sync.Mutex
	loaded string
}

// Open returns the store, whose tools are loaded when they are first needed.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{Options: opts, engine: sync.OnceValues(opts.Sandboxes.EngineCommand)}
	s.revision = store.NewCache(s.DB, func(ctx context.Context) (string, error) {
		all, err := store.Column[string](ctx, s.DB, `SELECT revision FROM images ORDER BY name`)
		return strings.Join(all, ""), err
	})
	s.Registry.AddLoader(func(ctx context.Context, _, _ string) error { return s.Load(ctx) })
	return s, s.DB.Migrate(ctx, "container", tables...)
}

// Load brings the registry up to date with what any process has added or removed.
func (s *Store) Load(ctx context.Context) error {
	revision, err := s.revision.Get(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.loaded == revision {
		return err
	}
	images, err := list(context.WithoutCancel(ctx), s.DB)
	if err != nil {
		return err
	}
	source := registry.Source{Name: sourceName, Tier: registry.Declared, Org: identity.DefaultOrg, Optional: true}
	for _, image := range images {
		if len(image.Tools) == 0 {
			continue
		}
		m, bad := Parse([]byte(image.manifest))
		if err = errors.Join(err, bad); bad != nil {
			continue
		}
		for _, c := range m.Tools {
			if slices.Contains(image.Tools, c.Name) {
				source.Entries = append(source.Entries, s.entry(image, c))
			}
		}
	}
	s.loaded = revision
	return errors.Join(err, s.Registry.Set(source))
}

const sourceName = "images"

func list(ctx context.Context, q store.Querier) ([]Image, error) {
	return store.All(ctx, q, func(rows *sql.Rows, image *Image) error { return rows.Scan(store.JSON{V: image}, &image.manifest) },
		`SELECT record, manifest FROM images ORDER BY name`)
}

func (s *Store) find(ctx context.Context, name string) (Image, error) {
	images, err := list(ctx, s.DB)
	for _, key := range []func(Image) string{func(i Image) string { return i.Name }, func(i Image) string { return i.Ref }} {
		if i := slices.IndexFunc(images, func(image Image) bool { return key(image) == name }); i >= 0 {
			return images[i], nil
		}
	}
	if err != nil {
		return Image{}, err
	}
	return Image{}, errNoImage(name)
}

func errNoImage(name string) error {
	return tool.Errorf(tool.CodeNotFound, "no image named %.200q has been added", name).WithHint("An operator can run `toolrail image list` and `toolrail image add`.")
}

// vacant refuses a manifest whose tools' names are taken, other than by the image that it replaces.
func (s *Store) vacant(ctx context.Context, name string, m *Manifest) error {
	old, _ := s.find(ctx, name)
	view := s.Registry.View(ctx, identity.DefaultOrg)
	for _, c := range m.Tools {
		if view.Find(c.Name) != nil && (old.Name != name || !slices.Contains(old.Tools, c.Name)) {
			return errTaken(c.Name)
		}
	}
	return nil
}

func errTaken(name string) error {
	return tool.Errorf(tool.CodeConflict, "a tool named %s exists", name).WithHint("Give it another name in the manifest.")
}

// register stores an image in place of any of its name.
func (s *Store) register(ctx context.Context, image Image) error {
	var replaced string
	err := s.DB.Change(ctx, func(tx *sql.Tx) error {
		others, err := list(ctx, tx)
		for _, other := range others {
			if i := slices.IndexFunc(other.Tools, func(name string) bool { return slices.Contains(image.Tools, name) }); other.Name == image.Name {
				replaced = other.Digest
			} else if i >= 0 {
				return errTaken(other.Tools[i])
			}
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO images VALUES ($1, $2, $3, $4) ON CONFLICT (name)
				DO UPDATE SET record = excluded.record, manifest = excluded.manifest, revision = excluded.revision`,
				image.Name, store.JSON{V: image}, image.manifest, registry.Digest(wire.Encode([]any{image, image.manifest})))
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(s.Load(ctx), s.discard(ctx, replaced))
}

func (s *Store) remove(ctx context.Context, name string) error {
	image, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	err = s.DB.Change(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM images WHERE name = $1`, image.Name)
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM image_approvals WHERE name = $1`, image.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(s.Load(ctx), s.discard(ctx, image.Digest))
}

// discard deletes an image's files unless some name still stands for it.
func (s *Store) discard(ctx context.Context, digest string) error {
	images, err := list(context.WithoutCancel(ctx), s.DB)
	used := func(digest string) bool {
		return slices.ContainsFunc(images, func(image Image) bool { return image.Digest == digest })
	}
	if err != nil {
		return err
	}
	if s.Files.Prune(used); digest == "" || used(digest) {
		return nil
	}
	return s.Files.Remove(digest)
}
