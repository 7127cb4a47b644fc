package knowledge

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"toolrail/internal/corpus"
	"toolrail/internal/store"
	"toolrail/tool"
)

// Rights are stored, so their values are fixed.
const (
	mayRead  = 1
	mayWrite = 2
	mayOwn   = 4
	mayAll   = mayRead | mayWrite | mayOwn
)

const maxCollections = 200

// A collection is named CREATOR/NAME, so that no agent's choice of a name tells it of another's.
type collection struct {
	org, name string
	// rights are the caller's.
	rights int
}

func (c collection) scope() corpus.Tag { return corpus.TagOf("knowledge", c.org, c.name) }

func (c collection) creator() string { return c.name[:strings.LastIndex(c.name, "/")] }

func fullName(caller tool.Caller, name string) string {
	if name = cmp.Or(strings.TrimSpace(name), "default"); strings.Contains(name, "/") {
		return name
	}
	return caller.Agent + "/" + name
}

// collections returns those in which the caller has any right.
func collections(ctx context.Context, q store.Querier, caller tool.Caller) (all []collection, err error) {
	err = store.Each(ctx, q, func(rows *sql.Rows) error {
		c := collection{org: caller.Org}
		err := rows.Scan(&c.name, &c.rights)
		if last := len(all) - 1; last >= 0 && all[last].name == c.name {
			all[last].rights |= c.rights
		} else {
			all = append(all, c)
		}
		return err
	}, `SELECT collection, rights FROM knowledge_grants WHERE org = $1 AND agent IN ($2, '*') AND rights > 0 ORDER BY collection`, caller.Org, caller.Agent)
	return all, err
}

// open finds a collection. One in which the caller has no right at all is missing.
func open(ctx context.Context, q store.Querier, caller tool.Caller, name string, need int) (collection, error) {
	all, err := collections(ctx, q, caller)
	name = fullName(caller, name)
	i := slices.IndexFunc(all, func(c collection) bool { return c.name == name })
	switch {
	case err != nil:
		return collection{}, err
	case i < 0:
		return collection{}, tool.Errorf(tool.CodeNotFound, "there is no such collection").
			WithHint("knowledge_collections lists them. Another agent's is named AGENT/NAME.")
	case all[i].rights&need == 0:
		return collection{}, tool.Errorf(tool.CodeDenied, "you may not %s %s", map[int]string{mayRead: "read", mayWrite: "change", mayOwn: "manage"}[need], name).
			WithHint("Its owner can grant that.")
	}
	return all[i], nil
}

// writable opens a collection to write, and makes it if it is the caller's own.
func (b *belt) writable(ctx context.Context, caller tool.Caller, name string) (c collection, err error) {
	err = b.db.Tx(ctx, func(tx *sql.Tx) error {
		if c = (collection{org: caller.Org, name: fullName(caller, name)}); c.creator() == caller.Agent {
			made, err := store.Changed(tx.ExecContext(ctx, `INSERT INTO knowledge_collections VALUES ($1, $2) ON CONFLICT DO NOTHING`, c.org, c.name))
			if err != nil {
				return err
			}
			if made {
				if all, _ := collections(ctx, tx, caller); len(slices.DeleteFunc(all, func(o collection) bool { return o.creator() != caller.Agent })) >= maxCollections {
					return tool.Errorf(tool.CodeTooLarge, "you already have %d collections", maxCollections).WithHint("Delete some first.")
				}
				if err := grant(ctx, tx, c, caller.Agent, mayAll); err != nil {
					return err
				}
			}
		}
		c, err = open(ctx, tx, caller, name, mayWrite)
		return err
	})
	return c, err
}

func grant(ctx context.Context, tx *sql.Tx, c collection, agent string, rights int) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO knowledge_grants VALUES ($1, $2, $3, $4) ON CONFLICT (org, agent, collection) DO UPDATE SET rights = $4`, c.org, c.name, agent, rights)
	return err
}

type manageArgs struct {
	Action     string `json:"action,omitzero" enum:"list,show,grant,revoke,remove,delete" jsonschema:"remove takes out one source; delete, the whole collection"`
	Collection string `json:"collection,omitzero" max:"200"`
	Source     string `json:"source_name,omitzero" jsonschema:"As show gives it"`
	Agent      string `json:"agentId,omitzero" max:"200" jsonschema:"An agent of your organization, or * for all of them"`
	CanRead    *bool  `json:"canRead,omitzero"`
	CanWrite   bool   `json:"canWrite,omitzero"`
	IsOwner    bool   `json:"isOwner,omitzero"`
}

func planManage(_ context.Context, _ tool.Env, in manageArgs) (plan tool.Plan, err error) {
	switch in.Action {
	case "", "list", "show":
		plan.Kind, plan.Safety = tool.Read, tool.Safe
	case "delete":
		if plan.Kind = tool.Destructive; in.Collection == "" {
			err = tool.Errorf(tool.CodeInvalidArguments, "$.collection is required to delete")
		}
	case "grant", "revoke":
		if in.Agent == "" {
			err = tool.Errorf(tool.CodeInvalidArguments, "$.agentId is required to %s", in.Action)
		}
	}
	return plan, err
}

func (in manageArgs) rights() (rights int) {
	switch {
	case in.Action == "revoke":
		return 0
	case in.IsOwner:
		return mayAll
	case in.CanWrite:
		rights = mayWrite
	}
	if in.CanRead == nil || *in.CanRead {
		rights |= mayRead
	}
	return rights
}

func (b *belt) manage(ctx context.Context, env tool.Env, in manageArgs) (any, error) {
	switch in.Action {
	case "", "list":
		return b.list(ctx, env.Caller())
	case "show":
		return b.show(ctx, env.Caller(), in.Collection)
	}
	return nil, b.db.Tx(ctx, func(tx *sql.Tx) error {
		need := mayOwn
		if in.Action == "remove" {
			need = mayWrite
		}
		c, err := open(ctx, tx, env.Caller(), in.Collection, need)
		switch {
		case err != nil:
			return err
		case in.Action == "delete":
			return b.delete(ctx, tx, c)
		case in.Action == "remove":
			found, err := b.remove(ctx, tx, c, in.Source)
			if err == nil && !found {
				return tool.Errorf(tool.CodeNotFound, "%s has no such source", c.name).WithHint("The show action lists them.")
			}
			return err
		case in.Agent == c.creator():
			return tool.Errorf(tool.CodeConflict, "the agent that made a collection stays its owner")
		}
		return grant(ctx, tx, c, in.Agent, in.rights())
	})
}

func (b *belt) remove(ctx context.Context, tx *sql.Tx, c collection, source string) (bool, error) {
	if _, err := b.texts.Remove(ctx, tx, c.scope(), source); err != nil {
		return false, err
	}
	return store.Changed(tx.ExecContext(ctx, `DELETE FROM knowledge_sources WHERE org = $1 AND collection = $2 AND source = $3`, c.org, c.name, source))
}

func (b *belt) delete(ctx context.Context, tx *sql.Tx, c collection) error {
	sources, err := c.sources(ctx, tx)
	for i := 0; i < len(sources) && err == nil; i++ {
		_, err = b.texts.Remove(ctx, tx, c.scope(), sources[i])
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM knowledge_collections WHERE org = $1 AND name = $2`, c.org, c.name)
	}
	return err
}

func (c collection) sources(ctx context.Context, q store.Querier) ([]string, error) {
	return store.Column[string](ctx, q, `SELECT source FROM knowledge_sources WHERE org = $1 AND collection = $2 ORDER BY source`, c.org, c.name)
}

func describe(key, name string, rights int) map[string]any {
	return map[string]any{key: name, "canRead": rights&mayRead != 0, "canWrite": rights&mayWrite != 0, "isOwner": rights&mayOwn != 0}
}

func (b *belt) list(ctx context.Context, caller tool.Caller) (any, error) {
	all, err := collections(ctx, b.db, caller)
	listed := make([]map[string]any, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		var sources, chunks int
		err = b.db.QueryRowContext(ctx, `SELECT COUNT(*), COALESCE(SUM(chunks), 0) FROM knowledge_sources WHERE org = $1 AND collection = $2`, caller.Org, all[i].name).Scan(&sources, &chunks)
		listed[i] = describe("collection", all[i].name, all[i].rights)
		listed[i]["sources"], listed[i]["chunks"] = sources, chunks
	}
	return map[string]any{"collections": listed}, err
}

func (b *belt) show(ctx context.Context, caller tool.Caller, name string) (any, error) {
	c, err := open(ctx, b.db, caller, name, mayRead)
	if err != nil {
		return nil, err
	}
	out := describe("collection", c.name, c.rights)
	if out["sources"], err = c.sources(ctx, b.db); err != nil || c.rights&mayOwn == 0 {
		return out, err
	}
	out["grants"], err = store.All(ctx, b.db, func(rows *sql.Rows, g *map[string]any) error {
		var agent string
		var rights int
		err := rows.Scan(&agent, &rights)
		*g = describe("agentId", agent, rights)
		return err
	}, `SELECT agent, rights FROM knowledge_grants WHERE org = $1 AND collection = $2 AND rights > 0 ORDER BY agent`, c.org, c.name)
	return out, err
}
