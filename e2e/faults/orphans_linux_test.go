package faults

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"toolrail/internal/chromium"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
)

func TestNoChildOutlivesItsToolrail(t *testing.T) {
	t.Parallel()
	for _, signal := range sized([]syscall.Signal{syscall.SIGKILL}, []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}) {
		s, page := newFullSite(t, mock.Script{Tools: []string{"t"}, Stubborn: true})
		v := s.serve()
		v.must("m__t", nil)
		v.must("double", args{"n": 1})
		v.must("browser", args{"action": "open", "url": page})
		v.must("bash", args{"command": "trap '' TERM HUP; (setsid sleep 601 &); sleep 602", "background": true})
		go v.call("bash", args{"command": "sleep 603"})
		go v.call("double", args{"n": -1})

		var family map[process]string
		testkit.Eventually(t, "every kind of child runs", func() bool {
			family = s.family(v.cmd.Process.Pid)
			commands := slices.Collect(maps.Values(family))
			return !slices.ContainsFunc([]string{"mock-server", "node", "--type=renderer", "^sleep 601", "^sleep 602", "^sleep 603"}, func(part string) bool {
				return !strings.Contains("^"+strings.Join(commands, "^"), part)
			})
		})
		v.end(signal)
		t.Logf("%v: it had %d descendants", signal, len(family))
		for began := time.Now(); len(family) > 0 && time.Since(began) < 30*time.Second; time.Sleep(20 * time.Millisecond) {
			running := processes()
			maps.DeleteFunc(family, func(p process, _ string) bool { _, lives := running[p]; return !lives })
		}
		for orphan, command := range family {
			t.Errorf("after %v, this still runs: %.200s", signal, command)
			_ = syscall.Kill(orphan.id, syscall.SIGKILL)
		}
		s.ledger()
	}
}

// newFullSite returns a site with each kind of child process: an attached server
// m behind a launcher, a module double that never ends for -1, and a page for a browser.
func newFullSite(t *testing.T, script mock.Script) (s *site, page string) {
	testkit.Need(t, "node")
	if _, err := chromium.Find(""); err != nil {
		testkit.Lacking(t, "%v", err)
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>A page</title><p>Some words.</p><button>Press</button>")
	}))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	s = newSite(t, askAboutEdits+fmt.Sprintf(`
mcpServers: {m: {command: sh, args: [-c, "%s; true"]}}
network: {allow: [%q]}
telemetry: {scrapers: [default]}
registries: [tools.json]
`, mock.New(t, script).Command(), web.Listener.Addr()))
	for name, content := range map[string]string{
		"tools.json": `{"tools": [{"id": "double", "description": "Doubles", "kind": "read", "safety_level": "safe", "entrypoint": "double.js", "inputs_schema": {"type": "object"}}]}`,
		"double.js":  `export function execute({n}) { while (n < 0); return n * 2 }`,
	} {
		testkit.Check(t, os.WriteFile(filepath.Join(filepath.Dir(s.Config), name), []byte(content), 0o600))
	}
	return s, web.URL
}

// A process is known by when it started too, because its id may be given to another.
type process struct {
	id      int
	started string
}

// processes returns those that run, with their parents' ids.
func processes() map[process]int {
	all := map[process]int{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 19 && fields[0] != "Z" {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			all[process{id, fields[19]}], _ = strconv.Atoi(fields[1])
		}
	}
	return all
}

// family returns the command lines of a process's descendants, and of any that
// has left it but names the site's home folder, as a browser's crash handler does.
func (s *site) family(root int) map[process]string {
	running, parents, family := processes(), map[int]int{}, map[process]string{}
	for p, parent := range running {
		parents[p.id] = parent
	}
	for p, above := range running {
		for above != 0 && above != root {
			above = parents[above]
		}
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.id))
		if above == root || strings.Contains(string(command), s.user+"/") {
			family[p] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	return family
}
