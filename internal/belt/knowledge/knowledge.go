// Package knowledge is the tools that keep documents in collections and find cited passages in them.
package knowledge

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"toolrail/internal/corpus"
	"toolrail/internal/document"
	"toolrail/internal/store"
	"toolrail/internal/wire"
	"toolrail/tool"
)

const tables = `CREATE TABLE knowledge_collections (org TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (org, name));
CREATE TABLE knowledge_grants (
	org TEXT NOT NULL, collection TEXT NOT NULL, agent TEXT NOT NULL, rights INTEGER NOT NULL, PRIMARY KEY (org, agent, collection),
	FOREIGN KEY (org, collection) REFERENCES knowledge_collections ON DELETE CASCADE);
CREATE TABLE knowledge_sources (
	org TEXT NOT NULL, collection TEXT NOT NULL, source TEXT NOT NULL, digest TEXT NOT NULL, chunks INTEGER NOT NULL, PRIMARY KEY (org, collection, source),
	FOREIGN KEY (org, collection) REFERENCES knowledge_collections ON DELETE CASCADE)`

type belt struct {
	db        *store.DB
	texts     *corpus.Corpus
	documents *document.Reader
}

// Tools returns the family.
func Tools(ctx context.Context, db *store.DB, texts *corpus.Corpus, documents *document.Reader) ([]tool.Tool, error) {
	b := &belt{db, texts, documents}
	return []tool.Tool{
		tool.NewPlanned(tool.Def{
			Name: "knowledge_ingest", Listing: tool.Deferred, Timeout: time.Hour, Keywords: "index add import rag library pdf docx folder",
			Description: "Add documents to a collection that can be searched. Repeat it to take in what changed.",
		}, planIngest, b.ingest),
		tool.New(tool.Def{
			Name: "knowledge_search", Kind: tool.Read, Safety: tool.Safe, Listing: tool.Deferred, Untrusted: true, Keywords: "rag retrieve documents library cite",
			Description: "Find passages, with citations, in the documents that were ingested.",
		}, b.search),
		tool.NewPlanned(tool.Def{
			Name: "knowledge_collections", Listing: tool.Deferred, Keywords: "share permissions access library",
			Description: "See and manage collections of ingested documents, and who may use them.",
		}, planManage, b.manage),
	}, db.Migrate(ctx, "knowledge", tables)
}

type searchArgs struct {
	Query         string   `json:"query" min:"1" max:"4000"`
	Collection    string   `json:"collection,omitzero" jsonschema:"Without one, all that you may read"`
	Collections   []string `json:"collections,omitzero" max:"100"`
	Limit         int      `json:"limit,omitzero" min:"1" max:"100"`
	IncludeShared *bool    `json:"includeShared,omitzero" jsonschema:"false leaves out other agents' collections"`
	IngestedOnly  bool     `json:"ingestedOnly,omitzero" jsonschema:"Changes nothing: only ingested documents are searched"`
}

// A place is where a passage comes from. It is stored with the passage.
type place struct {
	Collection string `json:"collection"`
	Citation   string `json:"citation"`
	Section    string `json:"section,omitzero"`
}

type passage struct {
	place
	Text  string  `json:"text"`
	Score float64 `json:"score"`
}

type found struct {
	Results []passage `json:"results"`
	Warning string    `json:"warning,omitzero"`
}

func (f found) Text() string {
	parts := []string{f.Warning}
	for _, p := range f.Results {
		parts = append(parts, fmt.Sprintf("[%s] in %s\n%s", p.Citation, strings.TrimSuffix(p.Collection+": "+p.Section, ": "), p.Text))
	}
	if len(f.Results) == 0 {
		parts = append(parts, "No passage matches.")
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

func (b *belt) search(ctx context.Context, env tool.Env, in searchArgs) (out found, err error) {
	caller, q := env.Caller(), corpus.Query{Text: in.Query, Limit: cmp.Or(in.Limit, 8)}
	if in.Collection != "" {
		in.Collections = append(in.Collections, in.Collection)
	}
	for _, name := range in.Collections {
		c, err := open(ctx, b.db, caller, name, mayRead)
		if err != nil {
			return out, err
		}
		q.Scopes = append(q.Scopes, c.scope())
	}
	if len(in.Collections) == 0 {
		all, err := collections(ctx, b.db, caller)
		if err != nil {
			return out, err
		}
		for _, c := range all {
			if c.rights&mayRead != 0 && (in.IncludeShared == nil || *in.IncludeShared || c.creator() == caller.Agent) {
				q.Scopes = append(q.Scopes, c.scope())
			}
		}
	}
	hits, warning, err := b.texts.Search(ctx, q)
	for _, hit := range hits {
		p := passage{Text: hit.Body, Score: hit.Score}
		_ = wire.Decode([]byte(hit.Detail), &p.place) // It was encoded here.
		out.Results = append(out.Results, p)
	}
	out.Warning = warning
	return out, err
}
