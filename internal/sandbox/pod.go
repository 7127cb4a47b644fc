package sandbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"toolrail/internal/sandbox/guest"
	"toolrail/internal/sandbox/kube"
	"toolrail/tool"
)

var errNoCluster = tool.Errorf(tool.CodeUnavailable, "the kube backend is not set up").WithHint("An operator can set sandbox.kube.guestImage.")

// TryCluster says why the kube backend does not work, if it does not.
func (m *Manager) TryCluster(ctx context.Context) error {
	if m.Config.Kube.GuestImage == "" {
		return errNoCluster
	}
	return m.Config.Kube.Try(ctx)
}

func (m *Manager) shapeOf(ctx context.Context, spec Spec) (shape kube.Shape, err error) {
	shape = kube.Shape{Image: spec.Pull, Memory: int64(spec.Memory) + guestRoom}
	switch {
	case m.Config.Kube.GuestImage == "":
		err = errNoCluster
	case shape.Image != "":
	case slices.Contains(m.Config.Kube.Images, spec.Image):
		shape.Image = spec.Image
	default:
		shape.Image, err = m.Pull(ctx, spec.Image)
	}
	return shape, err
}

// startInPod takes a Pod from the pool, or else starts one, and then fills the pool again.
func (m *Manager) startInPod(ctx context.Context, spec Spec) (*Sandbox, error) {
	shape, err := m.shapeOf(ctx, spec)
	if err != nil {
		return nil, err
	}
	s, err := m.takeWarm(ctx, shape, spec)
	if s == nil && err == nil {
		if s, err = m.openPod(ctx, shape); err == nil {
			err = s.claim(ctx, spec)
		}
	}
	if err != nil {
		return nil, err
	}
	m.fill(shape)
	return s, nil
}

// openPod returns a sandbox whose guest answers, but is not yet set up for anybody.
func (m *Manager) openPod(ctx context.Context, shape kube.Shape) (*Sandbox, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.tending(), cancel)()
	return m.open(guest.Container, Spec{Place: Place{Backend: Kube}}, func(s *Sandbox) error {
		name := kube.NewName()
		m.pool.chores.Go(func() {
			<-s.ended
			if err := m.Config.Kube.Delete(context.Background(), name); err != nil {
				m.Log.Warn("a sandbox's Pod was left for a later sweep", "pod", name, "error", err)
			}
		})
		if err := m.Config.Kube.Start(ctx, name, shape); err != nil {
			return err
		}
		if err := s.launch(ctx, m.Config.Kube.Relay(name), guest.Request{Hello: true}); err != nil {
			return err
		}
		go s.keepAlive()
		return nil
	})
}

// keepAlive tells a Pod that its host is there, and ends one that no longer answers.
func (s *Sandbox) keepAlive() {
	for {
		select {
		case <-s.ended:
			return
		case <-time.After(guest.Silence / 4):
			lost := time.AfterFunc(guest.Silence, s.stop)
			_, _ = s.link.Ask(guest.Request{Hello: true}) // A link that fails ends the sandbox.
			lost.Stop()
		}
	}
}

// claimLimit bounds the wait for a Pod that has answered before.
const claimLimit = 10 * time.Second

// claim sets an unused Pod up by a spec, or else ends it.
func (s *Sandbox) claim(ctx context.Context, spec Spec) (err error) {
	s.mu.Lock()
	defer func() {
		if s.mu.Unlock(); err != nil {
			go s.Close()
		}
	}()
	s.manager.mu.Lock() // Which admit holds, when it looks for one to end.
	live := s.manager.all[s]
	s.spec = spec
	s.rest()
	s.manager.mu.Unlock()
	if !live || s.broken != nil {
		return errors.New("the Pod ended before it was used")
	}
	ctx, cancel := context.WithTimeout(ctx, claimLimit)
	defer cancel()
	defer context.AfterFunc(ctx, s.stop)()
	reply, err := s.link.Ask(guest.Request{Setup: s.setup(s.layOutImage(s.imageEnv))})
	s.ports = reply.Ports
	return err
}
