// Command sweep times each family of tools through MCP, REST and the command
// line, on inputs of a usual size and of ten times that. See docs/performance.md.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"toolrail/bench/internal/child"
	"toolrail/bench/internal/measure"
	"toolrail/internal/proc"
)

var (
	binary   = flag.String("toolrail", "toolrail", "the toolrail `binary`")
	only     = flag.String("only", "", "run only the cases whose name matches this `pattern`")
	rounds   = flag.Int("rounds", 7, "calls of each case at each door, after one that is not counted")
	seed     = flag.Uint64("seed", 1, "what the inputs are drawn from")
	database = flag.String("database", "", "the `URL` of a PostgreSQL to use, ending in a query")
)

// A door makes one call, whose answer must hold some text.
type door func(name, args, want string)

// A site is a Toolrail with inputs of one size, and its three doors.
type site struct {
	*inputs
	doors []door
	stop  func()
}

func main() {
	flag.Parse()
	sites := []*site{start(1), start(10)}
	fmt.Printf("| Median ms | MCP | REST | CLI | MCP, tenfold | REST, tenfold | CLI, tenfold |\n|---|%s\n", strings.Repeat("--:|", 6))
	for _, s := range sites {
		defer s.stop()
	}
	for _, c := range cases {
		if !regexp.MustCompile(*only).MatchString(c.name) {
			continue
		}
		fmt.Printf("| %s |", c.name)
		for _, s := range sites {
			if c.prepare != nil {
				c.prepare(s.inputs, s.doors[0])
			}
			for _, call := range s.doors {
				fmt.Printf(" %.1f |", measure.Millis(s.time(c, call)))
			}
		}
		fmt.Println()
	}
}

func (s *site) time(c job, call door) time.Duration {
	var times []time.Duration
	for range 1 + *rounds {
		args := c.args(s.inputs)
		times = append(times, measure.Time(func() { call(c.tool, args, c.want) }))
	}
	return measure.Median(times[1:])
}

func start(scale int) *site {
	dir := measure.Get(os.MkdirTemp("", "sweep"))
	in := newInputs(dir, scale)
	env := []string{"TOOLRAIL_HOME=" + filepath.Join(dir, "state"), "TOOLRAIL_CONFIG=" + filepath.Join(dir, "toolrail.yaml")}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(*binary, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = in.workspace, append(os.Environ(), env...), os.Stderr
		return cmd
	}
	token := strings.TrimSpace(string(measure.Get(command("token", "create", "default").Output())))
	serve := command("serve", "--listen", "127.0.0.1:0")
	greeting := bufio.NewReader(measure.Get(serve.StdoutPipe()))
	server := measure.Get(proc.Start(serve))
	base := regexp.MustCompile(`http://\S+`).FindString(measure.Get(greeting.ReadString('\n')))
	stdio := child.Toolrail(*binary, dir, in.workspace)

	overMCP := func(name, args, want string) { stdio.Call(name, args, want) }
	overREST := func(name, args, want string) {
		req := measure.Get(http.NewRequest(http.MethodPost, base+"/api/v1/tools/execute", strings.NewReader(`{"tool":"`+name+`","args":`+args+`}`)))
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := http.DefaultClient.Do(req)
		measure.Must(err)
		defer resp.Body.Close()
		check(name, measure.Get(io.ReadAll(resp.Body)), want)
	}
	byCommand := func(name, args, want string) {
		cmd := command("call", name, "-", "--json")
		cmd.Stdin = strings.NewReader(args)
		out, _ := cmd.Output() // A failure is told in the output.
		check(name, out, want)
	}
	return &site{in, []door{overMCP, overREST, byCommand}, func() {
		stdio.Stop()
		server.Stop(10 * time.Second)
		in.services.Close()
		measure.Must(os.RemoveAll(dir))
	}}
}

func check(name string, answer []byte, want string) {
	if !bytes.HasPrefix(answer, []byte(`{"success":true`)) || !bytes.Contains(answer, []byte(want)) {
		measure.Must(fmt.Errorf("%s: %.500s", name, answer))
	}
}
