package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	segmentSize = 16 << 20
	// segmentAge is how long a copied record stays in the journal too.
	segmentAge = time.Minute
)

// files is the journal beside SQLite. A chain is a run of segment files, and a lock that tells others that its process lives.
type files struct {
	*Log
	dir string

	// Guarded by the chain's lock.
	lock    *flock.Flock
	file    *os.File
	segment int
	size    int64
	begun   time.Time      // When the segment was.
	open    map[string]int // The segment of each call that has started and not ended.
	owed    []Record

	// What tend last saw.
	copied int64
	kept   int
}

func openFiles(l *Log) (*files, error) {
	f := &files{Log: l, dir: filepath.Join(l.db.Dir(), "audit"), open: map[string]int{}, copied: -1}
	return f, os.MkdirAll(f.dir, 0o700)
}

func (f *files) segmentPath(chain string, segment int) string {
	return filepath.Join(f.dir, fmt.Sprintf("%s.%06d.log", chain, segment))
}

func (f *files) lockOf(chain string) *flock.Flock {
	return flock.New(filepath.Join(f.dir, chain+".lock"))
}

func (f *files) append(r *Record) error {
	f.own.mu.Lock()
	defer f.own.mu.Unlock()
	err := f.repay()
	if err == nil {
		err = f.extend(r)
	}
	if _, started := f.open[r.Call]; err != nil && started && !f.own.closed {
		f.owed = append(f.owed, *r)
	}
	return err
}

// repay writes the ends of the calls that were running when the disk filled.
func (f *files) repay() error {
	for ; len(f.owed) > 0; f.owed = f.owed[1:] {
		if err := f.extend(&f.owed[0]); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) extend(r *Record) error {
	if err := f.own.extend(r, f.write); err != nil {
		return err
	}
	if r.Outcome == Started {
		f.open[r.Call] = f.segment
	} else {
		delete(f.open, r.Call)
	}
	return nil
}

func (f *files) write(entry []byte) error {
	if f.file == nil || f.size > segmentSize {
		if err := f.rotate(); err != nil {
			return err
		}
	}
	// At an offset, so that the next record covers a write that failed half way.
	if _, err := f.file.WriteAt(entry, f.size); err != nil {
		return err
	}
	f.size += int64(len(entry))
	return nil
}

func (f *files) rotate() error {
	if f.lock == nil {
		lock := f.lockOf(f.own.id)
		if err := lock.Lock(); err != nil {
			return err
		}
		f.lock = lock
	}
	file, err := os.OpenFile(f.segmentPath(f.own.id, f.segment+1), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if f.file != nil {
		f.file.Close()
	}
	f.file, f.segment, f.size, f.begun = file, f.segment+1, 0, time.Now()
	return nil
}

// turn starts a new segment if this one holds records and is past an age, so that a
// quiet process does not keep bodies where erasure cannot reach them. It returns the
// number of records written, and the oldest segment that recovery after a crash would need.
func (f *files) turn(age time.Duration) (seq int64, needed int, err error) {
	f.own.mu.Lock()
	defer f.own.mu.Unlock()
	if err = f.repay(); err == nil && !f.own.closed && f.size > 0 && time.Since(f.begun) >= age {
		err = f.rotate()
	}
	needed = f.segment
	for _, segment := range f.open {
		needed = min(needed, segment)
	}
	return f.own.seq, needed, err
}

func (f *files) tend(ctx context.Context) error {
	seq, needed, err := f.turn(segmentAge)
	if seq == f.copied && needed == f.kept {
		return err
	}
	if err = errors.Join(err, f.copyOwn(ctx, needed)); err == nil && f.copied < 0 {
		err = f.sweep(ctx) // Once, for processes that died before this one started.
	}
	if err == nil {
		f.copied, f.kept = seq, needed
	}
	return err
}

func (f *files) release(ctx context.Context) error {
	_, needed, err := f.turn(0)
	return errors.Join(err, f.copyOwn(ctx, needed))
}

func (f *files) close(ctx context.Context) (err error) {
	f.own.mu.Lock()
	if !f.own.closed && f.file != nil {
		err = errors.Join(f.repay(), f.file.Close())
	}
	if !f.own.closed && f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	f.own.closed = true
	f.own.mu.Unlock()
	chains, listErr := f.chains()
	if err = errors.Join(err, listErr); err != nil || chains[f.own.id] == nil {
		return err
	}
	return f.sweepChain(ctx, f.own.id, chains[f.own.id])
}
