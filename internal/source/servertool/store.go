// Package servertool is an organization's stored scripts, which run as tools in
// a fresh sandbox, and the operation that runs such a script once.
package servertool

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"sync"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/registry"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/internal/wire"
	"toolrail/tool"
)

const table = `CREATE TABLE server_tools (
	id         TEXT PRIMARY KEY,
	org        TEXT NOT NULL,
	name       TEXT NOT NULL,
	definition TEXT NOT NULL,
	sealed_env BYTEA NOT NULL,
	revision   TEXT NOT NULL,
	UNIQUE (org, name)
)`

const maxTools = 1000

// A Record is a server tool as it is stored and shown.
type Record struct {
	ID          string       `json:"id"`
	Org         string       `json:"org_id"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Runtime     run.Language `json:"runtime"`
	Source      string       `json:"source"`
	Entrypoint  string       `json:"entrypoint,omitzero"`
	sandbox.Place
	// Env has each variable's name, with run.Masked for its value.
	Env     map[string]string `json:"env"`
	Network bool              `json:"network_enabled"`
	Timeout int               `json:"timeout_secs"`
	Input   wire.Raw          `json:"input_schema,omitzero"`
	Created time.Time         `json:"created_at"`
	Updated time.Time         `json:"updated_at"`

	sealed []byte
}

// Options are what a [Store] works with.
type Options struct {
	DB        *store.DB
	Registry  *registry.Registry
	Sandboxes *sandbox.Manager
	Vault     *secret.Vault
}

// A Store keeps the server tools, and keeps the registry up to date with them.
type Store struct {
	Options
	// revisions changes for an organization whenever its tools do.
	revisions *store.Cache[map[string]string]

	mu     sync.Mutex
	loaded map[string]string
}

// Open returns the store, whose tools are loaded when an organization first needs them.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{Options: opts, loaded: map[string]string{}}
	s.revisions = store.NewCache(s.DB, func(ctx context.Context) (map[string]string, error) {
		revisions := map[string]string{}
		return revisions, store.Each(ctx, s.DB, func(rows *sql.Rows) error {
			var org, revision string
			err := rows.Scan(&org, &revision)
			revisions[org] += revision
			return err
		}, `SELECT org, revision FROM server_tools ORDER BY id`)
	})
	s.Registry.AddLoader(func(ctx context.Context, org, _ string) error { return s.load(ctx, org) })
	return s, s.DB.Migrate(ctx, "servertool", table)
}

func (s *Store) load(ctx context.Context, org string) error {
	revisions, err := s.revisions.Get(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.loaded[org] == revisions[org] {
		return err
	}
	records, err := list(context.WithoutCancel(ctx), s.DB, org)
	if err != nil {
		return err
	}
	source := registry.Source{Name: "server tools", Tier: registry.Server, Org: org, Optional: true}
	for _, r := range records {
		source.Entries = append(source.Entries, s.entry(r))
	}
	s.loaded[org] = revisions[org]
	return s.Registry.Set(source)
}

func list(ctx context.Context, q store.Querier, org string) ([]Record, error) {
	return store.All(ctx, q, func(rows *sql.Rows, r *Record) error {
		var sealed []byte
		err := rows.Scan(store.JSON{V: r}, &sealed)
		r.sealed = sealed
		return err
	}, `SELECT definition, sealed_env FROM server_tools WHERE org = $1 ORDER BY name`, org)
}

func find(records []Record, id string) (Record, error) {
	if i := slices.IndexFunc(records, func(r Record) bool { return r.ID == id }); i >= 0 {
		return records[i], nil
	}
	return Record{}, tool.Errorf(tool.CodeNotFound, "there is no server tool %.80q", id).WithHint("List them to find its id.")
}

// save stores the tool that has an id as fields changes it, or for "" a new one.
func (s *Store) save(ctx context.Context, org, id string, fields Fields) (r Record, err error) {
	err = s.DB.Change(ctx, func(tx *sql.Tx) error {
		all, err := list(ctx, tx, org)
		now := time.Now().UTC().Truncate(time.Millisecond)
		switch r = (Record{ID: "st_" + text.ID(16), Org: org, Timeout: 30, Created: now}); {
		case err != nil:
		case id != "":
			r, err = find(all, id)
		case len(all) >= maxTools:
			err = tool.Errorf(tool.CodeTooLarge, "an organization can have %d server tools", maxTools).WithHint("Delete one.")
		}
		if r.Updated = now; err != nil {
			return err
		}
		if err := s.change(&r, fields); err != nil {
			return err
		}
		if slices.ContainsFunc(all, func(other Record) bool { return other.Name == r.Name && other.ID != r.ID }) {
			return tool.Errorf("duplicate_name", "a server tool named %s exists", r.Name).WithHint("Update that one, or choose another name.")
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO server_tools VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE
			SET name = excluded.name, definition = excluded.definition, sealed_env = excluded.sealed_env, revision = excluded.revision`,
			r.ID, org, r.Name, store.JSON{V: r}, r.sealed, rand.Text()[:10])
		return err
	})
	if err != nil {
		return Record{}, err
	}
	return r, s.load(ctx, org) // Which tells the clients.
}

func (s *Store) remove(ctx context.Context, org, id string) error {
	err := s.DB.Change(ctx, func(tx *sql.Tx) error {
		found, err := store.Changed(tx.ExecContext(ctx, `DELETE FROM server_tools WHERE org = $1 AND id = $2`, org, id))
		if err == nil && !found {
			_, err = find(nil, id)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.load(ctx, org)
}

func (s *Store) env(r *Record) run.StoredEnv {
	return run.StoredEnv{Vault: s.Vault, Label: fmt.Sprintf("the env of server tool %s/%s", r.Org, r.ID), Sealed: r.sealed}
}
