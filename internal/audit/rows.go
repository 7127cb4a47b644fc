package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"toolrail/internal/store"
	"toolrail/tool"
)

const journalTables = `
CREATE TABLE audit_journal (chain TEXT NOT NULL, seq BIGINT NOT NULL, entries BYTEA NOT NULL, PRIMARY KEY (chain, seq));
CREATE TABLE audit_chains (chain TEXT PRIMARY KEY, seq BIGINT NOT NULL, mac TEXT NOT NULL, open BYTEA NOT NULL, alive_until BIGINT NOT NULL)`

const (
	// lifeSign is how long a chain with open calls may be silent before its process is taken for dead.
	lifeSign   = 10 * time.Second
	sweepEvery = 2 * time.Second
	// maxUnsent bounds what waits in memory while the database is away.
	maxUnsent = 64 << 20
)

// rows is the journal on PostgreSQL, where a replica may be lost with its disk. A record is
// committed before it is acknowledged, in one row with those that were appended meanwhile.
// That takes no lock, and so does not wait for other replicas.
type rows struct {
	*Log

	// Guarded by the chain's lock.
	waiting []byte
	sending []byte // Sent again as it is after a failure, since it may have arrived.
	sendsTo int64
	stored  int64
	busy    bool
	failure error
	sent    *sync.Cond

	// What tend last did.
	copied int64
	swept  time.Time

	// cutOff is when a sign of life last failed, in Unix milliseconds.
	cutOff atomic.Int64
}

func openRows(ctx context.Context, l *Log) (*rows, error) {
	return &rows{Log: l, sent: sync.NewCond(&l.own.mu)}, l.db.Migrate(ctx, "audit journal", journalTables)
}

// append keeps a record that it could not send, since the next is bound to it.
func (j *rows) append(r *Record) error {
	j.own.mu.Lock()
	defer j.own.mu.Unlock()
	err := j.own.extend(r, func(entry []byte) error {
		if len(j.waiting) > maxUnsent {
			return errors.Join(errors.New("too many records wait for the database"), j.failure)
		}
		j.waiting = append(j.waiting, entry...)
		return nil
	})
	if err != nil {
		return err
	}
	return j.store(r.Seq)
}

// store returns once the chain is committed as far as seq. The caller holds the lock.
func (j *rows) store(seq int64) error {
	for j.stored < seq {
		if j.busy {
			j.sent.Wait()
		} else {
			j.send()
		}
		if j.failure != nil && j.stored < seq {
			return j.failure
		}
	}
	return nil
}

func (j *rows) send() {
	if len(j.sending) == 0 {
		j.sending, j.waiting, j.sendsTo = j.waiting, nil, j.own.seq
	}
	j.busy = true
	j.own.mu.Unlock()
	ctx, cancel := store.Patiently(context.Background())
	_, err := j.db.ExecContext(ctx, `INSERT INTO audit_journal VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, j.own.id, j.sendsTo, j.sending)
	cancel()
	j.own.mu.Lock()
	if j.busy, j.failure = false, err; err == nil {
		j.stored, j.sending = j.sendsTo, nil
	}
	j.sent.Broadcast()
}

// flush sends what a failure left, and returns the number of records.
func (j *rows) flush() (int64, error) {
	j.own.mu.Lock()
	defer j.own.mu.Unlock()
	seq := j.own.seq
	return seq, j.store(seq)
}

func (j *rows) tend(ctx context.Context) error {
	seq, err := j.flush()
	switch {
	case err != nil:
	case time.Since(j.swept) > sweepEvery:
		j.swept = time.Now()
		err = j.sweep(ctx)
	case seq != j.copied:
		err = j.copyChain(ctx, j.own.id)
	}
	if err == nil {
		j.copied = seq
	}
	return err
}

// stayAlive runs apart from tend, which may wait long behind another process's copying or erasing.
func (j *rows) stayAlive(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
			j.signLife(ctx)
		}
	}
}

func (j *rows) signLife(ctx context.Context) {
	brief, cancel := context.WithTimeout(ctx, lifeSign/2)
	defer cancel()
	_, err := j.db.ExecContext(brief, `UPDATE audit_chains SET alive_until = `+store.Now+` + $2 WHERE chain = $1 AND open != ''`, j.own.id, lifeSign.Milliseconds())
	if err != nil {
		j.cutOff.Store(time.Now().UnixMilli())
	}
}

func (j *rows) sweep(ctx context.Context) error {
	const dead = ` FROM audit_chains WHERE open != '' AND chain != $1 AND alive_until < ` + store.Now + `
		AND NOT EXISTS (SELECT 1 FROM audit_journal j WHERE j.chain = audit_chains.chain)`
	chains, err := store.Column[string](ctx, j.db, `SELECT DISTINCT chain FROM audit_journal`)
	for _, chain := range chains {
		err = errors.Join(err, j.copyChain(ctx, chain))
	}
	if time.Since(time.UnixMilli(j.cutOff.Load())) < lifeSign { // The others' silence may have had the same cause.
		return err
	}
	var some bool
	if err := errors.Join(err, j.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1`+dead+`)`, j.own.id).Scan(&some)); err != nil || !some {
		return err
	}
	err = j.db.Tx(ctx, func(tx *sql.Tx) error {
		// The chain's place is kept for as long as its records, since its process may only be asleep.
		open, err := store.Column[[]byte](ctx, tx, `WITH dead AS (SELECT chain, open`+dead+` FOR UPDATE),
			old AS (DELETE FROM audit_chains WHERE open = '' AND alive_until < `+store.Now+` - $2)
			UPDATE audit_chains c SET open = '' FROM dead WHERE c.chain = dead.chain RETURNING dead.open`, j.own.id, j.cfg.keep().Milliseconds())
		return errors.Join(err, j.endAsUnknown(stillOpen(open...)))
	})
	return errors.Join(err, j.copyChain(ctx, j.own.id))
}

// copyChain moves a chain's rows into blocks. Any process may do it for any chain.
func (j *rows) copyChain(ctx context.Context, chain string) error {
	for more := true; more; {
		err := j.db.Tx(ctx, func(tx *sql.Tx) (err error) {
			more, err = j.copyBatch(ctx, tx, chain)
			return err
		})
		if err != nil {
			return fmt.Errorf("copying audit chain %s: %w", chain, err)
		}
	}
	return nil
}

func (j *rows) copyBatch(ctx context.Context, tx *sql.Tx, chain string) (more bool, err error) {
	var seq int64
	var open, entries []byte
	mac := firstMAC(chain)
	err = tx.QueryRowContext(ctx, `SELECT seq, mac, open FROM audit_chains WHERE chain = $1`, chain).Scan(&seq, &mac, &open)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, err
	}
	err = store.Each(ctx, tx, func(found *sql.Rows) error {
		var part sql.RawBytes
		err := found.Scan(&seq, &part)
		entries = append(entries, part...)
		return err
	}, `SELECT seq, entries FROM (SELECT seq, entries, SUM(octet_length(entries)) OVER (ORDER BY seq) - octet_length(entries) AS before
		FROM audit_journal WHERE chain = $1 AND seq > $2) j WHERE before < $3::BIGINT ORDER BY seq`, chain, seq, batchSize)
	w := &writer{ctx: ctx, tx: tx, err: err}
	if err == nil && len(entries) > 0 {
		mac, w.err = j.insert(ctx, tx, chain, entries, mac)
		w.exec(`INSERT INTO audit_chains VALUES ($1, $2, $3, $4, `+store.Now+` + $5) ON CONFLICT (chain) DO UPDATE
			SET seq = $2, mac = $3, open = $4, alive_until = excluded.alive_until`, chain, seq, mac, append([]byte{}, stillOpen(open, entries)...), lifeSign.Milliseconds())
	}
	w.exec(`DELETE FROM audit_journal WHERE chain = $1 AND seq <= $2`, chain, seq)
	return len(entries) >= batchSize, w.err
}

func (j *rows) release(context.Context) error { return nil } // A row is deleted as it is copied.

func (j *rows) close(ctx context.Context) error {
	j.own.mu.Lock()
	was := j.own.closed
	j.own.closed = true
	j.own.mu.Unlock()
	if seq, err := j.flush(); err != nil || seq == 0 || was {
		return err
	}
	ctx, cancel := store.Patiently(ctx)
	defer cancel()
	err := j.copyChain(ctx, j.own.id)
	if err == nil {
		_, err = j.db.ExecContext(ctx, `WITH ended AS (DELETE FROM audit_chains WHERE chain = $1 AND open = '')
			UPDATE audit_chains SET alive_until = 0 WHERE chain = $1 AND open != ''`, j.own.id)
	}
	if tool.CodeOf(err) == tool.CodeUnavailable { // All is committed, and another process will copy it.
		return nil
	}
	return err
}
