package corpus

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"toolrail/internal/store"
)

// The index gives the ids of the entries that have some terms. It is FTS5 on SQLite,
// and on PostgreSQL an inverted index over arrays. There a term is cut to fit an index row.
const (
	sqliteIndex   = `CREATE VIRTUAL TABLE corpus_terms USING fts5 (terms, content='', contentless_delete=1, detail=none, tokenize="ascii tokenchars '_'")`
	postgresIndex = `CREATE TABLE corpus_terms (rowid BIGINT PRIMARY KEY, terms VARCHAR(400)[] COLLATE "C" NOT NULL);
CREATE INDEX corpus_found ON corpus_terms USING gin (terms) WITH (gin_pending_list_limit = 512)`

	postgresTerms = `string_to_array(%s, ' ')::VARCHAR(400)[]`
)

// A match asks for the entries that have a term of each of its lists.
type match [][]string

// anyOf lists some terms in each of some scopes.
func anyOf[T ~string](scopes []Tag, terms ...T) (list []string) {
	for _, scope := range scopes {
		for _, term := range terms {
			list = append(list, string(scope)+string(term)) // A term has only letters, digits and marks.
		}
	}
	return list
}

// matches returns a query for a match's ids, named rowid, and some arguments with the match's own after them.
func (c *Corpus) matches(m match, args ...any) (query string, _ []any) {
	all := make([]string, len(m))
	if !c.db.Postgres() {
		for i, list := range m {
			all[i] = `("` + strings.Join(list, `" OR "`) + `")`
		}
		return `SELECT rowid FROM corpus_terms($` + strconv.Itoa(len(args)+1) + `)`, append(args, strings.Join(all, " AND "))
	}
	for i, list := range m {
		args = append(args, strings.Join(list, " "))
		all[i] = fmt.Sprintf(`terms && `+postgresTerms, "$"+strconv.Itoa(len(args)))
	}
	// Adding 0 keeps the planner from walking every id to look for a rare term.
	return `SELECT rowid + 0 AS rowid FROM corpus_terms WHERE ` + strings.Join(all, " AND "), args
}

// newest returns a match's newest ids. They come as one text, which is far cheaper than as rows.
func (c *Corpus) newest(ctx context.Context, m match, limit int) (ids []int64, err error) {
	query, args := c.matches(m)
	var list sql.NullString // The limit is written out, since SQLite plans a statement again for a bound one.
	err = c.db.QueryRowContext(ctx, `SELECT string_agg(`+c.db.Either(`rowid`, `rowid::TEXT`)+`, ' ') FROM (`+query+` ORDER BY rowid DESC LIMIT `+strconv.Itoa(limit)+`) AS newest`, args...).Scan(&list)
	for digits := range strings.FieldsSeq(list.String) {
		id, _ := strconv.ParseInt(digits, 10, 64)
		ids = append(ids, id)
	}
	return ids, err
}

// insertSingly stores entries and their terms on SQLite.
func insertSingly(ctx context.Context, tx *sql.Tx, entries []Entry) error {
	insert, err := tx.PrepareContext(ctx, `INSERT INTO corpus (scope, source, at, heading, body, detail) VALUES ($1, $2, $3, $4, $5, $6)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	index, err := tx.PrepareContext(ctx, `INSERT INTO corpus_terms (rowid, terms) VALUES ($1, $2)`)
	if err != nil {
		return err
	}
	defer index.Close()
	for _, e := range entries { // The transaction watches ctx: a watcher for each row costs more than the row.
		added, err := insert.Exec(e.Scope, e.Source, e.At.UnixMilli(), e.Heading, e.Body, e.Detail)
		if err != nil {
			return err
		}
		id, _ := added.LastInsertId() // SQLite always has it.
		if _, err := index.Exec(id, e.terms); err != nil {
			return err
		}
	}
	return nil
}

// insertInRuns does so on PostgreSQL, where each statement is a round trip.
func insertInRuns(ctx context.Context, tx *sql.Tx, entries []Entry) error {
	for run := range slices.Chunk(entries, 64) {
		var tuples []string
		var args []any
		for _, e := range run {
			n := len(args)
			tuples = append(tuples, fmt.Sprintf(`(nextval('corpus_id_seq'), $%d, $%d, $%d::BIGINT, $%d, $%d, $%d, $%d)`, n+1, n+2, n+3, n+4, n+5, n+6, n+7))
			args = append(args, e.Scope, e.Source, e.At.UnixMilli(), e.Heading, e.Body, e.Detail, strings.TrimSpace(e.terms))
		}
		_, err := tx.ExecContext(ctx, `WITH given (id, scope, source, at, heading, body, detail, terms) AS (VALUES `+strings.Join(tuples, ", ")+`),
			stored AS (INSERT INTO corpus SELECT id, scope, source, at, heading, body, detail FROM given)
			INSERT INTO corpus_terms SELECT id, `+fmt.Sprintf(postgresTerms, `terms`)+` FROM given`, args...)
		if err != nil {
			return err
		}
	}
	return nil
}

// among returns a condition that a column's value is in the JSON list $1.
func (c *Corpus) among(column, kind string) string {
	return column + c.db.Either(` IN (SELECT value FROM json_each($1))`, ` = ANY (ARRAY (SELECT json_array_elements_text($1::TEXT::JSON))::`+kind+`[])`)
}

// Reindex is a [store.Reindexer]. It reads SQLite's index, since an entry's tags are kept nowhere else.
func Reindex(ctx context.Context, from, to *sql.Tx) error {
	_, err := from.ExecContext(ctx, `CREATE VIRTUAL TABLE temp.corpus_listed USING fts5vocab (main, corpus_terms, instance)`)
	if err == nil {
		_, err = to.ExecContext(ctx, `CREATE TEMP TABLE corpus_moved (rowid BIGINT, terms TEXT) ON COMMIT DROP`)
	}
	if err == nil {
		_, err = store.Copy(ctx, from, to, `SELECT doc, string_agg(term, ' ') FROM corpus_listed GROUP BY doc`, `corpus_moved`, nil)
	}
	if err == nil {
		_, err = to.ExecContext(ctx, `TRUNCATE corpus_terms; INSERT INTO corpus_terms SELECT rowid, `+fmt.Sprintf(postgresTerms, `terms`)+` FROM corpus_moved`)
	}
	return err
}
