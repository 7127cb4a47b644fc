package faults

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
)

// In full it is 1,200 rounds, two a second. The first third warms up, and the
// last third must use no more than the second.
func TestSoak(t *testing.T) {
	t.Parallel()
	s, page := newFullSite(t, mock.Script{Tools: []string{"t"}})
	v, stdio := s.serve(), s.command("mcp")
	overStdio, err := connect(t, &mcp.CommandTransport{Command: stdio}, "")
	testkit.Check(t, err)
	defer overStdio.Close()

	rounds, calls, began := sized(18, 1200), 0, time.Now()
	pace := time.Tick(sized(time.Nanosecond, 500*time.Millisecond))
	samples := map[string][]float64{}
	for n := range rounds {
		<-pace
		overHTTP := v.dial(testkit.Generations[n%2])
		for _, c := range mix(n, page) {
			v.must(c.name, c.with)
			testkit.Check(t, callOver(t, overHTTP, c.name, c.with))
			if calls += 2; c.name != "browser" { // One browser is enough.
				testkit.Check(t, callOver(t, overStdio, c.name, c.with))
				calls++
			}
		}
		testkit.Check(t, overHTTP.Close())
		calls += v.mishaps(n)
		if n%sized(1, 10) == 0 {
			for name, value := range v.usage(stdio.Process.Pid) {
				samples[name] = append(samples[name], value)
			}
		}
	}
	t.Logf("%d calls in %v", calls, time.Since(began).Round(time.Second))
	for _, g := range gauges {
		all := samples[g.name]
		before, after := median(all[len(all)/3:len(all)*2/3]), median(all[len(all)*2/3:])
		t.Logf("%-20s %6.1f, then %6.1f; at most %6.1f", g.name, before, after, slices.Max(all))
		if before == 0 || after > before+g.slack*sized(g.cold, 1) {
			t.Errorf("%s went from %.1f to %.1f: %.0f", g.name, before, after, all)
		}
	}
}

// gauges gives how far each figure may rise, and how many times that in a run too short to warm up.
var gauges = []struct {
	name        string
	slack, cold float64
}{
	{"serve: heap goal, MB", 4, 8}, {"serve: resident, MB", 12, 5}, {"serve: goroutines", 8, 1}, {"serve: descriptors", 8, 3}, {"serve: children", 3, 1},
	{"mcp: resident, MB", 8, 4}, {"mcp: descriptors", 8, 3}, {"mcp: children", 3, 1},
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

type call struct {
	name string
	with args
}

// mix returns the calls of one round, which are made through each door.
func mix(n int, page string) []call {
	file := fmt.Sprintf("notes/%d.txt", n%50)
	calls := []call{
		{"write", args{"path": file, "content": strings.Repeat(fmt.Sprintln("line of round", n), 100)}},
		{"read", args{"path": file}},
		{"grep", args{"pattern": fmt.Sprint("round ", n)}},
		{"glob", args{"pattern": "notes/*"}},
		{"bash", args{"command": "echo " + file}},
		{"memory_store", args{"fact": fmt.Sprint("round ", n, " went well")}},
		{"memory_recall", args{"query": fmt.Sprint("round ", n)}},
		{"tool_search", args{"query": fmt.Sprint("open page ", n)}},
		{"web_fetch", args{"url": fmt.Sprint(page, "/", n)}},
		{"double", args{"n": n}},
		{"m__t", args{"do": "repeat", "text": "word ", "count": 10}},
	}
	if n%6 == 0 {
		calls = append(calls,
			call{"m__t", args{"do": "repeat", "text": "paged ", "count": 10_000}},
			call{"bash", args{"command": "true", "background": true}},
			call{"browser", args{"action": "open", "url": fmt.Sprint(page, "/", n)}})
	}
	return calls
}

// mishaps makes the calls that do not simply succeed, and returns how many.
func (v *server) mishaps(n int) int {
	e := v.newEffect(n % 50)
	if !e.approve(v, v) {
		v.t.Fatalf("the edit of %s could not be approved", e.file)
	}
	v.must("edit", e.args())
	for code, a := range map[string]answer{
		"unknown_tool":      v.call(fmt.Sprint("no_tool_", n), nil),
		"invalid_arguments": v.call("read", args{fmt.Sprint("key", n): 1}),
		"denied":            v.call("read", args{"path": ".env"}),
		"timeout":           v.send(v.agent, "POST /api/v1/tools/execute", args{"tool": "m__t", "args": args{"do": "sleep", "count": 30_000}, "timeout": 0.01}),
	} {
		if a.Code != code {
			v.t.Fatalf("got %v, want %s", a, code)
		}
	}
	return 7
}

func (v *server) dial(version string) *mcp.ClientSession {
	session, err := connect(v.t, &mcp.StreamableClientTransport{Endpoint: v.url + "/mcp/server", HTTPClient: &http.Client{Transport: v}}, version)
	testkit.Check(v.t, err)
	return session
}

// RoundTrip sends a request with the agent's token.
func (v *server) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+v.agent)
	return http.DefaultTransport.RoundTrip(req)
}

// usage reads the gauges of the server, and of a process that serves stdio.
func (v *server) usage(stdio int) map[string]float64 {
	resp, err := v.request(v.agent, "GET /metrics", nil)
	testkit.Check(v.t, err)
	defer resp.Body.Close()
	metrics, err := io.ReadAll(resp.Body)
	testkit.Check(v.t, err)
	usage := map[string]float64{
		"serve: heap goal, MB": figure(metrics, "go_memstats_next_gc_bytes") / 1e6,
		"serve: goroutines":    figure(metrics, "go_goroutines"),
	}
	for name, pid := range map[string]int{"serve": v.cmd.Process.Pid, "mcp": stdio} {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		usage[name+": resident, MB"] = figure(status, "VmRSS:") * 1024 / 1e6
		usage[name+": descriptors"] = float64(len(descriptors))
		usage[name+": children"] = float64(len(v.family(pid)))
	}
	return usage
}

// figure returns the number on the line that starts with a name, or 0.
func figure(text []byte, name string) (value float64) {
	if match := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindSubmatch(text); match != nil {
		value, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return value
}
