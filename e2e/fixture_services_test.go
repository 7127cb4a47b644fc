//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/testkit"
)

// stateServices stands in for all that a fixture's state names: two MCP
// servers, their sign-in, an embeddings API and a webhook.
type stateServices struct {
	// later is true when a fixture is read. The webhook is then up, and a tool has changed.
	later, hanging atomic.Bool
	delivered      atomic.Value
	done           chan struct{}
}

const stateSecret = "a-stored-secret"

func serveState(t *testing.T) *stateServices {
	s, mux := &stateServices{done: make(chan struct{})}, http.NewServeMux()
	mux.Handle("/keyed", s.mcp(stateSecret))
	mux.Handle("/signed", s.mcp("an-access-token"))
	for path, answer := range map[string]string{
		"/page": `"Written by a stranger."`,
		"/.well-known/oauth-protected-resource/signed": `{"resource":"BASE/signed","authorization_servers":["BASE"]}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"BASE","authorization_endpoint":"BASE/authorize","token_endpoint":"BASE/token",` +
			`"registration_endpoint":"BASE/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`,
		"/register": `{"client_id":"registered","token_endpoint_auth_method":"none"}`,
		"/token":    `{"token_type":"Bearer","access_token":"an-access-token"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(answer, "BASE", "http://"+stateHost))
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	mux.HandleFunc("/v1/embeddings", embed)
	mux.HandleFunc("/hook", func(w http.ResponseWriter, r *http.Request) {
		if !s.later.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.delivered.Store(string(body))
	})
	listener, err := net.Listen("tcp", stateHost)
	testkit.Check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.Start()
	t.Cleanup(func() { close(s.done); server.CloseClientConnections(); server.Close() })
	return s
}

func (s *stateServices) mcp(token string) http.HandlerFunc {
	next := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "fixture", Version: "1"}, nil)
		for name, about := range map[string]string{"echo": "Echo.", "pay": "Pay.", "hang": "Hang.", "drift": fmt.Sprint("Later: ", s.later.Load())} {
			server.AddTool(&mcp.Tool{Name: name, Description: about, InputSchema: json.RawMessage(`{"type":"object"}`)}, s.answer)
		}
		return server
	}, &mcp.StreamableHTTPOptions{Stateless: true})
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (s *stateServices) answer(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if req.Params.Name == "hang" {
		s.hanging.Store(true)
		<-s.done
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "did " + req.Params.Name}}}, nil
}

// embed knows one meaning, which the words kettle and teapot share.
func embed(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Input []string }
	_ = json.NewDecoder(r.Body).Decode(&asked)
	var data []any
	for i, text := range asked.Input {
		vector := []int{0, 1}
		if strings.Contains(text, "kettle") || strings.Contains(text, "teapot") {
			vector = []int{1, 0}
		}
		data = append(data, map[string]any{"index": i, "embedding": vector})
	}
	_, _ = w.Write(testkit.JSON(map[string]any{"data": data}))
}
