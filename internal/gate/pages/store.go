// Package pages keeps results that are too long for a model's context, and
// hands them out a page at a time.
package pages

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/tool"
)

const tables = `
CREATE TABLE results (
	handle     TEXT PRIMARY KEY,
	owner      TEXT NOT NULL,
	size       BIGINT NOT NULL,
	created_at BIGINT NOT NULL
);
CREATE INDEX results_owner ON results (owner, created_at);
CREATE INDEX results_age ON results (created_at);
CREATE TABLE result_chunks (
	handle TEXT NOT NULL REFERENCES results ON DELETE CASCADE,
	number BIGINT NOT NULL,
	data   BYTEA NOT NULL,
	PRIMARY KEY (handle, number)
)`

const (
	chunkSize = 256 << 10
	life      = time.Hour
	// quota bounds what is kept for one owner. The oldest results make room.
	quota = 256 << 20
	// noticeRoom is left in each page for the line that says how to go on.
	noticeRoom = 256
	// MinLimit is the smallest page that is worth a call.
	MinLimit = 1024
)

// Store keeps long results.
type Store struct {
	db    *store.DB
	limit int
}

// Open returns a store that pages results longer than limit bytes; 0 pages none.
func Open(ctx context.Context, db *store.DB, limit int) (*Store, error) {
	return &Store{db.Lane("pages"), limit}, db.Migrate(ctx, "pages", tables)
}

// Owner names whose results a caller can read.
func Owner(c tool.Caller) string { return c.Org + "/" + c.Agent }

func (s *Store) put(ctx context.Context, owner, content string) (handle string, err error) {
	handle = "res_" + text.ID(16)
	return handle, s.db.Tx(ctx, func(tx *sql.Tx) error {
		now := time.Now()
		_, err := tx.ExecContext(ctx, `DELETE FROM results WHERE created_at < $1 OR handle IN (SELECT handle FROM
			(SELECT handle, SUM(size) OVER (ORDER BY created_at DESC) AS total FROM results WHERE owner = $2) AS kept WHERE total > $3)`,
			now.Add(-life).UnixMilli(), owner, quota-len(content))
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO results VALUES ($1, $2, $3, $4)`, handle, owner, len(content), now.UnixMilli())
		for number, chunk := range slices.Collect(slices.Chunk([]byte(content), chunkSize)) {
			if err == nil {
				_, err = tx.ExecContext(ctx, `INSERT INTO result_chunks VALUES ($1, $2, $3)`, handle, number, chunk)
			}
		}
		return err
	})
}

// A Page is a part of a long result.
type Page struct {
	Content string `json:"content"`
	Handle  string `json:"handle"`
	// Next is where the next page starts, and is absent from the last.
	Next int `json:"next_offset,omitzero"`
	Size int `json:"total_bytes"`
}

// Text returns the content, and how to go on.
func (p Page) Text() string {
	if p.Next == 0 {
		return p.Content
	}
	return p.Content + "\n\n" + p.notice()
}

func (p Page) notice() string {
	return fmt.Sprintf(`[Cut at byte %d of %d. For more, call read_result with {"handle": %q, "offset": %d}.]`, p.Next, p.Size, p.Handle, p.Next)
}

type readArgs struct {
	Handle string `json:"handle"`
	Offset int    `json:"offset,omitzero" min:"0" jsonschema:"The byte to start from"`
}

// Tool returns read_result.
func (s *Store) Tool() tool.Tool {
	def := tool.Def{
		Name: "read_result", Kind: tool.Read, Safety: tool.Safe,
		Description: "Read more of a result that was cut short. Results are kept for an hour.",
	}
	if s.limit == 0 {
		def.Listing = tool.Unlisted
	}
	return tool.New(def, func(ctx context.Context, env tool.Env, in readArgs) (Page, error) {
		return s.read(ctx, Owner(env.Caller()), in)
	})
}

func (s *Store) read(ctx context.Context, owner string, in readArgs) (Page, error) {
	page := Page{Handle: in.Handle}
	sizes, err := store.Column[int](ctx, s.db, `SELECT size FROM results WHERE handle = $1 AND owner = $2 AND created_at > $3`, in.Handle, owner, time.Now().Add(-life).UnixMilli())
	if err != nil {
		return page, err
	}
	if len(sizes) == 0 {
		return page, tool.Errorf(tool.CodeNotFound, "there is no result %q; it may have expired", in.Handle).WithHint("Make the call again.")
	}
	if page.Size = sizes[0]; in.Offset >= page.Size {
		return page, tool.Errorf(tool.CodeInvalidArguments, "$.offset is past the end: the result has %d bytes", page.Size)
	}
	length := max(s.limit, MinLimit) - noticeRoom
	chunks, err := store.Column[[]byte](ctx, s.db, `SELECT data FROM result_chunks WHERE handle = $1 AND number BETWEEN $2 AND $3 ORDER BY number`,
		in.Handle, in.Offset/chunkSize, (in.Offset+length+utf8.UTFMax)/chunkSize)
	data := slices.Concat(chunks...)
	page.Content = string(text.Cut(data[min(in.Offset%chunkSize, len(data)):], length))
	if end := in.Offset + len(page.Content); end < page.Size {
		page.Next = end
	}
	return page, err
}
