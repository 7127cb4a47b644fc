package approval

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/store"
	"toolrail/tool"
)

// A Grant is a standing answer to one ask.
type Grant struct {
	ID string `json:"id"`
	Scope
	By      string    `json:"granted_by"`
	Created time.Time `json:"created_at"`
	Expires time.Time `json:"expires_at"`
}

// Scope is exactly what a grant covers.
type Scope struct {
	Org        string `json:"org"`
	Agent      string `json:"agent"`
	Workspace  string `json:"workspace"`
	Tool       string `json:"tool"`
	Definition string `json:"definition"`
	Effect     string `json:"effect"`
	// Rule is the one that asked, so that "always" to one rule's question does
	// not answer another's. It is the rule's text, which outlasts a reordering.
	Rule string `json:"rule"`
}

func scopeOf(c *Call, ask Ask) Scope {
	return Scope{c.Caller.Org, c.Caller.Agent, c.Caller.Workspace, c.Tool, c.Definition, ask.Effect.String(), cmp.Or(ask.Text, ask.Rule)}
}

// Granted reports whether a grant answers an ask.
func (s *Store) Granted(ctx context.Context, c *Call, ask Ask) (bool, error) {
	if ask.EveryTime {
		return false, nil
	}
	grants, err := s.grants.Get(ctx)
	return time.Now().Before(grants[scopeOf(c, ask)].Expires), err
}

// grant stores a grant for each of an approved request's asks. The grants then
// answer the repeat, so the request itself is left with nothing to spend.
func (s *Store) grant(ctx context.Context, tx *sql.Tx, r *Request) error {
	if _, err := tx.ExecContext(ctx, `DELETE FROM grants WHERE expires_at < $1`, r.At.UnixMilli()); err != nil {
		return err
	}
	for _, ask := range r.Asks {
		if ask.EveryTime {
			return tool.Errorf(tool.CodeInvalidArguments, "this call needs approval every time: %s", ask.Reason).
				WithHint("Approve it once, without --always.")
		}
		c := scopeOf(&r.Call, ask)
		_, err := tx.ExecContext(ctx, `INSERT INTO grants VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
			"grt_"+text.ID(12), c.Org, c.Agent, c.Workspace, c.Tool, c.Definition, c.Effect, c.Rule,
			r.By, r.At.UnixMilli(), r.At.Add(s.grantTTL).UnixMilli())
		if err != nil {
			return err
		}
	}
	r.Status = Granted
	return nil
}

// Grants returns the live grants of one organization, or ("") of all.
func (s *Store) Grants(ctx context.Context, org string) ([]Grant, error) {
	return store.All(ctx, s.db, func(rows *sql.Rows, g *Grant) error {
		return rows.Scan(&g.ID, &g.Org, &g.Agent, &g.Workspace, &g.Tool, &g.Definition, &g.Effect, &g.Rule,
			&g.By, store.Time{T: &g.Created}, store.Time{T: &g.Expires})
	}, `SELECT id, org, agent, workspace, tool, definition, effect, rule, granted_by, created_at, expires_at
		FROM grants WHERE $1 IN ('', org) AND expires_at > $2 ORDER BY created_at`, org, time.Now().UnixMilli())
}

func (s *Store) loadGrants(ctx context.Context) (map[Scope]Grant, error) {
	all, err := s.Grants(ctx, "")
	byScope := make(map[Scope]Grant, len(all))
	for _, g := range all {
		byScope[g.Scope] = g
	}
	return byScope, err
}

// Revoke ends a grant of one organization, or ("") of any, with any twins it has.
func (s *Store) Revoke(ctx context.Context, org, id string) error {
	const scope = `org, agent, workspace, tool, definition, effect, rule`
	return s.db.Change(ctx, func(tx *sql.Tx) error {
		found, err := store.Changed(tx.ExecContext(ctx, `DELETE FROM grants WHERE (`+scope+`) IN
			(SELECT `+scope+` FROM grants WHERE id = $1 AND $2 IN ('', org))`, id, org))
		if err == nil && !found {
			return tool.Errorf(tool.CodeNotFound, "there is no grant %q", id).WithHint("See: toolrail grants")
		}
		return err
	})
}
