package corpus_test

import (
	"database/sql"
	"fmt"
	"testing"

	"toolrail/internal/corpus"
	"toolrail/internal/store"
	"toolrail/internal/testkit"
)

func TestEntriesKeepTheirOrderAndTheirWords(t *testing.T) {
	db, err := store.Open(t.Context(), t.TempDir())
	testkit.Check(t, err)
	defer db.Close()
	texts, err := corpus.Open(t.Context(), db, nil, "")
	testkit.Check(t, err)
	scope, entries := corpus.TagOf("mine"), make([]corpus.Entry, 129)
	for i := range entries {
		entries[i] = new(corpus.Indexer).Index(corpus.Entry{Scope: scope, Source: "s", Body: fmt.Sprintf("%d \x00", 1000+i)})
	}
	testkit.Check(t, db.Tx(t.Context(), func(tx *sql.Tx) error { return texts.Add(t.Context(), tx, entries...) }))
	stored, err := corpus.Source(t.Context(), db, scope, "s")
	if testkit.Check(t, err); len(stored) != len(entries) {
		t.Fatalf("%d are stored", len(stored))
	}
	for i, e := range entries {
		hits, _, err := texts.Search(t.Context(), corpus.Query{Text: e.Body, Scopes: []corpus.Tag{scope}, Limit: 2})
		if err != nil || stored[i].Body != e.Body || len(hits) != 1 || hits[0].Body != e.Body {
			t.Fatalf("%q is stored as %q, and finds %+v, %v", e.Body, stored[i].Body, hits, err)
		}
	}
}
