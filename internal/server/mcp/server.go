// Package mcp is the MCP door, over stdio and HTTP, for both generations of
// the protocol: the one that begins with a handshake, and the stateless one.
package mcp

import (
	"context"
	"slices"
	"strings"
	"sync"

	"toolrail/internal/cluster"
	"toolrail/internal/gate"
	"toolrail/internal/source/skill"
	"toolrail/internal/source/upstream"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Server serves any number of clients.
type Server struct {
	// Skills are served as prompts. Set it before the first request.
	Skills        *skill.Library
	skillWatchers sync.Map

	gate     *gate.Gate
	servers  *upstream.Manager
	replicas *cluster.Cluster

	// closing ends the streams that would otherwise stay open for ever.
	closing  context.Context
	close    context.CancelFunc
	sessions sessions
	parked   parking
}

// New returns a server.
func New(g *gate.Gate, servers *upstream.Manager, replicas *cluster.Cluster) *Server {
	s := &Server{gate: g, servers: servers, replicas: replicas, parked: parking{newID: replicas.NewID}}
	s.closing, s.close = context.WithCancel(context.Background())
	return s
}

// Drain ends the streams on which clients listen for changes. Calls go on.
func (s *Server) Drain() { s.close() }

// Close ends the sessions, their streams, and the calls that wait for a client's input.
func (s *Server) Close() error {
	s.close()
	s.sessions.endAll()
	s.parked.abandonAll()
	return nil
}

// A sink takes messages for a client.
type sink interface{ Send(*wire.Message) error }

// An exchange is one request of a client's, and the way back to it.
type exchange struct {
	*Server
	session *session
	caller  tool.Caller
	out     sink

	id           wire.Raw
	method       string
	params, meta wire.Object
	modern       bool
}

func (s *Server) newExchange(m *wire.Message, caller tool.Caller) (*exchange, *wire.Error) {
	x := &exchange{Server: s, caller: caller, id: m.ID, method: m.Method}
	var err error
	if x.params, err = wire.Split(m.Params); err != nil {
		return x, wire.Errorf(wire.InvalidParams, `"params": %s`, wire.Explain(err))
	}
	x.meta = x.params.Object("_meta")
	x.modern = m.Method == "server/discover" || x.meta.Get(wire.MetaVersion) != nil && !wire.IsHandshake(x.meta.Text(wire.MetaVersion))
	return x, nil
}

// checkMeta holds a modern request to what it must say about its client.
func (x *exchange) checkMeta() *wire.Error {
	version := x.meta.Text(wire.MetaVersion)
	switch {
	case version != "" && version != wire.Modern:
		return unsupported(version)
	case version == "" || x.meta.Get(wire.MetaCapabilities).Kind() != '{':
		return wire.Errorf(wire.InvalidParams, "params._meta must hold %s and %s", wire.MetaVersion, wire.MetaCapabilities)
	case x.meta.Get(wire.MetaLogLevel) != nil:
		return checkLevel(x.meta.Text(wire.MetaLogLevel))
	}
	return nil
}

func unsupported(version string) *wire.Error {
	err := wire.Errorf(wire.UnsupportedVersion, "Unsupported protocol version")
	err.Data = wire.Encode(map[string]any{"supported": wire.Versions, "requested": version})
	return err
}

func checkLevel(level string) *wire.Error {
	if !slices.Contains(wire.LogLevels, level) {
		return wire.Errorf(wire.InvalidParams, "a log level is one of %s", strings.Join(wire.LogLevels, ", "))
	}
	return nil
}

type generations int

const (
	handshake generations = 1 << iota
	stateless
	both = handshake | stateless
)

type handler func(*exchange, context.Context) (wire.Raw, *wire.Error)

var methods = map[string]struct {
	in     generations
	handle handler
	cached bool // A modern result says for how long it may be kept.
}{
	"initialize":               {handshake, (*exchange).initialize, false},
	"ping":                     {handshake, (*exchange).ping, false},
	"logging/setLevel":         {handshake, (*exchange).setLevel, false},
	"resources/subscribe":      {handshake, (*exchange).subscribe, false},
	"resources/unsubscribe":    {handshake, (*exchange).unsubscribe, false},
	"server/discover":          {stateless, (*exchange).discover, true},
	"subscriptions/listen":     {stateless, (*exchange).listen, false},
	"tools/list":               {both, (*exchange).listTools, true},
	"tools/call":               {both, (*exchange).callTool, false},
	"prompts/list":             {both, (*exchange).listItems, true},
	"prompts/get":              {both, (*exchange).getPrompt, false},
	"resources/list":           {both, (*exchange).listItems, true},
	"resources/templates/list": {both, (*exchange).listItems, true},
	"resources/read":           {both, (*exchange).readResource, true},
	"completion/complete":      {both, (*exchange).complete, false},
}

// serve returns the response, or nil if the client has cancelled the request.
func (x *exchange) serve(ctx context.Context) *wire.Message {
	reply := &wire.Message{ID: x.id}
	method, generation := methods[x.method], handshake
	if x.modern {
		generation, reply.Error = stateless, x.checkMeta()
	}
	switch {
	case reply.Error != nil:
	case method.in&generation == 0:
		reply.Error = wire.Errorf(wire.MethodNotFound, "Method not found: %.100s", x.method)
	default:
		reply.Result, reply.Error = method.handle(x, ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	if x.modern && reply.Error == nil {
		reply.Result = stamp(reply.Result, method.cached)
	}
	return reply
}

const capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`

func (x *exchange) discover(context.Context) (wire.Raw, *wire.Error) {
	return wire.Encode(map[string]any{"supportedVersions": wire.Versions, "capabilities": wire.Raw(capabilities)}), nil
}

func (x *exchange) initialize(context.Context) (wire.Raw, *wire.Error) {
	version := x.params.Text("protocolVersion")
	if !wire.IsHandshake(version) {
		version = wire.Handshake
	}
	x.session.greet(x.params.Get("capabilities"))
	return wire.Encode(map[string]any{"protocolVersion": version, "capabilities": wire.Raw(capabilities), "serverInfo": wire.Self()}), nil
}

var empty = wire.Raw("{}")

func (x *exchange) ping(context.Context) (wire.Raw, *wire.Error) { return empty, nil }

func (x *exchange) setLevel(context.Context) (wire.Raw, *wire.Error) {
	level := x.params.Text("level")
	if err := checkLevel(level); err != nil {
		return nil, err
	}
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	x.session.logLevel = level
	return empty, nil
}
