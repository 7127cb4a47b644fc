package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"toolrail/internal/workspace"

	"toolrail/internal/sandbox/guard"
	"toolrail/internal/sandbox/guest"
	"toolrail/tool"
)

// A Sandbox runs commands, several at once if asked.
type Sandbox struct {
	Level   guest.Level
	Backend Backend
	// Home and Temp are folders as commands see them.
	Home, Temp string

	manager  *Manager
	spec     Spec
	version  string
	guardKey string
	link     *guest.Link
	ports    map[string]int
	landlock int
	env      []string
	imageEnv []string // As a Pod's guest reported it.
	scratch  string   // A folder on the host that goes with the sandbox.
	stop     func()
	// abandon removes what outlives the process that was started, if that has to be killed.
	abandon func()
	machine *monitor
	closing sync.Once
	ended   chan struct{}
	// idleSince is in Unix nanoseconds, and 0 while anything runs.
	idleSince atomic.Int64
	visits    visits

	mu     sync.Mutex // Guards what follows.
	guard  *guard.Guard
	broken error
	hidden []string
	undone []string
	timer  *time.Timer
	// calls and jobs count the commands that run, and lingering says that they left processes.
	calls, jobs int
	lingering   bool
}

// A Command is a program to run. It needs only Args.
type Command struct {
	Args []string
	// Dir is where it starts, by default [Sandbox.Dir]. Env adds to its environment.
	Dir string
	Env []string
	// Files are put, by name, in the folder that [Sandbox.Scratch] gave as Scratch.
	Scratch string
	Files   map[string]string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Visit is the call on whose behalf it reaches hosts and tools.
	Visit *Visit
	// Background marks one that outlives its call.
	Background bool
}

// An Exit is how a command ended.
type Exit struct {
	Code int
	// Report is what it wrote to [guest.ReportFD].
	Report string
}

// The codes of a command that a cap ended.
const (
	CodeMemory    tool.Code = "memory_limit"
	CodeProcesses tool.Code = "process_limit"
)

// Dir is where commands start.
func (s *Sandbox) Dir() string { return cmp.Or(s.spec.Workspace, s.Home) }

// Scratch returns a new name for a command's own folder.
func (s *Sandbox) Scratch() string { return filepath.Join(s.Temp, "run-"+rand.Text()[:10]) }

// Run returns once a command's first process has ended, whatever that leaves
// running, and the path rules hold again. If ctx ends first, it ends the
// command with all that it started, and returns the cause.
func (s *Sandbox) Run(ctx context.Context, c Command) (Exit, error) {
	if err := s.begin(c.Background); err != nil {
		return Exit{}, err
	}
	reply, err := s.exchange(ctx, c)
	err = errors.Join(err, s.finish(c.Background, reply.Busy || err != nil))
	exit := Exit{reply.Code, reply.Report}
	switch {
	case ctx.Err() != nil:
		return exit, context.Cause(ctx)
	case reply.Exceeded == "memory":
		return exit, tool.Errorf(CodeMemory, "the command was ended, because the sandbox used more than %v of memory", s.spec.Memory).
			WithHint("Do the work in smaller parts. An operator can raise sandbox.memory.")
	case reply.Exceeded != "":
		return exit, tool.Errorf(CodeProcesses, "the command was ended, because the sandbox had more than %d processes", s.spec.Processes).
			WithHint("Run fewer at once. An operator can raise sandbox.processes.")
	case reply.NoDir:
		return exit, tool.Errorf(tool.CodeNotFound, "%w: %s", ErrNoDir, c.Dir)
	case errors.Is(err, guest.ErrClosed):
		return exit, errEnded
	}
	return exit, err
}

// ErrNoDir says that the folder for a command to start in is missing.
var ErrNoDir = errors.New("there is no such folder in the sandbox")

var errEnded = tool.Errorf(tool.CodeUnavailable, "the sandbox ended while the command ran").WithHint("The next call starts a new one.")

func (s *Sandbox) exchange(ctx context.Context, c Command) (guest.Reply, error) {
	stream, err := s.link.Open(guest.Request{Exec: &guest.Exec{
		Args: c.Args, Env: merge(s.env, s.visitEnv(c.Visit), c.Env), Dir: cmp.Or(c.Dir, s.Dir()),
		Stdin: c.Stdin != nil, Scratch: c.Scratch, Files: c.Files,
	}})
	if err != nil {
		return guest.Reply{}, err
	}
	defer stream.Close()
	if c.Stdin != nil {
		go func() {
			_, _ = io.Copy(stream, c.Stdin) // A command need not read it all.
			_ = stream.CloseWrite()
		}()
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(500*time.Millisecond, func() { stream.Close() }) // The order may be stuck behind unread input.
		_ = stream.Send(guest.Kill, nil)
	})()
	return stream.Await(cmp.Or(c.Stdout, io.Discard), cmp.Or(c.Stderr, io.Discard))
}

// Dial connects to a loopback port in the sandbox. Where that shares the
// host's network, nothing tells its servers from the host's, so it refuses.
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	for _, own := range s.ports {
		if own == port {
			return nil, ErrNotListening
		}
	}
	if !s.Level.Isolated() || port <= 0 || port > 65535 {
		return nil, ErrNotListening
	}
	stream, err := s.link.Open(guest.Request{Dial: port})
	if err != nil {
		return nil, ErrNotListening
	}
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	if _, err := stream.Await(io.Discard, io.Discard); err != nil {
		stream.Close()
		return nil, cmp.Or(ctx.Err(), ErrNotListening)
	}
	near, far := net.Pipe() // Which has the deadlines that a stream lacks.
	go func() { _, _ = io.Copy(far, stream); far.Close() }()
	go func() { _, _ = io.Copy(stream, far); stream.Close() }()
	return near, nil
}

// Done is closed once the sandbox has ended.
func (s *Sandbox) Done() <-chan struct{} { return s.ended }

// Close ends the sandbox with all that runs in it.
func (s *Sandbox) Close() {
	s.closing.Do(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stop()
		if s.guard != nil {
			if suspect := s.suspect(); suspect != guard.Host {
				_, _ = s.look(suspect) // It logs what it cannot undo.
			}
			s.manager.retire(s.guardKey, s.guard)
		}
		if s.broken = errEnded; s.timer != nil {
			s.timer.Stop()
		}
		s.machine.close()
		if s.scratch != "" {
			_ = workspace.RemoveAll(s.scratch) // What is left expires later.
		}
		s.manager.release(s)
		close(s.ended)
	})
}

// merge joins lists of NAME=VALUE, of which the last of each name counts.
func merge(lists ...[]string) []string {
	all := slices.Concat(lists...)
	seen, kept := make(map[string]bool, len(all)), all[:0:0]
	for _, v := range slices.Backward(all) {
		if name := variableName(v); !seen[name] {
			seen[name], kept = true, append(kept, v)
		}
	}
	return kept
}
