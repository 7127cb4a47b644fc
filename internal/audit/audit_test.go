package audit

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/store"
	"toolrail/tool"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Log {
	db, err := store.Open(context.Background(), dir)
	check(t, err)
	l, err := Open(context.Background(), db, Config{}, slog.Default())
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()); check(t, db.Close()) })
	return l
}

func (l *Log) at(when time.Time) {
	l.own.mu.Lock()
	defer l.own.mu.Unlock()
	l.own.now = func() time.Time { return when }
}

func record(agent string, outcome Outcome, call string) *Record {
	return &Record{Key: Key{"org", agent, "tool", outcome}, Call: call, Body: Body{Args: []byte(`{"of":"body-` + call + `"}`)}}
}

func all(t testing.TB, l *Log, f Filter) (records []Record) {
	_, err := l.Each(t.Context(), f, 0, func(r Record) error { records = append(records, r); return nil })
	check(t, err)
	return records
}

// threeBlocks writes three records on each of the three days before today.
func threeBlocks(t *testing.T) *Log {
	l := open(t, t.TempDir())
	for block := range 3 {
		l.at(time.Now().Add(time.Duration(block-3) * day))
		for i := range 3 {
			check(t, l.Append(record(fmt.Sprint("agent", i), OK, fmt.Sprintf("c%d%d", block, i))))
		}
		check(t, l.Sweep(t.Context()))
	}
	return l
}

func TestVerifyFindsTampering(t *testing.T) {
	const firstLine = `length(records) / 3` // They are of one length.
	for name, change := range map[string]string{
		"an edited record":    `UPDATE audit_blocks SET records = replace(records, 'agent1', 'agent9') WHERE id = 2`,
		"an edited body":      `UPDATE audit_blocks SET bodies = replace(bodies, 'body-c11', 'body-c99')`,
		"a removed record":    `UPDATE audit_blocks SET records = substr(records, ` + firstLine + ` + 1), bodies = '' WHERE id = 2`,
		"a block cut short":   `UPDATE audit_blocks SET records = substr(records, 1, ` + firstLine + `) WHERE id = 3`,
		"an emptied block":    `UPDATE audit_blocks SET records = '' WHERE id = 3`,
		"a moved block":       `UPDATE audit_blocks SET first_at = first_at - 1 WHERE id = 1`,
		"no first block":      `DELETE FROM audit_blocks WHERE id = 1`,
		"no middle block":     `DELETE FROM audit_blocks WHERE id = 2`,
		"no last block":       `DELETE FROM audit_blocks WHERE id = 3`,
		"a head moved back":   `DELETE FROM audit_blocks WHERE id = 3; UPDATE audit_head SET block = 2, seal = (SELECT seal FROM audit_blocks WHERE id = 2)`,
		"a tail moved on":     `UPDATE audit_tail SET block = 1, seal = (SELECT seal FROM audit_blocks WHERE id = 1); DELETE FROM audit_blocks WHERE id = 1`,
		"no head":             `DELETE FROM audit_head`,
		"a hidden index row":  `DELETE FROM audit_index WHERE block = 2 AND key = 1`,
		"a renamed index key": `UPDATE audit_keys SET agent = 'other' WHERE id = 1`,
	} {
		l := threeBlocks(t)
		if report, err := l.Verify(t.Context()); err != nil || report.Records != 9 {
			t.Fatalf("before %s: %+v, %v", name, report, err)
		}
		_, err := l.db.Exec(change)
		check(t, err)
		if _, err := l.Verify(t.Context()); tool.CodeOf(err) != CodeTampered {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACheckpointShowsARewriteByTheKeysHolder(t *testing.T) {
	l := threeBlocks(t)
	kept, err := l.Checkpoint(t.Context())
	check(t, err)
	if report, err := l.Verify(t.Context(), kept); err != nil || report.Checkpoints != 1 {
		t.Fatalf("%+v, %v", report, err)
	}
	forged := kept
	forged.Block--
	if _, err := l.Verify(t.Context(), forged); tool.CodeOf(err) != CodeTampered {
		t.Errorf("a changed checkpoint: %v", err)
	}
	_, err = l.db.Exec(`DELETE FROM audit_blocks; DELETE FROM audit_index; UPDATE audit_head SET block = 0, seal = '', proof = ''`)
	check(t, err)
	for range 5 {
		_, err := l.Verify(t.Context())
		check(t, err)
		if _, err := l.Verify(t.Context(), kept); tool.CodeOf(err) != CodeTampered {
			t.Errorf("against the checkpoint: %v", err)
		}
		check(t, l.Append(record("innocent", OK, "c")))
	}
}

func TestErasureLeavesNoTraceAndStillVerifies(t *testing.T) {
	l := threeBlocks(t)
	check(t, l.Append(record("agent1", Started, "c31")))
	check(t, l.Append(record("agent1", OK, "c31")))
	erased, err := l.Erase(t.Context(), Filter{Key: Key{Agent: "agent1"}}, func(r *Record) bool { return r.Call != "c01" })
	check(t, err)
	if report, err := l.Verify(t.Context()); err != nil || erased != 4 || report.Erased != 4 || report.Records != 11 {
		t.Errorf("erased %d: %+v, %v", erased, report, err)
	}
	var disk []byte
	if l.db.Postgres() { // Its files are its own affair.
		check(t, l.db.QueryRow(`SELECT string_agg(bodies, '') || (SELECT COALESCE(string_agg(encode(entries, 'escape'), ''), '') FROM audit_journal)
			|| (SELECT string_agg(encode(open, 'escape'), '') FROM audit_chains) FROM audit_blocks`).Scan(&disk))
	}
	check(t, filepath.WalkDir(l.db.Dir(), func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		disk = append(disk, content...)
		return err
	}))
	for call, stays := range map[string]bool{"c01": true, "c10": true, "c11": false, "c21": false, "c31": false} {
		if bytes.Contains(disk, []byte("body-"+call)) != stays {
			t.Errorf("the body of %s is on the disk: %v", call, !stays)
		}
	}
}

func TestRetention(t *testing.T) {
	l := threeBlocks(t)
	if removed, err := l.Prune(t.Context()); removed != 0 || err != nil {
		t.Fatalf("by default it removed %d: %v", removed, err)
	}
	l.cfg = Config{Keep: conf.Duration(60 * time.Hour), KeepBodies: conf.Duration(36 * time.Hour)}
	_, err := l.Prune(t.Context())
	check(t, err)
	if report, err := l.Verify(t.Context()); err != nil || report.Pruned != 1 || report.Records != 6 || report.Erased != 3 {
		t.Errorf("%+v, %v", report, err)
	}
	l.cfg.Keep = conf.Duration(time.Hour)
	_, err = l.Prune(t.Context())
	check(t, err)
	l.at(time.Now())
	check(t, l.Append(record("new", OK, "c")))
	seen, _ := l.Agents(t.Context(), "")
	if report, err := l.Verify(t.Context()); err != nil || report.Pruned != 3 || report.Records != 1 || len(seen) != 1 {
		t.Errorf("%+v, %v, %v", report, seen, err)
	}
}

func TestAKilledProcessesCallBecomesUnknown(t *testing.T) {
	if dir := os.Getenv("AUDIT_VICTIM"); dir != "" {
		l := open(t, dir)
		for _, r := range []*Record{record("a", Started, "ended"), record("a", Started, "cut"), record("a", OK, "ended")} {
			check(t, l.Append(r))
		}
		fmt.Println("running")
		time.Sleep(time.Minute)
	}
	dir := t.TempDir()
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "AUDIT_VICTIM="+dir)
	out, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	bufio.NewScanner(out).Scan()
	l, unknown := open(t, dir), Filter{Key: Key{Outcome: Unknown}}
	if got := all(t, l, unknown); got != nil {
		t.Errorf("while it lives: %+v", got)
	}
	check(t, victim.Process.Kill())
	_ = victim.Wait()
	if l.db.Postgres() {
		_, err = l.db.Exec(`UPDATE audit_chains SET alive_until = alive_until - $1`, lifeSign.Milliseconds())
		check(t, err)
	}
	if got := all(t, l, unknown); len(got) != 1 || got[0].Call != "cut" || len(all(t, open(t, dir), unknown)) != 1 {
		t.Errorf("got %+v", got)
	}
	_, err = l.Verify(t.Context())
	check(t, err)
}

func TestRotationUnderConcurrentSweeps(t *testing.T) {
	dir := t.TempDir()
	logs := []*Log{open(t, dir), open(t, dir), open(t, dir)}
	const each = 700 // Of 30 KB, which passes a segment.
	var working sync.WaitGroup
	for n, l := range logs[:2] {
		working.Go(func() {
			for i := range each {
				r := record("a", OK, fmt.Sprint(n, "-", i))
				r.Result = strings.Repeat("x", 30_000)
				if err := l.Append(r); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for _, l := range slices.Concat(logs, logs) {
		working.Go(func() {
			for range 5 {
				if err := l.Sweep(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	working.Wait()
	if f, ok := logs[0].journal.(*files); ok && f.segment < 2 {
		t.Error("no segment was filled")
	}
	check(t, logs[0].Close())
	check(t, logs[1].Close())
	left, _ := os.ReadDir(filepath.Join(dir, "audit"))
	if report, err := logs[2].Verify(t.Context()); err != nil || report.Records != 2*each || len(left) > 0 {
		t.Errorf("%+v, %v; left %v", report, err, left)
	}
}

func TestSearchesAgreeWithReadingEverything(t *testing.T) {
	dir, dice := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	logs, began := []*Log{open(t, dir), open(t, dir)}, time.Now().Add(-time.Hour).Truncate(time.Second)
	var written []Record
	for i := range 600 {
		l, r := logs[dice.IntN(2)], record(fmt.Sprint("a", dice.IntN(3)), []Outcome{OK, Denied, Failed}[dice.IntN(3)], fmt.Sprint(i))
		l.at(began.Add(time.Duration(i) * 100 * time.Millisecond))
		check(t, l.Append(r))
		written = append(written, *r)
	}
	calls := func(records []Record) (ids []string) {
		for _, r := range records {
			ids = append(ids, r.Call)
		}
		return ids
	}
	for range 30 {
		f := Filter{Key: Key{Agent: []string{"", "a1", "nobody"}[dice.IntN(3)], Outcome: []Outcome{"", Denied}[dice.IntN(2)]}}
		f.Since, f.Until = written[dice.IntN(300)].Time, written[300+dice.IntN(300)].Time
		want := calls(slices.DeleteFunc(slices.Clone(written), func(r Record) bool {
			return !f.fits(r.Key) || r.Time.Before(f.Since) || !r.Time.Before(f.Until)
		}))
		if got := calls(all(t, logs[0], f)); !slices.Equal(got, want) {
			t.Fatalf("%+v: Each gave %v, want %v", f, got, want)
		}
		var paged []string
		for {
			page, _, err := logs[1].Latest(t.Context(), f, 17)
			if check(t, err); len(page) == 0 {
				break
			}
			paged, f.Until = append(calls(page), paged...), page[0].Time
		}
		if !slices.Equal(paged, want) {
			t.Fatalf("%+v: pages gave %v, want %v", f, paged, want)
		}
	}
	counts, err := logs[0].Count(t.Context(), Filter{Since: began}, time.Hour)
	if err != nil || len(counts) != 3 || counts[0].Calls+counts[1].Calls+counts[2].Calls != 600 {
		t.Errorf("%+v, %v", counts, err)
	}
}

func TestOddArgumentsCanBeReadBack(t *testing.T) {
	l := open(t, t.TempDir())
	for _, args := range []string{"{\"a\":\t1,\r\n\"a\":2}", "{\"a\":\"\xff\"}", `"cut"`} {
		r := record("a\t\"call\":\n", Invalid, "c")
		r.Args = []byte(args)
		check(t, l.Append(r))
	}
	if report, err := l.Verify(t.Context()); err != nil || report.Records != 3 || len(all(t, l, Filter{Key: Key{Agent: "a\t\"call\":\n"}})) != 3 {
		t.Errorf("%+v, %v", report, err)
	}
}
