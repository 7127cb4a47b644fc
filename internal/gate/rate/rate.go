// Package rate bounds how often a caller may call, across all processes.
//
// A limit's whole state is one time: when its bucket will be full again. The
// times are worth nothing after a crash, so they are spared the wait for the disk.
package rate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/store"
	"toolrail/tool"
)

// A Limit is a token bucket. Burst is PerMinute unless set.
type Limit struct {
	Name             string
	PerMinute, Burst int
}

// Wait is the cause of a refusal: how long until the call would be let through.
type Wait time.Duration

// Seconds rounds the wait up.
func (w Wait) Seconds() int { return int(math.Ceil(time.Duration(w).Seconds())) }

func (w Wait) Error() string { return fmt.Sprintf("try again in %d s", w.Seconds()) }

// A Limiter counts calls.
type Limiter struct {
	// update changes a caller's times, in Unix nanoseconds, while no other process does.
	update func(ctx context.Context, caller string, change func(full map[string]int64, now int64) error) error
}

// Open returns a limiter whose counts all processes share.
func Open(ctx context.Context, db *store.DB) (*Limiter, error) {
	if db.Postgres() {
		return &Limiter{rows{db}.update}, db.Migrate(ctx, "rate", table)
	}
	return &Limiter{folder(filepath.Join(db.Dir(), "rates")).update}, nil
}

// Take counts a call against all of some limits, or refuses it and counts it against none.
func (l *Limiter) Take(ctx context.Context, c tool.Caller, limits []Limit) error {
	if len(limits) == 0 {
		return nil
	}
	return l.update(ctx, text.Sum(c.Org + "\x00" + c.Agent)[:24], func(full map[string]int64, now int64) error {
		maps.DeleteFunc(full, func(_ string, at int64) bool { return at <= now })
		for _, limit := range limits {
			step := time.Minute.Nanoseconds() / int64(limit.PerMinute)
			room := step * int64(min(cmp.Or(limit.Burst, limit.PerMinute), 1<<24))
			next := max(full[limit.Name], now) + step
			if over := next - now - room; over > 0 {
				return tool.Errorf(tool.CodeRateLimited, "the limit of %d calls a minute is reached (%s); %w", limit.PerMinute, limit.Name, Wait(over)).
					WithHint("Wait, then repeat the call.")
			}
			full[limit.Name] = next
		}
		return nil
	})
}
