// Package corpus keeps texts and finds them by their words and their meaning.
// Memories and the passages of knowledge are both kept here.
package corpus

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base32"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"toolrail/internal/embedding"
	"toolrail/internal/registry/search"
	"toolrail/internal/store"
	"toolrail/tool"
)

const tables = `CREATE TABLE corpus (
	id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, source TEXT NOT NULL,
	at BIGINT NOT NULL, heading TEXT NOT NULL, body TEXT NOT NULL, detail TEXT NOT NULL);
CREATE INDEX corpus_source ON corpus (scope, source);
CREATE INDEX corpus_time ON corpus (scope, at);
CREATE TABLE corpus_sizes (scope TEXT PRIMARY KEY, entries BIGINT NOT NULL, bytes BIGINT NOT NULL);
CREATE TABLE corpus_vectors (id INTEGER PRIMARY KEY REFERENCES corpus ON DELETE CASCADE, model TEXT NOT NULL, vector BYTEA NOT NULL);
`

// maxScope bounds the text of one scope.
const maxScope = 1 << 30

// A Corpus is safe for concurrent use, in any number of processes.
type Corpus struct {
	db         *store.DB
	embeddings *embedding.Client
	model      string
}

// Open returns the corpus. Without embeddings, texts are found by their words alone.
func Open(ctx context.Context, db *store.DB, embeddings *embedding.Client, model string) (*Corpus, error) {
	return &Corpus{db, embeddings, model}, db.Migrate(ctx, "corpus", tables+db.Either(sqliteIndex, postgresIndex))
}

// A Tag marks entries, so that a search can be confined to them before anything is ranked.
type Tag string

// TagOf returns the tag that stands for some names. No word of a text can pass for it.
func TagOf(names ...string) Tag {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	return Tag("_" + strings.ToLower(base32.StdEncoding.EncodeToString(digest[:10])))
}

// An Entry is one text.
type Entry struct {
	// Scope is the owner, and Source names the entries in it that come and go together.
	Scope  Tag
	Source string
	// Audience, if set, is a second scope in which the entry is found.
	Audience Tag
	At       time.Time
	// Heading is searched along with Body. Detail is the owner's to use.
	Heading, Body, Detail string

	id    int64
	terms string
}

// An Indexer works out what entries are found by. It is for one goroutine.
type Indexer struct {
	splitter search.Splitter
	seen     map[string]bool
}

// terms adds each Han character to the splitter's pairs, since one can be a word.
func (x *Indexer) terms(text string, each func(string)) {
	x.splitter.Terms(text, each)
	for i, r := range text {
		if r >= 0x3400 && unicode.Is(unicode.Han, r) {
			each(text[i : i+utf8.RuneLen(r)])
		}
	}
}

// Index readies an entry for [Corpus.Add]. Each term is joined to the scope,
// so that a search reads nothing of any other scope.
func (x *Indexer) Index(e Entry, tags ...Tag) Entry {
	if clear(x.seen); x.seen == nil {
		x.seen = map[string]bool{}
	}
	var terms strings.Builder
	scopes := []Tag{e.Scope}
	if e.Audience != "" && e.Audience != e.Scope {
		scopes = append(scopes, e.Audience)
	}
	add := func(term string) {
		if !x.seen[term] {
			x.seen[term] = true
			for _, scope := range scopes {
				terms.WriteString(string(scope))
				terms.WriteString(term)
				terms.WriteByte(' ')
			}
		}
	}
	add("") // The scope alone finds all of its entries.
	for _, tag := range tags {
		add(string(tag))
	}
	x.terms(e.Heading, add)
	x.terms(e.Body, add)
	e.terms = terms.String()
	return e
}

// Add stores indexed entries of one scope.
func (c *Corpus) Add(ctx context.Context, tx *sql.Tx, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	insert := insertSingly
	if c.db.Postgres() {
		insert = insertInRuns
	}
	err := insert(ctx, tx, entries)
	if err != nil {
		return err
	}
	size := 0
	for _, e := range entries {
		size += len(e.Body) + len(e.Detail)
	}
	err = tx.QueryRowContext(ctx, `INSERT INTO corpus_sizes VALUES ($1, $2, $3) ON CONFLICT (scope)
		DO UPDATE SET entries = corpus_sizes.entries + $2, bytes = corpus_sizes.bytes + $3 RETURNING bytes`, entries[0].Scope, len(entries), size).Scan(&size)
	if err == nil && size > maxScope {
		return tool.Errorf(tool.CodeTooLarge, "that would make more than %d GiB of text in one place", maxScope>>30).WithHint("Remove some first.")
	}
	return err
}

// Remove deletes the entries of a source, and reports whether it had any.
func (c *Corpus) Remove(ctx context.Context, tx *sql.Tx, scope Tag, source string) (bool, error) {
	const theirs = ` FROM corpus WHERE scope = $1 AND source = $2`
	var count, size int64
	err := tx.QueryRowContext(ctx, `SELECT COUNT(*), COALESCE(SUM(octet_length(body) + octet_length(detail)), 0)`+theirs, scope, source).Scan(&count, &size)
	if err != nil || count == 0 {
		return false, err
	}
	for _, statement := range []string{`DELETE FROM corpus_terms WHERE rowid IN (SELECT id` + theirs + `)`, `DELETE` + theirs} {
		if _, err := tx.ExecContext(ctx, statement, scope, source); err != nil {
			return false, err
		}
	}
	_, err = tx.ExecContext(ctx, `UPDATE corpus_sizes SET entries = entries - $2, bytes = bytes - $3 WHERE scope = $1`, scope, count, size)
	return true, err
}

// Source returns the entries of a source.
func Source(ctx context.Context, q store.Querier, scope Tag, source string) ([]Entry, error) {
	return load(ctx, q, `scope = $1 AND source = $2 ORDER BY id`, scope, source)
}

// Latest returns the newest entries of a scope from a time on, that have some
// word of the query's text if it has any, and pass its filter.
func (c *Corpus) Latest(ctx context.Context, q Query, since time.Time) ([]Entry, error) {
	m := q.match("")
	if terms := new(Indexer).distinct(q.Text); len(terms) > 0 {
		m = append(m, anyOf(q.Scopes, terms...))
	}
	if len(m) == 1 && len(q.Scopes) == 1 { // Nothing is asked of the words, so the index of times has the answer.
		return load(ctx, c.db, `scope = $1 AND at >= $2 ORDER BY at DESC, id DESC LIMIT $3`, q.Scopes[0], since.UnixMilli(), q.Limit)
	}
	matching, args := c.matches(m, since.UnixMilli(), q.Limit)
	return load(ctx, c.db, `id IN (SELECT id FROM corpus WHERE id IN (`+matching+`) AND at >= $1
		ORDER BY at DESC, id DESC LIMIT $2) ORDER BY at DESC, id DESC`, args...)
}

func load(ctx context.Context, q store.Querier, where string, args ...any) ([]Entry, error) {
	return store.All(ctx, q, func(rows *sql.Rows, e *Entry) error {
		return rows.Scan(&e.id, &e.Scope, &e.Source, store.Time{T: &e.At}, &e.Heading, &e.Body, &e.Detail)
	}, `SELECT id, scope, source, at, heading, body, detail FROM corpus WHERE `+where, args...)
}
