package audit

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"toolrail/internal/conf"
)

const day = 24 * time.Hour

// Config is the audit section of the configuration.
type Config struct {
	// Keep is how long a record is kept. Default 400d.
	Keep conf.Duration `yaml:"keep"`
	// KeepBodies is how long its arguments and result are. Default as long as the record.
	KeepBodies conf.Duration `yaml:"keepBodies"`
}

func (c Config) keep() time.Duration { return c.Keep.Or(400 * day) }

// Check refuses a time that was surely meant as months or days, and would empty the audit.
func (c Config) Check() error {
	if keep := c.Keep.Or(day); keep < day {
		return conf.Errorf("audit.keep", "%v is under a day; write days, as in 400d (m is minutes)", keep)
	}
	if keep := c.KeepBodies.Or(day); keep < time.Hour {
		return conf.Errorf("audit.keepBodies", "%v is under an hour; write days, as in 30d (m is minutes)", keep)
	}
	return nil
}

// Erase removes the bodies of the matches that pick accepts, those of their
// started records too, and returns how many. The audit still verifies.
func (l *Log) Erase(ctx context.Context, f Filter, pick func(*Record) bool) (erased int64, err error) {
	err = l.journal.release(ctx)
	last, sweepErr := l.current(ctx)
	if err = errors.Join(err, sweepErr); err != nil {
		return 0, err
	}
	f.Outcome = ""
	started := f
	started.Outcome = Started
	since, until := f.span()
	for _, f := range []Filter{f, started} {
		blocks, findErr := l.blocksOf(ctx, f, 0, last)
		err = errors.Join(err, findErr)
		matches := f.matcher()
		goes := func(line []byte) bool {
			if at := timeOf(line); !matches(line) || at < since || at >= until {
				return false
			}
			r, err := parse(line, nil)
			return err == nil && pick(&r)
		}
		for ; len(blocks) > 0 && err == nil; blocks = blocks[min(len(blocks), 100):] {
			err = l.shred(ctx, func(w *writer) {
				for _, b := range blocks[:min(len(blocks), 100)] {
					erased += w.erase(b.id, goes)
				}
			})
		}
	}
	_, flushErr := l.db.ExecContext(ctx, l.db.Either(`PRAGMA wal_checkpoint(TRUNCATE)`, `VACUUM audit_blocks, audit_journal, audit_chains`))
	return erased, errors.Join(err, flushErr)
}

func (w *writer) erase(id int64, goes func(line []byte) bool) (erased int64) {
	var b block
	if err := b.scan(w.tx.QueryRowContext(w.ctx, `SELECT `+blockColumns+` FROM audit_blocks WHERE id = $1`, id)); !errors.Is(err, sql.ErrNoRows) {
		w.err = errors.Join(w.err, err)
	}
	var kept []byte
	for line, body := range b.lines {
		if len(body) > 0 && goes(line) {
			body, erased = nil, erased+1
		}
		kept = append(append(kept, body...), '\n')
	}
	if erased > 0 {
		w.exec(`UPDATE audit_blocks SET bodies = $1 WHERE id = $2`, string(kept), id)
	}
	return erased
}

// shred runs a transaction that, on SQLite, overwrites what it deletes.
func (l *Log) shred(ctx context.Context, fn func(*writer)) error {
	return l.db.Tx(ctx, func(tx *sql.Tx) error {
		w := &writer{ctx: ctx, tx: tx}
		if !l.db.Postgres() {
			w.exec(`PRAGMA secure_delete = ON`)
		}
		fn(w)
		return w.err
	})
}

// pruneStep bounds a transaction, so that pruning holds up no approval.
const pruneStep = 200

// Prune applies retention, and returns the number of blocks that it removed.
func (l *Log) Prune(ctx context.Context) (removed int64, err error) {
	keep := l.cfg.keep()
	for more := true; more && err == nil; {
		err = l.shred(ctx, func(w *writer) {
			var tail, bare int64
			w.err = errors.Join(w.err, w.tx.QueryRowContext(ctx, `SELECT block, bare FROM audit_tail`).Scan(&tail, &bare))
			if gone := w.olderThan(keep, tail); gone > tail {
				w.drop(newSigner(l.key), gone)
				removed += gone - tail
				return
			}
			bare = max(bare, tail)
			upTo := w.olderThan(l.cfg.KeepBodies.Or(keep), bare)
			if more = upTo > bare; more {
				w.exec(`UPDATE audit_blocks SET bodies = '' WHERE id > $1 AND id <= $2`, bare, upTo)
				w.exec(`UPDATE audit_tail SET bare = $1`, upTo)
			}
		})
	}
	return removed, err
}

// olderThan returns where the run of blocks that follow one, and are past an age, ends.
func (w *writer) olderThan(age time.Duration, after int64) (last int64) {
	w.err = errors.Join(w.err, w.tx.QueryRowContext(w.ctx, `SELECT COALESCE(MIN(CASE WHEN last_at >= $1 THEN id - 1 END), MAX(id), $2)
		FROM audit_blocks WHERE id > $2 AND id <= $3`, time.Now().Add(-age).UnixMicro(), after, after+pruneStep).Scan(&last))
	return last
}

// drop removes the blocks up to one, and leaves its seal for the next to be checked against.
func (w *writer) drop(s *signer, last int64) {
	var seal string
	var latest int64
	w.err = errors.Join(w.err, w.tx.QueryRowContext(w.ctx, `SELECT seal, (SELECT MAX(last_at) FROM audit_blocks WHERE id <= $1)
		FROM audit_blocks WHERE id = $1`, last).Scan(&seal, &latest))
	tail := newEnd(s, "tail", last, seal)
	w.exec(`UPDATE audit_tail SET block = $1, seal = $2, proof = $3`, tail.block, tail.seal, tail.proof)
	w.exec(`DELETE FROM audit_blocks WHERE id <= $1`, last)
	w.exec(`DELETE FROM audit_index WHERE last_at <= $1 AND block <= $2`, latest, last)
	w.exec(`DELETE FROM audit_keys WHERE last_at <= $1 AND NOT EXISTS (SELECT 1 FROM audit_index WHERE key = id)`, latest)
}
