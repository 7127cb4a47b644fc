package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
	"unicode"

	"toolrail/internal/proc"
	"toolrail/internal/text"
)

// A Command is a stdio server to start.
type Command struct {
	Org, Name string
	Argv, Env []string
	Dir       string
	Stderr    io.Writer
	Sandbox   Sandbox
}

// A Launcher starts a command, which outlives ctx. Reading the result reads the
// command's output, writing writes its input, and closing stops it with all
// that it started.
type Launcher func(ctx context.Context, c Command) (io.ReadWriteCloser, error)

type process struct {
	*proc.Process
	stdin, stdout *os.File
}

func startProcess(_ context.Context, c Command) (io.ReadWriteCloser, error) {
	// Pipes of our own: those of exec.Cmd close when it exits, before its last words are read.
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()
	widen(stdout)
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, c.Dir, childIn, childOut, c.Stderr
	child, err := proc.Start(cmd)
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	return &process{child, stdin, stdout}, nil
}

func (p *process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// Read ends with how the process exited, which says more than that its output did.
func (p *process) Read(b []byte) (int, error) {
	n, err := p.stdout.Read(b)
	if errors.Is(err, io.EOF) {
		select {
		case <-p.Done():
			err = fmt.Errorf("it exited (%w)", cmp.Or(p.Err(), errors.New("exit status 0")))
		case <-time.After(200 * time.Millisecond):
		}
	}
	return n, err
}

// Close does as the protocol asks: it ends the input, then asks, then kills.
func (p *process) Close() error {
	p.stdin.Close()
	select {
	case <-p.Done():
	case <-time.After(500 * time.Millisecond):
		p.Stop(time.Second)
	}
	return p.stdout.Close()
}

// output logs what a server prints besides messages, and keeps the last of it,
// which usually says why the server died.
type output struct {
	log    *slog.Logger
	redact func(string) string

	writing sync.Mutex
	partial []byte

	mu     sync.Mutex
	last   []string
	warned bool
}

func (o *output) Write(b []byte) (int, error) {
	o.writing.Lock()
	defer o.writing.Unlock()
	o.partial = append(o.partial, b...)
	end := bytes.LastIndexByte(o.partial, '\n') + 1
	if len(o.partial) > 64<<10 {
		end = len(o.partial)
	}
	for line := range bytes.Lines(o.partial[:end]) {
		o.note("stderr", line)
	}
	o.partial = o.partial[:copy(o.partial, o.partial[end:])]
	return len(b), nil
}

func (o *output) note(stream string, printed []byte) {
	line := text.Short(o.redact(strings.TrimSpace(string(printed))), 300)
	if line == "" {
		return
	}
	level := slog.LevelDebug
	o.mu.Lock()
	defer o.mu.Unlock()
	if stream == "stdout" && !o.warned {
		level, o.warned = slog.LevelWarn, true
	}
	o.log.Log(context.Background(), level, "the server printed something that is not MCP", stream, line)
	if strings.ContainsFunc(line, unicode.IsLetter) && !strings.HasPrefix(line, "at ") { // A stack trace would push out its cause.
		o.last = append(o.last[max(len(o.last)-4, 0):], line)
	}
}

// forget drops what an earlier run printed.
func (o *output) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = nil
}

func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.last, " | ")
}
