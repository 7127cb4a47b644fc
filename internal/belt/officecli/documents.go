// Package officecli is the unlisted tools behind the Office CLI gateway, which
// runs the officecli program in the caller's sandbox.
package officecli

import (
	"context"
	"database/sql"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/document"
	"toolrail/internal/store"
	"toolrail/tool"
)

const table = `CREATE TABLE officecli_documents (
	id TEXT PRIMARY KEY, org TEXT NOT NULL, agent TEXT NOT NULL, name TEXT NOT NULL, used_at BIGINT NOT NULL, port INTEGER NOT NULL)`

const (
	folder = ".officecli"
	idle   = 24 * time.Hour
	// maxDocuments bounds one agent's.
	maxDocuments = 1000
)

type belt struct{ db *store.DB }

func define[In, Out any](name string, kind tool.Kind, description string, run func(context.Context, tool.Env, In) (Out, error)) tool.Tool {
	def := tool.Def{Name: "officecli." + name, SameAs: "office", Kind: kind, Description: description, Listing: tool.Unlisted, Timeout: 6 * time.Minute}
	return tool.NewPlanned(def, func(context.Context, tool.Env, In) (tool.Plan, error) { return tool.Plan{}, nil }, run) // Its path is no file's.
}

// Tools returns the family.
func Tools(ctx context.Context, db *store.DB) ([]tool.Tool, error) {
	b := &belt{db}
	return []tool.Tool{
		define("upload", tool.Write, "Keep a document for officecli.", b.upload),
		define("artifact", tool.Read, "Get a document, or a file that officecli made of it.", b.artifact),
		define("exec", tool.Exec, "Run an officecli command.", b.exec),
		define("capabilities", tool.Read, "Say whether officecli is installed.", capabilities),
		define("watch", tool.Exec, "Start a live preview of a document.", b.watch),
		define("unwatch", tool.Exec, "End a live preview.", b.unwatch),
		define("preview", tool.Read, "Say where a live preview is.", b.preview),
	}, db.Migrate(ctx, "officecli", table)
}

// A doc is a folder of the workspace, with the document and its artifacts.
type doc struct {
	id, name string
	port     int
}

func (d doc) file(name string) string { return path.Join(folder, d.id, name) }

type byID struct {
	ID string `json:"doc_id"`
}

func (b *belt) find(ctx context.Context, c tool.Caller, id string) (d doc, err error) {
	err = b.db.Tx(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `UPDATE officecli_documents SET used_at = $4 WHERE id = $1 AND org = $2 AND agent = $3 AND used_at > $5 RETURNING id, name, port`,
			id, c.Org, c.Agent, time.Now().UnixMilli(), time.Now().Add(-idle).UnixMilli()).Scan(&d.id, &d.name, &d.port)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return d, tool.Errorf(tool.CodeNotFound, "there is no such document").WithHint("One expires after a day unused. Upload it again.")
	}
	return d, err
}

// add makes a document's folder, and clears away the caller's expired ones.
func (b *belt) add(ctx context.Context, env tool.Env, name string) (doc, error) {
	c, d := env.Caller(), doc{id: "ocd_" + text.ID(16), name: name}
	if strings.ContainsAny(name, `/\`) || !slices.Contains([]string{".docx", ".xlsx", ".pptx"}, strings.ToLower(path.Ext(name))) {
		return d, tool.Errorf(tool.CodeInvalidArguments, "the file's name must end in .docx, .xlsx or .pptx, and have no folder")
	}
	var expired []string
	err := b.db.Tx(ctx, func(tx *sql.Tx) (err error) {
		expired, err = store.Column[string](ctx, tx, `DELETE FROM officecli_documents WHERE org = $1 AND agent = $2 AND used_at < $3 RETURNING id`, c.Org, c.Agent, time.Now().Add(-idle).UnixMilli())
		if err != nil {
			return err
		}
		added, err := store.Changed(tx.ExecContext(ctx, `INSERT INTO officecli_documents SELECT $1, $2, $3, $4, $5, 0
			WHERE (SELECT COUNT(*) FROM officecli_documents WHERE org = $2 AND agent = $3) < $6`, d.id, c.Org, c.Agent, name, time.Now().UnixMilli(), maxDocuments))
		if err == nil && !added {
			return tool.Errorf(tool.CodeTooLarge, "you have %d documents already", maxDocuments).WithHint("One expires after a day unused.")
		}
		return err
	})
	if err != nil {
		return d, err
	}
	for _, id := range expired {
		_ = env.Files().Walk(ctx, path.Join(folder, id), tool.WalkOptions{Ignored: true}, func(e tool.Entry) error { // It may be gone already.
			if e.Type().IsRegular() {
				return put(ctx, env, e.Path(), nil)
			}
			return nil
		})
	}
	return d, put(ctx, env, d.file(".gitignore"), []byte("*\n"))
}

func put(ctx context.Context, env tool.Env, name string, content []byte) error {
	return env.Files().Update(ctx, name, func([]byte) ([]byte, error) { return content, nil })
}

type uploadArgs struct {
	Name    string `json:"filename" max:"200"`
	Content []byte `json:"content" min:"1"`
}

func (b *belt) upload(ctx context.Context, env tool.Env, in uploadArgs) (any, error) {
	d, err := b.add(ctx, env, in.Name)
	if err != nil {
		return nil, err
	}
	return map[string]any{"ok": true, "doc_id": d.id, "size": len(in.Content), "format": strings.ToLower(path.Ext(d.name))[1:]}, put(ctx, env, d.file(d.name), in.Content)
}

type artifactArgs struct {
	byID
	Name string `json:"name"`
}

func (b *belt) artifact(ctx context.Context, env tool.Env, in artifactArgs) (*tool.Result, error) {
	d, err := b.find(ctx, env.Caller(), in.ID)
	if err != nil {
		return nil, err
	}
	source, err := document.Load(env.Files(), d.file(path.Base(path.Clean("/"+strings.ReplaceAll(in.Name, `\`, "/")))))
	if err != nil {
		return nil, err
	}
	return &tool.Result{Media: []tool.Media{{MIME: "application/octet-stream", Data: source.Content}}}, nil
}
