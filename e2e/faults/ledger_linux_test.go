package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"toolrail/internal/audit"
	"toolrail/internal/testkit"
)

// askAboutEdits is the policy under which each effect needs a person.
const askAboutEdits = "policy: {global: {rules: [{tool: edit, action: ask}]}}\n"

// An effect is an edit that adds a mark to a file of its own each time that it runs.
type effect struct {
	file, approval string
	// acknowledged counts the callers that were told that it was done.
	acknowledged int
}

func (s *site) newEffect(number int) *effect {
	e := &effect{file: fmt.Sprintf("effect-%d.txt", number)}
	s.write(e.file, "|")
	return e
}

func (e *effect) args() args { return args{"path": e.file, "old_string": "|", "new_string": "x|"} }

// approve makes the call once, and answers its request. It reports whether both were acknowledged.
func (e *effect) approve(asked, decides *server) bool {
	e.approval = asked.call("edit", e.args()).Approval
	return e.approval != "" && decides.decide(e.approval, "approve").Status == "approved"
}

// race repeats the call on each server at once.
func (e *effect) race(servers []*server) {
	answers := make([]answer, len(servers))
	var all sync.WaitGroup
	for i, v := range servers {
		all.Go(func() { answers[i] = v.call("edit", e.args()) })
	}
	all.Wait()
	for i, a := range answers {
		switch v := servers[i]; {
		case a.Success:
			e.acknowledged++
		case a.Code == "approval_required" && a.Approval != e.approval:
			v.decide(a.Approval, "deny") // Only so many may wait.
		case a.Code != lost && a.Code != "denied" && (a.Code != "unavailable" || !v.unsteady):
			v.t.Errorf("a repeat of the edit of %s: %v", e.file, a)
		}
	}
}

// times returns how often an effect has happened.
func (s *site) times(e *effect) int {
	s.t.Helper()
	content := s.read(e.file)
	if strings.TrimLeft(content, "x") != "|" {
		s.t.Errorf("%s is half written: %q", e.file, content)
	}
	return len(content) - 1
}

// A ledger is an audit that has verified, and in which every call that started has an end.
type ledger []audit.Record

func (s *site) ledger() ledger {
	s.t.Helper()
	l := s.export()
	// On PostgreSQL a process is taken for dead only after a silence.
	for began := time.Now(); len(l.open()) > 0 && time.Since(began) < time.Minute; l = s.export() {
		time.Sleep(time.Second)
	}
	for _, r := range l.open() {
		s.t.Errorf("%s %.200s started, and has no end on record", r.Tool, r.Args)
	}
	seen := map[string]bool{}
	for _, r := range l {
		place := fmt.Sprint(r.Chain, " ", r.Seq)
		if seen[place] {
			s.t.Errorf("record %s is in the audit twice", place)
		}
		seen[place] = true
	}
	testkit.Contains(s.t, s.run("audit", "verify"), "verifies")
	return l
}

// export returns the starts, and then all other records.
func (s *site) export() (l ledger) {
	for line := range strings.Lines(s.run("audit", "--json", "--outcome", "started") + "\n" + s.run("audit", "--json")) {
		var r audit.Record
		if line != "\n" {
			testkit.Check(s.t, json.Unmarshal([]byte(line), &r))
			l = append(l, r)
		}
	}
	return l
}

func (l ledger) open() map[string]audit.Record {
	open := map[string]audit.Record{}
	for _, r := range l {
		if delete(open, r.Call); r.Outcome == audit.Started {
			open[r.Call] = r
		}
	}
	return open
}

// count returns the number of calls to a tool, with a text as an argument, that have one of some outcomes.
func (l ledger) count(name, argument string, outcomes ...audit.Outcome) int {
	calls := map[string]bool{}
	for _, r := range l {
		if r.Tool == name && slices.Contains(outcomes, r.Outcome) && strings.Contains(string(r.Args), `"`+argument+`"`) {
			calls[r.Call] = true
		}
	}
	return len(calls)
}

// hold checks the promises about effects that were each approved once at most.
func (s *site) hold(l ledger, effects []*effect) {
	s.t.Helper()
	for _, e := range effects {
		times, started, ok := s.times(e), l.count("edit", e.file, audit.Started), l.count("edit", e.file, audit.OK)
		if ordered := e.acknowledged <= ok && ok <= times && times <= started && started <= 1; !ordered {
			s.t.Errorf("%s was acknowledged %d times, recorded as done %d, done %d and recorded as started %d",
				e.file, e.acknowledged, ok, times, started)
		}
	}
}

// remembers checks that acknowledged facts are stored, and on record.
func (v *server) remembers(l ledger, facts []string) {
	v.t.Helper()
	for _, fact := range facts {
		if n := l.count("memory_store", fact, audit.OK); n != 1 {
			v.t.Errorf("%q was acknowledged, and has %d records", fact, n)
		}
		if !strings.Contains(v.must("memory_store", args{"fact": fact}), `"duplicate":true`) {
			v.t.Errorf("%q was acknowledged, and is lost", fact)
		}
	}
}
