package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/audit"
	"toolrail/internal/server/peer"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
	"toolrail/tool"
)

func TestALostReplicaLosesNoAcknowledgedCall(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, "")
	f.Write("a.txt", "a")
	front, token := f.balancer(), f.Token("load", tool.Agent)
	const clients, each = 12, 100
	var acknowledged sync.Map
	var done, afterLoss atomic.Int64
	var load sync.WaitGroup
	lost := make(chan struct{})
	for client := range clients {
		load.Go(func() {
			for i := range each {
				if i == each-10 {
					<-lost
				}
				id := fmt.Sprintf("<%d-%d>", client, i)
				name, args := "memory", `{"operation": "write", "key": "`+id+`", "value": "v"}`
				if i%2 == 0 {
					name, args = "grep", `{"pattern": "`+id+`"}`
				}
				if r := call(front, token, name, args); r.Success {
					if acknowledged.Store(id, name); i >= each-10 {
						afterLoss.Add(1)
					}
				} else if r.status != http.StatusBadGateway {
					t.Errorf("%s: %d %s", id, r.status, r.text)
				}
				done.Add(1)
			}
		})
	}
	testkit.Eventually(t, "the load is under way", func() bool { return done.Load() > clients*each/3 })
	f.lose(f.replicas[0])
	close(lost)
	load.Wait()
	if afterLoss.Load() < clients*10/2 {
		t.Errorf("only %d calls were served by the two that are left", afterLoss.Load())
	}

	recorded := map[string]int{}
	for _, r := range f.Records() {
		if _, id, _ := strings.Cut(string(r.Args), "<"); r.Outcome == audit.OK && r.Agent == "load" {
			recorded["<"+id[:strings.Index(id, ">")+1]]++
		}
	}
	f.Caller.Agent = "load"
	for id, name := range acknowledged.Range {
		if recorded[id.(string)] != 1 {
			t.Errorf("%s has %d records", id, recorded[id.(string)])
		}
		if name == "memory" {
			testkit.Contains(t, f.Must("memory", map[string]any{"operation": "read", "key": id}).String(), `"value":"v"`)
		}
	}
	report, err := f.Gate.Audit.Verify(t.Context())
	testkit.Check(t, err)
	t.Logf("%d of %d calls were served; %d records verify", len(recorded), clients*each, report.Records)
}

func TestReplicasShareTheirDecisions(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Script{Tools: []string{"pay", "tick"}})
	f := newFleet(t, 3, fmt.Sprintf(`
mcpServers: {m: {command: sh, args: [-c, %q]}}
policy:
  global: {rules: [{tool: m__pay, action: ask}]}
  agents: {limited: {rateLimits: [{perMinute: 1, burst: 5}]}}`, server.Command()))
	a, b, c := f.replicas[0].url, f.replicas[1].url, f.replicas[2].url
	agent, admin := f.Token("agent", tool.Agent), f.Token("admin", tool.Admin)
	race := func(token, name, args string) (ran int64) {
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() {
				if call(f.replicas[i%3].url, token, name, args).Success {
					atomic.AddInt64(&ran, 1)
				}
			})
		}
		all.Wait()
		return ran
	}

	t.Run("an approval is spent once", func(t *testing.T) {
		for round := range 5 {
			args := fmt.Sprintf(`{"invoice": "number-%d"}`, round)
			id := call(a, agent, "m__pay", args).ApprovalID
			if r := send(b, admin, "POST /api/v1/beta/approvals/"+id+"/approve", ""); r.status != http.StatusOK {
				t.Fatal(r.text)
			}
			if ran, heard := race(agent, "m__pay", args), len(server.Log(fmt.Sprint("number-", round))); ran != 1 || heard != 1 {
				t.Errorf("it ran %d times, and the server heard %d", ran, heard)
			}
		}
	})
	t.Run("a limit is one bucket", func(t *testing.T) {
		limited := f.Token("limited", tool.Agent)
		if ran := race(limited, "memory_recall", `{"query": "x"}`); ran != 5 {
			t.Errorf("%d calls ran", ran)
		}
		for _, r := range f.replicas { // Two of which hand it to the third.
			if r := call(r.url, limited, "bash", `{"command": "true"}`); r.status != http.StatusTooManyRequests || r.header.Get("Retry-After") == "" {
				t.Errorf("%+v", r)
			}
		}
	})
	t.Run("a revocation holds from the next call", func(t *testing.T) {
		for i := range 20 {
			token := f.Token(fmt.Sprint("brief", i), tool.Agent)
			if r := send(c, token, "GET /api/v1/whoami", ""); r.status != http.StatusOK {
				t.Fatal(r.text)
			}
			send(a, admin, fmt.Sprint("DELETE /api/v1/admin/tokens/brief", i), "")
			if r := send(c, token, "GET /api/v1/whoami", ""); r.status != http.StatusUnauthorized {
				t.Fatal(r.text)
			}
		}
	})
	t.Run("a secret is redacted everywhere", func(t *testing.T) {
		send(a, admin, "PUT /api/v1/admin/secrets/s", `{"value": "kept-on-another-replica"}`)
		f.Write("leak.txt", "kept-on-another-replica "+key)
		if r := call(b, agent, "read", `{"path": "leak.txt"}`); strings.Count(r.text, "[redacted secret]") != 2 {
			t.Error(r.text)
		}
	})
	t.Run("a schedule fires once", func(t *testing.T) {
		at := time.Now().Add(3 * time.Second).UTC().Format(time.RFC3339)
		for i := range 6 {
			f.Must("cron", fmt.Sprintf(`{"action": "add", "job": {"name": "j%d", "schedule": {"kind": "at", "at": %q}, "payload": {"tool": "m__tick", "args": {"job": "fired-%[1]d"}}}}`, i, at))
			at = time.Now().Add(3 * time.Second).UTC().Format(time.RFC3339)
		}
		testkit.Eventually(t, "all fire", func() bool { return len(server.Log("fired-")) >= 6 })
		time.Sleep(time.Second)
		if fired := server.Log("fired-"); len(fired) != 6 {
			t.Errorf("%q", fired)
		}
	})
}

const (
	hello = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}}`
	ping  = `{"jsonrpc": "2.0", "id": 2, "method": "ping"}`
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// asker serves a tool that asks the person a question, and returns what they did. It keeps sessions, as the SDK does by default.
func asker(t *testing.T) string {
	s := mcp.NewServer(&mcp.Implementation{Name: "asker", Version: "1"}, nil)
	object := map[string]any{"type": "object", "properties": map[string]any{}}
	s.AddTool(&mcp.Tool{Name: "t", InputSchema: object}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if said, ok := req.Params.InputResponses["person"].(*mcp.ElicitResult); ok {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said.Action}}}, nil
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"person": &mcp.ElicitParams{Message: "Go on?", RequestedSchema: object}}}, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil))
	t.Cleanup(server.Close)
	return server.URL
}

func TestLiveThingsAreReachedThroughAnyReplica(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "bash")
	f := newFleet(t, 3, fmt.Sprintf(`mcpServers: {m: {url: %q}}`, asker(t)))
	a, b, c := f.replicas[0].url, f.replicas[1].url, f.replicas[2].url
	token, other := f.Token("agent", tool.Agent), f.Token("other", tool.Agent)

	for _, version := range testkit.Generations {
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "decline"}, nil
			},
		})
		transport := &mcp.StreamableClientTransport{Endpoint: f.balancer() + "/mcp/server", HTTPClient: &http.Client{Transport: bearer(token)}}
		session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		testkit.Check(t, err)
		for range 4 {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "m__t", Arguments: map[string]any{}})
			testkit.Check(t, err)
			testkit.Contains(t, string(testkit.JSON(result)), "decline")
		}
		testkit.Check(t, session.Close())
	}

	ticket := send(a, token, "POST /api/v1/tools/authorize", `{"tool": "own", "args": {}}`).Ticket
	complete := `{"ticket": "` + ticket + `", "result": "mine"}`
	testkit.Contains(t, send(b, other, "POST /api/v1/tools/complete", complete).text, "not_found")
	testkit.Contains(t, send(b, token, "POST /api/v1/tools/complete", complete).text, `"result":"mine"`)

	f.Write("sub/x", "")
	call(a, token, "bash", `{"command": "cd sub; echo kept > /tmp/note"}`)
	testkit.Contains(t, call(b, token, "bash", `{"command": "pwd; cat /tmp/note"}`).text, "/sub", "kept")
	testkit.Contains(t, call(c, token, "tool_call", `{"name": "bash", "arguments": {"command": "pwd"}}`).text, "/sub")
	testkit.Contains(t, call(c, token, "bash", `{"commando": 1}`).text, "invalid_arguments")
	records := f.Records()
	outer := records[slices.IndexFunc(records, func(r audit.Record) bool { return r.Tool == "tool_call" })]
	bashes := slices.DeleteFunc(records, func(r audit.Record) bool { return r.Tool != "bash" })
	if len(bashes) != 4 || bashes[2].Parent != outer.Call || slices.ContainsFunc(bashes, func(r audit.Record) bool { return r.Chain != bashes[0].Chain }) {
		t.Errorf("each is recorded once, at home: %+v", bashes)
	}

	id := send(a, token, "POST /mcp/server", hello).header.Get("Mcp-Session-Id")
	if own, others := send(b, token, "POST /mcp/server", ping, "Mcp-Session-Id", id), send(b, other, "POST /mcp/server", ping, "Mcp-Session-Id", id); own.status != 200 || others.status != 404 {
		t.Errorf("%+v, %+v", own, others)
	}
	cut := make(chan reply)
	go func() { cut <- call(b, token, "bash", `{"command": "touch running; sleep 60"}`) }()
	testkit.Eventually(t, "it runs", func() bool { return f.Read("sub/running") == "" })
	f.lose(f.replicas[0])
	testkit.Contains(t, (<-cut).text, `"unavailable"`, "outcome is unknown")
	if r := send(b, token, "POST /mcp/server", ping, "Mcp-Session-Id", id); r.status != 404 || !strings.Contains(r.text, "initialize again") {
		t.Errorf("%+v", r)
	}
	testkit.Eventually(t, "the agent is told", func() bool {
		r := call(b, token, "bash", `{"command": "pwd"}`)
		testkit.Contains(t, r.text, `"unavailable"`, "was not run", "Repeat")
		time.Sleep(200 * time.Millisecond)
		return strings.Contains(r.text, "start afresh")
	})
	if r := call(c, token, "bash", `{"command": "pwd"}`); !r.Success || strings.Contains(r.text, "/sub") {
		t.Error(r.text)
	}
	testkit.Eventually(t, "the call that was cut is unknown", func() bool {
		return slices.ContainsFunc(f.Records(), func(r audit.Record) bool {
			return r.Outcome == audit.Unknown && strings.Contains(string(r.Args), "sleep 60")
		})
	})
}

func TestADrainFinishesRunningCalls(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "bash")
	f := newFleet(t, 2, "")
	leaving, staying, token := f.replicas[0], f.replicas[1], f.Token("agent", tool.Agent)
	if r := send(leaving.url, "", "GET /readyz", ""); r.status != http.StatusOK || !call(leaving.url, token, "bash", `{"command": "true"}`).Success {
		t.Fatal(r.text)
	}
	slow := make(chan reply)
	for i, r := range f.replicas { // One comes straight, and one by the other replica.
		go func() {
			slow <- call(r.url, token, "bash", fmt.Sprintf(`{"command": "touch running%d; until [ -e go%[1]d ]; do sleep 0.1; done"}`, i))
		}()
	}
	testkit.Eventually(t, "both run", func() bool { return f.Read("running0")+f.Read("running1") == "" })
	testkit.Check(t, leaving.cmd.Process.Signal(syscall.SIGTERM))
	testkit.Eventually(t, "it is not ready", func() bool { return send(leaving.url, "", "GET /readyz", "").status == http.StatusServiceUnavailable })
	testkit.Eventually(t, "it takes no more", func() bool { return send(leaving.url, "", "GET /healthz", "").status == 0 })
	finish := func(signal string) {
		f.Write(signal, "")
		if r := <-slow; !r.Success {
			t.Error(r.text)
		}
	}
	finish("go0")
	var next reply
	testkit.Eventually(t, "it takes no more from the other", func() bool {
		next = call(staying.url, token, "bash", `{"command": "true"}`)
		return !next.Success
	})
	testkit.Contains(t, next.text, "start afresh") // At once, though a call is still finishing.
	finish("go1")
	testkit.Check(t, leaving.process.Err())
}

func TestAnOrderlyStopLosesNoRelayedRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, "")
	token := f.Token("agent", tool.Agent)
	for _, leaving := range f.replicas[1:] {
		id := send(leaving.url, token, "POST /mcp/server", hello).header.Get("Mcp-Session-Id")
		var clients sync.WaitGroup
		var served atomic.Int64
		for range 16 {
			clients.Go(func() {
				r := reply{status: http.StatusAccepted}
				for ; r.status == http.StatusAccepted; served.Add(1) {
					r = send(f.replicas[0].url, token, "POST /mcp/server", `{"jsonrpc": "2.0", "method": "notifications/initialized"}`, "Mcp-Session-Id", id)
				}
				if r.status != http.StatusNotFound {
					t.Error(r.status, r.text)
				}
			})
		}
		testkit.Eventually(t, "the load is under way", func() bool { return served.Load() > 100 })
		testkit.Check(t, leaving.cmd.Process.Signal(syscall.SIGTERM))
		clients.Wait()
	}
}

func TestOnlyAReplicaCanHandOverACall(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, "")
	var id, address string
	testkit.Check(t, f.DB.QueryRow(`SELECT id, address FROM replicas`).Scan(&id, &address))
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	if resp, err := stranger.Post("https://"+address+peer.Path, "", nil); err == nil {
		t.Error(resp.Status, resp.Body.Close())
	}
	if r := send(f.replicas[0].url, f.Token("admin", tool.Admin), "POST "+peer.Path, "", "Toolrail-Replica", id); r.status != http.StatusNotFound && r.status != http.StatusMethodNotAllowed {
		t.Errorf("at the front door: %+v", r)
	}
}
