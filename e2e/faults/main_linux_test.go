package faults

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"toolrail/internal/app"
	"toolrail/internal/cli"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
)

var (
	long   = flag.Bool("long", false, "run each test at full length")
	seed   = flag.Uint64("seed", 1, "the seed of the random faults")
	binary = flag.String("binary", "", "the toolrail `program` to test (default: this one, which has the same main)")
)

func TestMain(m *testing.M) {
	if mock.Main(); len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(cli.Main())
	}
	_ = flag.Set("test.parallel", "5") // Much of the time goes in waiting. The command line can still set it.
	if flag.Parse(); *binary == "" {
		*binary, _ = os.Executable()
	}
	m.Run()
}

// sized picks how much a test does.
func sized[T any](short, full T) T {
	if *long {
		return full
	}
	return short
}

func random() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

type args = map[string]any

// A site is a state directory, a workspace and a configuration, which any number of processes share.
type site struct {
	app.Options
	t    *testing.T
	user string // The home folder, by which the site's processes can be told from others.
	// agent and approver are tokens, which are made for the first server.
	agent, approver string
	// unsteady says that the database may be away.
	unsteady bool
}

func newSite(t *testing.T, config string) *site {
	testkit.OnlySQLite(t) // Each test chooses its database.
	return &site{Options: testkit.Options(t, config), t: t, user: t.TempDir()}
}

// onEachDatabase runs a test on a site of each kind.
func onEachDatabase(t *testing.T, config string, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, config)
		s.useDatabase(testkit.Postgres(t, "fsync=off").URL)
		test(t, s)
	})
	t.Run("SQLite", func(t *testing.T) { t.Parallel(); test(t, newSite(t, config)) })
}

func (s *site) useDatabase(url string) {
	config, err := os.ReadFile(s.Config)
	testkit.Check(s.t, err)
	testkit.Check(s.t, os.WriteFile(s.Config, fmt.Appendf(config, "database: %q\ncluster: {linger: 1ms}\n", url), 0o600))
}

func (s *site) command(words ...string) *exec.Cmd {
	cmd := exec.Command(*binary, words...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // For a test that times out.
	cmd.Dir, cmd.Env = s.Workspace, append(os.Environ(), "HOME="+s.user, "TOOLRAIL_HOME="+s.Home, "TOOLRAIL_CONFIG="+s.Config)
	return cmd
}

// run returns what a command that must succeed prints.
func (s *site) run(words ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.command(words...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("toolrail %v: %v\n%.2000s%s", words, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) write(name, content string) {
	s.t.Helper()
	testkit.Check(s.t, os.WriteFile(filepath.Join(s.Workspace, name), []byte(content), 0o644))
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.Workspace, name))
	return string(content)
}

// A server is one `toolrail serve`.
type server struct {
	*site
	cmd *exec.Cmd
	url string
}

func (s *site) serve() *server {
	s.t.Helper()
	if s.agent == "" {
		s.agent, s.approver = s.run("token", "create", "default"), s.run("token", "create", "person", "--role", "approver")
	}
	v := &server{site: s, cmd: s.command("serve", "--listen", "127.0.0.1:0")}
	out, err := v.cmd.StdoutPipe()
	testkit.Check(s.t, err)
	v.cmd.Stderr, v.cmd.WaitDelay = s.t.Output(), time.Second
	testkit.Check(s.t, v.cmd.Start())
	s.t.Cleanup(func() { v.end(syscall.SIGTERM) })
	greeting, err := bufio.NewReader(out).ReadString('\n')
	testkit.Check(s.t, err)
	v.url = regexp.MustCompile(`http://\S+`).FindString(greeting)
	return v
}

func (v *server) end(signal os.Signal) {
	_ = v.cmd.Process.Signal(signal)
	_ = v.cmd.Wait()
}

// An answer is a REST body. A request that got none has the code lost.
type answer struct {
	Success           bool
	Result            json.RawMessage
	Code, Error, Hint string
	Approval          string `json:"approval_id"`
	Status            string
}

const lost = "(no answer)"

func (a answer) String() string {
	return fmt.Sprintf("%v %s: %s %.300s", a.Success, a.Code, a.Error, a.Result)
}

var client = &http.Client{Timeout: 2 * time.Minute}

func (v *server) request(token, route string, body any) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequest(method, v.url+path, bytes.NewReader(testkit.JSON(body)))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	return client.Do(req)
}

func (v *server) send(token, route string, body any) (a answer) {
	resp, err := v.request(token, route, body)
	if err == nil {
		defer resp.Body.Close()
		err = json.NewDecoder(resp.Body).Decode(&a)
	}
	if err != nil {
		return answer{Code: lost, Error: err.Error()}
	}
	return a
}

func (v *server) call(name string, with args) answer {
	return v.send(v.agent, "POST /api/v1/tools/execute", args{"tool": name, "args": with})
}

// must is call for one that has to succeed.
func (v *server) must(name string, with args) string {
	v.t.Helper()
	a := v.call(name, with)
	if !a.Success {
		v.t.Fatalf("%s %.200s: %v", name, testkit.JSON(with), a)
	}
	return string(a.Result)
}

// decide gives a request the word approve or deny.
func (v *server) decide(id, word string) answer {
	return v.send(v.approver, "POST /api/v1/beta/approvals/"+id+"/"+word, "{}")
}

func (v *server) get(token, path string, into any) {
	v.t.Helper()
	resp, err := v.request(token, "GET "+path, nil)
	testkit.Check(v.t, err)
	defer resp.Body.Close()
	testkit.Check(v.t, json.NewDecoder(resp.Body).Decode(into))
}
