// Package child drives a process that answers each line with a line, and tables the times.
package child

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"toolrail/bench/internal/measure"
)

// A Process is one that is running.
type Process struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// Start starts a command in a folder, with more variables.
func Start(dir string, env []string, args ...string) *Process {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), os.Stderr
	p := &Process{cmd, measure.Get(cmd.StdinPipe()), bufio.NewReader(measure.Get(cmd.StdoutPipe()))}
	measure.Must(cmd.Start())
	return p
}

// Toolrail connects to `toolrail mcp`, whose state and toolrail.yaml are in dir.
func Toolrail(binary, dir, workspace string) *Process {
	p := Start(workspace, []string{"TOOLRAIL_HOME=" + filepath.Join(dir, "state")}, binary, "mcp", "--config", filepath.Join(dir, "toolrail.yaml"))
	p.Greet()
	return p
}

// Greet makes the MCP handshake, and lists the tools.
func (p *Process) Greet() {
	p.Ask(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`, `"result":`)
	p.Ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, `"result":`)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Ask sends a line, and returns the answer, which must hold some text.
func (p *Process) Ask(line, want string) (answer string) {
	measure.Get(fmt.Fprintln(p.in, line))
	for answer == "" || strings.Contains(answer, `"method":"notifications/`) {
		answer = measure.Get(p.out.ReadString('\n'))
	}
	if !strings.Contains(answer, want) || strings.Contains(answer, `"isError":true`) {
		measure.Must(fmt.Errorf("%s: %s", line, answer))
	}
	return answer
}

// Call is [Process.Ask] for a tool.
func (p *Process) Call(name, args, want string) string {
	return p.Ask(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, args), want)
}

// Stop ends its input, and waits for it.
func (p *Process) Stop() {
	p.in.Close()
	measure.Must(p.cmd.Wait())
}

// Write makes a file with its folders.
func Write(path, content string) {
	measure.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	measure.Must(os.WriteFile(path, []byte(content), 0o644))
}

// A Table gathers times under names.
type Table struct {
	names []string
	times map[string][]time.Duration
}

// Time adds how long a function takes.
func (t *Table) Time(name string, run func()) { t.Add(name, measure.Time(run)) }

// Add adds a time.
func (t *Table) Add(name string, took time.Duration) {
	if t.times == nil {
		t.times = map[string][]time.Duration{}
	}
	if t.times[name] == nil {
		t.names = append(t.names, name)
	}
	t.times[name] = append(t.times[name], took)
}

// Print prints the medians, in the order first met.
func (t *Table) Print(title string) {
	fmt.Println(title)
	for _, name := range t.names {
		fmt.Printf("  %-46s %8.2f ms\n", name, measure.Millis(measure.Median(t.times[name])))
	}
}
