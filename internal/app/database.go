package app

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"toolrail/internal/belt/tasks"
	"toolrail/internal/conf"
	"toolrail/internal/corpus"
	"toolrail/internal/identity"
	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/tool"
)

func (a *App) openDatabase(ctx context.Context, opts Options) (err error) {
	home, err := StateDir(opts.Home)
	if err != nil {
		return err
	}
	if a.secrets = (&secret.Redactor{Shared: identity.DefaultOrg}); !opts.onSQLite {
		if a.server, err = a.Config.DatabaseServer(a.File, a.secrets); err != nil {
			return a.File.Explain(err)
		}
	}
	if a.DB, err = store.OpenOn(ctx, home, a.server); err != nil {
		return err
	}
	a.onClose(a.DB.Close)
	if a.server.URL != "" && a.DB.New() && !opts.moving && hasSQLite(home) {
		a.Log.Warn("starting afresh on PostgreSQL; to bring the SQLite state along, run `toolrail database move` before anything else")
	}
	return nil
}

func hasSQLite(home string) bool {
	_, err := os.Stat(filepath.Join(home, store.File))
	return err == nil
}

// DatabaseServer returns the PostgreSQL that the configuration names, if any, and has its credentials redacted.
func (c Config) DatabaseServer(file *conf.File, secrets *secret.Redactor) (server store.Server, err error) {
	if c.Database == "" {
		return server, nil
	}
	x := secret.Expander{Vault: secret.Unopened(secrets), Org: identity.DefaultOrg, Dir: file.Dir()}
	if server.URL, err = x.Expand(context.Background(), "dsn", c.Database); err != nil {
		return server, conf.Errorf("database", "%v", err)
	}
	if server.Key, err = x.Expand(context.Background(), "key", c.Cluster.Key); err != nil {
		return server, conf.Errorf("cluster.key", "%v", err)
	}
	server.URL, server.Key = strings.TrimSpace(server.URL), strings.TrimSpace(server.Key) // A variable filled from a file ends in a newline.
	if server.URL == "" {
		return server, conf.Errorf("database", "%s is empty", c.Database)
	}
	if !strings.HasPrefix(server.URL, "postgres://") && !strings.HasPrefix(server.URL, "postgresql://") {
		return server, conf.Errorf("database", "must be a URL that starts with postgres://; leave it out for SQLite")
	}
	if c.Cluster.Key != "" && len(server.Key) < 32 {
		return server, conf.Errorf("cluster.key", "must hold at least 32 random characters, as from: openssl rand -hex 32")
	}
	if u, err := url.Parse(server.URL); err == nil && strings.Contains(u.User.String(), ":") {
		secrets.Add(u.User.String() + "@") // Not the password alone, which is too often a word.
	}
	return server, nil
}

// Moved is what came of [Move].
type Moved struct {
	Rows, Records int64
	// From is the SQLite file, which is left as it was.
	From string
}

// Move copies the SQLite state to the configuration's PostgreSQL, which must be unused, and verifies the audit there.
func Move(ctx context.Context, opts Options) (moved Moved, err error) {
	within := func(opts Options, do func(*App) error) error {
		a, err := Open(ctx, opts)
		if err != nil {
			return err
		}
		return errors.Join(do(a), a.Close())
	}
	var home string
	var server store.Server
	opts.moving = true
	err = within(opts, func(a *App) error {
		home, server = a.DB.Dir(), a.server
		end, err := a.Gate.Audit.Checkpoint(ctx)
		serving, countErr := a.replicas.Count(ctx)
		switch {
		case server.URL == "":
			return tool.Errorf(tool.CodeInvalidArguments, "the configuration names no database to move to").WithHint("Add to %s: database: postgres://USER:PASSWORD@HOST/NAME", a.File.Path)
		case !hasSQLite(home):
			return tool.Errorf(tool.CodeNotFound, "there is no SQLite state in %s", home).WithHint("Set TOOLRAIL_HOME to the state directory.")
		case err == nil && end.Block > 0: // Whatever is stored, a call stored it.
			return tool.Errorf(tool.CodeConflict, "that database has been used, and would be overwritten").WithHint("Name an empty one, or another schema with ?search_path=NAME.")
		case serving > 0: // They would go on signing and encrypting with keys that the move replaces.
			return tool.Errorf(tool.CodeConflict, "a replica is serving that database").WithHint("Stop every replica, wait 5 s, and start them after the move.")
		}
		return errors.Join(err, countErr)
	})
	if err == nil { // This migrates it, and takes in the journals.
		source := opts
		source.onSQLite = true
		err = within(source, func(a *App) error { return a.Gate.Audit.Sweep(ctx) })
	}
	if err == nil {
		moved.From = filepath.Join(home, store.File)
		moved.Rows, err = store.Move(ctx, home, server, corpus.Reindex, tasks.Reindex)
	}
	if err != nil {
		return moved, err
	}
	err = within(opts, func(a *App) error {
		report, err := a.Gate.Audit.Verify(ctx)
		moved.Records = report.Records
		return err
	})
	return moved, err
}
