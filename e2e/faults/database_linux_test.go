package faults

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/internal/testkit/pg"
)

func onPostgres(t *testing.T) (*server, *pg.Server, *line) {
	t.Parallel()
	s := newSite(t, askAboutEdits)
	database := testkit.Postgres(t, "fsync=off") // The system does not crash, so its cache holds.
	l := newLine(t, database.URL)
	s.useDatabase(l.url)
	s.unsteady = true
	return s.serve(), database, l
}

func (v *server) status(path string) int {
	resp, err := v.request("", "GET "+path, nil)
	testkit.Check(v.t, err)
	resp.Body.Close()
	return resp.StatusCode
}

func TestDatabaseCrashesAndComesBack(t *testing.T) {
	v, database, _ := onPostgres(t)
	v.weather(database.Stop, func() { testkit.Check(t, database.Start()) })
}

func TestDatabaseFallsSilentAndComesBack(t *testing.T) {
	v, _, line := onPostgres(t)
	v.weather(func() {
		line.ailing.Store(true)
		if a := v.call("edit", v.newEffect(-1).args()); a.Code != "unavailable" {
			t.Fatalf("a call that was in a transaction: %v", a)
		}
	}, line.silence.Unlock)
}

// weather takes the database away while one call runs and others come, and brings it back.
func (v *server) weather(goes, returns func()) {
	t := v.t
	var effects []*effect
	var facts []string
	for round := range sized(1, 3) {
		e, fact, running := v.newEffect(round), fmt.Sprint("fact number ", round), fmt.Sprint("running-", round)
		if effects, facts = append(effects, e), append(facts, fact); !e.approve(v, v) {
			t.Fatal("an edit could not be approved")
		}
		v.must("memory_store", args{"fact": fact})
		var calls sync.WaitGroup
		script := fmt.Sprintf("echo 1 > %s; until [ -e %[1]s.go ]; do sleep 0.05; done", running)
		calls.Go(func() {
			if a := v.call("bash", args{"command": script, "timeout": 120}); !a.Success {
				t.Errorf("a call that was running when the database went: %v", a)
			}
		})
		testkit.Eventually(t, "the command runs", func() bool { return v.read(running) != "" })

		goes()
		v.write(running+".go", "")
		for _, c := range []call{{"memory_store", args{"fact": "refused"}}, {"edit", e.args()}, {"write", args{"path": "refused", "content": "x"}}, {"read", args{"path": e.file}}} {
			calls.Go(func() {
				if a := v.call(c.name, c.with); a.Code != "unavailable" || a.Hint == "" {
					t.Errorf("%s, with the database away: %v", c.name, a)
				}
			})
		}
		testkit.Eventually(t, "it is not ready", func() bool { return v.status("/readyz") == http.StatusServiceUnavailable })
		if calls.Wait(); v.status("/healthz") != http.StatusOK || v.read("refused") != "" || v.times(e) != 0 {
			t.Error("with the database away, it is not alive or has changed a file")
		}

		returns()
		testkit.Eventually(t, "it is ready", func() bool { return v.status("/readyz") == http.StatusOK })
		testkit.Eventually(t, "the approval still holds", func() bool { e.race([]*server{v, v}); return e.acknowledged > 0 })
	}
	l := v.ledger()
	v.hold(l, effects)
	v.remembers(l, facts)
	if ended := l.count("bash", "command", "ok"); ended != len(effects) {
		t.Errorf("of %d commands that ended with the database away, %d are on record", len(effects), ended)
	}
}

// A lost answer to a commit is the hard case: the writer cannot tell whether it happened.
func TestConnectionCutAtEveryStepOfAnApprovedCall(t *testing.T) {
	v, _, line := onPostgres(t)
	var effects []*effect
	var facts []string
	for n := range sized(20, 300) {
		e, fact := v.newEffect(n), fmt.Sprint("fact number ", n)
		line.left.Store(0)
		testkit.Eventually(t, "an edit is approved", func() bool { return e.approve(v, v) })
		line.left.Store(int64(1 + n*sized(3, 1)%60))
		e.race([]*server{v})
		if a := v.call("memory_store", args{"fact": fact}); a.Success {
			facts = append(facts, fact)
		} else if a.Code != "unavailable" {
			t.Errorf("storing a fact: %v", a)
		}
		e.race([]*server{v, v})
		effects = append(effects, e)
	}
	line.left.Store(0)
	testkit.Eventually(t, "it is ready", func() bool { return v.status("/readyz") == http.StatusOK })
	l := v.ledger()
	v.hold(l, effects)
	v.remembers(l, facts)
}
