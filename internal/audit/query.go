package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"toolrail/internal/store"
)

// A Filter picks records by the fields that are set. Started records are left
// out unless asked for, since each call has a last record too.
type Filter struct {
	Key
	// Since is the first time that matches, and Until the first that does not.
	Since, Until time.Time
}

func (f Filter) fits(k Key) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Org, k.Org) && is(f.Agent, k.Agent) && is(f.Tool, k.Tool) && (f.Outcome == k.Outcome || f.Outcome == "" && k.Outcome != Started)
}

func (f Filter) span() (since, until int64) {
	if since, until = math.MinInt64, math.MaxInt64; !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return since, until
}

// keysWhere returns a condition on audit_keys, and the query's arguments with its own after them.
func (f Filter) keysWhere(args ...any) (string, []any) {
	where := `outcome <> 'started'`
	if f.Outcome != "" {
		where = `TRUE`
	}
	for _, c := range [][2]string{{"org", f.Org}, {"agent", f.Agent}, {"tool", f.Tool}, {"outcome", string(f.Outcome)}} {
		if c[1] != "" {
			args = append(args, c[1])
			where += fmt.Sprintf(" AND %s = $%d", c[0], len(args))
		}
	}
	return where, args
}

// matcher returns a test of a stored line's key, which decodes each key once.
func (f Filter) matcher() func(line []byte) bool {
	seen := map[string]bool{}
	return func(line []byte) bool {
		key := keyOf(line)
		fits, known := seen[string(key)]
		if !known {
			fits = f.fits(decodeKey(string(key)))
			seen[string(key)] = fits
		}
		return fits
	}
}

// reader returns a function that gives the matches in a block.
func (l *Log) reader(ctx context.Context, f Filter) func(id int64) ([]Record, error) {
	matches := f.matcher()
	since, until := f.span()
	return func(id int64) (records []Record, err error) {
		var b block
		err = b.scan(l.db.QueryRowContext(ctx, `SELECT `+blockColumns+` FROM audit_blocks WHERE id = $1`, id))
		if errors.Is(err, sql.ErrNoRows) { // Retention has just removed it.
			return nil, nil
		}
		for line, body := range b.lines {
			if !matches(line) {
				continue
			}
			r, err := parse(line, body)
			if err != nil {
				return nil, tampered("block %d holds a record that cannot be read", id)
			}
			if r.Chain, r.Erased = b.chain, len(body) == 0; since <= r.Time.UnixMicro() && r.Time.UnixMicro() < until {
				records = append(records, r)
			}
		}
		return records, err
	}
}

// current sweeps, and returns the last block.
func (l *Log) current(ctx context.Context) (int64, error) {
	if err := l.Sweep(ctx); err != nil {
		return 0, err
	}
	head, err := readEnd(ctx, l.db, "head")
	return head.block, err
}

// A place is a block, with the time of its first or its last record.
type place struct{ id, at int64 }

func (l *Log) places(ctx context.Context, query string, args ...any) ([]place, error) {
	return store.All(ctx, l.db, func(rows *sql.Rows, p *place) error { return rows.Scan(&p.id, &p.at) }, query, args...)
}

// blocksOf returns the blocks in (after, last] that hold a match, by the time of their first record.
func (l *Log) blocksOf(ctx context.Context, f Filter, after, last int64) ([]place, error) {
	since, until := f.span()
	where, args := f.keysWhere(after, last, since, until)
	order := `first_at`
	if after > 0 { // Few blocks, found by id.
		order = `first_at + 0`
	}
	return l.places(ctx, `SELECT id, first_at FROM audit_blocks b WHERE id > $1 AND id <= $2 AND last_at >= $3 AND first_at + 0 < $4
		AND EXISTS (SELECT 1 FROM audit_index i CROSS JOIN audit_keys k WHERE i.last_at = b.last_at AND i.block = b.id AND k.id = i.key AND `+where+`)
		ORDER BY `+order+`, id`, args...)
}

func byTime(a, b Record) int { return a.Time.Compare(b.Time) }

// Each visits, oldest first, the matches that were stored after a position,
// and returns the position to go on from. The first position is 0.
func (l *Log) Each(ctx context.Context, f Filter, position int64, visit func(Record) error) (int64, error) {
	last, err := l.current(ctx)
	if err != nil || last == position {
		return position, err
	}
	// Processes' blocks overlap in time, so a record waits until no later block can precede it.
	var waiting []Record
	release := func(before int64) error {
		for ; len(waiting) > 0 && waiting[0].Time.UnixMicro() < before; waiting = waiting[1:] {
			if err := visit(waiting[0]); err != nil {
				return err
			}
		}
		return nil
	}
	read := l.reader(ctx, f)
	blocks, err := l.blocksOf(ctx, f, position, last)
	for i := 0; i < len(blocks) && err == nil; i++ {
		records, readErr := read(blocks[i].id)
		err = errors.Join(readErr, release(blocks[i].at))
		waiting = append(waiting, records...)
		slices.SortStableFunc(waiting, byTime)
	}
	if err == nil {
		err = release(math.MaxInt64)
	}
	return last, err
}

// Latest returns the newest n matches, oldest first, and the position from
// which [Log.Each] gives those that come after. It returns more than n rather
// than part those of one instant, so that a page can end at a time.
func (l *Log) Latest(ctx context.Context, f Filter, n int) (latest []Record, position int64, err error) {
	if position, err = l.current(ctx); err != nil {
		return nil, 0, err
	}
	read := l.reader(ctx, f)
	for b, err := range l.newestFirst(ctx, f) {
		if err != nil || len(latest) >= n && b.at < latest[0].Time.UnixMicro() {
			return latest, position, err
		}
		if b.id > position {
			continue
		}
		records, err := read(b.id)
		if err != nil {
			return nil, 0, err
		}
		latest = append(records, latest...)
		slices.SortStableFunc(latest, byTime)
		for len(latest) > n && latest[0].Time.Before(latest[len(latest)-n].Time) {
			latest = latest[1:]
		}
	}
	return latest, position, nil
}

// rare is the number of index rows up to which it is quicker to fetch and sort
// them all than to walk back through time until enough are met.
const rare = 10_000

// newestFirst yields the blocks that hold a match, by the time of their last record.
func (l *Log) newestFirst(ctx context.Context, f Filter) iter.Seq2[place, error] {
	return func(yield func(place, error) bool) {
		where, args := f.keysWhere()
		rows, before := 0, place{id: math.MaxInt64}
		err := l.db.QueryRowContext(ctx, `SELECT COALESCE(SUM(blocks), 0), COALESCE(MAX(last_at), 0) FROM audit_keys WHERE `+where, args...).Scan(&rows, &before.at)
		since, until := f.span()
		if until < before.at {
			before.at = min(before.at, until+maxSpan.Microseconds())
		}
		tables := `audit_index i CROSS JOIN audit_keys k` // SQLite keeps the order of a cross join.
		if rows <= rare {
			tables = `audit_keys k CROSS JOIN audit_index i`
		}
		for limit := 64; err == nil; limit *= 4 {
			var blocks []place
			where, args := f.keysWhere(since, before.at, before.id, limit)
			blocks, err = l.places(ctx, `SELECT i.block, i.last_at FROM `+tables+` WHERE k.id = i.key AND `+where+` AND i.last_at BETWEEN $1 AND $2
				AND (i.last_at < $2 OR i.block < $3) ORDER BY i.last_at DESC, i.block DESC LIMIT $4`, args...)
			for _, b := range blocks {
				if err == nil && b != before && !yield(b, nil) { // A block comes once for each of its keys.
					return
				}
				before = b
			}
			if err == nil && len(blocks) < limit {
				return
			}
		}
		yield(place{}, err)
	}
}

// A Count is how many calls ended one way in one stretch of time.
type Count struct {
	From    time.Time `json:"from"`
	Outcome Outcome   `json:"outcome"`
	Calls   int64     `json:"calls"`
}

// Count tallies the matches in steps from f.Since. It reads the index alone, and
// so puts a record at the time of its block's last, up to a second later.
func (l *Log) Count(ctx context.Context, f Filter, step time.Duration) ([]Count, error) {
	if err := l.Sweep(ctx); err != nil {
		return nil, err
	}
	since, until := f.span()
	where, args := f.keysWhere(since, until, step.Microseconds())
	return store.All(ctx, l.db, func(rows *sql.Rows, c *Count) error {
		var steps int64
		err := rows.Scan(&steps, &c.Outcome, &c.Calls)
		c.From = f.Since.Add(time.Duration(steps) * step)
		return err
	}, `SELECT (i.last_at - $1) / $3, outcome, SUM(records) FROM audit_index i CROSS JOIN audit_keys k
		WHERE k.id = i.key AND `+where+` AND i.last_at >= $1 AND i.last_at < $2 GROUP BY 1, 2 ORDER BY 1, 2`, args...)
}

// A Seen is an agent that the audit knows.
type Seen struct {
	Org, Agent string
	Last       time.Time
}

// Agents returns who has made calls in one organization, or ("") in any.
func (l *Log) Agents(ctx context.Context, org string) ([]Seen, error) {
	if err := l.Sweep(ctx); err != nil {
		return nil, err
	}
	return store.All(ctx, l.db, func(rows *sql.Rows, s *Seen) error {
		var last int64
		err := rows.Scan(&s.Org, &s.Agent, &last)
		s.Last = time.UnixMicro(last).UTC()
		return err
	}, `SELECT org, agent, MAX(last_at) FROM audit_keys WHERE $1 IN ('', org) GROUP BY agent, org`, org)
}
