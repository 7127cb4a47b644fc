package mcp

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"toolrail/internal/wire"
	"toolrail/tool"
)

// Handle serves the streamable HTTP transport for a caller that is authenticated.
func (s *Server) Handle(w http.ResponseWriter, r *http.Request, caller tool.Caller) {
	switch {
	case r.Method == http.MethodPost:
		s.post(w, r, caller)
	case r.Header.Get(wire.HeaderSession) == "" || r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", "POST")
		refuse(w, http.StatusMethodNotAllowed, nil, wire.Errorf(wire.InvalidRequest, "send messages by POST"))
	case s.relayStream(w, r):
	default:
		switch sess := s.sessionOf(w, r, caller, nil); {
		case sess == nil:
		case r.Method == http.MethodGet:
			s.stream(w, r, sess)
		default:
			s.sessions.end(r.Header.Get(wire.HeaderSession))
		}
	}
}

// relayStream has another replica answer for a session of its own, until this one drains.
func (s *Server) relayStream(w http.ResponseWriter, r *http.Request) bool {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if r.Method == http.MethodGet {
		defer context.AfterFunc(s.closing, cancel)()
	}
	return s.replicas.Relay(w, r.WithContext(ctx), r.Header.Get(wire.HeaderSession), nil)
}

func refuse(w http.ResponseWriter, status int, id wire.Raw, err *wire.Error) {
	wire.WriteMessage(w, status, &wire.Message{ID: id, Error: err})
}

// sessionOf returns the session that a request names, or answers the request and returns nil.
func (s *Server) sessionOf(w http.ResponseWriter, r *http.Request, caller tool.Caller, id wire.Raw) *session {
	sess := s.sessions.find(r.Header.Get(wire.HeaderSession), caller)
	if sess == nil {
		refuse(w, http.StatusNotFound, id, wire.Errorf(wire.InvalidRequest, "Session not found; it may have expired, so initialize again"))
	}
	return sess
}

func (s *Server) post(w http.ResponseWriter, r *http.Request, caller tool.Caller) {
	body, err := wire.ReadBody(r.Body, r.ContentLength, wire.MaxRequest)
	if errors.Is(err, wire.ErrTooLong) {
		wire.WriteMessage(w, http.StatusRequestEntityTooLarge, wire.TooLong(nil))
		return
	}
	m, bad := wire.Parse(body)
	var x *exchange
	if bad == nil {
		x, bad = s.newExchange(m, caller)
	}
	if bad == nil {
		bad = x.checkHeaders(r)
	}
	if bad != nil {
		refuse(w, http.StatusBadRequest, m.ID, bad)
		return
	}
	lasting := !x.modern && m.Method != "initialize" && r.Header[wire.HeaderSession] != nil
	if lasting && s.replicas.Relay(w, r, r.Header.Get(wire.HeaderSession), body) || x.modern && s.replicas.Relay(w, r, x.params.Text("requestState"), body) {
		return
	}
	if !lasting {
		x.session = &session{server: s, caller: caller}
	} else if x.session = s.sessionOf(w, r, caller, m.ID); x.session == nil {
		return
	}
	if !m.IsRequest() {
		x.session.take(m)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	ctx, done := r.Context(), func() {}
	if lasting {
		if ctx, done, bad = x.session.begin(ctx, m.ID); bad != nil {
			refuse(w, http.StatusBadRequest, m.ID, bad)
			return
		}
	} else if !x.modern && m.Method == "initialize" {
		w.Header().Set(wire.HeaderSession, s.sessions.add(x.session, s.replicas.NewID()))
	}
	responder := wire.NewResponder(w, strings.Contains(r.Header.Get("Accept"), "text/event-stream"))
	x.out = responder
	reply := x.serve(ctx)
	done()
	responder.End(x.status(reply), reply)
}

// checkHeaders holds a request's headers to its body, so that whatever routed
// it by the one saw what runs by the other.
func (x *exchange) checkHeaders(r *http.Request) *wire.Error {
	version := r.Header.Get(wire.HeaderVersion)
	if x.modern = x.modern || version == wire.Modern && x.method != "initialize"; !x.modern {
		if version != "" && !wire.IsHandshake(version) && x.method != "initialize" {
			return unsupported(version)
		}
		return nil
	}
	if x.id == nil || x.meta.Get(wire.MetaVersion) == nil { // serve says what the body lacks.
		return nil
	}
	name, named := wire.NameOf(x.method, x.params)
	for _, h := range [...][2]string{{wire.HeaderVersion, x.meta.Text(wire.MetaVersion)}, {wire.HeaderMethod, x.method}, {wire.HeaderName, name}} {
		if (named || h[0] != wire.HeaderName) && !wire.HeaderIs(r.Header, h[0], h[1]) {
			return wire.Errorf(wire.HeaderMismatch, "the %s header must be %.200q, as in the body", h[0], h[1])
		}
	}
	if x.method != "tools/call" {
		return nil
	}
	ref := x.gate.Registry.Loaded(x.caller.Org).Find(name)
	if ref == nil {
		if ref, _ = x.gate.Registry.Resolve(r.Context(), x.caller.Org, name); ref == nil {
			return nil // The gate says why, and records it.
		}
	}
	mirrors, _ := wire.Mirrors(wire.Raw(ref.Input))
	for _, mirror := range mirrors {
		if err := mirror.Check(r.Header, x.params.Get("arguments")); err != nil {
			return err
		}
	}
	return nil
}

// status is 200 but for the errors that the stateless protocol gives their own.
func (x *exchange) status(reply *wire.Message) int {
	if !x.modern || reply == nil || reply.Error == nil {
		return http.StatusOK
	}
	switch reply.Error.Code {
	case wire.MethodNotFound:
		return http.StatusNotFound
	case wire.InvalidParams, wire.HeaderMismatch, wire.MissingCapability, wire.UnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// stream holds open the response on which a session is told of changes.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, sess *session) {
	responder := wire.NewResponder(w, true)
	defer responder.End(0, nil)
	sess.mu.Lock()
	missed := sess.missed
	sess.stream, sess.missed = responder, map[string]bool{}
	sess.mu.Unlock()
	_ = responder.Send(nil)
	for method := range missed {
		sess.notify(method, nil)
	}
	select {
	case <-r.Context().Done():
	case <-sess.ended:
	case <-s.closing.Done():
	}
	sess.mu.Lock()
	defer sess.mu.Unlock()
	if sess.touch(); sess.stream == responder {
		sess.stream = nil
	}
}
