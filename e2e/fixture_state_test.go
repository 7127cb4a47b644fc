//go:build linux

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"toolrail/internal/testkit"
)

// A state names its workspace and its servers, in digests too, so every fixture is made and opened at one place.
const (
	stateRoot = "/tmp/toolrail-fixture"
	stateHost = "127.0.80.13:18013"
)

const stateConfig = `
approvals: {ttl: 36500d, grantTtl: 36500d}
audit: {keep: 36500d}
network: {allow: ["` + stateHost + `"]}
embeddings: {url: "http://` + stateHost + `/v1", model: letters}
channels: {hook: {webhook: "http://` + stateHost + `/hook", secret: "${secret:key}"}}
mcpServers: {signed: {url: "http://` + stateHost + `/signed"}}
policy:
  taint: {ttl: 36500d}
  global:
    rules:
      - {tool: keyed__pay, action: ask}
      - {tool: "outbound_message", action: allow}
      - {tool: "autoland", action: allow}
`

// A state is a fixture in its place, with the services that it names.
type state struct {
	*machine
	services *stateServices
	url      string
	// known holds the ids and credentials that making it gave, and the name of each kind that it has.
	known map[string]string
}

func newState(t *testing.T) *state {
	testkit.OnlySQLite(t)
	testkit.Need(t, "node")
	turn := flock.New(stateRoot + ".lock")
	testkit.Check(t, turn.Lock())
	t.Cleanup(func() { testkit.Check(t, os.RemoveAll(stateRoot)); turn.Close() })
	testkit.Check(t, os.RemoveAll(stateRoot))
	testkit.Check(t, os.Mkdir(stateRoot, 0o700))
	m := &machine{t: t, home: t.TempDir(), workspace: stateRoot + "/work"}
	m.env = append(os.Environ(), "HOME="+m.home, "TOOLRAIL_HOME="+stateRoot+"/state", "TOOLRAIL_CONFIG="+stateRoot+"/toolrail.yaml")
	return &state{machine: m, services: serveState(t), known: map[string]string{}}
}

func unpackState(t *testing.T, fixture string) *state {
	s := newState(t)
	if out, err := exec.Command("tar", "-xzf", fixture, "--no-same-owner", "-C", stateRoot).CombinedOutput(); err != nil {
		t.Fatalf("%s; see testdata/state/README.md", out)
	}
	testkit.Check(t, json.Unmarshal([]byte(s.read("known.json")), &s.known))
	return s
}

// readBack checks, through a server with a configuration, all that the fixture was given.
func (s *state) readBack(t *testing.T, config string) {
	s.services.later.Store(true)
	s.open(t, config)
	for _, k := range kinds {
		if s.known[k.name] != "" {
			t.Run(k.name, func(t *testing.T) { s.t = t; k.read(s) })
		}
	}
}

func (s *state) open(t *testing.T, config string) {
	s.t = t
	s.write("toolrail.yaml", config)
	s.url, _ = s.serve()
}

func (s *state) write(name, content string) string {
	path := filepath.Join(stateRoot, name)
	testkit.Check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Check(s.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (s *state) read(name string) string {
	content, err := os.ReadFile(filepath.Join(stateRoot, name))
	testkit.Check(s.t, err)
	return string(content)
}

// fill puts what is known in place of each $name.
func (s *state) fill(text string) string {
	return regexp.MustCompile(`\$\w+`).ReplaceAllStringFunc(text, func(name string) string { return s.known[name] })
}

// keep notes, under a $name, the first thing in a text that matches.
func (s *state) keep(name, pattern, text string) {
	s.t.Helper()
	m := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if m == nil {
		s.t.Fatalf("there is no %s for %s in: %.2000s", pattern, name, text)
	}
	s.known[name] = m[len(m)-1]
}

func (s *state) has(got string, parts ...string) string {
	s.t.Helper()
	for _, part := range parts {
		testkit.Contains(s.t, got, s.fill(part))
	}
	return got
}

func (s *state) cli(line string) string {
	s.t.Helper()
	return s.run("toolrail", strings.Fields(s.fill(line))...)
}

// http sends a request such as "GET /api/v1/whoami" with a known credential, and returns the answer's body.
func (s *state) http(who, request, body string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(s.fill(request), " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(s.fill(body)))
	testkit.Check(s.t, err)
	req.Header.Set("Authorization", "Bearer "+s.known[who])
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	testkit.Check(s.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	testkit.Check(s.t, err)
	return string(answer)
}

func (s *state) admin(request, body string) string { return s.http("$admin", request, body) }

func (s *state) try(who, tool, args string) string {
	return s.http(who, "POST /api/v1/tools/execute", `{"tool": "`+tool+`", "args": `+args+`}`)
}

func (s *state) call(who, tool, args string) string {
	s.t.Helper()
	return s.has(s.try(who, tool, args), `"success":true`)
}
