package sandbox

import (
	"context"
	"time"
)

const (
	maxAhead = 16
	// aheadDelay is long enough for a process that makes one call to have gone.
	aheadDelay = 20 * time.Millisecond
)

// An ahead is a sandbox that is started before the call that will use it.
type ahead struct {
	started chan struct{}
	sandbox *Sandbox // nil if it failed.
}

// Fresh returns a sandbox in which nothing has run, and what to call when done
// with it. That ends it and starts the next for the same key, which must stand for the spec.
func (m *Manager) Fresh(ctx context.Context, key string, spec Spec) (s *Sandbox, done func(), err error) {
	if spec.Backend == Kube || spec.Backend == "" && m.BackendForImages(ctx) == Kube { // Its pool does the same.
		s, err = m.Start(ctx, spec)
		return s, func() { go s.Close() }, err
	}
	m.mu.Lock()
	next := m.ahead[key]
	delete(m.ahead, key)
	m.mu.Unlock()
	delay := aheadDelay
	if next != nil {
		select {
		case <-next.started:
			s, delay = next.sandbox, 0
		case <-ctx.Done():
			return nil, nil, ctx.Err() // It ends when it has been idle.
		}
	}
	if s == nil || !s.ready() {
		if s, err = m.Start(ctx, spec); err != nil {
			return nil, nil, err
		}
	}
	return s, func() {
		go s.Close()
		m.startAhead(key, spec, delay)
	}, nil
}

func (m *Manager) startAhead(key string, spec Spec, delay time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for other, next := range m.ahead {
		if m.spent(next) {
			delete(m.ahead, other)
		}
	}
	if m.ahead[key] != nil || len(m.ahead) >= maxAhead {
		return
	}
	if m.ahead == nil {
		m.ahead = map[string]*ahead{}
	}
	next := &ahead{started: make(chan struct{})}
	m.ahead[key] = next
	time.AfterFunc(delay, func() {
		next.sandbox, _ = m.Start(context.Background(), spec) // The call will try again, and report why not.
		close(next.started)
	})
}

// spent reports whether a sandbox failed to start, or has ended. It is called with mu held.
func (m *Manager) spent(next *ahead) bool {
	select {
	case <-next.started:
		return !m.all[next.sandbox]
	default:
		return false
	}
}
