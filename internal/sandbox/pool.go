package sandbox

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"toolrail/internal/sandbox/kube"
)

// A pool holds Pods in which nothing has run. They end, like any sandbox, when
// they have long been idle. The manager's mu guards all but chores.
type pool struct {
	warm map[kube.Shape][]*ahead
	// life ends when the manager closes, which then waits for the chores.
	life   context.Context
	end    context.CancelFunc
	chores sync.WaitGroup
}

const (
	maxPooled  = maxLive / 2
	sweepEvery = 5 * time.Minute
)

func (p *pool) close() {
	if p.end != nil {
		p.end()
	}
}

// tending returns the pool's life. The first call starts the sweeps.
func (m *Manager) tending() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := &m.pool; p.life == nil {
		if p.life, p.end = context.WithCancel(context.Background()); m.closed {
			p.end()
		} else {
			p.chores.Go(func() { every(p.life, sweepEvery, m.sweep) })
		}
	}
	return m.pool.life
}

func (m *Manager) sweep(ctx context.Context) {
	if err := m.Config.Kube.Sweep(ctx); err != nil && ctx.Err() == nil {
		m.Log.Warn("finished Pods could not be swept up", "error", err)
	}
}

func every(ctx context.Context, pause time.Duration, do func(context.Context)) {
	for ctx.Err() == nil {
		do(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// TendPods is for a server: until ctx ends it keeps Pods ready for scripts, whether or not any has run.
func (m *Manager) TendPods(ctx context.Context) {
	if m.Config.Kube.GuestImage == "" {
		return
	}
	m.tending()
	if scripts := m.Config.Scripts; scripts.Image != "" && cmp.Or(scripts.Backend, Kube) == Kube {
		every(ctx, time.Minute, func(ctx context.Context) {
			if shape, err := m.shapeOf(ctx, Spec{Place: scripts, Config: Config{Memory: cmp.Or(m.Config.Memory, defaultMemory)}}); err == nil { // A call would say why not.
				m.fill(shape)
			}
		})
	}
}

// takeWarm claims the oldest Pod of a shape that still works, and waits if that is on its way. It returns nil if there is none.
func (m *Manager) takeWarm(ctx context.Context, shape kube.Shape, spec Spec) (*Sandbox, error) {
	for ctx.Err() == nil {
		m.mu.Lock()
		warm := m.pool.warm[shape]
		if len(warm) == 0 {
			m.mu.Unlock()
			return nil, nil
		}
		m.pool.warm[shape] = warm[1:]
		m.mu.Unlock()
		select {
		case <-warm[0].started:
			if s := warm[0].sandbox; s != nil && s.claim(ctx, spec) == nil {
				return s, nil
			}
		case <-ctx.Done():
			m.mu.Lock()
			m.pool.warm[shape] = slices.Insert(m.pool.warm[shape], 0, warm[0])
			m.mu.Unlock()
		}
	}
	return nil, ctx.Err()
}

// fill starts the Pods that the pool lacks of a shape. It ends no sandbox to make room for them.
func (m *Manager) fill(shape kube.Shape) {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept, pooled := map[kube.Shape][]*ahead{}, 0
	for other, warm := range m.pool.warm {
		if warm = slices.DeleteFunc(slices.Clone(warm), m.spent); len(warm) > 0 {
			kept[other], pooled = warm, pooled+len(warm)
		}
	}
	m.pool.warm = kept
	for range min(m.Config.Kube.Ready()-len(kept[shape]), maxPooled-pooled, maxLive-len(m.all)) {
		next := &ahead{started: make(chan struct{})}
		kept[shape] = append(kept[shape], next)
		time.AfterFunc(aheadDelay, func() {
			var err error
			if next.sandbox, err = m.openPod(context.Background(), shape); err != nil && m.tending().Err() == nil {
				m.Log.Warn("a Pod could not be started ahead", "image", shape.Image, "error", err)
			}
			close(next.started)
		})
	}
}
