package audit

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
)

// insert stores as sealed blocks some entries that follow a MAC, and returns the MAC that they end with.
func (l *Log) insert(ctx context.Context, tx *sql.Tx, chain string, journal []byte, mac string) (string, error) {
	head, err := readEnd(ctx, tx, "head")
	if err != nil {
		return "", err
	}
	w := &writer{ctx: ctx, tx: tx, keys: map[string]*keyUse{}}
	signer := newSigner(l.key)
	b := block{id: head.block, chain: chain, seal: head.seal}
	for len(journal) > 0 {
		b.id, b.prior = b.id+1, mac
		journal = b.fill(journal)
		b.seal, mac = b.sealAfter(signer, b.seal), b.lastMAC()
		w.exec(`INSERT INTO audit_blocks (`+blockColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			b.id, chain, b.firstAt, b.lastAt, b.prior, b.seal, string(b.records), string(b.bodies))
		for members, n := range b.keys() {
			w.exec(`INSERT INTO audit_index VALUES ($1, $2, $3, $4)`, b.lastAt, b.id, w.use(members, b.lastAt), *n)
		}
	}
	for _, use := range w.keys {
		w.exec(`UPDATE audit_keys SET blocks = blocks + $1, last_at = CASE WHEN last_at > $2 THEN last_at ELSE $2 END WHERE id = $3`,
			use.blocks, use.lastAt, use.id)
	}
	head = newEnd(signer, "head", b.id, b.seal)
	w.exec(`UPDATE audit_head SET block = $1, seal = $2, proof = $3`, head.block, head.seal, head.proof)
	return mac, w.err
}

// fill makes the block of the first of some journal lines, and returns the rest.
func (b *block) fill(journal []byte) []byte {
	b.records, b.bodies = b.records[:0], b.bodies[:0]
	for len(journal) > 0 && len(b.records)+len(b.bodies) < blockSize {
		entry, rest, _ := bytes.Cut(journal, []byte("\n"))
		line, body, _ := bytes.Cut(entry, []byte("\t"))
		at := timeOf(line) // A damaged line is copied as it is, for Verify to report.
		if len(b.records) == 0 {
			b.firstAt = at
		} else if at-b.firstAt > maxSpan.Microseconds() {
			break
		}
		b.records, b.bodies = append(append(b.records, line...), '\n'), append(append(b.bodies, body...), '\n')
		b.lastAt, journal = at, rest
	}
	return journal
}

// A writer runs a transaction's statements, each prepared once, until one fails.
type writer struct {
	ctx      context.Context
	tx       *sql.Tx
	prepared map[string]*sql.Stmt // Closed with the transaction.
	keys     map[string]*keyUse
	err      error
}

type keyUse struct{ id, blocks, lastAt int64 }

func (w *writer) prepare(query string) *sql.Stmt {
	if w.prepared == nil {
		w.prepared = map[string]*sql.Stmt{}
	}
	if w.err == nil && w.prepared[query] == nil {
		w.prepared[query], w.err = w.tx.PrepareContext(w.ctx, query)
	}
	return w.prepared[query]
}

func (w *writer) exec(query string, args ...any) {
	if statement := w.prepare(query); w.err == nil {
		_, w.err = statement.Exec(args...) // The transaction heeds the context.
	}
}

// use counts a block under a key, and returns the key's id.
func (w *writer) use(members string, lastAt int64) int64 {
	use := w.keys[members]
	if use == nil {
		use = new(keyUse)
		w.keys[members] = use
		k := decodeKey(members)
		for _, query := range []string{
			`SELECT id FROM audit_keys WHERE org = $1 AND agent = $2 AND tool = $3 AND outcome = $4`,
			`INSERT INTO audit_keys VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM audit_keys), $1, $2, $3, $4, 0, 0) RETURNING id`,
		} {
			if statement := w.prepare(query); w.err == nil && use.id == 0 {
				if err := statement.QueryRow(k.Org, k.Agent, k.Tool, k.Outcome).Scan(&use.id); !errors.Is(err, sql.ErrNoRows) {
					w.err = err
				}
			}
		}
	}
	use.blocks, use.lastAt = use.blocks+1, max(use.lastAt, lastAt)
	return use.id
}
