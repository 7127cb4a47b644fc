package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"toolrail/internal/sandbox/guard"
	"toolrail/internal/sandbox/guest"
	"toolrail/tool"
)

// startLimit bounds the wait for a guest's first answer, which an emulated machine is slow to give.
const startLimit = 2 * time.Minute

// Start returns a new sandbox at the best level that works here. The caller closes it.
func (m *Manager) Start(ctx context.Context, spec Spec) (*Sandbox, error) {
	if spec.Backend == Machine {
		spec.Memory = cmp.Or(spec.Memory, machineMemory)
	}
	spec.Memory, spec.Processes = cmp.Or(spec.Memory, defaultMemory), cmp.Or(spec.Processes, defaultProcesses)
	if spec.Place != (Place{}) && spec.Backend != Process {
		return m.startInImage(ctx, spec)
	}
	m.mu.Lock()
	levels := levels[max(slices.Index(levels, m.level), 0):]
	m.mu.Unlock()
	if spec.Unconfined {
		levels = []guest.Level{guest.None}
	} else if spec.Level != "" {
		levels = []guest.Level{spec.Level}
	}
	var reasons []string
	for _, level := range levels {
		s, err := m.startAt(ctx, level, spec)
		if _, lacking := errors.AsType[unsupported](err); !lacking {
			if err == nil && len(levels) > 1 {
				m.mu.Lock()
				m.level = level
				m.mu.Unlock()
			}
			return s, err
		}
		m.Log.Debug("a sandbox level does not work", "level", level, "error", err)
		reasons = append(reasons, fmt.Sprintf("%s: %v", level, err))
	}
	return nil, tool.Errorf(tool.CodeUnavailable, "the command was not run, because no sandbox can be had here (%s)", strings.Join(reasons, "; ")).
		WithHint("An operator can run `toolrail doctor`, which says what to install or allow.")
}

// unsupported is the failure of a level that this machine does not offer. No
// other failure leads to a weaker level, since a command might bring one about.
type unsupported struct{ error }

// open makes a sandbox, which start must give a guest that is set up.
func (m *Manager) open(level guest.Level, spec Spec, start func(*Sandbox) error) (_ *Sandbox, err error) {
	s := &Sandbox{Level: level, Backend: cmp.Or(spec.Backend, Process), manager: m, spec: spec, ended: make(chan struct{}), stop: func() {}}
	s.mu.Lock()
	defer func() {
		if s.mu.Unlock(); err != nil {
			s.Close()
		}
	}()
	if err := m.admit(s); err != nil {
		return nil, err
	}
	if err := start(s); err != nil {
		return nil, err
	}
	s.idleSince.Store(time.Now().UnixNano())
	s.timer = time.AfterFunc(idleLife, s.patrol)
	return s, nil
}

func (m *Manager) startAt(ctx context.Context, level guest.Level, spec Spec) (*Sandbox, error) {
	return m.open(level, spec, func(s *Sandbox) error { return s.startOnHost(ctx) })
}

func (s *Sandbox) startOnHost(ctx context.Context) error {
	m, level, spec := s.manager, s.Level, s.spec
	go gitIdentity()
	w, err := s.layOut()
	if err != nil {
		return err
	}
	if len(w.roots) > 0 {
		s.guardKey = guardKey(spec, w.roots)
	}
	masks := make(chan []guest.Mask, 1)
	go func() { // The walk and the guest's start take about as long as each other.
		s.guard = m.guardFor(s.guardKey, spec, w.roots)
		found, _ := s.guard.Look(guard.Host) // It fails only in undoing, and undoes nothing of the host's.
		masks <- append(w.systemMasks(), found.Masks...)
	}()
	if level == guest.Bubblewrap {
		w.masks = <-masks
		masks <- w.masks
	}
	cmd, err := guestCommand(level, w)
	if err == nil {
		err = s.launch(ctx, cmd, guest.Request{Setup: s.setup(w)})
	}
	found := <-masks
	if err != nil {
		if ctx.Err() == nil && (len(w.roots) == 0 || m.Try(ctx, level).Err != nil) {
			return unsupported{err}
		}
		return tool.Errorf(tool.CodeUnavailable, "starting the sandbox: %w", err)
	}
	s.env = s.environment(w)
	return s.apply(found, level != guest.Bubblewrap)
}

func (s *Sandbox) setup(w *world) *guest.Setup {
	setup := &guest.Setup{Level: s.Level, Root: w.root, Folders: w.folders, Mounts: w.mounts, Listen: s.listeners(), Memory: int64(s.spec.Memory), Processes: s.spec.Processes}
	if s.Level == guest.None {
		setup.Processes = 0
	}
	return setup
}

// launch starts the guest, and makes its first request.
func (s *Sandbox) launch(ctx context.Context, cmd *exec.Cmd, first guest.Request) error {
	complaints := &Capture{Limit: 2048}
	cmd.Stderr, cmd.WaitDelay = complaints, time.Second
	if err := s.hold(cmd); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	defer context.AfterFunc(ctx, s.stop)()
	reply, err := s.link.Ask(first)
	if errors.Is(err, guest.ErrClosed) {
		s.stop()
		err = errors.New(cmp.Or(strings.TrimSpace(complaints.String()), "the guest ended as it started"))
	}
	s.ports, s.landlock, s.imageEnv = reply.Ports, reply.Landlock, reply.Env
	return err
}

// hold starts a program that speaks the guest protocol on its standard streams.
func (s *Sandbox) hold(cmd *exec.Cmd) error {
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.link = guest.NewLink(in, true)
	gone := make(chan struct{})
	s.stop = func() {
		if s.machine != nil { // Nothing in it could outlive it.
			_ = cmd.Process.Kill()
		}
		in.Close() // At which the guest ends all that it started, and then itself.
		select {
		case <-gone:
		case <-time.After(2 * time.Second):
			_ = cmd.Process.Kill()
			out.Close()
			<-gone
			if s.abandon != nil {
				s.abandon()
			}
		}
	}
	go func() {
		if err := s.link.Serve(out, s.accept); !errors.Is(err, io.EOF) {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait() // Whoever was using it reports its end.
		close(gone)
		s.Close()
	}()
	return nil
}
