package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"toolrail/internal/audit"
	"toolrail/internal/testkit"
)

// The moments of an approved call that differ to an outsider. Up to the
// approval, from resolve to decide, a call has changed nothing.
var moments = []string{"not spent", "spent", "started", "done", "recorded", "acknowledged"}

func TestKillAtEveryStepOfAnApprovedCall(t *testing.T) {
	onEachDatabase(t, askAboutEdits, func(t *testing.T, s *site) {
		servers := []*server{s.serve(), s.serve(), s.serve(), s.serve()}
		var effects []*effect
		reached := map[string]int{}
		try := func(n int) (moment string, killed bool) {
			e := s.newEffect(len(effects))
			if effects = append(effects, e); !e.approve(servers[0], servers[1]) {
				t.Fatalf("the edit of %s could not be approved", e.file)
			}
			printed, killed := killBefore(t, s.command("call", "edit", "-", "--json"), testkit.JSON(e.args()), n)
			e.acknowledged = strings.Count(printed, `"success":true`)
			moment = servers[2].momentOf(e)
			if e.race(servers); moment == "not spent" && e.acknowledged != 1 {
				t.Errorf("killed before write %d, the approval was not spent, and then %d repeats ran", n, e.acknowledged)
			}
			reached[moment]++
			return moment, killed
		}
		// In full, each write is tried, those of the shutdown too.
		for n, killed := 1, *long; killed; n++ {
			_, killed = try(n)
		}
		// Work in the background shifts the count, so each moment is felt for.
		n := 1
		for i, want := range moments {
			for step := 4; reached[want] == 0; {
				if len(effects) > 500 {
					t.Fatalf("no kill fell at %q: %v", want, reached)
				}
				if got, _ := try(n); slices.Index(moments, got) < i {
					n += step
				} else {
					n, step = max(n-1, 1), 1
				}
			}
		}
		t.Logf("kills by moment: %v", reached)
		s.hold(s.ledger(), effects)
	})
}

// momentOf returns how far a call got before its process ended.
func (v *server) momentOf(e *effect) string {
	onRecord := func(outcome audit.Outcome) bool {
		var latest struct{ Items ledger }
		v.get(v.approver, "/api/v1/audit?tool=edit&limit=1&outcome="+string(outcome), &latest)
		return latest.Items.count("edit", e.file, outcome) > 0
	}
	switch {
	case e.acknowledged > 0:
		return "acknowledged"
	case onRecord(audit.OK):
		return "recorded"
	case v.times(e) > 0:
		return "done"
	case onRecord(audit.Started):
		return "started"
	case v.send(v.approver, "GET /api/v1/beta/approvals/"+e.approval, nil).Status == "spent":
		return "spent"
	}
	return "not spent"
}

func TestKillWhileWritingLeavesTheFileWholeAndNoLitter(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for n := 1; s.read("f") != "new"; n++ {
		s.write("f", "old")
		if killBefore(t, s.command("call", "write", "-"), []byte(`{"path": "f", "content": "new"}`), n); s.read("f") != "old" && s.read("f") != "new" {
			t.Fatalf("killed before write %d, it left %q", n, s.read("f"))
		}
	}
	if left, _ := filepath.Glob(filepath.Join(s.Workspace, "*")); len(left) != 1 {
		t.Errorf("the workspace holds %q", left)
	}
}

func TestKillDuringTheFirstStart(t *testing.T) {
	t.Parallel()
	s, dice := newSite(t, ""), random()
	for n, killed := 1, true; killed; n += sized(n+dice.IntN(2*n), 1) {
		testkit.Check(t, os.RemoveAll(s.Home))
		var printed string
		printed, killed = killBefore(t, s.command("call", "memory_store", "fact=first", "--json"), nil, n)
		again := s.run("call", "memory_store", "fact=first", "--json")
		if strings.Contains(printed, `"success":true`) && !strings.Contains(again, `"duplicate":true`) {
			t.Errorf("killed before write %d, it lost a fact that it had acknowledged", n)
		}
		testkit.Contains(t, s.run("audit", "verify"), "verifies")
	}
}

func TestRandomKillsUnderLoad(t *testing.T) {
	onEachDatabase(t, askAboutEdits, func(t *testing.T, s *site) {
		var (
			mu      sync.Mutex
			servers = []*server{s.serve(), s.serve(), s.serve(), s.serve()}
			effects []*effect
			facts   []string

			rounds  atomic.Int64
			over    atomic.Bool
			workers sync.WaitGroup
		)
		current := func() []*server { mu.Lock(); defer mu.Unlock(); return slices.Clone(servers) }
		stop := func() { over.Store(true); workers.Wait() }
		defer stop()
		for range 3 {
			workers.Go(func() {
				for ; !over.Load(); time.Sleep(5 * time.Millisecond) {
					n, all := int(rounds.Add(1)), current()
					e, fact := s.newEffect(n), fmt.Sprint("fact number ", n)
					if e.approve(all[n%4], all[(n+1)%4]) {
						e.race(all)
					} else if e.approval != "" {
						all[n%4].decide(e.approval, "deny")
					}
					stored := all[(n+2)%4].call("memory_store", args{"fact": fact})
					mu.Lock()
					if effects = append(effects, e); stored.Success {
						facts = append(facts, fact)
					} else if stored.Code != lost {
						t.Errorf("storing a fact: %v", stored)
					}
					mu.Unlock()
				}
			})
		}
		dice := random()
		for range sized(4, 100) {
			next := rounds.Load() + 4 + dice.Int64N(8)
			testkit.Eventually(t, "the load goes on", func() bool { return rounds.Load() >= next })
			i := dice.IntN(4)
			current()[i].end(syscall.SIGKILL)
			fresh := s.serve()
			mu.Lock()
			servers[i] = fresh
			mu.Unlock()
		}
		stop()
		l := s.ledger()
		s.hold(l, effects)
		servers[0].remembers(l, facts)
		done := len(slices.DeleteFunc(effects, func(e *effect) bool { return e.acknowledged == 0 }))
		if t.Logf("%d effects and %d facts were acknowledged, in %d records", done, len(facts), len(l)); done == 0 || len(facts) == 0 {
			t.Error("the load got nothing done")
		}
	})
}
