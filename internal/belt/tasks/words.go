package tasks

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"toolrail/internal/store"
)

// A task is found by any part of its words, through an index of every three characters in a row.
// SQLite makes those itself. On PostgreSQL, which would need an extension to, they are made here.
const (
	sqliteWords   = `CREATE VIRTUAL TABLE task_words USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'trigram remove_diacritics 1')`
	postgresWords = `CREATE TABLE task_words (rowid BIGINT PRIMARY KEY, words TEXT NOT NULL, threes TEXT NOT NULL);
CREATE INDEX task_found ON task_words USING gin (string_to_array(threes, ' ')) WITH (gin_pending_list_limit = 512)`
)

// search returns the newest tasks that hold every word.
func (v view) search(query string, limit int) ([]*Task, error) {
	words := strings.Fields(query)
	if len(words) == 0 {
		return nil, missing("query")
	}
	for i := range words {
		words[i] = padded(words[i])
	}
	if v.db.Postgres() {
		text, threes := fold(strings.Join(words, " "))
		return v.where(`task_words JOIN tasks ON seq = rowid WHERE org = $1 AND string_to_array(threes, ' ') @> string_to_array($3, ' ')
			AND NOT EXISTS (SELECT 1 FROM unnest(string_to_array($2, ' ')) AS word WHERE strpos(words, word) = 0) ORDER BY seq + 0 DESC LIMIT $4`, text, threes, limit)
	}
	for i := range words {
		words[i] = `"` + strings.ReplaceAll(words[i], `"`, `""`) + `"`
	}
	return v.where(`task_words CROSS JOIN tasks ON seq = task_words.rowid WHERE +org = $1 AND task_words MATCH $2 ORDER BY task_words.rowid DESC LIMIT $3`,
		strings.Join(words, " "), limit)
}

func (c change) index(t *Task) error {
	if !c.db.Postgres() {
		return c.exec(`INSERT OR REPLACE INTO task_words (rowid, words) VALUES ($1, $2)`, t.seq, t.words())
	}
	text, threes := fold(t.words())
	return c.exec(`INSERT INTO task_words VALUES ($1, $2, $3) ON CONFLICT (rowid) DO UPDATE SET words = $2, threes = $3`, t.seq, text, threes)
}

// fold returns a text without case or accents, and the threes of its words.
func fold(text string) (folded, threes string) {
	folded = norm.NFC.String(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36F {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(text)))
	seen := map[string]bool{}
	for word := range strings.FieldsSeq(folded) {
		for letters := []rune(word); len(letters) >= 3; letters = letters[1:] {
			seen[string(letters[:3])] = true
		}
	}
	return folded, strings.Join(slices.Collect(maps.Keys(seen)), " ")
}

// Reindex is a [store.Reindexer].
func Reindex(ctx context.Context, from, to *sql.Tx) error {
	if _, err := to.ExecContext(ctx, `TRUNCATE task_words`); err != nil {
		return err
	}
	_, err := store.Copy(ctx, from, to, `SELECT seq, body FROM tasks`, `task_words`, func(row []any) ([]any, error) {
		var t Task
		err := store.JSON{V: &t}.Scan(row[1])
		text, threes := fold(t.words())
		return []any{row[0], text, threes}, err
	})
	return err
}

// padded makes a short word three characters long, which is the least that the index can find.
func padded(word string) string {
	return strings.Repeat("¦", max(3-utf8.RuneCountInString(word), 0)) + word
}

// words is what is indexed: the text, each short word, and each short run of a script that has no spaces.
func (t *Task) words() string {
	all := append([]string{t.Title, t.Description}, t.Tags...)
	for _, word := range strings.FieldsFunc(strings.Join(all, " "), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		letters := []rune(word)
		if len(letters) < 3 {
			all = append(all, padded(word))
		}
		for i, r := range letters {
			if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) {
				all = append(all, padded(string(r)), padded(string(letters[i:min(i+2, len(letters))])))
			}
		}
	}
	return strings.Join(all, "\n")
}
