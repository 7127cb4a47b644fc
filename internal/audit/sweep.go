package audit

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

func (f *files) sweep(ctx context.Context) error {
	chains, err := f.chains()
	for chain, segments := range chains {
		if chain != f.own.id {
			err = errors.Join(err, f.sweepChain(ctx, chain, segments))
		}
	}
	return errors.Join(err, f.copyOwn(ctx, 0))
}

// copyOwn copies this process's chain, and removes the segments before one that is needed.
func (f *files) copyOwn(ctx context.Context, needed int) error {
	chains, err := f.chains()
	if err != nil {
		return err
	}
	segments := chains[f.own.id]
	if err := f.copyChain(ctx, f.own.id, segments); err != nil {
		return err
	}
	for _, segment := range segments {
		if segment >= needed {
			break
		}
		if err := os.Remove(f.segmentPath(f.own.id, segment)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f *files) sweepChain(ctx context.Context, chain string, segments []int) error {
	lock := f.lockOf(chain)
	defer lock.Close()
	if gone, _ := lock.TryLock(); !gone {
		return f.copyChain(ctx, chain, segments)
	}
	chains, err := f.chains() // It may have written more before it went.
	if err != nil {
		return err
	}
	if err := f.copyChain(ctx, chain, chains[chain]); err != nil {
		return err
	}
	if err := f.endOpenCalls(chain, chains[chain]); err != nil {
		return err
	}
	// Files before the cursor, or they would be copied again; and the oldest
	// first, or a call whose end was removed would look open.
	for _, segment := range chains[chain] {
		if err := os.Remove(f.segmentPath(chain, segment)); err != nil {
			return err
		}
	}
	lock.Close()
	os.Remove(lock.Path())
	return f.db.Tx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM audit_cursors WHERE chain = $1`, chain)
		return err
	})
}

func (f *files) endOpenCalls(chain string, segments []int) error {
	if chain == f.own.id && len(f.open) == 0 {
		return nil
	}
	var open []byte
	for _, segment := range segments {
		content, err := os.ReadFile(f.segmentPath(chain, segment))
		if err != nil {
			return err
		}
		open = stillOpen(open, content)
	}
	return f.endAsUnknown(open)
}

// chains returns the segments on disk, in order, by chain.
func (f *files) chains() (map[string][]int, error) {
	all, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	chains := map[string][]int{}
	for _, file := range all {
		chain, number, _ := strings.Cut(strings.TrimSuffix(file.Name(), ".log"), ".")
		if segment, err := strconv.Atoi(number); err == nil {
			chains[chain] = append(chains[chain], segment)
			slices.Sort(chains[chain]) // By name, 1000000 comes before 999999.
		}
	}
	return chains, nil
}

// A cursor is how far a chain has been copied.
type cursor struct {
	segment  int
	position int64
	mac      string
}

// copyChain copies what the database lacks. Any process may do it for any
// chain at any time, because the cursor moves in the same transaction.
func (f *files) copyChain(ctx context.Context, chain string, segments []int) error {
	var buf []byte
	for more := len(segments) > 0; more; {
		err := f.db.Tx(ctx, func(tx *sql.Tx) error {
			at := cursor{mac: firstMAC(chain)}
			err := tx.QueryRowContext(ctx, `SELECT segment, position, mac FROM audit_cursors WHERE chain = $1`, chain).
				Scan(&at.segment, &at.position, &at.mac)
			if err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			if buf, more, err = f.readNext(buf, chain, segments, &at); len(buf) == 0 || err != nil {
				return err
			}
			if at.mac, err = f.insert(ctx, tx, chain, buf, at.mac); err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, `INSERT INTO audit_cursors VALUES ($1, $2, $3, $4) ON CONFLICT (chain) DO UPDATE
				SET segment = $2, position = $3, mac = $4`, chain, at.segment, at.position, at.mac)
			return err
		})
		if err != nil {
			return fmt.Errorf("copying audit chain %s: %w", chain, err)
		}
	}
	return nil
}

// readNext reads into buf the whole lines that follow at, and moves at past them.
func (f *files) readNext(buf []byte, chain string, segments []int, at *cursor) (lines []byte, more bool, err error) {
	for i, segment := range segments {
		if segment < at.segment {
			continue
		}
		if segment > at.segment {
			at.segment, at.position = segment, 0
		}
		file, err := os.Open(f.segmentPath(chain, segment))
		if errors.Is(err, fs.ErrNotExist) { // Copied and removed since it was listed.
			continue
		}
		if err != nil {
			return nil, false, err
		}
		read := bytes.NewBuffer(buf[:0])
		n, err := read.ReadFrom(io.NewSectionReader(file, at.position, batchSize))
		file.Close()
		lines = read.Bytes()[:bytes.LastIndexByte(read.Bytes(), '\n')+1]
		if len(lines) > 0 || err != nil {
			at.position += int64(len(lines))
			return lines, n == batchSize || i < len(segments)-1, err
		}
	}
	return nil, false, nil
}
