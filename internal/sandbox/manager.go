// Package sandbox runs commands where they reach only the files and hosts that
// they were given. A sandbox is a guest process and a stream held to it; a
// backend is a way to start that process.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"toolrail/internal/text"
	"toolrail/internal/workspace"

	"toolrail/internal/egress"
	"toolrail/internal/gate/policy"
	"toolrail/internal/identity"
	"toolrail/internal/sandbox/guest"
	"toolrail/tool"
)

const (
	// idleLife is how long a sandbox in which nothing runs is kept warm.
	idleLife = 30 * time.Minute
	maxLive  = 64
	// keptFor is how long unused caches stay on disk.
	keptFor = 30 * 24 * time.Hour
)

// A Manager starts sandboxes, and keeps them warm. Set its fields before the first call.
type Manager struct {
	// Config is the sandbox section, with its paths absolute.
	Config Config
	// Dir is the folder for caches and for files that were taken out.
	Dir string
	// Policy returns the policy in force, and Shell how its rules know the shell.
	Policy func() *policy.Policy
	Shell  policy.Tool
	// Expand fills in the references in Config.Env.
	Expand func(context.Context, map[string]string) (map[string]string, error)
	// Egress dials the hosts that a person approved, and Network is its settings.
	Egress  *egress.Guard
	Network egress.Config
	// Image finds an image that has been added, and makes it ready for a backend.
	Image func(ctx context.Context, name string, backend Backend) (Image, error)
	// Pull returns the name by which a cluster's nodes know an image that has been added.
	Pull func(ctx context.Context, name string) (string, error)
	// Machines is the folder that PrepareMachine fills.
	Machines string
	Log      *slog.Logger

	mu     sync.Mutex
	slots  map[string]*slot
	all    map[*Sandbox]bool
	spares map[string]spare
	ahead  map[string]*ahead
	closed bool
	// level is the one that last worked.
	level        guest.Level
	tidy, choose sync.Once
	unpacks      bool
	pool         pool
}

// A slot holds the sandbox that is kept under one key.
type slot struct {
	starting sync.Mutex
	sandbox  *Sandbox // Guarded by the manager's mu.
}

// A Spec says what a sandbox may reach.
type Spec struct {
	Config
	// A sandbox in an image sees no folder of the host's.
	Place
	// Bridge gives one on an engine that network of the engine's, in place of the proxy.
	Bridge string
	// Pull, if set, is the name by which a cluster's nodes know the image.
	Pull string
	// Snapshot, if set, is the file that a virtual machine is restored from.
	Snapshot string
	// Workspace, if set, can be written, and is where commands start.
	Workspace string
	// Rules hold in the workspace and in the folders of Config.
	Rules *policy.PathRules
	// Cache, if set, names a home folder that outlives the sandbox.
	Cache string
	// Ask makes a host that Config does not list a question for a person.
	Ask bool
	// Private lets a host that Config lists by name have an address that is not public.
	Private bool
	// Unconfined runs commands with Toolrail's own rights.
	Unconfined bool
	// Lasting keeps the sandbox however long it is idle.
	Lasting bool

	// trying is a kernel that is being prepared.
	trying *Kernel
}

func keyOf(c tool.Caller) string { return c.Org + "\x00" + c.Agent + "\x00" + c.Workspace }

func (m *Manager) specOf(c tool.Caller) Spec {
	p := m.Policy()
	spec := Spec{
		Config: m.Config, Workspace: c.Workspace, Rules: p.PathRules(c, m.Shell), Cache: c.Org + "\x00" + c.Workspace,
		Ask: true, Private: true, Unconfined: p.Mode(c) == policy.Unrestricted,
	}
	if c.Workspace == "" { // The folders and variables are the operator's, like the workspace.
		spec.Read, spec.Write, spec.Env, spec.Cache = nil, nil, nil, keyOf(c)
	}
	return spec
}

// For returns a caller's own sandbox, which it starts if need be, and what to
// call when done with it. granted lists what policy has let this one call read
// and write. If the path rules would bar any of that, as one that asks does,
// the call gets a sandbox of its own.
func (m *Manager) For(ctx context.Context, c tool.Caller, granted ...tool.Effect) (s *Sandbox, release func(), err error) {
	spec := m.specOf(c)
	expanded := func() (_ Spec, err error) {
		spec.Env, err = m.Expand(ctx, spec.Env)
		return spec, err
	}
	if spec.Unconfined || !spec.Rules.Lift(granted) {
		s, err = m.Keep(ctx, keyOf(c), fmt.Sprint(spec.Unconfined, spec.Rules.Version), expanded)
		return s, func() {}, err
	}
	if _, err = expanded(); err == nil {
		s, err = m.Start(ctx, spec)
	}
	return s, func() { s.Close() }, err
}

// ForScript is [Manager.For] for code_execution, which the settings may put in
// an image. It then has no workspace, and nothing of it stays for the next.
func (m *Manager) ForScript(ctx context.Context, c tool.Caller, granted ...tool.Effect) (*Sandbox, func(), error) {
	if m.Config.Scripts.Image == "" {
		return m.For(ctx, c, granted...)
	}
	spec := m.Bare()
	spec.Place, spec.Network, spec.Private, spec.Ask = m.Config.Scripts, m.Config.Network, true, true
	s, err := m.Start(ctx, spec)
	return s, func() { go s.Close() }, err // It has nothing of the host's, so the call need not wait for its end.
}

// Bare returns the spec of a sandbox that has the configured caps, and no folder or host.
func (m *Manager) Bare() Spec {
	return Spec{
		Config: Config{Memory: m.Config.Memory, Processes: m.Config.Processes, Level: m.Config.Level},
		Rules:  m.Policy().PathRules(tool.Caller{}, m.Shell),
	}
}

// Online lets a sandbox reach every public host. The private ones that the
// settings list are the operator's, and only the operator's organization gets them.
func (m *Manager) Online(spec *Spec, org string) {
	if spec.Network = []string{"*"}; org == identity.DefaultOrg {
		spec.Network, spec.Private = append(spec.Network, m.Config.Network...), true
	}
}

// Affords refuses caps above the configured ones to any organization but the operator's.
func (m *Manager) Affords(spec Spec, org string) error {
	memory, processes := cmp.Or(m.Config.Memory, defaultMemory), cmp.Or(m.Config.Processes, defaultProcesses)
	if org != identity.DefaultOrg && (spec.Memory > memory || spec.Processes > processes) {
		return tool.Errorf(tool.CodeDenied, "a sandbox here can have %v of memory and %d processes", memory, processes)
	}
	return nil
}

// Keep returns the sandbox that is kept warm under a key. If that has ended,
// or was started for another version, it starts one by spec.
func (m *Manager) Keep(ctx context.Context, key, version string, spec func() (Spec, error)) (*Sandbox, error) {
	m.mu.Lock()
	if m.slots == nil {
		m.slots = map[string]*slot{}
	}
	if m.slots[key] == nil {
		m.slots[key] = new(slot)
	}
	kept := m.slots[key]
	m.mu.Unlock()

	kept.starting.Lock()
	defer kept.starting.Unlock()
	if old := m.live(key); old != nil {
		if old.version == version && old.ready() {
			return old, nil
		}
		old.Close()
	}
	wanted, err := spec()
	if err != nil {
		return nil, err
	}
	s, err := m.Start(ctx, wanted)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.version, kept.sandbox = version, s
	return s, nil
}

func (m *Manager) live(key string) *Sandbox {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kept := m.slots[key]; kept != nil && m.all[kept.sandbox] {
		return kept.sandbox
	}
	return nil
}

// Stop ends a caller's sandbox, with all that runs in it.
func (m *Manager) Stop(c tool.Caller) {
	if s := m.live(keyOf(c)); s != nil {
		s.Close()
	}
}

// ErrNotListening says that a caller has no sandbox, or that nothing in it listens on a port.
var ErrNotListening = errors.New("nothing in the sandbox listens on that port")

// Dial connects to a loopback port in a caller's sandbox. It starts none.
func (m *Manager) Dial(ctx context.Context, c tool.Caller, port int) (net.Conn, error) {
	s := m.live(keyOf(c))
	if s == nil {
		return nil, ErrNotListening
	}
	return s.Dial(ctx, port)
}

// admit counts a sandbox in, and makes room by ending the one that has been idle longest.
func (m *Manager) admit(s *Sandbox) error {
	m.tidy.Do(func() { go m.expire() })
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return tool.Errorf(tool.CodeUnavailable, "Toolrail is shutting down")
	}
	if len(m.all) >= maxLive {
		var oldest *Sandbox
		for other := range m.all {
			if since := other.idleSince.Load(); since != 0 && !other.spec.Lasting && (oldest == nil || since < oldest.idleSince.Load()) {
				oldest = other
			}
		}
		if oldest == nil {
			return tool.Errorf(tool.CodeRateLimited, "%d sandboxes are in use, which is the most", maxLive).WithHint("Try again when one has finished.")
		}
		delete(m.all, oldest)
		go oldest.Close()
	}
	if m.all == nil {
		m.all = map[*Sandbox]bool{}
	}
	m.all[s] = true
	return nil
}

func (m *Manager) release(s *Sandbox) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.all, s)
	for _, kept := range m.slots {
		if kept.sandbox == s {
			kept.sandbox = nil
		}
	}
}

// Close ends every sandbox.
func (m *Manager) Close() error {
	var closing sync.WaitGroup
	m.mu.Lock()
	m.closed = true
	m.pool.close()
	for s := range m.all {
		closing.Go(s.Close)
	}
	for key := range m.spares {
		m.dropSpare(key)
	}
	m.mu.Unlock()
	closing.Wait()
	m.pool.chores.Wait()
	return nil
}

// Held is the folder that keeps the protected files that were taken out, until a person deletes them.
func (m *Manager) Held() string { return filepath.Join(m.Dir, "held") }

// home makes the lasting home folder of a name, and marks it as used.
func (m *Manager) home(name string) (string, error) {
	dir := filepath.Join(m.Dir, "home", text.Sum(name)[:24])
	return dir, errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, time.Time{}, time.Now()))
}

func (m *Manager) expire() {
	folders, _ := filepath.Glob(filepath.Join(m.Dir, "*", "*"))
	folders = slices.DeleteFunc(folders, func(dir string) bool { return filepath.Dir(dir) == m.Held() }) // Those may be the user's.
	for _, dir := range folders {
		if info, err := os.Lstat(dir); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = workspace.RemoveAll(dir) // What is left expires later.
		}
	}
}
