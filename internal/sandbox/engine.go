package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"toolrail/internal/text"

	"toolrail/internal/sandbox/guest"
	"toolrail/tool"
)

// EngineCommand returns the docker or podman command with its options, or says that there is none.
func (m *Manager) EngineCommand() ([]string, error) {
	if len(m.Config.Engine) > 0 {
		return m.Config.Engine, nil
	}
	for _, name := range []string{"docker", "podman"} {
		if _, err := exec.LookPath(name); err == nil {
			return []string{name}, nil
		}
	}
	return nil, tool.Errorf(tool.CodeUnavailable, "this needs Docker or Podman, and neither is on Toolrail's PATH").
		WithHint("Install one, or name its command under sandbox.engine.")
}

// RunEngine runs the engine's command, and returns what it printed on stdout. log, if set, gets both outputs.
func (m *Manager) RunEngine(ctx context.Context, log io.Writer, args ...string) (string, error) {
	engine, err := m.EngineCommand()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, engine[0], slices.Concat(engine[1:], args)...)
	stdout, stderr := &Capture{Limit: 1 << 20}, &Capture{Limit: 4 << 10}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	if log != nil { // One writer for both, so that only one goroutine writes.
		cmd.Stdout = io.MultiWriter(stderr, log)
		cmd.Stderr = cmd.Stdout
	}
	err = cmd.Run()
	return strings.TrimSpace(stdout.String()), failure(engine[0]+" "+args[0], stderr, err)
}

// guestRoom is what an engine's limits allow beyond the caps, so that the guest ends a command before the kernel ends the guest.
const guestRoom = 256 << 20

func (s *Sandbox) startOnEngine(ctx context.Context, image Image, w *world) error {
	engine, err := s.manager.EngineCommand()
	if err != nil {
		return err
	}
	k, err := s.manager.kit()
	if err != nil {
		return err
	}
	name := "toolrail-" + text.ID(12)
	args := []string{
		"run", "--rm", "--interactive", "--name", name, "--pull", "never", "--log-driver", "none", "--no-healthcheck",
		"--network", cmp.Or(s.spec.Bridge, "none"), "--user", "0", "--security-opt", "no-new-privileges",
		"--cap-drop", "ALL", "--cap-add", "CHOWN", "--cap-add", "DAC_OVERRIDE", "--cap-add", "FOWNER",
		"--memory", fmt.Sprint(int64(s.spec.Memory) + guestRoom), "--pids-limit", fmt.Sprint(8 * s.spec.Processes),
		"--env", "GOMAXPROCS=2", "--entrypoint", k.argv[0],
	}
	for inside, path := range k.files {
		args = append(args, "--volume", path+":"+inside+":ro")
	}
	s.abandon = func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_, _ = s.manager.RunEngine(ctx, nil, "rm", "--force", name) // It may have gone by itself.
	}
	cmd := exec.Command(engine[0], slices.Concat(engine[1:], args, []string{image.ID}, k.argv[1:])...)
	return s.launch(ctx, cmd, guest.Request{Setup: s.setup(w)})
}
