//go:build linux || darwin

package guest

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

func init() {
	if len(os.Args) > 0 && filepath.Base(os.Args[0]) == Name {
		Main()
	}
}

type guest struct {
	link  *Link
	setup Setup
	ports map[string]int
	// confined runs functions on the one thread that has given up its rights.
	// A process inherits the rights of the thread that starts it.
	confined chan func()
	family   family
	platform //nolint:unused // Only macOS keeps anything there.
}

// Main serves the host on standard input and output until it hangs up. It does not return.
func Main() {
	// A command's "kill 1" must not end the sandbox. Ignoring these would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	in, out := hostStream()
	g := &guest{link: NewLink(out, false), confined: make(chan func())}
	g.family.start()
	_ = g.link.Serve(in, g.accept)
	g.family.killAll()
	syscall.Exit(0)
}

func standardStreams() (in, out *os.File) {
	_ = syscall.SetNonblock(0, true) // Waiting in the poller frees the thread for the request.
	return os.NewFile(0, "host"), os.Stdout
}

func (g *guest) accept(s *Stream, req Request) {
	defer s.Close()
	switch {
	case req.Hello:
		s.reply(Reply{Env: imageEnv()}, nil)
	case req.Setup != nil:
		s.reply(g.prepare(*req.Setup))
	case req.Resume != nil:
		g.link.closeAllBut(s)
		s.reply(Reply{Ports: g.ports}, resume(req.Resume))
	case req.Exec != nil:
		s.reply(g.exec(s, req.Exec))
	case req.Dial != 0:
		conn, err := dial(req.Dial)
		if s.reply(Reply{}, err); err == nil {
			Join(s, s, conn)
		}
	default:
		err := errors.Join(g.mask(req.Masks), g.asConfined(func() error { return writeFiles("", req.Files) }))
		s.reply(Reply{Busy: g.family.busy()}, err)
	}
}

func (g *guest) prepare(setup Setup) (reply Reply, err error) {
	g.setup = setup
	if err := g.buildWorld(); err != nil {
		return reply, err
	}
	for _, dir := range setup.Folders {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return reply, err
		}
	}
	g.ports = map[string]int{}
	reply.Ports = g.ports
	for _, l := range setup.Listen {
		if reply.Ports[l.Name], err = g.listen(l); err != nil {
			return reply, err
		}
	}
	ready := make(chan error)
	go func() {
		runtime.LockOSThread() // For good: no other goroutine may get this thread.
		var err error
		reply.Landlock, err = g.confine(reply.Ports)
		if ready <- err; err == nil {
			for run := range g.confined {
				run()
			}
		}
	}()
	if err := <-ready; err != nil {
		return reply, err
	}
	go g.watch()
	return reply, nil
}

func (g *guest) asConfined(run func() error) error {
	done := make(chan error, 1)
	g.confined <- func() { done <- run() }
	return <-done
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		_ = os.Remove(path) // A link or a pipe may have been put there.
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
		if err != nil {
			return err
		}
		_, err = f.WriteString(content)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}
