package store

import (
	"context"
	"database/sql"
	"sync"
)

// maxPrepared bounds the statements kept, since a few texts are put together from a caller's choices.
const maxPrepared = 200

// prepared keeps queries parsed, which pgx does by itself and the SQLite driver does not.
type prepared struct {
	mu     sync.Mutex
	byText map[string]*sql.Stmt // A text that has been seen once has nil.
}

// statement returns nil for a query that is not kept, as on its first use.
func (db *DB) statement(ctx context.Context, query string) *sql.Stmt {
	p := db.prepared
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	kept, seen := p.byText[query]
	if seen && kept == nil {
		kept, _ = db.PrepareContext(ctx, query) // Running it says what is wrong.
	}
	if seen || len(p.byText) < maxPrepared {
		p.byText[query] = kept
	}
	return kept
}

// QueryContext is [sql.DB.QueryContext].
func (db *DB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if kept := db.statement(ctx, query); kept != nil {
		return kept.QueryContext(ctx, args...)
	}
	return db.DB.QueryContext(ctx, query, args...)
}

// QueryRowContext is [sql.DB.QueryRowContext].
func (db *DB) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if kept := db.statement(ctx, query); kept != nil {
		return kept.QueryRowContext(ctx, args...)
	}
	return db.DB.QueryRowContext(ctx, query, args...)
}
