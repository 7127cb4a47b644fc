// Command browser measures the browser tool beside agent-browser and
// Playwright MCP, each over MCP on stdio. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"toolrail/bench/internal/measure"
)

// A task is something to time. prepare is not timed, and run reports whether the answer was right.
type task struct {
	name    string
	rounds  int
	prepare string
	run     func(*contender) (answer string, right bool)
}

func main() {
	var programs programs
	flag.StringVar(&programs.toolrail, "toolrail", "toolrail", "the toolrail `binary`")
	flag.StringVar(&programs.agentBrowser, "agent-browser", "", "the agent-browser `binary`")
	flag.StringVar(&programs.playwright, "playwright", "", "the playwright-mcp `program`")
	flag.StringVar(&programs.chromium, "chromium", "/usr/bin/chromium", "the `browser` that all of them use")
	file := flag.String("page", "", "an HTML `file` to snapshot as well")
	seed := flag.Uint64("seed", rand.Uint64N(1000), "the `number` that the pages are made from")
	only := flag.String("only", "", "run the tasks whose name holds this `text`")
	flag.Parse()

	site := newSite(*seed, *file)
	server := httptest.NewServer(site)
	defer server.Close()
	dir := measure.Get(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	contenders := programs.start(dir, server.Listener.Addr().String())
	for _, c := range contenders {
		defer c.stop()
	}

	fmt.Printf("seed %d; medians\n", *seed)
	for _, t := range tasks(site, server.URL, *file != "") {
		if strings.Contains(t.name, *only) {
			t.measure(contenders, server.URL)
		}
	}
}

func tasks(s *site, base string, ownPage bool) []task {
	snapshot := func(action, last string) func(*contender) (string, bool) {
		return func(c *contender) (string, bool) {
			answer, ok := c.do(action, "", "")
			return answer, ok && strings.Contains(answer, last)
		}
	}
	refused := func(selector string) func(*contender) (string, bool) {
		return func(c *contender) (string, bool) {
			answer, ok := c.do("click", selector, "")
			return answer, !ok
		}
	}
	all := []task{
		{"a form in 10 steps", 21, "", func(c *contender) (string, bool) { return s.order(c, base) }},
		{"2,000 rows, whole snapshot", 5, "/table", snapshot("whole", "row-1999")},
		{"2,000 rows, default snapshot", 5, "/table", snapshot("snapshot", "row-0")},
		{"refusing a covered button", 3, "/refusals", refused("#covered")},
		{"refusing a disabled button", 3, "/refusals", refused("#disabled")},
	}
	if ownPage {
		all = append(all, task{"the given page, whole snapshot", 5, "/given", snapshot("whole", "")})
	}
	return all
}

// measure takes the contenders in turn in each round, after one round to warm up.
func (t task) measure(contenders []*contender, base string) {
	times, rights, sizes := make([][]time.Duration, len(contenders)), make([]int, len(contenders)), make([]int, len(contenders))
	for round := -1; round < t.rounds; round++ {
		for i, c := range contenders {
			if t.prepare != "" {
				c.do("open", "", base+t.prepare)
			}
			time.Sleep(300 * time.Millisecond) // So that no browser is still at work on the last turn.
			var answer string
			var right bool
			took := measure.Time(func() { answer, right = t.run(c) })
			if round < 0 {
				continue
			}
			if times[i], sizes[i] = append(times[i], took), len(answer); right {
				rights[i]++
			}
		}
	}
	fmt.Println(t.name)
	for i, c := range contenders {
		took := measure.Millis(measure.Median(times[i]))
		fmt.Printf("  %-14s %8.1f ms %7.1fx   right %d of %d   %d bytes\n", c.name, took, took/measure.Millis(measure.Median(times[0])), rights[i], t.rounds, sizes[i])
	}
}
