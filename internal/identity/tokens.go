package identity

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/tool"
)

const tokenTable = `CREATE TABLE tokens (
	digest     TEXT PRIMARY KEY,
	org        TEXT NOT NULL,
	name       TEXT NOT NULL,
	department TEXT NOT NULL,
	role       TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL,
	revoked_at BIGINT NOT NULL DEFAULT 0
)`

// A Token is what is known of a bearer credential. Its text is never stored.
type Token struct {
	// Name is the agent, or the person, that the token stands for.
	Name       string    `json:"name"`
	Org        string    `json:"org"`
	Department string    `json:"department,omitempty"`
	Role       tool.Role `json:"role"`
	Created    time.Time `json:"created_at"`
	Expires    time.Time `json:"expires_at,omitzero"`

	digest string
}

// Tokens makes, checks and revokes tokens.
type Tokens struct {
	db   *store.DB
	live *store.Cache[map[string]Token]
}

// OpenTokens returns the tokens kept in db.
func OpenTokens(ctx context.Context, db *store.DB) (*Tokens, error) {
	t := &Tokens{db: db}
	t.live = store.NewCache(db, func(ctx context.Context) (map[string]Token, error) {
		all, err := t.List(ctx, "")
		byDigest := make(map[string]Token, len(all))
		for _, token := range all {
			byDigest[token.digest] = token
		}
		return byDigest, err
	})
	return t, db.Migrate(ctx, "tokens", tokenTable)
}

// Create stores a token and returns its text.
func (t *Tokens) Create(ctx context.Context, token Token) (string, error) {
	err := errors.Join(CheckName("token", token.Name), CheckName("organization", token.Org))
	if err == nil && token.Department != "" {
		err = CheckName("department", token.Department)
	}
	if err != nil {
		return "", err
	}
	text := secret.TokenPrefix + rand.Text()
	return text, t.db.Change(ctx, func(tx *sql.Tx) error {
		now := time.Now().UnixMilli()
		var taken bool
		err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM tokens WHERE org = $1 AND name = $2
			AND revoked_at = 0 AND (expires_at = 0 OR expires_at > $3))`, token.Org, token.Name, now).Scan(&taken)
		if err != nil {
			return err
		}
		if taken {
			return tool.Errorf(tool.CodeConflict, "a token named %s exists", token.Name).
				WithHint("Choose another name, or first run: toolrail token revoke %s --org %s", token.Name, token.Org)
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM tokens WHERE expires_at BETWEEN 1 AND $1`, now); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO tokens (digest, org, name, department, role, created_at, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			digest(text), token.Org, token.Name, token.Department, token.Role, now, store.Time{T: &token.Expires})
		return err
	})
}

// Authenticate returns the caller that a token's text stands for.
func (t *Tokens) Authenticate(ctx context.Context, text string) (tool.Caller, error) {
	live, err := t.live.Get(ctx)
	if err != nil {
		return tool.Caller{}, fmt.Errorf("reading tokens: %w", err)
	}
	token, ok := live[digest(text)]
	if !ok || !token.Expires.IsZero() && time.Now().After(token.Expires) {
		return tool.Caller{}, unauthorized("Send a valid token as `Authorization: Bearer TOKEN`. Make one with: toolrail token create NAME")
	}
	return tool.Caller{Org: token.Org, Agent: token.Name, Department: token.Department, Role: token.Role, Remote: true}, nil
}

// unauthorized always has the same message, which clients match on. The hint says why.
func unauthorized(hint string, args ...any) error {
	return tool.Errorf(tool.CodeUnauthorized, "Unauthorized").WithHint(hint, args...)
}

// List returns the tokens that still work, in one organization or ("") in all.
func (t *Tokens) List(ctx context.Context, org string) ([]Token, error) {
	return store.All(ctx, t.db, func(rows *sql.Rows, k *Token) error {
		return rows.Scan(&k.digest, &k.Org, &k.Name, &k.Department, &k.Role, store.Time{T: &k.Created}, store.Time{T: &k.Expires})
	}, `SELECT digest, org, name, department, role, created_at, expires_at FROM tokens
		WHERE $1 IN ('', org) AND revoked_at = 0 AND (expires_at = 0 OR expires_at > $2)
		ORDER BY org, name`, org, time.Now().UnixMilli())
}

// Revoke ends a token, from the next call in every process.
func (t *Tokens) Revoke(ctx context.Context, org, name string) error {
	return t.db.Change(ctx, func(tx *sql.Tx) error {
		found, err := store.Changed(tx.ExecContext(ctx, `UPDATE tokens SET revoked_at = $1
			WHERE org = $2 AND name = $3 AND revoked_at = 0`, time.Now().UnixMilli(), org, name))
		if err == nil && !found {
			return tool.Errorf(tool.CodeNotFound, "there is no token named %q in the organization %s", name, org).WithHint("See: toolrail token list")
		}
		return err
	})
}

// Ever reports whether any token was ever made, revoked ones included.
func (t *Tokens) Ever(ctx context.Context) (made bool, err error) {
	err = t.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM tokens)`).Scan(&made)
	return made, err
}

// digest needs no salt or stretching: a token is 130 random bits.
func digest(token string) string {
	return text.Sum(token)
}
