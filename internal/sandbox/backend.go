package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"toolrail/internal/sandbox/guard"
	"toolrail/internal/sandbox/guest"
	"toolrail/tool"
)

// A Backend is a way to start the guest.
type Backend string

// The backends.
const (
	Process  Backend = "process" // among the host's own programs
	Unpacked Backend = "image"   // the same, in an unpacked image
	Engine   Backend = "engine"  // by Docker or Podman
	Machine  Backend = "vm"      // by QEMU
	Kube     Backend = "kube"    // as a Pod
)

var backends = []Backend{Process, Unpacked, Engine, Machine, Kube}

// A Place says where a sandbox is. The zero one is among the host's programs.
// An image with no backend takes [Kube] if that is set up, else [Unpacked] where that works, else [Engine].
type Place struct {
	// Backend is the way to start the sandbox.
	Backend Backend `yaml:"backend" json:"backend,omitzero"`
	// Image names one that has been added.
	Image string `yaml:"image" json:"image,omitzero"`
}

// Check refuses a place that makes no sense.
func (p Place) Check() error {
	switch {
	case p.Backend != "" && !slices.Contains(backends, p.Backend):
		return tool.Errorf(tool.CodeInvalidArguments, "backend must be process, image, engine, vm or kube")
	case p.Backend == Kube && p.Image == "":
		return tool.Errorf(tool.CodeInvalidArguments, "the kube backend needs an image: a Pod has none of the host's programs or files, the workspace included")
	case p.Backend != "" && (p.Backend == Process) != (p.Image == ""):
		return tool.Errorf(tool.CodeInvalidArguments, "the process backend takes no image, and every other needs one")
	}
	return nil
}

// An Image is one that is ready for a backend.
type Image struct {
	// ID is its digest, or for [Engine] what the engine knows it by.
	ID string
	// Path is its folder for [Unpacked], and its disk for [Machine].
	Path string
	Env  []string
}

// BackendForImages returns the backend that images take unless they are told.
func (m *Manager) BackendForImages(ctx context.Context) Backend {
	switch {
	case m.Config.Kube.GuestImage != "":
		return Kube
	case m.canUnpack(ctx):
		return Unpacked
	}
	return Engine
}

func (m *Manager) canUnpack(ctx context.Context) bool {
	m.choose.Do(func() {
		m.unpacks = levels[0] == guest.Namespaces && m.Try(context.WithoutCancel(ctx), guest.Namespaces).Err == nil
	})
	return m.unpacks
}

// Backends returns those that work now.
func (m *Manager) Backends(ctx context.Context) (working []Backend) {
	trials := m.Trials(ctx)
	_, noEngine := m.RunEngine(ctx, nil, "ps")
	_, noKernel := m.Kernel()
	for i, works := range []bool{trials[len(trials)-1].Err == nil, m.canUnpack(ctx), noEngine == nil, noKernel == nil, m.TryCluster(ctx) == nil} {
		if works {
			working = append(working, backends[i])
		}
	}
	return working
}

func (m *Manager) startInImage(ctx context.Context, spec Spec) (*Sandbox, error) {
	if err := spec.Place.Check(); err != nil {
		return nil, err
	}
	if spec.Backend == "" {
		spec.Backend = m.BackendForImages(ctx)
	}
	start := m.startNearby
	if spec.Backend == Kube {
		start = m.startInPod
	}
	if spec.Backend != Engine {
		spec.Bridge = ""
	}
	s, err := start(ctx, spec)
	if _, told := errors.AsType[*tool.Error](err); err != nil && !told {
		return nil, tool.Errorf(tool.CodeUnavailable, "starting %s on the %s backend: %w", spec.Image, spec.Backend, err).
			WithHint("An operator can run `toolrail doctor`.")
	}
	return s, err
}

// startNearby starts a sandbox from the image's files on this machine.
func (m *Manager) startNearby(ctx context.Context, spec Spec) (*Sandbox, error) {
	image, err := m.Image(ctx, spec.Image, spec.Backend)
	if err != nil {
		return nil, err
	}
	level, start := guest.Container, (*Sandbox).startOnEngine
	switch spec.Backend {
	case Machine:
		start = (*Sandbox).startMachine
	case Unpacked:
		level, start = guest.Namespaces, (*Sandbox).startUnpacked
	}
	return m.open(level, spec, func(s *Sandbox) error { return start(s, ctx, image, s.layOutImage(image.Env)) })
}

// layOutImage gives the sandbox the folders and the environment that it has in any image.
func (s *Sandbox) layOutImage(env []string) *world {
	s.Home, s.Temp, s.guard = isolatedHome, "/tmp", guard.New(s.spec.Rules, nil, "")
	s.env = merge([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + s.Home}, env,
		[]string{"NO_PROXY=" + loopbackNames, "no_proxy=" + loopbackNames}, variables(s.spec.Env))
	return &world{folders: []string{s.Home, s.Temp}}
}

func (s *Sandbox) startUnpacked(ctx context.Context, image Image, w *world) error {
	w.root = image.Path
	cmd, err := guestCommand(guest.Namespaces, w)
	if err != nil {
		return err
	}
	return s.launch(ctx, cmd, guest.Request{Setup: s.setup(w)})
}

func variables(env map[string]string) (all []string) {
	for name, value := range env {
		all = append(all, name+"="+value)
	}
	return all
}

// failure words the error of an outside program by the end of what it printed.
func failure(program string, printed *Capture, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", program, cmp.Or(strings.TrimSpace(printed.String()), err.Error()))
}
