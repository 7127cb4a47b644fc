package secret

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"time"

	"toolrail/internal/store"
	"toolrail/tool"
)

const table = `CREATE TABLE secrets (
	org        TEXT NOT NULL,
	name       TEXT NOT NULL,
	sealed     BYTEA NOT NULL,
	updated_at BIGINT NOT NULL,
	PRIMARY KEY (org, name)
)`

// KeyVariable may hold the vault's key, so that it is not on the same disk as the vault.
const KeyVariable = "TOOLRAIL_SECRET_KEY"

const maxSecret = 64 << 10

// A Vault keeps each organization's secrets encrypted in the database.
type Vault struct {
	db       *store.DB
	redactor *Redactor
	cipher   func() (cipher.AEAD, error)
	told     map[string]string // By label, each secret as it was sealed when learn last read it.
}

// OpenVault returns the secrets kept in db, and makes them known to the redactor.
func OpenVault(ctx context.Context, db *store.DB, redactor *Redactor) (*Vault, error) {
	v := &Vault{db: db, redactor: redactor, told: map[string]string{}}
	v.cipher = sync.OnceValues(v.newCipher)
	if err := db.Migrate(ctx, "secret", table); err != nil {
		return nil, err
	}
	if db.Postgres() { // There the key takes a query. If that failed later, secrets would go unredacted for good.
		if _, err := v.cipher(); err != nil {
			return nil, err
		}
	}
	learnt := store.NewCache(db, v.learn)
	redactor.catchUp = func() { _, _ = learnt.Get(ctx) } // If that fails, the next call tries again.
	_, err := learnt.Get(ctx)
	return v, err
}

// Unopened returns a vault for the settings that say where the real one is. It holds nothing.
func Unopened(redactor *Redactor) *Vault { return &Vault{redactor: redactor} }

// learn tells the redactor of the secrets that it has not been told of.
func (v *Vault) learn(ctx context.Context) (struct{}, error) {
	return struct{}{}, store.Each(ctx, v.db, func(rows *sql.Rows) error {
		var org, name string
		var sealed []byte
		if err := rows.Scan(&org, &name, &sealed); err != nil || v.told[label(org, name)] == string(sealed) {
			return err
		}
		value, _ := v.Unseal(label(org, name), sealed) // One that cannot be opened is reported where it is used.
		v.redactor.view(org).Add(string(value))
		v.told[label(org, name)] = string(sealed)
		return nil
	}, `SELECT org, name, sealed FROM secrets`)
}

func (v *Vault) newCipher() (cipher.AEAD, error) {
	material, err := []byte(os.Getenv(KeyVariable)), error(nil)
	if len(material) == 0 {
		material, err = v.db.Key("secret")
	} else if len(material) < 32 {
		err = fmt.Errorf("%s must hold at least 32 random characters", KeyVariable)
	}
	if err != nil {
		return nil, err
	}
	v.redactor.Add(os.Getenv(KeyVariable))
	return store.Cipher(material, "toolrail vault")
}

// Seal encrypts a value for a feature that stores it itself. It opens only under the same label.
func (v *Vault) Seal(label string, value []byte) ([]byte, error) {
	c, err := v.cipher()
	if err != nil {
		return nil, err
	}
	return c.Seal(nil, nil, value, []byte(label)), nil
}

// Unseal reverses [Vault.Seal].
func (v *Vault) Unseal(label string, sealed []byte) ([]byte, error) {
	c, err := v.cipher()
	if err != nil {
		return nil, err
	}
	value, err := c.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, tool.Errorf(tool.CodeUnavailable, "%s was stored under another key", label).
			WithHint("Restore secret.key or %s, or store it again.", KeyVariable)
	}
	return value, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func label(org, name string) string { return "secret " + org + "/" + name }

// Set stores a secret, replacing any of its name.
func (v *Vault) Set(ctx context.Context, org, name, value string) error {
	if len(name) > 128 || !validName.MatchString(name) {
		return tool.Errorf(tool.CodeInvalidArguments, "%q is not a valid secret name", name).WithHint("Use up to 128 letters, digits and . _ -.")
	}
	if value == "" || len(value) > maxSecret {
		return tool.Errorf(tool.CodeInvalidArguments, "a secret must hold from 1 byte to %d KiB", maxSecret>>10)
	}
	sealed, err := v.Seal(label(org, name), []byte(value))
	if err != nil {
		return err
	}
	v.redactor.view(org).Add(value)
	return v.db.Change(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO secrets VALUES ($1, $2, $3, $4) ON CONFLICT (org, name)
			DO UPDATE SET sealed = excluded.sealed, updated_at = excluded.updated_at`, org, name, sealed, time.Now().UnixMilli())
		return err
	})
}

// Get returns a secret, which from then on is redacted.
func (v *Vault) Get(ctx context.Context, org, name string) (string, error) {
	if v.db == nil {
		return "", errors.New("secrets are kept in the database, so this setting cannot be one; use ${env:NAME} or ${file:PATH}")
	}
	found, err := store.Column[[]byte](ctx, v.db, `SELECT sealed FROM secrets WHERE org = $1 AND name = $2`, org, name)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", missing(name)
	}
	value, err := v.Unseal(label(org, name), found[0])
	v.redactor.view(org).Add(string(value))
	return string(value), err
}

func missing(name string) error {
	return tool.Errorf(tool.CodeNotFound, "there is no secret named %q", name).WithHint("Store it with: toolrail secret set %s", name)
}

// Info is what can be shown of a secret.
type Info struct {
	Org     string    `json:"org"`
	Name    string    `json:"name"`
	Updated time.Time `json:"updated_at"`
}

// List describes the secrets of one organization, or ("") of all.
func (v *Vault) List(ctx context.Context, org string) ([]Info, error) {
	return store.All(ctx, v.db, func(rows *sql.Rows, s *Info) error { return rows.Scan(&s.Org, &s.Name, store.Time{T: &s.Updated}) },
		`SELECT org, name, updated_at FROM secrets WHERE $1 IN ('', org) ORDER BY org, name`, org)
}

// Remove deletes a secret.
func (v *Vault) Remove(ctx context.Context, org, name string) error {
	return v.db.Change(ctx, func(tx *sql.Tx) error {
		found, err := store.Changed(tx.ExecContext(ctx, `DELETE FROM secrets WHERE org = $1 AND name = $2`, org, name))
		if err == nil && !found {
			return missing(name)
		}
		return err
	})
}
