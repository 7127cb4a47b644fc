// Package cluster tests replicas of serve: real processes on one real PostgreSQL, each with a state directory of its own.
package cluster

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"toolrail/internal/app"
	"toolrail/internal/cli"
	"toolrail/internal/proc"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
)

func TestMain(m *testing.M) {
	mock.Main()
	testscript.Main(m, map[string]func(){"toolrail": func() { os.Exit(cli.Main()) }})
}

const key = "0123456789abcdef0123456789abcdef"

// A fleet is some replicas. Its rig is the operator's command line, on another machine.
type fleet struct {
	*testkit.Rig
	t        *testing.T
	replicas []*replica
}

type replica struct {
	url, home string
	cmd       *exec.Cmd
	process   *proc.Process
}

func settings(url string) string {
	return fmt.Sprintf("database: %s\ncluster: {key: %s, linger: 1s}\n", url, key)
}

// newFleet starts its replicas at one moment, on an empty database.
func newFleet(t *testing.T, n int, config string) *fleet {
	opts := testkit.Options(t, settings(testkit.Postgres(t).URL)+config)
	f := &fleet{t: t}
	var greetings []io.Reader
	for range n {
		r, greeting := launch(t, opts)
		f.replicas, greetings = append(f.replicas, r), append(greetings, greeting)
	}
	for i, r := range f.replicas {
		first, err := bufio.NewReader(greetings[i]).ReadString('\n')
		testkit.Check(t, err)
		r.url = regexp.MustCompile(`http://\S+`).FindString(first)
	}
	f.Rig = testkit.Open(t, opts)
	return f
}

func launch(t *testing.T, opts app.Options) (*replica, io.Reader) {
	r := &replica{home: t.TempDir() + "/state", cmd: exec.Command("toolrail", "serve", "--listen", "127.0.0.1:0")}
	r.cmd.Dir, r.cmd.Stderr = opts.Workspace, t.Output()
	r.cmd.Env = append(os.Environ(), "TOOLRAIL_HOME="+r.home, "TOOLRAIL_CONFIG="+opts.Config)
	out, err := r.cmd.StdoutPipe()
	testkit.Check(t, err)
	r.process, err = proc.Start(r.cmd)
	testkit.Check(t, err)
	t.Cleanup(func() { r.process.Stop(30 * time.Second) })
	return r, out
}

// lose kills a replica, and takes its disk away.
func (f *fleet) lose(r *replica) {
	testkit.Check(f.t, r.cmd.Process.Kill())
	<-r.process.Done()
	_ = os.RemoveAll(r.home) // A sandbox that is still dying may hold a part.
}

// balancer sends each request to the next replica.
func (f *fleet) balancer() string {
	var turn atomic.Int64
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			body, _ := io.ReadAll(p.In.Body)
			next, _ := url.Parse(f.replicas[int(turn.Add(1))%len(f.replicas)].url)
			p.SetURL(next)
			p.Out.Body = io.NopCloser(bytes.NewReader(body))
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	f.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

type reply struct {
	status     int
	header     http.Header
	text       string
	Success    bool
	Code       string
	Ticket     string
	ApprovalID string `json:"approval_id"`
}

// send makes a request such as "GET /readyz". With no answer its status is 0.
func send(base, token, request, body string, headers ...string) (r reply) {
	method, path, _ := strings.Cut(request, " ")
	req, _ := http.NewRequest(method, base+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply{text: err.Error()}
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	_ = json.Unmarshal(text, &r)
	r.status, r.header, r.text = resp.StatusCode, resp.Header, string(text)
	return r
}

func call(base, token, name, args string) reply {
	return send(base, token, "POST /api/v1/tools/execute", fmt.Sprintf(`{"tool": %q, "args": %s}`, name, args))
}
