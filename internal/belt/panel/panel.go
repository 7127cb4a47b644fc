// Package panel is the tools with which an agent shows documents and pages in the console.
package panel

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/belt/ops"
	"toolrail/internal/identity"
	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/tool"
)

const table = `CREATE TABLE panels (
	org TEXT NOT NULL, agent TEXT NOT NULL, id TEXT NOT NULL, title TEXT NOT NULL, type TEXT NOT NULL,
	view TEXT NOT NULL UNIQUE, updated_at BIGINT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (org, agent, id))`

const (
	maxPanels = 200
	// canvasID is that of an agent's one canvas.
	canvasID = "canvas"
	mine     = `org = $1 AND agent = $2`
)

// Panels keeps what agents show.
type Panels struct {
	db      *store.DB
	secrets *secret.Redactor
}

// Open returns the panels. Secrets are taken out of what is shown.
func Open(ctx context.Context, db *store.DB, secrets *secret.Redactor) (*Panels, error) {
	return &Panels{db, secrets}, db.Migrate(ctx, "panel", table)
}

type panel struct {
	ID      string    `json:"id"`
	Org     string    `json:"org"`
	Agent   string    `json:"agent"`
	Title   string    `json:"title"`
	Type    string    `json:"type"`
	Updated time.Time `json:"updated_at"`
	Content string    `json:"content,omitzero"`
	// View is the secret part of the address at which this revision is shown.
	View string `json:"view,omitzero"`
}

// find returns panels, newest first. extra is SQL for their Content and View.
func find(ctx context.Context, q store.Querier, extra, where string, args ...any) ([]panel, error) {
	return store.All(ctx, q, func(rows *sql.Rows, p *panel) error {
		return rows.Scan(&p.ID, &p.Org, &p.Agent, &p.Title, &p.Type, store.Time{T: &p.Updated}, &p.Content, &p.View)
	}, `SELECT id, org, agent, title, type, updated_at, `+extra+` FROM panels WHERE `+where+` ORDER BY updated_at DESC LIMIT 500`, args...)
}

func get(ctx context.Context, q store.Querier, c tool.Caller, id string) (panel, error) {
	found, err := find(ctx, q, `content, ''`, mine+` AND id = $3`, c.Org, c.Agent, id)
	if err != nil || len(found) == 0 {
		return panel{}, cmp.Or(err, error(tool.Errorf(tool.CodeNotFound, "you are showing no such thing").WithHint("doc_panel's list action gives ids.")))
	}
	return found[0], nil
}

func (s *Panels) put(ctx context.Context, tx *sql.Tx, c tool.Caller, p panel) error {
	written, err := store.Changed(tx.ExecContext(ctx, `INSERT INTO panels SELECT $1, $2, $3, $4, $5, $6, $7, $8 WHERE (SELECT COUNT(*) FROM panels WHERE `+mine+` AND id <> $3) < $9
		ON CONFLICT (org, agent, id) DO UPDATE SET title = $4, type = $5, view = $6, updated_at = $7, content = $8`,
		c.Org, c.Agent, p.ID, s.secrets.For(c.Org).Text(p.Title), p.Type, rand.Text(), time.Now().UnixMilli(), s.secrets.For(c.Org).Text(p.Content), maxPanels))
	if err == nil && !written {
		return tool.Errorf(tool.CodeTooLarge, "you already have %d documents", maxPanels).WithHint("Delete some first.")
	}
	return err
}

type docArgs struct {
	Action     string `json:"action,omitzero" enum:"create,update,get,list,search,delete"`
	ID         string `json:"id,omitzero"`
	Title      string `json:"title,omitzero" max:"300"`
	Content    string `json:"content,omitzero" max:"1000000"`
	Type       string `json:"type,omitzero" enum:"markdown,code,data,html"`
	Language   string `json:"language,omitzero"`
	Query      string `json:"query,omitzero"`
	Save       bool   `json:"saveToKnowledge,omitzero" jsonschema:"On create or update, also ingest it under its title"`
	Collection string `json:"knowledgeCollection,omitzero" max:"200"`
}

type canvasArgs struct {
	Action string `json:"action" enum:"present,snapshot,hide"`
	HTML   string `json:"html,omitzero" max:"1000000" jsonschema:"With inline CSS and SVG. Scripts do not run, and nothing is fetched"`
	Title  string `json:"title,omitzero" max:"300"`
}

func planOf(action string) (plan tool.Plan, err error) {
	if action == "get" || action == "list" || action == "search" || action == "snapshot" {
		plan.Kind = tool.Read
	}
	return plan, nil
}

// Tools returns doc_panel and canvas.
func (s *Panels) Tools() []tool.Tool {
	return []tool.Tool{
		tool.NewPlanned(tool.Def{
			Name: "doc_panel", Listing: tool.Deferred, Keywords: "display report markdown present",
			Description: "Show a document to the people at Toolrail's console, and keep it there.",
		}, func(_ context.Context, _ tool.Env, in docArgs) (tool.Plan, error) { return planOf(in.Action) }, s.document),
		tool.NewPlanned(tool.Def{
			Name: "canvas", Listing: tool.Deferred, Keywords: "display dashboard chart live status",
			Description: "Show one HTML page in Toolrail's console. Presenting another replaces it while people watch.",
		}, func(_ context.Context, _ tool.Env, in canvasArgs) (tool.Plan, error) { return planOf(in.Action) }, func(ctx context.Context, env tool.Env, in canvasArgs) (any, error) {
			if in.Action == "present" {
				return s.create(ctx, env.Caller(), panel{ID: canvasID, Title: cmp.Or(in.Title, "Canvas"), Type: "html", Content: in.HTML})
			}
			return s.document(ctx, env, docArgs{Action: map[string]string{"snapshot": "get", "hide": "delete"}[in.Action], ID: canvasID})
		}),
	}
}

// Operation returns the one by which the console lists panels.
func (s *Panels) Operation() tool.Tool {
	return ops.New("panels.list", tool.Approver, tool.Read, "List what agents are showing.", func(ctx context.Context, c tool.Caller, _ struct{}) (ops.List[panel], error) {
		return ops.ListOf(find(ctx, s.db, `'', view`, `$1 IN ('', org)`, identity.Scope(c)))
	})
}

func (s *Panels) create(ctx context.Context, c tool.Caller, p panel) (any, error) {
	if p.Title == "" || p.Content == "" {
		return nil, tool.Errorf(tool.CodeInvalidArguments, "there is nothing to show").WithHint("doc_panel needs title and content; canvas needs html.")
	}
	return map[string]string{"id": p.ID}, s.db.Tx(ctx, func(tx *sql.Tx) error { return s.put(ctx, tx, c, p) })
}

func (s *Panels) document(ctx context.Context, env tool.Env, in docArgs) (any, error) {
	c := env.Caller()
	switch {
	case in.Action == "create" || in.Action == "" && in.ID == "":
		p := in.over(panel{ID: "doc_" + text.ID(12), Type: "markdown"})
		if err := s.ingest(ctx, env, in, p); err != nil {
			return nil, err
		}
		return s.create(ctx, c, p)
	case in.Action == "list" || in.Action == "search":
		pattern := "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(in.Query) + "%"
		return ops.ListOf(find(ctx, s.db, `'', ''`, mine+` AND title || ' ' || content `+s.db.Either(`LIKE`, `ILIKE`)+` $3 ESCAPE '!'`, c.Org, c.Agent, pattern))
	case in.Action == "get":
		return get(ctx, s.db, c, in.ID)
	case in.Action != "delete" && in.Save:
		p, err := get(ctx, s.db, c, in.ID)
		if err == nil {
			err = s.ingest(ctx, env, in, in.over(p))
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, s.db.Tx(ctx, func(tx *sql.Tx) error {
		p, err := get(ctx, tx, c, in.ID)
		if err != nil {
			return err
		}
		if in.Action == "delete" {
			_, err = tx.ExecContext(ctx, `DELETE FROM panels WHERE `+mine+` AND id = $3`, c.Org, c.Agent, in.ID)
			return err
		}
		return s.put(ctx, tx, c, in.over(p))
	})
}

// over returns a panel with what the arguments change in it.
func (in docArgs) over(p panel) panel {
	return panel{ID: p.ID, Title: cmp.Or(in.Title, p.Title), Type: cmp.Or(in.Type, p.Type), Content: cmp.Or(in.Content, p.Content)}
}

// ingest adds a panel to the caller's knowledge, if that is asked for. It comes before the panel is stored, so that
// a call which is refused here can be repeated.
func (s *Panels) ingest(ctx context.Context, env tool.Env, in docArgs, p panel) error {
	if !in.Save || p.Title == "" || p.Content == "" {
		return nil
	}
	secrets := s.secrets.For(env.Caller().Org)
	mime := cmp.Or(map[string]string{"markdown": "text/markdown", "html": "text/html"}[p.Type], "text/plain")
	_, err := env.Call(ctx, "knowledge_ingest", map[string]any{"collection": in.Collection, "files": []map[string]string{
		{"fileName": secrets.Text(p.Title), "mimeType": mime + "; charset=utf-8", "content": secrets.Text(p.Content)},
	}})
	return err
}
