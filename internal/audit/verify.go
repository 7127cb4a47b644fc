package audit

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"

	"toolrail/internal/store"
	"toolrail/tool"
)

// CodeTampered is the code of a failed [Log.Verify].
const CodeTampered tool.Code = "audit_tampered"

// A Report says what [Log.Verify] found whole.
type Report struct {
	Records int64 `json:"records"`
	Erased  int64 `json:"erased_bodies"`
	// Blocks is the number ever sealed, and Pruned how many of them retention has removed.
	Blocks int64 `json:"blocks"`
	Pruned int64 `json:"pruned_blocks"`
	// Checkpoints counts those that were compared: all but any older than retention.
	Checkpoints int `json:"checkpoints"`
	// Seal stands for everything up to the last block.
	Seal string `json:"seal"`
}

// Verify checks every record, body and block, and the index over them, holding
// a few blocks at a time. The audit must also still hold what each checkpoint sealed.
func (l *Log) Verify(ctx context.Context, checkpoints ...Checkpoint) (report Report, err error) {
	if err := l.Sweep(ctx); err != nil {
		return report, err
	}
	tx, err := l.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}) // One moment's view, whatever is added or pruned meanwhile.
	if err != nil {
		return report, err
	}
	defer tx.Rollback() //nolint:errcheck // It only read.
	head, headErr := readEnd(ctx, tx, "head")
	tail, tailErr := readEnd(ctx, tx, "tail")
	index, err := tx.PrepareContext(ctx, `SELECT org, agent, tool, outcome, records FROM audit_index i CROSS JOIN audit_keys k
		WHERE i.last_at = $1 AND i.block = $2 AND k.id = i.key`)
	if err := cmp.Or(headErr, tailErr, err); err != nil {
		return report, err
	}
	signer := newSigner(l.key)
	if tail != newEnd(signer, "tail", tail.block, tail.seal) {
		return report, tampered("its first %d blocks were removed, and not by retention", tail.block)
	}
	report.Blocks, report.Pruned, report.Seal = tail.block, tail.block, tail.seal
	for after, more := int64(math.MinInt64), true; more && err == nil; after = report.Blocks {
		var blocks []block
		blocks, err = store.All(ctx, tx, func(rows *sql.Rows, b *block) error {
			if err := b.scan(rows); err != nil {
				return tampered("a block after %d cannot be read", report.Blocks)
			}
			return nil
		}, `SELECT `+blockColumns+` FROM audit_blocks WHERE id > $1 ORDER BY id LIMIT 16`, after)
		for i := 0; i < len(blocks) && err == nil; i++ {
			err = cmp.Or(blocks[i].verify(signer, &report), blocks[i].verifyIndex(index))
		}
		more = len(blocks) > 0
	}
	if err == nil && head != newEnd(signer, "head", report.Blocks, report.Seal) {
		err = tampered("it does not end where it was last sealed; records after block %d are missing", report.Blocks)
	}
	for _, c := range checkpoints {
		if err == nil {
			err = l.holds(ctx, tx, c, tail, &report)
		}
	}
	return report, err
}

// verifyIndex matters because a search finds only what the index lists.
func (b *block) verifyIndex(index *sql.Stmt) error {
	want := map[Key]int{}
	for members, n := range b.keys() {
		want[decodeKey(members)] += *n
	}
	rows, err := index.Query(b.lastAt, b.id)
	if err != nil {
		return err
	}
	defer rows.Close()
	got := map[Key]int{}
	for rows.Next() && err == nil {
		var k Key
		var n int
		err = rows.Scan(&k.Org, &k.Agent, &k.Tool, &k.Outcome, &n)
		got[k] += n
	}
	if err = cmp.Or(err, rows.Err()); err == nil && !maps.Equal(got, want) {
		return tampered("the index of block %d was changed, which hides records from searches", b.id)
	}
	return err
}

func (b *block) verify(s *signer, report *Report) error {
	if b.id != report.Blocks+1 {
		return tampered("block %d is missing", report.Blocks+1)
	}
	prior, n := b.prior, 0
	for line, body := range b.lines {
		n++
		where := func() string { return fmt.Sprintf("record %d of block %d (chain %s)", n, b.id, b.chain) }
		if len(line) < tailLen {
			return tampered("%s was changed", where())
		}
		signed := line[:len(line)-tailLen+digestLen]
		mac := s.sign(prior, signed)
		if string(line[len(signed):]) != macField+string(mac[:])+lineEnd {
			return tampered("%s was changed, or one before it was removed", where())
		}
		if len(body) == 0 {
			report.Erased++
		} else if d := s.sign(prior, body); string(d[:]) != string(signed[len(signed)-digestLen:]) {
			return tampered("the body of %s was changed", where())
		}
		prior = string(mac[:])
		report.Records++
	}
	if b.seal != b.sealAfter(s, report.Seal) {
		return tampered("block %d (chain %s) was cut short or replaced", b.id, b.chain)
	}
	report.Blocks, report.Seal = b.id, b.seal
	return nil
}

func tampered(format string, args ...any) error {
	return tool.Errorf(CodeTampered, "the audit does not verify: "+format, args...).
		WithHint("What comes before that place is whole. Compare the rest with a backup.")
}
