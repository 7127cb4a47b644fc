// Package rest is the REST door: one route that runs any tool, and a table of
// routes that each stand for one operation.
package rest

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"toolrail/internal/cluster"
	"toolrail/internal/gate"
	"toolrail/internal/server/auth"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Route gives an operation an address. The operation's arguments are the
// members of the JSON body, the query's values, and the path's {wildcards}.
type Route struct {
	Method, Path string
	Tool         string
	// Status is that of a success; 0 means 200.
	Status int
	// Under, if set, is the member of the body that holds the result.
	Under string
}

func (r Route) wildcards() (names []string) {
	for _, part := range strings.Split(r.Path, "{")[1:] {
		names = append(names, strings.TrimSuffix(part[:strings.Index(part, "}")], "..."))
	}
	return names
}

const prefix = "/api/v1/"

// Mount adds the door to a mux. Every route under /api/v1 also answers under /api.
func Mount(mux *http.ServeMux, g *gate.Gate, guard *auth.Guard, replicas *cluster.Cluster, routes []Route) {
	handle := func(method, path string, h auth.Handler) {
		mux.Handle(method+" "+path, guard.Wrap(h))
		if rest, versioned := strings.CutPrefix(path, prefix); versioned {
			mux.Handle(method+" /api/"+rest, guard.Wrap(h))
		}
	}
	d := door{g}
	handle(http.MethodGet, prefix+"tools", d.list)
	handle(http.MethodPost, prefix+"tools/execute", d.execute)
	own := &lending{gate: g, replicas: replicas}
	handle(http.MethodPost, prefix+"tools/authorize", own.authorize)
	handle(http.MethodPost, prefix+"tools/complete", own.complete)
	handle(http.MethodGet, prefix+"openapi.json", func(w http.ResponseWriter, r *http.Request, caller tool.Caller) {
		Reply(w, http.StatusOK, openAPI(g.Registry.Loaded(caller.Org), routes))
	})
	for _, route := range routes {
		handle(route.Method, route.Path, d.operation(route))
	}
	mux.Handle("/api/", guard.Wrap(func(w http.ResponseWriter, r *http.Request, _ tool.Caller) {
		Fail(w, tool.Errorf(tool.CodeNotFound, "there is no route %s %s", r.Method, r.URL.Path).WithHint("Check the method and the path."))
	}))
}

type door struct{ gate *gate.Gate }

func (d door) operation(route Route) auth.Handler {
	return func(w http.ResponseWriter, r *http.Request, caller tool.Caller) {
		args, err := d.arguments(r, route, caller)
		if err != nil {
			Fail(w, err)
			return
		}
		result, err := d.gate.Call(r.Context(), gate.Request{Caller: caller, Tool: route.Tool, Args: args.Raw(), Door: "rest", Operations: true, Whole: true})
		if err != nil {
			Fail(w, err)
			return
		}
		if route.Under != "" {
			result.Value = []byte(wire.Object{{Name: route.Under, Value: wire.Raw(result.Value)}}.Raw())
		}
		Reply(w, max(route.Status, http.StatusOK), result.Value)
	}
}

func (d door) arguments(r *http.Request, route Route, caller tool.Caller) (wire.Object, error) {
	args, err := ReadBody(r)
	if err != nil {
		return nil, err
	}
	ref, err := d.gate.Registry.Resolve(r.Context(), caller.Org, route.Tool)
	if err != nil {
		return nil, err
	}
	schema, err := ref.Schema()
	if err != nil {
		return nil, err
	}
	for name, values := range r.URL.Query() {
		args = args.With(name, schema.FromText(name, values[0]))
	}
	for _, name := range route.wildcards() {
		args = args.With(name, schema.FromText(name, r.PathValue(name)))
	}
	return args, nil
}

// ReadBody returns the members of a request's JSON body. No body has none.
func ReadBody(r *http.Request) (wire.Object, error) {
	body, err := wire.ReadBody(r.Body, r.ContentLength, wire.MaxRequest)
	if errors.Is(err, wire.ErrTooLong) {
		return nil, tool.Errorf(tool.CodeTooLarge, "the request is larger than %d MiB", wire.MaxRequest>>20).WithHint("Send the data in parts.")
	}
	members, bad := wire.Split(body)
	if err != nil || bad != nil && !errors.Is(bad, io.EOF) {
		return nil, tool.Errorf(tool.CodeInvalidArguments, "the body is not a JSON object: %s", wire.Explain(errors.Join(err, bad))).
			WithHint("Send one JSON object, in UTF-8.")
	}
	return members, nil
}

// Reply sends JSON.
func Reply(w http.ResponseWriter, status int, body []byte) {
	wire.WriteJSON(w, status, append(body, '\n'))
}

var statuses = map[tool.Code]int{
	tool.CodeInvalidArguments: http.StatusBadRequest,
	tool.CodeUnauthorized:     http.StatusUnauthorized,
	tool.CodeInsufficientRole: http.StatusForbidden,
	tool.CodeDenied:           http.StatusForbidden,
	tool.CodePrecondition:     http.StatusForbidden,
	tool.CodeApprovalRequired: http.StatusAccepted,
	tool.CodeNotFound:         http.StatusNotFound,
	tool.CodeUnknownTool:      http.StatusNotFound,
	tool.CodeConflict:         http.StatusConflict,
	tool.CodeTooLarge:         http.StatusRequestEntityTooLarge,
	tool.CodeRateLimited:      http.StatusTooManyRequests,
	tool.CodeUnavailable:      http.StatusServiceUnavailable,
	tool.CodeTimeout:          http.StatusGatewayTimeout,
	tool.CodeInternal:         http.StatusInternalServerError,
	tool.CodeFailed:           http.StatusInternalServerError,

	// The codes of single operations.
	"audit_tampered":        http.StatusConflict,
	"attach_failed":         http.StatusBadGateway,
	"server_not_found":      http.StatusNotFound,
	"duplicate_name":        http.StatusConflict,
	"organization_required": http.StatusForbidden,
}

// Fail sends an error with the status that fits its code; for a code of a
// tool's own that is 400.
func Fail(w http.ResponseWriter, err error) {
	failure := tool.AsError(err)
	status, known := statuses[failure.Code]
	if !known {
		status = http.StatusBadRequest
	}
	Reply(w, status, wire.Encode(Body{Error: failure.Message, Code: failure.Code, Hint: failure.Hint, ApprovalID: failure.ApprovalID}))
}
