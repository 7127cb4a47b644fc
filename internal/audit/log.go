package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"toolrail/internal/store"
)

const copyEvery = 500 * time.Millisecond

// Log writes and reads the audit.
type Log struct {
	db      *store.DB
	key     []byte
	own     *chain
	journal journal
	cfg     Config
	stop    context.CancelFunc
	done    chan struct{}
}

// A journal holds every process's newest records, until they are copied into blocks.
type journal interface {
	// append adds a record to this process's chain. Once it returns, the record outlives the process.
	append(r *Record) error
	// tend is called every [copyEvery].
	tend(ctx context.Context) error
	// sweep copies every chain, and retires those of processes that are gone.
	sweep(ctx context.Context) error
	// release lets go of what this process has written, so that erasure leaves no copy.
	release(ctx context.Context) error
	// close ends the chain.
	close(ctx context.Context) error
}

// Open returns the audit. It starts a chain only when a record is appended.
func Open(ctx context.Context, db *store.DB, cfg Config, log *slog.Logger) (l *Log, err error) {
	l = &Log{db: db.Lane("audit"), cfg: cfg, done: make(chan struct{})}
	if l.key, err = db.Key("audit"); err != nil {
		return nil, err
	}
	if l.own = newChain(l.key); db.Postgres() {
		l.journal, err = openRows(ctx, l)
	} else {
		l.journal, err = openFiles(l)
	}
	if err := errors.Join(err, db.Migrate(ctx, "audit", tables)); err != nil {
		return nil, fmt.Errorf("opening the audit: %w", err)
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keepCopying(ctx, log)
	if j, shared := l.journal.(*rows); shared {
		go j.stayAlive(ctx)
	}
	return l, nil
}

// Append adds a record to this process's chain, and fills in its place and time. Once
// it returns, the record outlives the process; on PostgreSQL, also its machine.
func (l *Log) Append(r *Record) error {
	if err := l.journal.append(r); err != nil {
		return fmt.Errorf("writing the audit: %w", err)
	}
	return nil
}

// Sweep brings every process's records into the blocks. Readers call it first.
func (l *Log) Sweep(ctx context.Context) error { return l.journal.sweep(ctx) }

// Close copies what is left to the blocks.
func (l *Log) Close() error {
	l.stop()
	<-l.done
	err := l.journal.close(context.Background())
	if errors.Is(err, os.ErrClosed) { // A call is still running. The next sweep marks it unknown.
		return nil
	}
	return err
}

func (l *Log) keepCopying(ctx context.Context, log *slog.Logger) {
	defer close(l.done)
	tick := time.NewTicker(copyEvery)
	defer tick.Stop()
	prune := time.NewTimer(time.Minute) // A command that is soon over leaves it to others.
	defer prune.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-prune.C:
			if _, err := l.Prune(ctx); err != nil && ctx.Err() == nil {
				log.Warn("old audit records could not be removed", "error", store.Cause(err))
			}
			prune.Reset(time.Hour)
		case <-tick.C:
		}
		err := l.journal.tend(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("audit records are waiting in the journal", "error", store.Cause(err))
		}
		failing = err != nil
	}
}
