package audit

import (
	"context"
	"database/sql"
	"testing"
	"time"
)

func TestARunningCallIsNotTakenForLost(t *testing.T) {
	for name, delay := range map[string]func(t *testing.T, running, other *Log, lapse func()){
		"behind a long transaction": func(t *testing.T, running, other *Log, lapse func()) {
			check(t, other.db.Tx(t.Context(), func(*sql.Tx) error {
				check(t, running.Append(record("a", OK, "short")))
				time.Sleep(2 * copyEvery) // The copying is now waiting.
				lapse()
				for alive, began := false, time.Now(); !alive; time.Sleep(50 * time.Millisecond) {
					check(t, other.db.QueryRow(`SELECT alive_until > 0 FROM audit_chains`).Scan(&alive))
					if !alive && time.Since(began) > lifeSign/2 {
						t.Fatal("it gives no sign of life")
					}
				}
				return nil
			}))
		},
		"after an outage": func(t *testing.T, _, other *Log, lapse func()) {
			away, cancel := context.WithCancel(t.Context())
			cancel()
			other.journal.(*rows).signLife(away)
			lapse()
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			running, other := open(t, dir), open(t, dir)
			check(t, running.Append(record("a", Started, "long")))
			check(t, running.Sweep(t.Context()))
			if other.db.Postgres() { // On SQLite a lock shows life, and never lapses.
				delay(t, running, other, func() {
					_, err := other.db.Exec(`UPDATE audit_chains SET alive_until = 0`)
					check(t, err)
				})
			}
			if got := all(t, other, Filter{Key: Key{Outcome: Unknown}}); got != nil {
				t.Errorf("%+v", got)
			}
		})
	}
}
