package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"toolrail/tool"
)

const (
	keySize   = 32
	keySuffix = ".key"
	// ClusterKeyFile holds, in the state directory, the cluster key of a process that was given none.
	ClusterKeyFile = "cluster-key.txt"
)

// fileKey returns the key in a file of the state directory, which it makes on first use.
func fileKey(dir, name string) ([]byte, error) {
	path := filepath.Join(dir, name+keySuffix)
	key, err := readOrCreate(path, newKey)
	if err != nil {
		return nil, fmt.Errorf("reading the %s key: %w", name, err)
	}
	if len(key) != keySize {
		return nil, fmt.Errorf("%s is damaged: it holds %d bytes, not %d; restore it from a backup", path, len(key), keySize)
	}
	return key, nil
}

func newKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

// readOrCreate links a finished file into place, so that of several processes
// one wins and none reads half a key.
func readOrCreate(path string, create func() []byte) ([]byte, error) {
	if content, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "key-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(create())
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// Cipher returns the cipher for one purpose that some key material gives.
func Cipher(material []byte, purpose string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, material, nil, purpose, keySize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// clusterCipher wraps the keys that PostgreSQL holds, since replicas share no file.
func clusterCipher(dir, key string) (cipher.AEAD, error) {
	if key == "" {
		made, err := readOrCreate(filepath.Join(dir, ClusterKeyFile), func() []byte { return []byte(rand.Text() + rand.Text() + "\n") })
		if key = strings.TrimSpace(string(made)); err != nil {
			return nil, fmt.Errorf("reading the cluster key: %w", err)
		}
	}
	if len(key) < keySize {
		return nil, fmt.Errorf("the cluster key must hold at least %d random characters", keySize)
	}
	return Cipher([]byte(key), "toolrail keys")
}

func (p *postgres) key(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := Patiently(ctx)
	defer cancel()
	var sealed []byte
	err := p.db.QueryRowContext(ctx, `SELECT sealed FROM keys WHERE name = $1`, name).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) { // If a rival was first, its key is returned.
		err = p.db.QueryRowContext(ctx, `INSERT INTO keys VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING sealed`,
			name, p.wrap.Seal(nil, nil, newKey(), []byte(name))).Scan(&sealed)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s key: %w", name, err)
	}
	key, err := p.wrap.Open(nil, nil, sealed, []byte(name))
	if err != nil {
		return nil, tool.Errorf(tool.CodeUnavailable, "this database was set up with another cluster key").
			WithHint("Give every process the same cluster.key. If the first had none, its key is the text of %s in its state directory.", ClusterKeyFile)
	}
	return key, nil
}
