// Command local measures `toolrail mcp`: its start, its memory, and grep beside
// ripgrep. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"toolrail/bench/internal/child"
	"toolrail/bench/internal/measure"
	"toolrail/internal/wire"
)

const rounds = 15

var patterns = []string{`ErrDeadlineExceeded`, `func \(b \*Buffer\)`, `(?i)content-length`, `TODO\(\w+\)`, `sync\.(Once|Pool)\b`, `Sscanf|Fscanln`, `\b[A-Z]{12}\d\b`}

func start(binary, home, workspace string) *child.Process {
	p := child.Start("", []string{"TOOLRAIL_HOME=" + home}, binary, "mcp", "--workspace", workspace, "--config", os.DevNull)
	p.Greet()
	return p
}

func main() {
	binary := flag.String("toolrail", "toolrail", "the toolrail `binary`")
	rg := flag.String("rg", "rg", "the ripgrep `binary`")
	tree := flag.String("tree", filepath.Join(strings.TrimSpace(string(measure.Get(exec.Command("go", "env", "GOROOT").Output()))), "src"), "the `folder` to search")
	flag.Parse()
	dir := measure.Get(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)

	for _, state := range []string{"new", "existing"} {
		var times []time.Duration
		for i := range rounds {
			var s *child.Process
			times = append(times, measure.Time(func() { s = start(*binary, filepath.Join(dir, fmt.Sprint(i)), *tree) }))
			s.Stop()
		}
		fmt.Printf("first list, %-8s state %8.1f ms\n", state, measure.Millis(measure.Median(times)))
	}
	s := start(*binary, filepath.Join(dir, "0"), *tree)
	defer s.Stop()
	time.Sleep(2 * time.Second)
	all, private := measure.ResidentMB(s.PID())
	fmt.Printf("idle memory %23.1f MB, %.1f of it private\n\n%-24s %9s %9s %7s\n", all, private, "pattern", "grep ms", "rg ms", "ratio")
	for _, pattern := range patterns {
		var ours, theirs []time.Duration
		for range rounds {
			ours = append(ours, measure.Time(func() { s.Call("grep", `{"pattern":`+string(wire.Quote(pattern))+`}`, `"result":`) }))
			theirs = append(theirs, measure.Time(func() { measure.Get(exec.Command(*rg, "-n", "--hidden", "-e", pattern, *tree).Output()) }))
		}
		a, b := measure.Millis(measure.Median(ours)), measure.Millis(measure.Median(theirs))
		fmt.Printf("%-24s %9.1f %9.1f %6.2fx\n", pattern, a, b, a/b)
	}
}
