package store

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

// Change is [DB.Tx] for data that some [Cache] holds. When it returns, every
// process reads the new data.
func (db *DB) Change(ctx context.Context, fn func(*sql.Tx) error) error {
	err := db.Tx(ctx, func(tx *sql.Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return db.engine.note(ctx, tx)
	})
	if err != nil {
		return err
	}
	return db.engine.announce()
}

// Ready reports whether the database answers.
func (db *DB) Ready(ctx context.Context) error {
	_, err := db.engine.mark(ctx)
	return err
}

// cacheLife covers a process that dies between its commit and its mark.
const cacheLife = 2 * time.Second

// A Cache holds a value that is read on every call and seldom changes.
type Cache[T any] struct {
	db   *DB
	load func(context.Context) (T, error)

	mu     sync.Mutex
	value  T
	mark   uint64
	loaded time.Time
}

// NewCache returns a cache of what load reads from db.
func NewCache[T any](db *DB, load func(context.Context) (T, error)) *Cache[T] {
	return &Cache[T]{db: db, load: load}
}

// Get returns the value as of the last [DB.Change]. Callers must not modify it.
func (c *Cache[T]) Get(ctx context.Context) (T, error) {
	mark, err := c.db.engine.mark(ctx)
	if err != nil {
		return *new(T), err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if mark != c.mark || time.Since(c.loaded) > cacheLife {
		whole, cancel := Patiently(ctx)
		defer cancel()
		value, err := c.load(whole)
		if err != nil {
			return value, err
		}
		c.value, c.mark, c.loaded = value, mark, time.Now()
	}
	return c.value, nil
}

// Patiently returns a context for work that others wait for. It outlasts its caller, but not a database that has stopped answering.
func Patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), patience, errSilent)
}
