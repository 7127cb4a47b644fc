// Package cloud is sandboxes that last: templates, which an organization
// stores, and instances of them, which run until they are stopped or expire.
package cloud

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/tool"
)

const table = `CREATE TABLE sandbox_templates (
	id         TEXT PRIMARY KEY,
	org        TEXT NOT NULL,
	name       TEXT NOT NULL,
	definition TEXT NOT NULL,
	sealed_env BYTEA NOT NULL,
	UNIQUE (org, name)
)`

const (
	maxTemplates = 200
	// maxSnapshots bounds those of one agent, each of which may be large.
	maxSnapshots = 10
)

// usualImage is what clients of these routes send when they have no wish. It stands for the host's own programs.
const usualImage = "ubuntu-22.04-minimal"

// A Template says what an instance is made of.
type Template struct {
	ID          string       `json:"id"`
	Org         string       `json:"org_id"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Runtime     run.Language `json:"runtime"`
	sandbox.Place
	// Source runs when an instance is launched.
	Source    string            `json:"source"`
	Resources Resources         `json:"resources"`
	Network   bool              `json:"network_enabled"`
	Env       map[string]string `json:"env"`
	// Timeout bounds Source and each command, and Life an instance.
	Timeout int `json:"timeout_secs"`
	Life    int `json:"ttl_secs"`
	// Agents lets every agent of the organization launch it. Owner is the one agent that can, having made it.
	Agents bool   `json:"agents"`
	Owner  string `json:"owner,omitzero"`
	// Snapshot says that instances begin as one that was saved, and do not run Source.
	Snapshot bool      `json:"snapshot,omitzero"`
	Created  time.Time `json:"created_at"`
	Updated  time.Time `json:"updated_at"`

	sealed []byte
}

// Resources are an instance's caps.
type Resources struct {
	MemoryMB  int `json:"memory_mb,omitzero" min:"32" max:"1048576"`
	Processes int `json:"processes,omitzero" min:"1" max:"100000"`
}

// Fields are what an administrator sets. An update keeps those that it leaves out.
type Fields struct {
	Name        *string            `json:"name,omitzero"`
	Description *string            `json:"description,omitzero" max:"4096"`
	Runtime     *run.Language      `json:"runtime,omitzero" jsonschema:"bash, python, node or rust"`
	Backend     *sandbox.Backend   `json:"backend,omitzero" jsonschema:"process, image, engine, vm or kube"`
	Image       *string            `json:"image,omitzero" jsonschema:"The name of an image that has been added"`
	Source      *string            `json:"source,omitzero" max:"1048576"`
	Resources   *Resources         `json:"resources,omitzero"`
	Network     *bool              `json:"network_enabled,omitzero"`
	Env         *map[string]string `json:"env,omitzero"`
	Timeout     *int               `json:"timeout_secs,omitzero"`
	Life        *int               `json:"ttl_secs,omitzero" min:"1" max:"86400"`
	Agents      *bool              `json:"agents,omitzero"`
}

// Options are what a [Cloud] works with.
type Options struct {
	DB        *store.DB
	Sandboxes *sandbox.Manager
	Vault     *secret.Vault
	// Dir keeps the snapshots.
	Dir string
}

// A Cloud keeps the templates in the database, and the instances in this process.
type Cloud struct {
	Options

	mu        sync.Mutex
	instances []*instance
}

// Open returns the cloud whose templates are in the database.
func Open(ctx context.Context, opts Options) (*Cloud, error) {
	return &Cloud{Options: opts}, opts.DB.Migrate(ctx, "cloud", table)
}

func newID(prefix string) string { return prefix + text.ID(16) }

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (c *Cloud) env(t *Template) run.StoredEnv {
	return run.StoredEnv{Vault: c.Vault, Label: "the env of sandbox template " + t.Org + "/" + t.ID, Sealed: t.sealed}
}

func (c *Cloud) snapshotOf(t *Template) string { return filepath.Join(c.Dir, t.ID) }

// An owner is whom templates and instances are looked up for: an organization, or one agent of it.
type owner struct{ org, agent string }

func templates(ctx context.Context, q store.Querier, who owner) ([]Template, error) {
	all, err := store.All(ctx, q, func(rows *sql.Rows, t *Template) error { return rows.Scan(store.JSON{V: t}, &t.sealed) },
		`SELECT definition, sealed_env FROM sandbox_templates WHERE org = $1 ORDER BY name`, who.org)
	return slices.DeleteFunc(all, func(t Template) bool { return who.agent != "" && !t.Agents && t.Owner != who.agent }), err
}

// template finds one by its id or its name.
func template(ctx context.Context, q store.Querier, who owner, id string) (Template, error) {
	all, err := templates(ctx, q, who)
	if i := slices.IndexFunc(all, func(t Template) bool { return t.ID == id || t.Name == id }); i >= 0 {
		return all[i], nil
	}
	return Template{}, cmp.Or(err, error(tool.Errorf(tool.CodeNotFound, "there is no sandbox template %.80q", id).WithHint("List the templates.")))
}

func newTemplate(org string) Template {
	return Template{ID: newID("tpl_"), Org: org, Timeout: 300, Life: 3600, Created: now()}
}

// change applies fields to a template, and checks what comes of it.
func (c *Cloud) change(t *Template, f Fields) (err error) {
	if t.Snapshot && (f.Backend != nil || f.Image != nil || f.Resources != nil || f.Network != nil) {
		return tool.Errorf(tool.CodeConflict, "a snapshot's backend, image, resources and network cannot be changed")
	}
	run.Set(&t.Name, f.Name)
	run.Set(&t.Description, f.Description)
	run.Set(&t.Runtime, f.Runtime)
	run.Set(&t.Backend, f.Backend)
	run.Set(&t.Image, f.Image)
	if t.Image == usualImage && t.Backend == "" {
		t.Image = ""
	}
	run.Set(&t.Source, f.Source)
	run.Set(&t.Resources, f.Resources)
	run.Set(&t.Network, f.Network)
	run.Set(&t.Timeout, f.Timeout)
	run.Set(&t.Life, f.Life)
	run.Set(&t.Agents, f.Agents)
	if err := cmp.Or(run.CheckName(t.Name), t.Runtime.Check(), run.CheckTimeout(t.Timeout), t.Check()); err != nil || f.Env == nil && t.sealed != nil {
		return err
	}
	var env map[string]string
	run.Set(&env, f.Env)
	t.Env, t.sealed, err = c.env(t).Replace(env)
	return err
}

// save stores a template as fields changes it: the one that has an id, or for "" a draft.
func (c *Cloud) save(ctx context.Context, draft Template, id string, f Fields) (t Template, err error) {
	err = c.DB.Tx(ctx, func(tx *sql.Tx) (err error) {
		if t = draft; id != "" {
			if t, err = template(ctx, tx, owner{org: draft.Org}, id); err != nil {
				return err
			}
		}
		t.Updated = now()
		if err := cmp.Or(c.change(&t, f), room(ctx, tx, t)); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO sandbox_templates VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE
			SET name = excluded.name, definition = excluded.definition, sealed_env = excluded.sealed_env`, t.ID, t.Org, t.Name, store.JSON{V: t}, t.sealed)
		return err
	})
	return t, err
}

func room(ctx context.Context, q store.Querier, t Template) error {
	others, err := templates(ctx, q, owner{org: t.Org})
	others = slices.DeleteFunc(others, func(other Template) bool { return other.ID == t.ID })
	switch {
	case slices.ContainsFunc(others, func(other Template) bool { return other.Name == t.Name }):
		return tool.Errorf("duplicate_name", "a sandbox template named %s exists", t.Name).WithHint("Choose another name.")
	case len(others) >= maxTemplates:
		return tool.Errorf(tool.CodeTooLarge, "an organization can have %d sandbox templates", maxTemplates).WithHint("Delete one.")
	case t.Owner != "" && len(slices.DeleteFunc(others, func(other Template) bool { return other.Owner != t.Owner })) >= maxSnapshots:
		return tool.Errorf(tool.CodeTooLarge, "an agent can have %d snapshots", maxSnapshots).WithHint("An administrator can delete one.")
	}
	return err
}

func (c *Cloud) removeTemplate(ctx context.Context, who owner, id string) error {
	return c.DB.Tx(ctx, func(tx *sql.Tx) error {
		t, err := template(ctx, tx, who, id)
		if err != nil {
			return err
		}
		if err := os.Remove(c.snapshotOf(&t)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM sandbox_templates WHERE id = $1`, t.ID)
		return err
	})
}
