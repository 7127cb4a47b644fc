package files

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/store"
	"toolrail/tool"
)

const historyTable = `CREATE TABLE edit_history (
	owner      TEXT NOT NULL,
	path       TEXT NOT NULL,
	number     BIGINT NOT NULL,
	created_at BIGINT NOT NULL,
	digest     TEXT NOT NULL,
	created    BOOLEAN NOT NULL,
	head       BIGINT NOT NULL,
	tail       BIGINT NOT NULL,
	removed    BYTEA,
	PRIMARY KEY (owner, path, number)
);
CREATE INDEX edit_history_age ON edit_history (created_at)`

const (
	historyDepth = 50
	historyLife  = 24 * time.Hour
	// historyBytes bounds one agent's steps. Its oldest make room.
	historyBytes = 256 << 20
	// weighEvery is about how many bytes are added between two looks at that, since one reads every step.
	weighEvery = 1 << 20
)

// history is each agent's stack of changes to each file. A step holds only
// what the change removed, between the head and the tail that it left alone.
type history struct{ db *store.DB }

type ownedFile struct{ owner, path string }

func fileOf(c tool.Caller, path string) ownedFile { return ownedFile{c.Org + "/" + c.Agent, path} }

func openHistory(ctx context.Context, db *store.DB) (*history, error) {
	return &history{db}, db.Migrate(ctx, "files", historyTable)
}

func (h *history) push(ctx context.Context, f ownedFile, before, after []byte) error {
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	return h.db.Tx(ctx, func(tx *sql.Tx) error {
		var number int
		err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(number), 0) + 1 FROM edit_history WHERE owner = $1 AND path = $2`, f.owner, f.path).Scan(&number)
		if err != nil {
			return err
		}
		now := time.Now()
		_, err = tx.ExecContext(ctx, `DELETE FROM edit_history WHERE created_at < $1 OR owner = $2 AND path = $3 AND number <= $4`,
			now.Add(-historyLife).UnixMilli(), f.owner, f.path, number-historyDepth)
		if removed := len(before) - head - tail; err == nil && rand.IntN(weighEvery) < removed {
			_, err = tx.ExecContext(ctx, `DELETE FROM edit_history WHERE owner = $1 AND created_at <= (SELECT MAX(created_at) FROM (SELECT created_at,
				SUM(octet_length(removed)) OVER (ORDER BY created_at DESC) AS total FROM edit_history WHERE owner = $1) AS kept WHERE total > $2)`, f.owner, historyBytes-removed)
		}
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO edit_history VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			f.owner, f.path, number, now.UnixMilli(), text.Sum(after), before == nil, head, tail, before[head:len(before)-tail])
		return err
	})
}

func (h *history) undo(ctx context.Context, env tool.Env, f ownedFile) error {
	var (
		number, head, tail int
		left               string
		created            bool
		removed            []byte
	)
	err := h.db.QueryRowContext(ctx, `SELECT number, digest, created, head, tail, removed FROM edit_history
		WHERE owner = $1 AND path = $2 AND created_at > $3 ORDER BY number DESC LIMIT 1`,
		f.owner, f.path, time.Now().Add(-historyLife).UnixMilli()).Scan(&number, &left, &created, &head, &tail, &removed)
	if errors.Is(err, sql.ErrNoRows) {
		return tool.Errorf(tool.CodeNotFound, "there is no change to %s to undo", f.path).
			WithHint("Only your own changes through str_replace_editor, of the last day, can be undone.")
	}
	if err != nil {
		return err
	}
	err = env.Files().Update(ctx, f.path, func(now []byte) ([]byte, error) {
		switch {
		case now == nil || text.Sum(now) != left:
			return nil, tool.Errorf(tool.CodeConflict, "%s has changed since, and undoing would lose that", f.path).WithHint("Change it back with str_replace.")
		case created:
			return nil, nil
		}
		return append([]byte{}, slices.Concat(now[:head], removed, now[len(now)-tail:])...), nil
	})
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	return h.db.Tx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM edit_history WHERE owner = $1 AND path = $2 AND number = $3`, f.owner, f.path, number)
		return err
	})
}
