package mcp

import (
	"sync"
	"time"

	"toolrail/tool"
)

// Many clients never delete their session, so sessions expire, and an agent's
// oldest makes room for its newest.
const (
	sessionLife = 30 * time.Minute
	maxSessions = 1000 // for each agent
)

// sessions holds the HTTP sessions. One is only memory: it has no goroutine and no process.
type sessions struct {
	mu    sync.Mutex
	byID  map[string]*session
	sweep *time.Timer
}

func (s *session) touch() { s.lastUsed = time.Now() }

// idleSince returns when a session was last used, or now if it is in use.
func (s *session) idleSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream != nil || len(s.inFlight) > 0 {
		return time.Now()
	}
	return s.lastUsed
}

func (s *session) belongsTo(c tool.Caller) bool {
	return s.caller.Org == c.Org && s.caller.Agent == c.Agent
}

func (all *sessions) add(s *session, id string) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID, all.sweep = map[string]*session{}, time.AfterFunc(sessionLife/4, all.expire)
	}
	count, oldest, since := 0, "", time.Now().Add(time.Hour)
	for id, other := range all.byID {
		if !other.belongsTo(s.caller) {
			continue
		}
		if count++; other.idleSince().Before(since) {
			oldest, since = id, other.idleSince()
		}
	}
	if count >= maxSessions {
		all.remove(oldest)
	}
	s.ended = make(chan struct{})
	s.touch()
	all.byID[id] = s
	return id
}

// find returns a caller's session. Another's is as good as missing.
func (all *sessions) find(id string, c tool.Caller) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.byID[id]; s != nil && s.belongsTo(c) {
		return s
	}
	return nil
}

func (all *sessions) remove(id string) {
	if s := all.byID[id]; s != nil {
		delete(all.byID, id)
		s.end()
	}
}

func (all *sessions) end(id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.remove(id)
}

func (all *sessions) expire() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for id, s := range all.byID {
		if time.Since(s.idleSince()) > sessionLife {
			all.remove(id)
		}
	}
	if all.byID != nil {
		all.sweep.Reset(sessionLife / 4)
	}
}

func (all *sessions) endAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for id := range all.byID {
		all.remove(id)
	}
	if all.byID != nil {
		all.sweep.Stop()
	}
	all.byID = nil
}
